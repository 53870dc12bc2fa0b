"""Shapes what a block keeps in shared memory, and shares the filling among its threads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from autoschedule.analysis.dag import Node, StageDag, StageId
from autoschedule.analysis.index_sets import IndexSet, constants, stepping
from autoschedule.analysis.intervals import Interval
from autoschedule.backends import quirks
from autoschedule.errors import IllegalError
from autoschedule.kernel.draft import Draft
from autoschedule.kernel.footprints import Footprints
from autoschedule.kernel.groups import Group
from autoschedule.kernel.loops import shared_loops
from autoschedule.kernel.tree import Axis, Barrier, Body, Buffer, Layout, Loop, Nest
from autoschedule.kernel.warps import VECTOR, pattern
from autoschedule.plan.plan import Bind, Memory, StagePlan

_WORTH_PADDING = 0.8  # Padding must leave no more than this share of the passes.
_interned_axis = lru_cache(maxsize=1 << 12)(Axis)


class Starts(NamedTuple):
    """This says what Halide makes of the points at which a kernel's blocks start."""

    named: frozenset[int]  # The last block along these loops shifts in from an unknown end.
    may_rebase: bool  # A shared stage's loops may be started at zero.


def dense_layout(node: Node, order: Sequence[int], extents: Sequence[int]) -> Layout:
    strides, stride = [0] * len(order), 1
    for d in order:
        strides[d], stride = stride, stride * extents[d]
    return Layout(tuple(strides), tuple(extents), node.element_bytes)


@lru_cache(maxsize=1 << 12)
def shared_axes(
    dag: StageDag,
    stage: StageId,
    order: Sequence[int],
    plan: StagePlan,
    footprints: Footprints,
    starts: Starts,
) -> tuple[tuple[Axis, ...], dict[int, IndexSet]]:
    """Returns each loop's Axis, marked `rebased` if it could be, and a register tile's indices."""
    node, axes, indices, sizing = dag.nodes[stage[0]], [], {}, bool(footprints.conditions)
    usual, widest = (f[node.index].loops[stage[1]] for f in (footprints.usual, footprints.widest))
    for loop in order:
        span, is_pure = usual[loop], node.func.stages[stage[1]].loops[loop].dim is not None
        fewest, most = span.widths
        is_unseen = footprints.hidden and not span.min.terms
        varying = fewest != most or is_unseen or (sizing and widest[loop] != span)
        if math.isinf(most) and is_pure:
            raise IllegalError(f"a block may need any amount of {node.func.label}")
        extent = node.loop_extents[stage[1]][loop] if math.isinf(most) else max(int(most), 1)
        unroll = min(plan.size(loop, Bind.UNROLL), extent)
        if stage[1] and (extent % unroll or varying):
            unroll = 1
        is_hidden = _hides_its_width(span, starts.named)
        axes.append(
            _interned_axis(
                loop,
                extent,
                -(-extent // unroll),
                unroll,
                guarded=is_hidden or varying,
                varying=varying,
                plain_start=span.min.is_plain and not (varying or sizing),
                rebased=is_hidden and is_pure and starts.may_rebase and not varying,
            )
        )
        alignment = math.gcd(span.min.alignment, unroll)
        if not span.min.alignment and unroll == extent:
            # They may be a loop on a general path, where a box with a fixed index would vary.
            known = stepping(loop, extent, 0, span.min.low)
            is_point = node.region.loops[stage[1]][loop].constant is not None
            indices[loop] = constants(known.offsets) if is_point else known
        else:
            indices[loop] = stepping(loop, unroll, alignment, span.min.low if alignment > 1 else 0)
    return tuple(axes), indices


def _hides_its_width(span: Interval, named: frozenset[int]) -> bool:
    """Halide cancels a start that is a variable, but not a product or a constant's minimum."""
    variables = {(("block", loop), 1) for loop in named}
    return span.min.exact and span.max.exact and not span.min.terms <= variables


def shared_nest(
    stage: StageId,
    body: Body,
    axes: Sequence[Axis],
    threads: int,
    unrolls: bool = False,
    atomic: bool = False,
    repeats: int = 1,
    helpers: int = 1,
) -> Nest:
    """A loop is rebased only where its guard would keep unrolled loads apart."""
    lanes, final = [axis for axis in axes if axis.threads > 1], []
    is_unrolled = any(axis.unroll > 1 for axis in lanes) or (unrolls and len(lanes) > 1)
    for axis in axes:
        gains = is_unrolled and axis.threads > 1 and (axis.unroll > 1 or len(lanes) > 1)
        rebased = axis.rebased and gains
        guarded = axis.guarded and not rebased and (axis.threads > 1 or axis.varying)
        final.append(replace(axis, guarded=guarded, rebased=rebased))
    count = -(-math.prod([axis.threads for axis in axes]) // threads)
    rounds = Loop(Bind.SERIAL, count, (), unrolls) if count > 1 else None
    loops = shared_loops(final, threads, rounds, [axis.loop for axis in lanes or axes[:1]])
    return Nest(stage, loops, [body], tuple(final), atomic, False, True, repeats, helpers)


def shared_buffers(draft: Draft, group: Group, at: Footprints, nests: list[Nest]) -> list[Buffer]:
    return [shared_buffer(draft, group, func, at, nests) for func in group.shared]


def shared_buffer(
    draft: Draft, group: Group, func: int, footprints: Footprints, nests: Sequence[Nest]
) -> Buffer:
    node, order = draft.dag.nodes[func], draft.order(func)
    fast, either = footprints.usual[func].stored, footprints.widest[func].stored
    most = [int(max(a.widths[1], b.widths[1], 1)) for a, b in zip(fast, either, strict=True)]
    varying = any(axis.guarded for axis in nests[-1].axes)
    varying |= any(span.widths[0] < span.widths[1] for span in fast)
    extents = [*most] if varying else [max(int(span.widths[1]), 1) for span in fast]
    varying &= func not in group.staged  # Its size is given, however little of it a step fills.
    layout, rounding, is_padded = dense_layout(node, order, extents), None, False
    row = next((d for d in order if extents[d] > 1), None)
    widest = max([draft.dag.nodes[other].element_bytes for other in group.shared])
    multiple = widest // min([kind.bytes for kind in node.func.types])
    if multiple > 1 and order and quirks.SHARED_REUSE.applies():
        row = order[0] if row is None else row
        most[row], extents[row] = (-(-n // multiple) * multiple for n in (most[row], extents[row]))
        layout, rounding = dense_layout(node, order, extents), (row, multiple)
    elif row is not None and extents[row] < math.prod(extents) and extents[row] % 4 == 0:
        # Staged operands are loaded as vectors, which must stay aligned.
        extents[row] += max(4 * (VECTOR if func in group.staged else 1) // node.element_bytes, 1)
        wider, wanted = dense_layout(node, order, extents), draft.padded.get(func)
        if wanted is None:
            share = 1 if func in group.staged else _WORTH_PADDING
            wanted = _passes(func, nests, wider) < share * _passes(func, nests, layout)
        if wanted and most[row] <= extents[row]:
            layout, rounding, most[row], is_padded = wider, (row, extents[row]), extents[row], True
    size = sum([-(-math.prod(most) * kind.bytes // 8) * 8 for kind in node.func.types])
    fills = tuple([each for nest in nests if nest.stage[0] == func for each in (nest, Barrier())])
    return Buffer(func, Memory.SHARED, layout, order, fills, size, rounding, is_padded, varying)


def _passes(func: int, nests: Sequence[Nest], layout: Layout) -> float:
    """Counts the passes through the banks that one block's accesses take."""
    return sum(
        pattern(access, nest.lanes, layout, 1).conflicts
        * access.points
        * nest.body.trips(access.level)
        * nest.tiles
        * nest.repeats
        for nest in nests
        for access in (*nest.body.loads, nest.body.store)
        if access.func == func
    )
