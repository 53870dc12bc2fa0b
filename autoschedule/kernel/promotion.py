"""Decides whether a thread can keep a Func in an array of registers, and whether it does."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from autoschedule.analysis.dag import Node, StageDag, StageId
from autoschedule.analysis.index_sets import IndexSet, Shape, are_whole_steps
from autoschedule.analysis.operations import SLOW_CALLS
from autoschedule.analysis.summary import Summary
from autoschedule.kernel.groups import Members
from autoschedule.kernel.redundancy import Repeating
from autoschedule.kernel.tree import OUTSIDE, AccessGroup, Body

MOST_HELD = 160  # LLVM takes many seconds over more values than this in one thread's arrays.
MOST_CODE = 24_000  # Halide is as slow over more expression nodes than this in one nest.
_REREADS = 1.25  # A copy in registers pays from so many uses of each value in shared memory.


class Context(NamedTuple):
    """A Context holds everything that decides a Body, but for the indices of its own stage."""

    members: Members
    unrolls: tuple[tuple[StageId, frozenset[tuple[int, int]]], ...]
    is_whole: bool  # The register tile has a constant shape, as arrays need.
    is_shared: bool
    cached: frozenset[str] | None
    vectors: bool  # Aligned runs of four words are loaded together.
    has_addresses: bool
    packed: bool  # Shorter and narrower runs are too.
    stores_vectors: bool
    even_rows: frozenset[int]  # Vectors can load these stored Funcs.
    repeating: Repeating
    aliased: frozenset[int]  # Each of the nest's stores makes it load these Funcs again.
    bounds_arrays: bool = True  # An array whose size varies can be given a constant one.
    quick_math: bool = False  # Divisions and square roots have no slow path.


class Promotion:
    def __init__(self, dag: StageDag, context: Context, body: Body) -> None:
        self._nodes, self._context, self._body = dag.nodes, context, body
        self._host = context.members.host

    def readers(self, node: Node, access: AccessGroup) -> tuple[int, ...] | None:
        """Returns the readers that need a wrapper to hold the Func in, or None if none can."""
        nodes, exclusive, host = self._nodes, self._context.members.exclusive, self._host[0]
        is_box = self._context.is_whole and _is_box(access) and not self._is_cut_short(access)
        if node.plain or not is_box or (node.maybe_empty and node.is_pure):
            return None
        is_copied = node.is_pure or node.index not in exclusive
        if is_copied and self.ends_early(access.indices, access.level):
            return None
        levels = self._body.levels
        around = (levels[n] for at in access.indices for n in levels if at.loops >> n & 1)
        if levels and any(nodes[s.stage[0]].is_narrowed(s.stage[1], s.rvar) for s in around):
            return None  # It would be computed for the steps that the predicate skips, too.
        if node.index in exclusive and not (access.predicated and node.is_pure):
            if _fills_its_bounds(node, access):
                return ()
            if not node.is_pure:
                return None
        # Halide narrows a region by its reader's predicate, and its size is then no constant.
        if access.predicated or node.foreign or node.func.has_wrappers or node.index == host:
            return None
        for reader in (nodes[index] for index in access.readers):
            is_alone = reader.index in exclusive or (
                reader.index == host
                and all(user == self._host for user in node.consumers if user[0] == host)
            )
            if not is_alone or reader.plain or reader.is_wrapper:
                return None
        return tuple(sorted(access.readers))

    def _is_cut_short(self, access: AccessGroup) -> bool:
        """Says whether it spans steps of an RVar that threads share and an rfactor ends early."""
        host, stage = self._nodes[self._host[0]], self._host[1]
        if stage not in host.with_tail:
            return False
        loops, (_, unrolls) = host.func.stages[stage].loops, self._context.unrolls[0]
        unrolled = sum(1 << n for n, _ in unrolls if loops[n].dim is None)
        return any(at.loops & unrolled for at in access.indices)

    def ends_early(self, box: Sequence[IndexSet], level: int) -> bool:
        """Says whether the box spans several steps of a loop that an rfactor's tail ends early."""
        if level == OUTSIDE:
            return False
        func, stage = self._body.levels[level].stage
        spans_steps = any(at.loops >> level & 1 and at.width > 1 for at in box)
        return spans_steps and stage in self._nodes[func].with_tail

    def is_cached(self, node: Node, access: AccessGroup, readers: tuple[int, ...]) -> bool:
        """The Plan decides. By default, a Func is cached wherever that saves loads or work."""
        context, volume = self._context, math.prod([at.width for at in access.indices])
        if context.cached is not None and node.key not in context.cached:
            return False
        if access.selected and not context.bounds_arrays:
            return False
        room = MOST_HELD - sum([math.prod(array.extents) for array in self._body.arrays])
        if volume > min(access.points, room):
            return False
        if context.cached or (node.index in context.aliased and access.uses >= _REREADS * volume):
            return True
        branches = node.index in context.members.fused and node.summaries[0].branching
        branches = branches and (not context.quick_math or has_slow_calls(node.summaries[0]))
        if volume < access.points or (min(access.turns, volume) > 1 and not branches):
            return True
        return not (readers or node.is_trivial) and access.copies >= 2 * volume


def has_slow_calls(summary: Summary) -> bool:
    return any(call.rsplit("_f", 1)[0] in SLOW_CALLS for call in summary.calls)


def _fills_its_bounds(node: Node, access: AccessGroup) -> bool:
    """Halide computes all that the user has bounded, however little of it the thread needs."""
    if not any(node.fixed_by_user):
        return True
    dims = zip(node.fixed_by_user, node.region.required, access.indices, strict=True)
    return not node.func.storage_order and all(
        not at.alignment and span.widths == (at.width, at.width) for own, span, at in dims if own
    )


def _is_box(access: AccessGroup) -> bool:
    """Says whether the points lie at constant distances from each other, as an array's must."""
    is_even = [at.shape == Shape.AFFINE and are_whole_steps(at.offsets) for at in access.indices]
    return not access.drifts and all(is_even)
