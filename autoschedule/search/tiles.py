"""The steps that a kernel's search may take from one tiling to another."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TypeAlias

from autoschedule.devices.device import Device
from autoschedule.model.atomics import allows_atomics
from autoschedule.model.choices import Choices
from autoschedule.model.kernel import Kernel, Nest
from autoschedule.model.plan import Tile
from autoschedule.model.program import StageId
from autoschedule.model.warps import WARP

Tiles: TypeAlias = dict[StageId, Tile]

_MOST_UNROLLED = 16
_MOST_STEPS_UNROLLED = 64


def neighbours(choices: Choices, kernel: Kernel, device: Device) -> Iterator[Tiles]:
    """Every tiling that differs from the kernel's in one respect."""
    root = kernel.root
    for tile in _root_steps(choices, kernel, device):
        yield {root.stage: tile}
    if choices.program.options.single_level:
        return
    yield from _widened_together(kernel)
    for nest in kernel.nests[:-1]:
        for tile in _shared_steps(choices, nest, device):
            yield {nest.stage: tile}
    for nest in kernel.nests:
        inner_is_whole: dict[StageId, bool] = {}
        for (stage, loop), unrolled in nest.body.unrolled.items():
            node = choices.program.nodes[stage[0]]
            if inner_is_whole.get(stage, True) and not node.plain:
                extent = node.loop_extents[stage[1]][loop]
                for factor in _factors(unrolled.factor, extent, _MOST_STEPS_UNROLLED):
                    yield {stage: choices.tile(stage).with_entry("unroll", loop, factor)}
            elif not node.plain and choices.program.may_lift(node, stage[1], loop):
                factor = 1 if unrolled.lifted else node.loop_extents[stage[1]][loop]
                yield {stage: choices.tile(stage).with_entry("unroll", loop, factor)}
            inner_is_whole[stage] = inner_is_whole.get(stage, True) and unrolled.whole


def _root_steps(choices: Choices, kernel: Kernel, device: Device) -> Iterator[Tile]:
    tile, axes = kernel.root.tile, [axis for axis in kernel.axes if axis.extent > 1]
    for axis in axes:
        loop, pieces = axis.loop, -(-axis.extent // (axis.unroll * axis.serial))
        for threads in _factors(axis.threads, pieces, device.max_threads, exact=False):
            changed = tile.with_entry("threads", loop, threads)
            yield changed
            for other in axes if threads > axis.threads else ():
                if other is not axis and other.threads > 1:
                    yield changed.with_entry("threads", other.loop, other.threads // 2)
        if choices.program.options.single_level:
            continue
        for unroll in _factors(axis.unroll, axis.extent, _MOST_UNROLLED):
            changed = tile.with_entry("unroll", loop, unroll)
            threads = min(axis.threads, covering(-(-axis.extent // unroll)))
            changed = changed.with_entry("threads", loop, threads)
            yield changed
            if not tile.aligned[loop] and unroll > 1 and (unroll == axis.extent or unroll <= 4):
                aligned = changed.with_entry("aligned", loop, True)
                yield aligned._replace(packed=tile.packed or axis is axes[0])
            if unroll > axis.unroll and threads > 1 and kernel.shared:
                yield changed.with_entry("threads", loop, threads // 2)
            if unroll == 2 * axis.unroll and math.prod(tile.unroll) >= 8:  # as many points
                for other in axes:
                    if other is not axis and other.unroll > 1:
                        yield changed.with_entry("unroll", other.loop, other.unroll // 2)
        if axis.size > 1:
            yield tile.with_entry("aligned", loop, not tile.aligned[loop])
        if kernel.shared or axis is axes[0]:
            for serial in _factors(axis.serial, -(-pieces // axis.threads) * axis.serial, 8):
                yield tile.with_entry("serial", loop, serial)
        if kernel.shared and (axis.whole or any(nest.stage[1] for nest in kernel.nests[:-1])):
            yield tile.with_entry("whole", loop, not axis.whole)
    if kernel.shared and not choices.program.options.single_level:
        for team in _factors(kernel.threads, device.max_threads, device.max_threads, exact=False):
            yield tile._replace(team=-(-team // WARP) * WARP)
        yield from _shrunk_by_halo(kernel)
    if device.vector_loads and (kernel.root.body.serials or any(tile.aligned)):
        yield tile._replace(packed=not tile.packed)
    if kernel.root.body.code > 400:
        yield tile._replace(registers=not tile.registers)


def _widened_together(kernel: Kernel) -> Iterator[Tiles]:
    """A wider tile pays only once the shared stages, whose pieces suit this one, widen with it."""
    fitted = [nest for nest in kernel.nests[:-1] if nest.shares and nest.rounds == 1]
    if fitted and kernel.axes[0].unroll == 1 and kernel.axes[0].size < kernel.axes[0].extent:
        loops = [(nest, nest.shares[0].loop) for nest in fitted]
        loops.append((kernel.root, kernel.axes[0].loop))
        wider = {n.stage: n.tile.with_entry("unroll", at, 2 * n.tile.unroll[at]) for n, at in loops}
        if all(wider[nest.stage].unroll[at] <= _MOST_UNROLLED for nest, at in loops):
            yield wider


def _shrunk_by_halo(kernel: Kernel) -> Iterator[Tile]:
    """Tiles whose widest producer, not the root, fills whole warps."""
    if first := next((axis for axis in kernel.axes if axis.threads >= WARP), None):
        widths = [share.extent for nest in kernel.nests for share in nest.shares[:1]]
        halo = max(widths, default=0) - first.size
        if 0 < halo < first.size / 4 and first.threads % WARP == 0 and first.serial == 1:
            threads = first.threads - -(-halo // first.unroll)
            yield kernel.root.tile.with_entry("threads", first.loop, threads)


def _shared_steps(choices: Choices, nest: Nest, device: Device) -> Iterator[Tile]:
    tile, node = nest.tile, choices.program.nodes[nest.stage[0]]
    for share in nest.shares:
        factors = set(_factors(share.unroll, share.extent, _MOST_UNROLLED))
        if share is not nest.shares[0] and nest.rounds > 1:  # the piece that needs just one round
            across = nest.pieces // share.pieces
            factors.add(-(-share.extent // max(nest.threads // across, 1)))
        for unroll in sorted(factors - {share.unroll}):
            if unroll <= _MOST_UNROLLED:
                changed = tile.with_entry("unroll", share.loop, unroll)
                yield changed._replace(registers=True, loads_first=True)
    if nest.body.code > 400:
        yield tile._replace(registers=not tile.registers)
    if node.scatters(nest.stage[1]) and allows_atomics(
        choices.program, device, node, nest.stage[1], shared=True
    ):
        yield Tile.plain(len(tile.unroll))._replace(atomic=not tile.atomic)


def _factors(current: int, extent: int, most: int, *, exact: bool = True) -> list[int]:
    """Half, double and four times, and the whole of a short extent."""
    cover = extent if exact else covering(extent)
    found = {current // 2, min(2 * current, cover), min(4 * current, cover)}
    if extent <= (most if exact else WARP):
        found.add(extent)
    if current & (current - 1):
        found |= {1, 1 << current.bit_length() - 1}
    return sorted(factor for factor in found if 1 <= factor <= most and factor != current)


def covering(extent: int) -> int:
    return extent if extent <= WARP else -(-extent // WARP) * WARP
