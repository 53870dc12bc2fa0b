"""Counts the bytes of a buffer that one block's loads or stores touch."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from autoschedule.analysis.index_sets import Shape
from autoschedule.kernel.tree import AccessGroup, Layout, Nest
from autoschedule.kernel.warps import SECTOR


class Footprint(NamedTuple):
    """A Footprint is what one block touches of a buffer."""

    bytes: float = 0  # These are counted in whole sectors.
    run: float = 0  # So many of those are together in memory.


@lru_cache(maxsize=1 << 12)
def footprint(nest: Nest, access: AccessGroup, layout: Layout) -> Footprint:
    visits = access.points * nest.body.trips(access.level) * nest.tiles
    steps = nest.steps
    if nest.body.levels:
        steps = steps | {loop: serial.steps for loop, serial in nest.body.levels.items()}
    strided: list[tuple[float, float]] = []  # Each pair is a distance in bytes and a count.
    for at, stride, extent in zip(access.indices, layout.strides, layout.extents, strict=True):
        step, reach = stride * layout.element_bytes, float(at.width)
        if at.shape == Shape.GATHERED and at.slopes:
            reach += (at.spread or 9) - 1
        elif at.shape == Shape.GATHERED:
            picks = len(at.offsets) * math.prod([n for k, n in steps.items() if at.loops >> k & 1])
            strided.append((step * extent / min(picks, extent), min(picks, extent)))
            reach = 1
        elif reach > 2 * len(at.offsets):
            strided.append((step * reach / len(at.offsets), len(at.offsets)))
            reach = 1
        for slope, loop in _gentlest_first(at.slopes):
            if slope <= reach:
                reach += slope * (steps[loop] - 1)
            else:
                strided.append((step * slope, min(steps[loop], extent / slope + 1)))
        strided.append((step, min(int(reach), extent)))
    run, runs = float(layout.element_bytes), 1.0
    for apart, count in sorted(strided):
        if apart <= max(run, SECTOR):
            run += apart * (count - 1)
        else:
            runs *= count
    run = max(run + SECTOR / 2, SECTOR)
    return Footprint(access.elements * min(runs * run, visits * SECTOR), run)


@lru_cache(maxsize=1 << 10)
def _gentlest_first(slopes: tuple[tuple[int, float], ...]) -> list[tuple[float, int]]:
    return sorted((abs(slope), loop) for loop, slope in slopes)


def not_yet_touched(touched: dict[Hashable, float], access: AccessGroup, size: float) -> float:
    """Accesses that move alike and start near each other, but are clamped or rounded
    differently, load the same bytes."""
    key = access.func, *[(at.slopes, round(min(at.offsets) / SECTOR)) for at in access.indices]
    before = touched.get(key, 0)
    touched[key] = max(before, size)
    is_affine = all([at.shape == Shape.AFFINE for at in access.indices])
    return size if is_affine else max(size - before, 0)
