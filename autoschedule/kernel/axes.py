"""How a kernel's parallel loops become blocks and threads, and what happens at their ends.

A kernel has a fast path, where its Conditions hold, and a general one that guards every point.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import lru_cache, partial

from autoschedule.analysis.conditions import Conditions, at_least, holds, multiple, pinned
from autoschedule.analysis.dag import LARGEST_BUFFER, Node, StageDag, StageId
from autoschedule.analysis.in_place import shifting_conditions
from autoschedule.analysis.regions import estimated_first
from autoschedule.analysis.size_params import SHORT
from autoschedule.backends import quirks
from autoschedule.ir.expr import Symbol
from autoschedule.ir.graph import stays_pure
from autoschedule.ir.script import Condition
from autoschedule.kernel.redundancy import has_constant_stride
from autoschedule.kernel.tree import Axis, Nest, Tail
from autoschedule.plan.plan import Bind, StagePlan

_LARGEST_ALIGNMENT = 8


def axis_of(
    dag: StageDag, stage: StageId, loop: int, plan: StagePlan, shared: bool, tests_overlap: bool
) -> Axis:
    """`shared` asks that whole blocks be unguarded, which gives shared memory a constant shape.

    With `tests_overlap`, a fast path may ask whether an output is written over an input.
    """
    sizes = plan.size(loop, Bind.THREAD), plan.size(loop, Bind.UNROLL), plan.size(loop, Bind.SERIAL)
    entries, node = (*sizes, plan.rest(loop) is Bind.SERIAL), dag.nodes[stage[0]]
    alignment = _LARGEST_ALIGNMENT if plan.has(Bind.VECTOR) else _period(dag)
    alignment *= loop in plan.aligned
    return _axis(dag, node, stage[1], loop, entries, alignment, shared, tests_overlap)


@lru_cache(maxsize=1 << 6)
def _period(dag: StageDag) -> int:
    """Returns the alignment that is worth having without vectors. Where indices are only halved,
    more would just widen the coarse levels of a pyramid."""
    divisors = {n for node in dag.nodes for summary in node.summaries for _, n in summary.divisors}
    return 2 if divisors == {2} else _LARGEST_ALIGNMENT


@lru_cache(maxsize=1 << 14)
def _axis(
    dag: StageDag,
    node: Node,
    stage: int,
    loop: int,
    entries: tuple[int, int, int, bool],
    most_alignment: int,  # This is 0 unless the tiles are to be aligned.
    shared: bool,
    tests_overlap: bool,
) -> Axis:
    span, extent = node.region.loops[stage][loop], node.loop_extents[stage][loop]
    dim = node.func.stages[stage].loops[loop].dim
    (threads, unroll, serial, _), aligned = entries, most_alignment > 0
    size = threads * unroll * serial
    grain = size if shared or serial > 1 else unroll
    constant = span.widths[0] == span.widths[1] == extent
    # An output's loop starts where its buffer does, unless a later update reaches further.
    later = node.func.stages[stage + 1 :]
    is_plain = not node.consumers and dim is not None and stays_pure(dim, later)
    kept = size if constant and extent % size == 0 else grain
    axis = partial(Axis, loop, extent, *entries, kept, plain_start=is_plain)
    # Each dimension may grow by its share of the room that is left in the largest buffer.
    growth = (1 + -extent % grain / extent) ** len(node.extents)
    fits = growth == 1 or node.bytes * growth <= LARGEST_BUFFER
    safe = dim is not None and node.safe[dim] and fits
    tail: Tail = "GuardWithIf"

    if constant and (extent % grain == 0 or (extent <= size and unroll == 1)):
        may_shift = extent % size and 1 < grain < size and stage == 0 and not node.func.is_output
        if may_shift and quirks.IDLE_GUARD.applies():
            tail = "ShiftInwards"
        start = pinned(dag, span.min)
        if start == () or (start is not None and aligned):
            first = estimated_first(node.estimate.loops[stage][loop])
            alignment = 0 if extent <= size else size
            return axis(tail, conditions=start or (), first=first, alignment=alignment)
        if not aligned:
            return axis(tail)
    aligned &= dim is not None and grain > 1
    if aligned and (found := _aligned(dag, node, stage, axis(tail), safe, most_alignment)):
        return found
    if grain == 1:
        return axis(tail)
    large = at_least(span, grain) if stage == 0 and extent >= grain else None
    if large is not None and holds(dag, large):
        once = shifting_conditions(dag, node, loop, grain, tests_overlap)
        if once is not None:
            return axis("ShiftInwards", conditions=large + once, length_is_open=bool(large))
    if safe:
        return _overcomputing(axis("RoundUp"), stage)
    divisible = multiple(span, extent, grain) if dim is not None else None
    if divisible is not None:
        return axis("RoundUp", conditions=divisible)
    return axis(tail, guarded=True)


def _overcomputing(axis: Axis, stage: int) -> Axis:
    """A region that is rounded up widens those of all its producers, and doubly so at each finer
    level of a pyramid. A last tile that shifts inwards widens none, unless it is the only one."""
    if stage or axis.whole or axis.extent < max(axis.grain, SHORT):
        return axis
    return replace(axis, tail="ShiftInwards", length_is_open=True)


def _aligned(
    dag: StageDag, node: Node, stage: int, axis: Axis, safe: bool, most: int
) -> Axis | None:
    span = node.region.loops[stage][axis.loop]
    start = pinned(dag, span.min)
    first = estimated_first(node.estimate.loops[stage][axis.loop])
    if start is not None and axis.extent == axis.unroll == axis.size:
        width = pinned(dag, span.extent)
        if width is not None:
            return replace(axis, conditions=start + width, first=first, alignment=0)
    modulus = math.gcd(axis.grain, most)
    # Realigning widens the producers too, which must not upset a width that is relied on.
    may_be_pinned = axis.extent <= SHORT or node.index in _after_scans_and_tables(dag)
    if safe and node.is_pure and modulus > 1 and math.isinf(span.widths[1]) and not may_be_pinned:
        # One more point at a coarse level of a pyramid is hundreds at the finest, and a pair needs
        # only a known parity. Longer tiles start where vectors do.
        phase = first % 2 if modulus == 2 else 0
        realigned = replace(axis, tail="RoundUp", first=phase, alignment=modulus, realign=True)
        return _overcomputing(realigned, stage) if axis.grain > modulus else realigned
    divisible = multiple(span, axis.extent, axis.grain)
    if start is None or divisible is None:
        return None
    conditions = start + divisible
    return replace(axis, tail="RoundUp", conditions=conditions, first=first, alignment=axis.grain)


@lru_cache(maxsize=1 << 6)
def _after_scans_and_tables(dag: StageDag) -> set[int]:
    """Returns the scans, the tables and all that reads them. A fast path may pin their lengths."""
    found: set[int] = set()
    for node in dag.nodes:
        sources = (source for reads in node.reads for source, _ in reads)
        if node.is_scan or node.is_table or not found.isdisjoint(sources):
            found.add(node.index)
    return found


def scan_strides(dag: StageDag, nest: Nest) -> Conditions:
    """Pins the strides along which a scan walks its output at their estimates.

    Only then can the compiler tell the rows apart, and start its loads ahead of its stores.
    """
    node, body = dag.nodes[nest.stage[0]], nest.body
    if not (node.is_scan and node.func.is_output) or nest.rounds > 1:
        return ()
    indices, loops = body.store.indices, len(node.loop_extents[nest.stage[1]])
    walked = [d for d, at in enumerate(indices) if at.loops >> loops]
    rows = [d for d, at in enumerate(indices) if len(at.offsets) > 1]
    is_unrolled = rows or any(steps.batch > 1 for steps in body.levels.values())
    if not is_unrolled or set(rows) - set(walked) or body.store.is_scattered:
        return ()
    strides = dag.strides[node.index]
    unknown = [d for d in walked if not has_constant_stride(node, (), d)]
    conditions = tuple(Condition(Symbol("stride", node.id, d), "==", strides[d]) for d in unknown)
    return conditions if holds(dag, conditions) else ()
