"""Builds a Body by following a stage's reads through the Funcs that are fused into it."""

from __future__ import annotations

import contextlib
import heapq
import math
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from autoschedule.analysis.conditions import tail_free
from autoschedule.analysis.dag import Node, StageDag
from autoschedule.analysis.index_sets import Evaluator, IndexSet, Shape, constants, reach
from autoschedule.analysis.operations import Work
from autoschedule.analysis.pointwise import subexpressions, webs
from autoschedule.analysis.selects import selected_funcs
from autoschedule.analysis.summary import PASS_THROUGH, Access, evaluation_order, loops_of
from autoschedule.errors import IllegalError
from autoschedule.ir.graph import stays_pure
from autoschedule.kernel.groups import Members
from autoschedule.kernel.promotion import MOST_CODE, MOST_HELD, Context, Promotion, has_slow_calls
from autoschedule.kernel.rvars import array_loops, rvar_loops
from autoschedule.kernel.tree import OUTSIDE, AccessGroup, Array, Body, Compute, For, Statement
from autoschedule.kernel.vectors import VectorStore, alignment_conditions, vector_array

_GUARD = Work(2, 1)
# These keep the time and the nesting that the compilers need within bounds.
_LARGEST_STATEMENT = 6_000  # This counts expression nodes.
_MOST_POINTS = 256
_DEEPEST_GUARDS = 64
_LONGEST_GUARDED_SCAN = 128
_GUARDED_CODE = 3  # A guard makes code take so many times as long to compile.


def body_of(
    dag: StageDag, evaluator: Evaluator, parallel: Mapping[int, IndexSet], context: Context
) -> Body:
    """`parallel` gives the indices of those of the host's loops that threads share out."""
    is_guarded = context.is_shared or not context.is_whole
    if is_guarded and math.prod([len(at.offsets) for at in parallel.values()]) > _DEEPEST_GUARDS:
        raise IllegalError("too many of its unrolled points need a guard")
    node = dag.nodes[context.members.host[0]]
    if context.stores_vectors and (store := VectorStore.of(node, parallel.get(0), context)):
        with contextlib.suppress(IllegalError):
            body = _Walk(dag, evaluator, context, store).run(parallel)
            body.store.lanes = store.way.lanes
            # Halide makes vectors of the inlined loads too.
            aligned = [alignment_conditions(dag.nodes[a.func], context) for a in body.loads]
            if None not in aligned:
                body.conditions.update(store.way.conditions, *filter(None, aligned))
                return body
    return _Walk(dag, evaluator, context).run(parallel)


class _Visit(NamedTuple):
    """A _Visit says how one stage is evaluated within the register tile."""

    loops: Sequence[IndexSet]
    points: float
    copies: float  # Its expression appears so often in all, and `paths` times in one statement.
    paths: float
    level: int
    turns: float  # Guards keep apart so many groups of its points.
    predicated: bool = False
    selected: bool = False


class _Walk:
    def __init__(
        self,
        dag: StageDag,
        evaluator: Evaluator,
        context: Context,
        store: VectorStore | None = None,
    ) -> None:
        self._dag, self._at, self._context, self._vector_store = dag, evaluator.at, context, store
        self._host, self._fused = context.members.host, context.members.fused
        self._unrolls, self._repeating = dict(context.unrolls), dict(context.repeating)
        self._axes = len(dag.nodes[self._host[0]].loop_extents[self._host[1]])
        self._body = Body(has_hints=_has_hints(dag, context.members))
        self._promotion = Promotion(dag, context, self._body)
        self._accesses: dict[int, dict[Hashable, AccessGroup]] = {}
        self._pending: list[int] = []
        self._ends = {self._host[0]: self._host[0]}  # Each Func is computed in this array or host.
        self._statement = 0.0
        self._guarded = 1  # Unrolling behind guards makes the code that follows this much dearer.

    def run(self, parallel: Mapping[int, IndexSet]) -> Body:
        body, (func, stage) = self._body, self._host
        node, summary = self._dag.nodes[func], self._dag.nodes[func].summaries[stage]
        visit = self._stage(node, stage, parallel, OUTSIDE, body.statements)
        if visit.copies > _MOST_POINTS:
            raise IllegalError("it would unroll too many points")
        self._visit(node, stage, visit)
        is_simple = visit.copies == self._guarded == 1
        own = (body.code, self._statement) if is_simple else (0, 0)
        steps = math.prod([each.factor for each in body.rvars.values()])
        steps *= math.prod([2 * len(at.offsets) - 1 for at in parallel.values()])
        if node.is_scan and self._guarded > 1 and steps > _LONGEST_GUARDED_SCAN:
            raise IllegalError("too many unrolled steps of its scan need a guard")
        for read in summary.self_reads:
            self._read(func, read, visit).turns = visit.turns
        stored = [self._at(index, visit.loops) for index in summary.store]
        body.store = AccessGroup(func, stored, visit.copies, visit.level)
        body.store.elements = len(node.func.types)
        self._close(body.store)
        is_forced = is_simple and not any(map(self._dag.is_movable, self._fused))
        while True:  # Inlining can take exponentially long, so the size is checked on the way.
            code, statement = body.code - own[0], self._statement - own[1]
            if (code > MOST_CODE or statement > _LARGEST_STATEMENT) and not is_forced:
                raise IllegalError("its code would be too large")
            if not self._pending:
                return body
            self._resolve(self._dag.nodes[-heapq.heappop(self._pending)])

    def _level(self, indices: Sequence[IndexSet]) -> int:
        loops = 0
        for at in indices:
            loops |= at.loops
        return loops.bit_length() - 1 if loops >> self._axes else OUTSIDE

    def _close(self, access: AccessGroup) -> None:
        access.points = min(access.uses, math.prod([at.evaluations for at in access.indices]))
        access.level = self._level(access.indices)

    def _place(self, statement: Statement, level: int) -> None:
        """Producers are met after their consumers, so each goes in front."""
        self._body.levels.get(level, self._body).statements.insert(0, statement)

    def _stage(
        self,
        node: Node,
        stage: int,
        given: Mapping[int, IndexSet],
        level: int,
        statements: list[Statement],
    ) -> _Visit:
        """Adds the stage to `statements`, inside the loops of those RVars that are not given."""
        body, key = self._body, (node.index, stage)
        factors = dict(self._unrolls.get(key, ()))
        loops, rvars, level = rvar_loops(self._dag, body, key, given, factors, level, self._axes)
        if any(len(loops[n].offsets) > 1 for each in node.segments[stage].values() for n in each):
            raise IllegalError("a thread would walk all that lies between several segments")
        for steps in rvars:
            statements.append(steps)
            statements = steps.statements
            if steps.guarded:
                repeats = 1 if steps.whole else steps.factor
                self._guarded = max(self._guarded, _GUARDED_CODE * repeats)
        statements.append(Compute(key))
        copies = math.prod([len(loop.offsets) for loop in loops])
        return _Visit(loops, copies, copies, 1, level, self._turns(node, stage, loops))

    def _visit(self, node: Node, stage: int, visit: _Visit) -> None:
        body, summary = self._body, node.summaries[stage]
        loops, points, copies, paths, level, turns, predicated, selected = visit
        body.code += summary.nodes * copies * self._guarded
        self._statement += summary.nodes * paths
        body.masks_bits |= summary.masks_bits
        if node.is_predicated(stage):
            if copies > _DEEPEST_GUARDS:
                raise IllegalError(f"too many unrolled points of {node.func.label} need a guard")
            body.code += summary.nodes * copies * _GUARDED_CODE
            if turns > 1 or stage not in node.with_tail:  # Halide trims the loop to an rfactor's.
                body.work = body.work.plus(_GUARD, copies * body.trips(level))
            predicated = node.func.stages[stage].predicate is not None
        for term in summary.terms:
            modulus = term.folds_modulo
            if modulus is None or not _folds(loops, term.deciding_loops, modulus):
                used = _chosen(loops, term.loops)
                count = min(points, math.prod([loop.evaluations for loop in used]))
                body.work = body.work.plus(term.work, count * body.trips(self._level(used)))
        if summary.branching and (not self._context.quick_math or has_slow_calls(summary)):
            branches = math.prod([loop.evaluations for loop in _chosen(loops, summary.branching)])
            turns = max(turns, min(branches, points))
            body.branches |= branches > 1
        in_selects = selected_funcs(node, stage)
        for source, read in node.reads[stage]:
            access = self._read(source, read, visit)
            access.readers.add(node.index)
            access.predicated |= predicated
            access.selected |= selected or self._dag.nodes[source].id in in_selects
            access.turns = max(access.turns, turns)

    def _turns(self, node: Node, stage: int, loops: Sequence[IndexSet]) -> float:
        """Counts the unrolled copies that have a guard of their own, and so load in turn."""
        body, turns = self._body, 1
        rvars = [body.rvars.get(((node.index, stage), n)) for n in range(len(loops))]
        is_looped = any(steps and not steps.whole for steps in rvars)
        is_looped &= not (node.merges_a_tail(stage) or body.has_hints)
        predicated = node.is_predicated(stage) and not _is_decided(node, stage, loops)
        if predicated and (conditions := tail_free(self._dag, node, stage)) is not None:
            body.conditions.update(conditions)
            predicated = False
        for n, steps in enumerate(rvars):
            guarded = not (steps or self._context.is_whole) and (node.index, stage) == self._host
            # Partitioning takes a predicate out of a loop, and points with the same one share it.
            guarded |= predicated and not is_looped and node.predicate_varies(stage, n)
            turns *= (steps.factor if steps else len(loops[n].offsets)) if guarded else 1
        return turns

    def _read(self, func: int, read: Access, visit: _Visit) -> AccessGroup:
        loops, points, copies, paths, level, *_ = visit
        indices, chosen = [self._at(at, loops) for at in read.indices], _chosen(loops, read.loops)
        distinct = math.prod([loop.evaluations for loop in chosen])
        uses = min(points, distinct) * read.points
        if func not in self._accesses:
            self._accesses[func] = {}
            heapq.heappush(self._pending, -func)
        # Loads at equal constants are shared. A member's box must hold on the general path too.
        member = func in self._fused
        key = tuple([(at.slopes, at.token) if member or at.alignment else None for at in indices])
        if (access := self._accesses[func].get(key)) is None:
            access = self._accesses[func][key] = AccessGroup(func, indices, 0, level)
        else:
            pairs = list(zip(access.indices, indices, strict=True))
            access.drifts |= any((a.slopes, a.token) != (b.slopes, b.token) for a, b in pairs)
            access.indices = [a.joined(b) for a, b in pairs]
        access.uses += uses
        reached = reach(read, indices)
        if points < distinct:  # The reader leaves out some of its own box.
            reached *= min(points / math.prod([len(loop.offsets) for loop in chosen]), 1)
        access.reached += min(reached, uses)
        access.used_at = max(access.used_at, level)
        access.elements = max(access.elements, read.elements)
        if read.pointwise:
            access.pointwise = max(access.pointwise, (copies, paths))
        else:
            access.copies += copies * read.points
            access.paths += paths * read.points
        return access

    def _resolve(self, node: Node) -> None:
        """Loads the Func, keeps it in an array or inlines it, once its readers are known."""
        body, accesses = self._body, list(self._accesses[node.index].values())
        first, is_member = accesses[0], node.index in self._fused
        is_named = node.index in subexpressions(self._dag) or node.index in webs(self._dag)
        for access in accesses:
            access.indices = _repeated(access.indices, self._repeating.get(node.index, 0))
            if is_named and is_member:  # One expression uses it.
                access.uses /= len(access.readers)
            self._close(access)
            access.copies += access.pointwise[0]
            access.paths += access.pointwise[1]
        ends = [self._ends[reader] for access in accesses for reader in access.readers]
        self._ends[node.index] = max(ends, default=node.index)
        readers = self._promotion.readers(node, first) if len(accesses) == 1 else None
        if self._vector_store and not self._vector_store.may_hold(accesses):
            readers = None
        is_reduction = is_member and not node.is_pure
        if not (is_reduction or (is_member and node.is_wrapper)):
            body.reads += accesses
        if is_reduction and not node.plain:
            if readers != ():
                raise IllegalError(f"a thread needs {node.func.label} at too many points")
            self._hold(node, first, ())
        elif readers is None or not self._promote(node, first, readers):
            for access in accesses:
                if is_member:
                    self._inline(node, access)
                else:
                    access.between_stores = self._ends[node.index] == self._host[0]
                    body.loads.append(access)
                    self._place(access, access.level)

    def _promote(self, node: Node, access: AccessGroup, readers: tuple[int, ...]) -> bool:
        if array := vector_array(self._dag, self._context, self._body, node, access, readers):
            self._add(array, [access])
        elif self._promotion.is_cached(node, access, readers):
            self._body.cached.add(node.key)
            self._hold(node, access, readers)
        else:
            return False
        return True

    def _inline(self, node: Node, access: AccessGroup) -> None:
        if self._vector_store:
            self._vector_store.inline(node, access)
        box, level = access.indices, access.level
        if node.is_pure:
            sizes = access.points * access.density, access.copies, access.paths
            guards = access.turns, access.predicated, access.selected
            self._visit(node, 0, _Visit(box, *sizes, level, *guards))
            return
        batches = math.prod([steps.batch for steps in self._body.levels.values()])
        self._body.inline_arrays += access.copies * batches * len(node.func.types)
        for statement in reversed(self._compute(node, access, box)):
            self._place(statement, level)

    def _hold(self, node: Node, access: AccessGroup, readers: tuple[int, ...]) -> None:
        box, label = [], node.func.label
        for d, at in enumerate(access.indices):
            if readers or stays_pure(d, node.func.stages):
                box.append(at.filled())
                continue
            (fewest, most), first = node.region.stored[d].widths, node.region.stored[d].floor
            if at.alignment or at.slopes or not fewest == most <= MOST_HELD:
                raise IllegalError(f"{label} is not indexed by constants")
            box.append(constants([first + step for step in range(int(most))]))
        extents = tuple([len(at.offsets) for at in box])
        if math.prod(extents) > MOST_HELD:
            raise IllegalError(f"a thread needs {label} at too many points")
        if node.partial and self._promotion.ends_early(box, access.level):
            raise IllegalError(f"the last step would hold less of {label}")
        array = Array(node.index, access.level, extents, 1, readers)
        moving = [(d, at) for d, at in enumerate(box) if at.loops and at.width > 1]
        array.resampled = tuple([d for d, at in moving if at.token is not None])
        array.narrowed = access.selected
        array.diagonal = any((at.loops % (1 << self._axes)).bit_count() > 1 for _, at in moving)
        array.last_reader, self._ends[node.index] = self._ends[node.index], node.index
        access.indices, access.points, access.turns = box, math.prod(extents), 1
        if node.index in self._fused:
            self._add(array, [])
            array.statements = self._compute(node, access, box)
        else:
            self._body.code += access.points
            self._add(array, [access])

    def _add(self, array: Array, loads: list[AccessGroup]) -> None:
        self._body.arrays.append(array)
        self._body.loads += loads
        self._place(array, array.level)
        if loads:
            loops = array_loops(range(len(array.extents)), array.extents, array.lanes, array.ahead)
            array.statements = [For((array.func, 0), loops, [*loads])]

    def _compute(self, node: Node, access: AccessGroup, box: Sequence[IndexSet]) -> list[Statement]:
        statement, guarded, stages = self._statement, self._is_in_open_partial(access), []
        for n, stage in enumerate(node.func.stages):
            given = {k: box[loop.dim] for k, loop in enumerate(stage.loops) if loop.dim is not None}
            extents = tuple([len(at.offsets) for at in given.values()])
            stages.append(For((node.index, n), array_loops(tuple(given), extents), []))
            visit = self._stage(node, n, given, access.level, stages[-1].statements)
            if n and not node.plain and len(given) < len(box):
                summary = node.summaries[n]
                own = [summary.store, *(read.indices for read in summary.self_reads)]
                varying = set(range(len(box))) - {loop.dim for loop in stage.loops}
                if any(self._at(at[d], visit.loops).alignment for at in own for d in varying):
                    raise IllegalError(f"{node.func.label} is not indexed by constants")
            turns = access.turns * visit.turns
            self._visit(
                node, n, visit._replace(turns=turns, predicated=guarded, selected=access.selected)
            )
        self._statement = statement
        return [*stages]

    def _is_in_open_partial(self, access: AccessGroup) -> bool:
        """rfactor repeats an RVar's bounds as a predicate, which stays unless they are constant."""
        for level, steps in self._body.levels.items():
            node = self._dag.nodes[steps.stage[0]]
            is_open = node.partial and steps.rvar not in node.fixed_loops[steps.stage[1]]
            if is_open and any(at.loops >> level & 1 for at in access.indices):
                return True
        return False


@lru_cache(maxsize=1 << 10)
def _has_hints(dag: StageDag, members: Members) -> bool:
    summaries = [dag.nodes[members.host[0]].summaries[members.host[1]]]
    summaries += [summary for func in members.fused for summary in dag.nodes[func].summaries]
    return any(not summary.calls.isdisjoint(PASS_THROUGH) for summary in summaries)


def _repeated(indices: Sequence[IndexSet], unknown_strides: int) -> list[IndexSet]:
    """A clamp comes before the product with the stride, so equal rows are still seen to be so."""
    found = []
    for d, at in enumerate(indices):
        repeats = bool(unknown_strides >> d & 1 and at.loops and at.shape == Shape.AFFINE)
        found.append(at if at.repeats == repeats else IndexSet(*at[:-1], repeats))
    return found


def _is_decided(node: Node, stage: int, loops: Sequence[IndexSet]) -> bool:
    """Says whether unrolling makes a constant of the stage's predicate."""
    predicate = node.func.stages[stage].predicate
    if predicate is None or stage in node.with_tail:
        return False
    known = all(not (loops[n].alignment or loops[n].shape) for n in loops_of(predicate))
    return known and all(part.op not in ("symbol", "read") for part in evaluation_order(predicate))


def _chosen(loops: Sequence[IndexSet], mask: int) -> list[IndexSet]:
    return [loop for n, loop in enumerate(loops) if mask >> n & 1]


def _folds(loops: Sequence[IndexSet], mask: int, modulus: int) -> bool:
    return not any(a.alignment % modulus if modulus else a.alignment for a in _chosen(loops, mask))
