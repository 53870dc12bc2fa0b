"""The tiles that a kernel's search starts from, and the steps that it may take."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from autoschedule.devices.device import Device
from autoschedule.model.assembly import parallel_loops
from autoschedule.model.atomics import allows_atomics
from autoschedule.model.choices import Choices, default_tile
from autoschedule.model.groups import Group
from autoschedule.model.kernel import Kernel, Nest
from autoschedule.model.plan import Tile
from autoschedule.model.program import Node, StageId
from autoschedule.model.sweeps import sweep_of
from autoschedule.model.warps import WARP

Tiles: TypeAlias = dict[StageId, Tile]

_CHANNELS = 4  # a dimension up to this long is tried unrolled from the start
_CELLS = {4, 8}  # heights of the cells that a thread may take a whole column of
_MOST_UNROLLED = 16
_MOST_STEPS_UNROLLED = 64


def seeds(choices: Choices, group: Group, device: Device) -> list[Tiles]:
    """A few tilings, one for each pattern that the kernel might follow."""
    program, root = choices.program, group.nests[-1].host
    node = program.nodes[root[0]]
    base, extents = default_tile(node, root[1], program), node.loop_extents[root[1]]
    base = base._replace(registers=not program.options.single_level)
    loops = parallel_loops(choices, root, atomic=False)
    budget = min(256, device.max_threads)
    few = math.prod(extents[loop] for loop in loops) < device.multiprocessors * budget
    found: list[Tiles] = [{root: _threaded(base, loops, extents, budget, WARP)}]
    if few:
        found.append({root: _threaded(base, loops, extents, WARP, WARP)})
    if program.options.single_level:
        return [*found, {root: _threaded(base, loops, extents, budget, budget)}]

    updates = [(f, s) for f in group.funcs for s in range(1, len(program.nodes[f].digests))]
    long = [stage for stage in (*updates, root) if _open_rvar(choices, stage) is not None]
    blocks = [members.host for members in group.nests[:-1]]
    if len(loops) > 2 and 1 < extents[loops[0]] <= _CHANNELS and not (few or long):
        # Interleaved channels are stored whole only if neighbouring threads take them.
        found.append({root: _threaded(_unrolled(base, loops[2], 4), loops, extents, budget, WARP)})
    for loop in loops:
        if 1 < extents[loop] <= _CHANNELS and not few:
            base = _unrolled(base, loop, extents[loop], aligned=True)
    wide = [loop for loop in loops if base.unroll[loop] == 1 and extents[loop] > 1]

    channels: Tiles = {}
    for func in group.shared if math.prod(base.unroll) > 1 else ():
        if (producer := program.nodes[func]).is_pure:
            unroll = tuple(n if n <= _CHANNELS else 1 for n in producer.extents)
            channels[func, 0] = Tile.plain(len(unroll))._replace(unroll=unroll, registers=True)

    def add(tile: Tile, threads: int, row: int, steps: int = 4) -> None:
        inner = {stage: _deepened(choices, stage, steps) for stage in long if stage != root}
        tile = _threaded(tile, wide, extents, threads, row)
        found.append({**channels, **inner, root: _deepened(choices, root, steps, tile)})

    if few:
        add(base, budget if blocks else WARP, budget, 16)
    else:
        add(base, budget, WARP)
    if len(wide) > 1 and not few:
        add(_unrolled(base, wide[1], 4), budget if blocks else 128, WARP, 2)
    elif wide and not few:
        add(base.with_entry("serial", wide[0], 4), budget, budget)
    if blocks and len(wide) > 2 and extents[wide[2]] > WARP and not (few or long):
        add(_unrolled(_unrolled(base, wide[1], 4), wide[2], 4), 128, WARP)  # a halo on every side
    divisors = {
        n for f in (root[0], *group.funcs) for d in program.nodes[f].digests for _, n in d.divisors
    }
    parities = any(n % 2 == 0 for n in divisors)
    if parities and not few:
        tile = base
        for loop in wide[:2]:
            tile = _unrolled(tile, loop, 2, aligned=True)
        add(tile, 128, WARP)
    if (cell := max(divisors & _CELLS, default=0)) and len(wide) > 1 and not few:
        add(_unrolled(base, wide[1], cell, aligned=True), 128, 2 * WARP)
    if long and len(wide) > 1 and not few and not blocks:
        row = _unrolled(base, wide[0], 4, aligned=True)._replace(packed=device.vector_loads)
        add(_unrolled(row, wide[1], 4, aligned=parities), 128, WARP)
        add(_unrolled(row, wide[1], 8, aligned=parities), 128, WARP // 2, 2)
    if long and len(wide) > 1 and not few and _shares_an_operand(choices, group, long):
        add(_unrolled(base, wide[1], 4), 2 * WARP, 2 * WARP)
    if (sweep := sweep_of(node, root[1])) and not blocks:
        whole = (*sweep.inner[1:], *sweep.steps)
        split = [n for n in parallel_loops(choices, root, False, swept=True) if n not in whole]
        tile = Tile.plain(len(extents))._replace(swept=True, registers=True)
        tile = _threaded(tile, split, extents, budget, budget)
        found.append({root: _deepened(choices, root, 4, tile) if sweep.folded else tile})
    scatters = [stage for stage in (*blocks, root) if program.nodes[stage[0]].scatters(stage[1])]
    if any(stage for _, stage in blocks) and wide and not scatters:  # a block for a row
        row = base.with_entry("whole", wide[0], True)._replace(team=budget)
        if extents[wide[0]] >= 4 * budget:
            row = row.with_entry("serial", wide[0], 4)
        add(row, min(budget, _covering(extents[wide[0]])), budget, 8)
        add(row.with_entry("serial", wide[0], 4), budget, WARP, 8)  # or a warp for a row
        add(base._replace(team=budget), 1, 1)
        add(base._replace(team=budget), 8, 8)
    if any(program.nodes[func].is_scan for func in group.shared):
        inner = {stage: _deepened(choices, stage, 16) for stage in long if stage != root}
        found += [{**inner, root: tile} for tile in _line_tiles(choices, root, loops)]
    for stage in scatters:
        plain = Tile.plain(len(choices.tile(stage).unroll))
        atomic = allows_atomics(
            program, device, program.nodes[stage[0]], stage[1], shared=stage != root
        )
        if stage != root:
            tables = _table_tiles(choices, root, stage, budget)
            found += [{root: tile} for tile in tables[1:]]
            found += [{root: tile, stage: plain._replace(atomic=True)} for tile in tables * atomic]
        elif atomic:
            every = parallel_loops(choices, root, atomic=True)
            tile = _threaded(plain._replace(atomic=True), every, extents, budget, budget)
            found.append({root: tile})
    return found


def _shares_an_operand(choices: Choices, group: Group, reductions: Sequence[StageId]) -> bool:
    """Whether a whole row of a reduction reads the same value of some shared Func."""
    reads = (
        read for func, stage in reductions for read in choices.program.nodes[func].reads[stage]
    )
    return any(source in group.shared and not access.loops & 1 for source, access in reads)


def _line_tiles(choices: Choices, root: StageId, loops: Sequence[int]) -> Iterator[Tile]:
    """A block holds a few whole lines of a scan. Columns load best side by side, if they fit."""
    plain = default_tile(choices.program.nodes[root[0]], root[1], choices.program)
    for along in loops[:3] if len(loops) > 1 else ():
        lines = plain.with_entry("whole", along, True).with_entry("serial", along, 4)
        across = loops[along == loops[0]]
        for count in (4,) if along == loops[0] else (4, 16):
            tile = lines.with_entry("threads", along, 128 // count)
            yield tile.with_entry("threads", across, count)


def _table_tiles(choices: Choices, root: StageId, scatter: StageId, budget: int) -> list[Tile]:
    """A block holds all the bins of one table, or of several."""
    node, table = choices.program.nodes[root[0]], choices.program.nodes[scatter[0]]
    extents, loops = node.loop_extents[root[1]], parallel_loops(choices, root, atomic=False)
    pure = {loop.dim for loop in table.func.stages[scatter[1]].loops}
    sizes = {extent for d, extent in enumerate(table.extents) if d not in pure}
    bins = [loop for loop in loops if extents[loop] in sizes]
    tile = Tile.plain(len(extents))._replace(team=budget)
    for loop in bins:
        tile = tile.with_entry("whole", loop, True)
    others = [loop for loop in loops if loop not in bins]
    return [
        _threaded(tile, bins, extents, budget, budget),
        _threaded(tile, others, extents, budget // 2, 16),
    ]


def neighbours(choices: Choices, kernel: Kernel, device: Device) -> Iterator[Tiles]:
    """Every tiling that differs from the kernel's in one respect."""
    root = kernel.root
    for tile in _root_steps(choices, kernel, device):
        yield {root.stage: tile}
    if choices.program.options.single_level:
        return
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
            threads = min(axis.threads, _covering(-(-axis.extent // unroll)))
            changed = changed.with_entry("threads", loop, threads)
            yield changed
            if not tile.aligned[loop] and unroll > 1 and (unroll == axis.extent or unroll <= 4):
                aligned = changed.with_entry("aligned", loop, True)
                yield aligned._replace(packed=tile.packed or axis is axes[0])
            if unroll > axis.unroll and threads > 1 and kernel.shared:
                yield changed.with_entry("threads", loop, threads // 2)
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
                yield tile.with_entry("unroll", share.loop, unroll)._replace(registers=True)
    if nest.body.code > 400:
        yield tile._replace(registers=not tile.registers)
    if node.scatters(nest.stage[1]) and allows_atomics(
        choices.program, device, node, nest.stage[1], shared=True
    ):
        yield Tile.plain(len(tile.unroll))._replace(atomic=not tile.atomic)


def _factors(current: int, extent: int, most: int, *, exact: bool = True) -> list[int]:
    """Half, double and four times, and the whole of a short extent."""
    cover = extent if exact else _covering(extent)
    found = {current // 2, min(2 * current, cover), min(4 * current, cover)}
    if extent <= (most if exact else WARP):
        found.add(extent)
    if current & (current - 1):
        found |= {1, 1 << current.bit_length() - 1}
    return sorted(factor for factor in found if 1 <= factor <= most and factor != current)


def _covering(extent: int) -> int:
    return extent if extent <= WARP else -(-extent // WARP) * WARP


def _threaded(
    tile: Tile, loops: Sequence[int], extents: Sequence[int], budget: int, row: int
) -> Tile:
    """Hands out threads: up to `row` along the first loop, the rest along the next two."""
    pieces: Mapping[int, int] = {loop: -(-extents[loop] // tile.size(loop)) for loop in loops}
    chosen = [loop for loop in loops if pieces[loop] > 1][:3]
    for n, loop in enumerate(chosen):
        later = math.prod(pieces[other] for other in chosen[n + 1 :])
        room = max(row, 1 << max(budget // later, 1).bit_length() - 1) if n == 0 else budget
        threads = min(_covering(pieces[loop]), room, budget, 64 if n == 2 else budget)
        tile, budget = tile.with_entry("threads", loop, threads), budget // threads
    return tile


def _unrolled(tile: Tile, loop: int, factor: int, *, aligned: bool = False) -> Tile:
    return tile.with_entry("unroll", loop, factor).with_entry("aligned", loop, aligned)


def _open_rvar(choices: Choices, stage: StageId) -> int | None:
    """The innermost RVar that the default tile leaves as a loop."""
    node: Node = choices.program.nodes[stage[0]]
    tile, extents = default_tile(node, stage[1], choices.program), node.loop_extents[stage[1]]
    for n, loop in enumerate(node.func.stages[stage[1]].loops):
        if not loop.parallel and tile.unroll[n] < extents[n] and not node.plain:
            return n
    return None


def _deepened(choices: Choices, stage: StageId, steps: int, tile: Tile | None = None) -> Tile:
    """Unrolls a long reduction or a scan by `steps`, so that its loads overlap."""
    node = choices.program.nodes[stage[0]]
    tile = tile or default_tile(node, stage[1], choices.program)
    loop = _open_rvar(choices, stage)
    if (
        loop is None
        or math.prod(
            tile.unroll[n] for n in range(loop) if node.func.stages[stage[1]].loops[n].dim is None
        )
        > 1
    ):
        return tile
    return tile.with_entry("unroll", loop, min(steps, node.loop_extents[stage[1]][loop]))
