"""Works out what one load or store by a warp costs the memory system."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from autoschedule.analysis.index_sets import Shape
from autoschedule.backends.backend import WARP
from autoschedule.kernel.tree import AccessGroup, Layout

VECTOR = 4  # The widest load or store has so many words.
SECTOR = 32
LINE = 128
_BANKS = 32
# Loaded indices are taken to be scattered evenly.
_SCATTERED = [lane * lane * 2654435761 + lane * 40503 >> 7 for lane in range(WARP)]
_by_stride = operator.itemgetter(1)


class Pattern(NamedTuple):
    sectors: float
    lines: float
    conflicts: float  # Shared memory needs so many passes.
    collisions: float  # So many lanes hit the same address.
    passes: float  # The L1 cache needs so many, since a vector load serves a few lanes at a time.


Lanes = tuple[tuple[int, int], ...]  # Each loop has so many threads, with the innermost first.


@lru_cache(maxsize=1 << 14)
def pattern(access: AccessGroup, lanes: Lanes, layout: Layout, width: int) -> Pattern:
    """Each thread accesses `width` neighbouring elements at once."""
    counts: list[int] = []
    moving, mask = [], 0
    for loop, count in lanes:
        if math.prod(counts) < WARP:
            counts.append(count)
            moving.append(loop)
            mask |= 1 << loop
    steps, gathered = [], []
    for at, stride, extent in zip(access.indices, layout.strides, layout.extents, strict=True):
        if at.loops & mask:
            slopes = dict(at.slopes)
            period = extent if at.shape == Shape.NONLINEAR else 0  # An example is x % 8.
            steps.append((tuple([slopes.get(loop, 0) for loop in moving]), stride, period))
            if at.shape == Shape.GATHERED:
                placements = (min(at.spread, 16) or 4) if at.slopes else 256
                picking = tuple([float(at.loops >> loop & 1) for loop in moving])
                gathered.append((min(extent, placements), stride, picking))
    return _pattern(tuple(counts), tuple(steps), tuple(gathered), layout.element_bytes, width)


@lru_cache(maxsize=1 << 10)
def is_skewed(layout: Layout) -> bool:
    """Says whether rows start within sectors, so that a warp straddles more than its pattern."""
    pairs = zip(layout.strides, layout.extents, strict=True)
    pitches = [stride * layout.element_bytes for stride, extent in pairs if extent > 1]
    return any([pitch > SECTOR and pitch % SECTOR for pitch in pitches])


def joined_lanes(access: AccessGroup, layout: Layout) -> int:
    """LLVM joins a thread's neighbouring shared accesses, where it sees their alignment."""
    run, alignment = 1, max(4 * VECTOR // layout.element_bytes, 1)
    for at, stride in sorted(zip(access.indices, layout.strides, strict=True), key=_by_stride):
        if stride == run and at.shape == Shape.AFFINE and at.width == len(at.offsets):
            run *= at.width
        elif len(at.offsets) > 1 and stride > 1:
            alignment = math.gcd(alignment, stride)
        if at.shape != Shape.AFFINE or at.token is not None:
            alignment = math.gcd(alignment, stride)
        for _, slope in at.slopes:
            alignment = math.gcd(alignment, stride * (1 if slope % 1 else int(slope)))
    return min(alignment, 1 << run.bit_length() - 1)


@lru_cache(maxsize=1 << 16)
def _pattern(
    counts: tuple[int, ...],
    steps: Sequence[tuple[tuple[float, ...], int, int]],
    gathered: Sequence[tuple[int, int, tuple[float, ...]]],
    size: int,
    width: int,
) -> Pattern:
    addresses = [0] * min(math.prod(counts), WARP)
    for slopes, stride, period in steps:
        pairs = zip(addresses, _coordinates(counts, slopes, period), strict=True)
        addresses = [address + at * stride * size for address, at in pairs]
    taken = 1  # Each dimension takes other digits, so that they scatter independently.
    for extent, stride, picking in gathered:
        # Lanes that differ only along loops which the index ignores load the same one.
        lanes = tuple([math.prod(counts[:n]) * picks for n, picks in enumerate(picking)])
        pairs = zip(addresses, _coordinates(counts, lanes, 0), strict=True)
        addresses = [a + _SCATTERED[n] // taken % extent * stride * size for a, n in pairs]
        taken *= extent
    words = {(a + offset) // 4 for offset in range(0, size * width, 4) for a in addresses}
    conflicts = passes = _conflicts(words)
    if (turns := size * width // 4) > 1:
        together = WARP // turns
        parts = [addresses[n : n + together] for n in range(0, len(addresses), together)]
        passes = max(sum([_conflicts({a // 4 for a in part}) for part in parts]), turns)
    return Pattern(
        len({word * 4 // SECTOR for word in words}),
        len({word * 4 // LINE for word in words}),
        conflicts,
        _commonest(addresses),
        passes,
    )


@lru_cache(maxsize=1 << 12)
def _coordinates(counts: tuple[int, ...], slopes: tuple[float, ...], period: int) -> list[int]:
    """Returns the coordinate that each lane of a warp accesses."""
    found = [0.0]
    for count, slope in zip(counts, slopes, strict=True):
        found = [at + slope * n for n in range(min(count, -(-WARP // len(found)))) for at in found]
    return [math.floor(at % period if period else at) for at in found[:WARP]]


def _conflicts(words: set[int]) -> int:
    return _commonest([word % _BANKS for word in words])


def _commonest(values: list[int]) -> int:
    distinct = set(values)
    return 1 if len(distinct) == len(values) else max(map(values.count, distinct))
