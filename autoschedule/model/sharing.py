"""The shape of what a block keeps in shared memory, and how its threads share the filling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from autoschedule.model.body import IllegalError
from autoschedule.model.footprints import Footprints
from autoschedule.model.kernel import Nest, Share, Shared
from autoschedule.model.points import Coordinate, constants, stepping
from autoschedule.model.program import Node
from autoschedule.model.regions import Region
from autoschedule.model.spans import Span
from autoschedule.model.warps import Layout, pattern


class Starts(NamedTuple):
    """What Halide 21 makes of the points at which a kernel's blocks start."""

    named: frozenset[int]  # the root's loops whose last block shifts in from an unknown end
    may_rebase: bool  # a shared stage's loops may be started at zero


def dense_layout(node: Node, order: Sequence[int], extents: Sequence[int]) -> Layout:
    strides, stride = [0] * len(order), 1
    for d in order:
        strides[d], stride = stride, stride * extents[d]
    return Layout(tuple(strides), tuple(extents), node.element_bytes)


@lru_cache(maxsize=1 << 12)
def shares_of(
    node: Node,
    stage: int,
    order: Sequence[int],
    unrolls: Sequence[int],
    footprints: Footprints,
    starts: Starts,
) -> tuple[tuple[Share, ...], dict[int, Coordinate]]:
    """For each loop in `order`: its Share, and a thread's coordinate."""
    shares, loops, sizing = [], {}, bool(footprints.facts)
    usual, widest = (
        found[node.index].loops[stage] for found in (footprints.usual, footprints.widest)
    )
    for loop in order:
        span = usual[loop]
        fewest, most = span.widths
        unseen = footprints.hidden and not span.min.terms
        steady = fewest == most and not unseen and not (sizing and widest[loop] != span)
        is_pure = node.func.stages[stage].loops[loop].dim is not None
        if math.isinf(most) and is_pure:
            raise IllegalError(f"a block may need any amount of {node.func.label}")
        extent = node.loop_extents[stage][loop] if math.isinf(most) else max(int(most), 1)
        unroll = min(unrolls[loop], extent)
        if stage and (extent % unroll or not steady):
            unroll = 1
        plain = span.min.is_plain and steady and not sizing
        hidden = _hides_its_width(span, starts.named)
        idle = steady and hidden and is_pure and starts.may_rebase
        shares.append(Share(loop, extent, unroll, plain, steady, hidden or not steady, idle))
        alignment = math.gcd(span.min.alignment, unroll)
        if not span.min.alignment and unroll == extent:
            # They may be a loop on a general path, where a box with a fixed index would vary.
            known = stepping(loop, extent, 0, span.min.low)
            is_point = node.region.loops[stage][loop].constant is not None
            loops[loop] = constants(known.offsets) if is_point else known
        else:
            loops[loop] = stepping(loop, unroll, alignment, span.min.low if alignment > 1 else 0)
    return tuple(shares), loops


def _hides_its_width(span: Span, named: frozenset[int]) -> bool:
    """Halide cancels a start that is a variable, but not a product or a constant's minimum."""
    variables = {(("block", loop), 1) for loop in named}
    return span.min.exact and span.max.exact and not span.min.terms <= variables


def shared_buffer(
    node: Node,
    order: Sequence[int],
    fast: Region,
    either: Region,
    nests: Sequence[Nest],
    ragged: bool,
    widest: int,
) -> Shared:
    """`either` is the region on whichever path needs more.

    `widest` is the size of the kernel's largest shared element. Where Halide 21 reuses a buffer's
    space for such elements, it rounds that space down to a whole number of them.
    """
    widths = [
        max(a.widths[1], b.widths[1], 1) for a, b in zip(fast.stored, either.stored, strict=True)
    ]
    most = [int(width) for width in widths]
    ragged = ragged or any(span.widths[0] < span.widths[1] for span in fast.stored)
    extents = most if ragged else [max(int(span.widths[1]), 1) for span in fast.stored]
    layout, padded = dense_layout(node, order, extents), None
    row = next((d for d in order if extents[d] > 1), None)
    multiple = widest // min(kind.bytes for kind in node.func.types)
    if multiple > 1 and order:
        row, extents = order[0] if row is None else row, [*extents]
        most[row], extents[row] = (-(-n // multiple) * multiple for n in (most[row], extents[row]))
        layout, padded = dense_layout(node, order, extents), (row, multiple)
    elif row is not None and extents[row] < math.prod(extents) and extents[row] % 4 == 0:
        wider = [*extents]
        wider[row] += max(4 // node.element_bytes, 1)
        other = dense_layout(node, order, wider)
        if most[row] <= wider[row] and _passes(node, nests, other) < 0.8 * _passes(
            node, nests, layout
        ):
            layout, padded, most[row] = other, (row, wider[row]), wider[row]
    size = sum(-(-math.prod(most) * kind.bytes // 8) * 8 for kind in node.func.types)
    return Shared(layout, size, padded, ragged)


def _passes(node: Node, nests: Sequence[Nest], layout: Layout) -> float:
    """The bank conflicts of one block's accesses."""
    return sum(
        pattern(site, nest.lanes, layout, 1).conflicts
        * site.points
        * nest.body.trips(site.level)
        * nest.pieces
        for nest in nests
        for site in (*nest.body.loads, nest.body.store)
        if site.func == node.index
    )
