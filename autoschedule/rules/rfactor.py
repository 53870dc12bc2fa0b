"""Proposes the ways in which a reduction is worth dividing with rfactor."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from autoschedule.analysis.atomics import allows_atomics, likely_swaps
from autoschedule.analysis.dag import Node, StageDag, StageId
from autoschedule.analysis.directions import loops_along_memory, rvars_along_memory
from autoschedule.analysis.emptiness import narrowing
from autoschedule.backends import quirks
from autoschedule.backends.backend import WARP
from autoschedule.devices.device import Device
from autoschedule.kernel.shuffles import may_shuffle
from autoschedule.plan.plan import STORED, Cut, Factoring
from autoschedule.rules.words import word_lanes

_SHORTEST = 64  # With fewer steps than this, one thread is as quick as many.
_SHORTEST_PART = 8
_MERGED_AT_ONCE = 64
_ROW_THREADS = 256
_FEW_BINS, _FEW_SUMS = 64, 16
_TILE_POINTS = 8
_BYTES_A_CELL = 12  # So many move for each cell, as it is cleared, updated and merged.
_MOST_TABLE_BYTES = 256 << 20


def factorings(dag: StageDag, device: Device) -> Iterator[tuple[StageId, list[Factoring]]]:
    for node in (n for n in dag.nodes if n.parent is None and not (n.foreign or n.plain)):
        for stage in range(1, len(node.summaries)):
            if (ways := _ways(dag, device, node, stage)) != [()]:
                yield (node.id, stage), ways


def _ways(dag: StageDag, device: Device, node: Node, stage: int) -> list[Factoring]:
    """Returns the factorings, with the RVars in the order of memory if the terms may take any."""
    definition = node.func.stages[stage]
    if definition.algebra == "none" or node.has_gathers(stage):
        return [()]
    if not dag.may_regroup(node, stage):
        return [()]
    if any(narrowing(definition)) and quirks.FACTORED_PREDICATE.applies():
        return [()]
    loops, extents = definition.loops, node.loop_extents[stage]
    spelled = [n for n, loop in enumerate(loops) if loop.dim is None]
    commutes = definition.algebra == "commutative"
    rvars = rvars_along_memory(dag, node, stage) if commutes else spelled
    if node.segments[stage] and (node.scatters(stage) or not commutes):
        return [()]
    if node.scatters(stage):
        ways = _scatter_ways(dag, device, node, stage, rvars)
    else:
        # An RVar of one step has nothing to divide, and Halide takes it for parallel.
        single = {n for n in node.fixed_loops[stage] if extents[n] == 1 and loops[n].parallel}
        rvars = [n for n in rvars if not loops[n].parallel]
        has_cells = len(single.union(rvars) & {*spelled}) < len(spelled)
        if not rvars or (has_cells and not commutes):
            return [()]
        ways = _sum_ways(dag, device, node, stage, rvars)
    return [_as_spelled(way, rvars, spelled) for way in ways]


def _as_spelled(way: Factoring, rvars: Sequence[int], spelled: Sequence[int]) -> Factoring:
    """`way` has Cuts for `rvars`. The others are left whole."""
    levels = []
    for cuts in way:
        given = dict(zip(rvars, cuts, strict=True))
        levels.append(tuple(given.get(n, Cut()) for n in spelled))
        rvars = [n for n in rvars if given[n].kind != "none"]
        spelled = sorted(rvars)
    return tuple(levels)


def _sum_ways(
    dag: StageDag, device: Device, node: Node, stage: int, rvars: Sequence[int]
) -> list[Factoring]:
    definition, extents = node.func.stages[stage], [node.loop_extents[stage][n] for n in rvars]
    steps, full = math.prod(extents), device.multiprocessors * device.threads_per_multiprocessor
    points = math.prod(node.loop_extents[stage]) // steps
    # A Func that must be stored gets its accumulators from a partial result with no parts.
    stored = node.placements == (STORED,) or any(node.fixed_by_user)
    stored &= points >= WARP and steps >= 4
    stored &= all(loop.dim is not None for loop in definition.loops[: len(node.extents)])
    whole: Factoring = (tuple(Cut() for _ in extents),) if stored else ()
    if steps < _SHORTEST:
        return [whole]
    if node.segments[stage]:  # Interleaved parts are trimmed to the segment too.
        return [_tree(extents, [WARP], ordered=False), whole]
    ordered = definition.algebra != "commutative"
    ways = []
    reads = [(dag.nodes[source], access) for source, access in node.reads[stage] if access.indices]
    rereads = points * steps / max((math.prod(source.extents) for source, _ in reads), default=1)
    streams = rereads <= 4
    along_rows = rvars[0] in loops_along_memory(dag, node, stage)
    if along_rows and not ordered and points >= device.multiprocessors:
        shuffles = device.raises_registers and may_shuffle(node) and not dag.options.strict_float
        if streams and shuffles:
            ways += _by_words(extents, min(source.element_bytes for source, _ in reads))
        if streams and extents[0] >= 4 * _ROW_THREADS and not ways:
            ways.append(_tree(extents, [_ROW_THREADS, *([] if shuffles else [16])], ordered))
        if extents[0] >= (WARP if streams else 4 * _ROW_THREADS) and rereads <= 2 * _TILE_POINTS:
            ways.append(_tree(extents, [WARP], ordered))
    parts = _power_of_two(min(full / points, steps / _SHORTEST_PART))
    if parts >= 4 and len(ways) < 2:
        # One thread takes all of a few sums that read the same values, so it needs more parts.
        pure = sum(1 << n for n, loop in enumerate(definition.loops) if loop.dim is not None)
        if 1 < points <= _FEW_SUMS and not all(access.loops & pure for _, access in reads):
            more = _power_of_two(min(full, steps / _SHORTEST_PART))
            ways += [_tree(extents, _levels(more, points, full), ordered)] if more > parts else []
        is_short = len(extents) > 1 and extents[0] < min(parts, WARP * _SHORTEST_PART)
        if is_short and not ordered and rvars[0] not in node.fixed_loops[stage]:
            ways.append(_by_columns(extents, _levels(parts, points, full)))
        ways.append(_tree(extents, _levels(parts, points, full), ordered))
        # A contraction's threads each want a tile of sums, which leaves too few of them.
        tiled = _power_of_two(min(parts * _TILE_POINTS, steps / _SHORTEST))
        if not streams and sum(n >= _TILE_POINTS for n in node.extents) > 1 and tiled > 2 * parts:
            ways.append(_tree(extents, _levels(tiled, points, full), ordered))
    return [*ways, whole] if points * 16 >= full or steps <= 1024 or not ways else ways


def _levels(parts: int, points: int, full: int) -> list[int]:
    """Returns how many partial results are left after each round of merging."""
    sizes = [parts]
    while sizes[-1] > _MERGED_AT_ONCE and points * sizes[-1] < 8 * full:
        sizes.append(max(sizes[-1] // _MERGED_AT_ONCE, 16))
    return sizes


def _scatter_ways(
    dag: StageDag, device: Device, node: Node, stage: int, rvars: Sequence[int]
) -> list[Factoring]:
    definition, extents = node.func.stages[stage], [node.loop_extents[stage][n] for n in rvars]
    points = math.prod(node.loop_extents[stage]) // math.prod(extents)
    bins, ordered = max(math.prod(node.extents) // points, 1), definition.algebra != "commutative"
    # Such an RVar has bins of its own, as a channel does, so nothing is gained by dividing it.
    apart = [definition.loops[n].parallel for n in rvars]
    if ordered and any(apart):
        return [()]
    atomic = allows_atomics(dag, device, node, stage, shared=True, factored=True)
    # Threads that swap, where they cannot add, fight over a few bins.
    contended = atomic and bins < _FEW_BINS and likely_swaps(dag, node, stage, frozenset())
    kinds = (True, False) if contended else (atomic,)
    ways = [_tables(device, points, bins, extents, apart, ordered, atomic=kind) for kind in kinds]
    if any(apart) or allows_atomics(dag, device, node, stage, shared=False):
        ways.append(())
    return list(dict.fromkeys(ways))


def _tables(
    device: Device,
    points: int,
    bins: int,
    extents: Sequence[int],
    apart: Sequence[bool],
    ordered: bool,
    *,
    atomic: bool,
) -> Factoring:
    steps, full = math.prod(extents), device.multiprocessors * device.threads_per_multiprocessor
    # With atomics a block has a part of its own; without them, each thread has.
    wanted = 4 * device.multiprocessors if atomic else full // 8
    unshared = max(steps / bins, _balanced(device, points * bins, steps))
    worth = steps / (4 * bins) if atomic else unshared
    parts = _power_of_two(min(wanted / points, worth))
    if atomic and len(extents) == 1 and parts < wanted / points < min(worth, _MERGED_AT_ONCE):
        parts = int(wanted / points)  # The blocks then make one full wave.
    divided = [extent for extent, own in zip(extents, apart, strict=True) if not own]
    if parts < 2 or math.prod(divided) < _SHORTEST:
        return ()
    cuts = _blocked(divided, parts) if atomic or ordered else _cyclic(divided, parts)
    if atomic and len(divided) > 1 and divided[-1] >= 2 * parts:
        # Interleaved rows make a constant number of parts, which are merged with no guard.
        cuts = (*(Cut() for _ in divided[1:]), Cut("cyclic", parts))
    each = iter(cuts)
    way: Factoring = (tuple(Cut() if own else next(each) for own in apart),)
    if parts > _MERGED_AT_ONCE and bins * points < full // 8:
        way += _tree(_part_extents(divided, cuts), [_power_of_two(parts**0.5)], ordered)
    return way


def _balanced(device: Device, cells: int, steps: int) -> float:
    """Returns how many tables take as long to clear and merge as one thread's updates take."""
    cells_a_wait = device.dram_latency_ns * device.dram_gb_per_s / _BYTES_A_CELL
    room = min(device.memory_bytes / 16, _MOST_TABLE_BYTES) / (4 * cells)
    return min(math.sqrt(steps * cells_a_wait / cells), room, steps / _SHORTEST)


def _tree(extents: Sequence[int], sizes: Sequence[int], ordered: bool) -> Factoring:
    """Returns successive rfactors that leave about `sizes` partial results."""
    levels = []
    for parts in sizes:
        cuts = _blocked(extents, parts) if ordered else _cyclic(extents, parts)
        levels.append(cuts)
        extents = _part_extents(extents, cuts)
    return tuple(levels)


def _by_words(extents: Sequence[int], element_bytes: int) -> list[Factoring]:
    """Each thread loads whole words of a row, and merges its own parts before it shares them."""
    lanes = word_lanes(element_bytes)
    threads = min(_power_of_two(extents[0] / lanes / 2), _ROW_THREADS)
    if lanes < 2 or threads < WARP or extents[0] % (threads * lanes):
        return []
    first = Cut("cyclic", threads * lanes), *(Cut() for _ in extents[1:])
    return [(first, (Cut("blocked", lanes),))]


def _by_columns(extents: Sequence[int], sizes: Sequence[int]) -> Factoring:
    """Gives each column of a short row a part, so that no loop of one step keeps loads apart."""
    width, height, *others = extents
    rows = min(sizes[0] // width, max(height // _SHORTEST_PART, 1))
    cuts = Cut("all"), *_cyclic([height], rows), *_cyclic(others, sizes[0] // width // rows)
    if len(sizes) == 1:
        return (cuts,)
    # The columns' number is not a constant, so a thread merges them in one plain loop.
    parts = _part_extents(extents, cuts)[1:]
    merging = _cyclic(parts, math.prod(parts))
    rest = _tree(_part_extents(parts, merging), sizes[2:], ordered=False)
    return (cuts, (Cut(), *merging), *rest) if parts else (cuts,)


def _cyclic(extents: Sequence[int], parts: int) -> tuple[Cut, ...]:
    """Interleaves the parts, from the innermost RVar out, so that neighbours read neighbours."""
    cuts = []
    for n, extent in enumerate(extents, 1):
        lanes = min(parts, extent)
        if n < len(extents) and extent >= WARP * _SHORTEST_PART:  # It stays a loop worth entering.
            lanes = min(lanes, _power_of_two(extent / _SHORTEST_PART))
        if n > 1 and extent < _SHORTEST_PART * lanes:  # The last step should not be half idle.
            lanes = -(-extent // -(-extent // lanes))
        cuts.append(Cut("cyclic", lanes) if lanes > 1 else Cut())
        parts //= lanes
    return tuple(cuts)


def _blocked(extents: Sequence[int], parts: int) -> tuple[Cut, ...]:
    """Cuts parts that keep the order of the terms, from the outermost RVar in."""
    cuts = []
    for extent in reversed(extents):
        if parts < 2:
            cuts.append(Cut())
        else:
            cuts.append(Cut("all") if extent <= parts else Cut("blocked", -(-extent // parts)))
        parts //= extent
    return tuple(reversed(cuts))


def _part_extents(extents: Sequence[int], cuts: Sequence[Cut]) -> list[int]:
    return [
        cut.size if cut.kind == "cyclic" else -(-extent // max(cut.size, 1))
        for extent, cut in zip(extents, cuts, strict=True)
        if cut.kind != "none"
    ]


def _power_of_two(limit: float) -> int:
    return 1 << max(int(limit), 1).bit_length() - 1
