"""Builds the loops inside a thread, which walk its RVars and fill its arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache

from autoschedule.analysis.conditions import pinning
from autoschedule.analysis.dag import StageDag, StageId
from autoschedule.analysis.index_sets import IndexSet, Shape, constants, stepping
from autoschedule.analysis.regions import estimated_first
from autoschedule.backends import quirks
from autoschedule.kernel.tree import Body, Loop, Piece, Steps, loop_over
from autoschedule.plan.plan import Bind

_MOST_BRANCHING = 8  # A second-order recurrence is unrolled by no more steps than this.
_MOST_GUARDED = 32


def rvar_loops(
    dag: StageDag,
    body: Body,
    stage: StageId,
    given: Mapping[int, IndexSet],
    factors: Mapping[int, int],
    level: int,
    first_level: int,
) -> tuple[list[IndexSet], list[Steps], int]:
    """Enters in the Body each RVar that is not `given`. Returns the indices of all the stage's
    loops, those RVars from the outside in, and the level of the innermost that is still a loop."""
    node, indices, rvars, inner_is_whole = dag.nodes[stage[0]], dict(given), [], True
    extents = node.loop_extents[stage[1]]
    for loop in (n for n in range(len(extents)) if n not in given):
        steps, wanted = Steps(stage, (), [], loop), factors.get(loop, 1)
        if inner_is_whole:
            _unroll(dag, body, steps, wanted)
            if extents[loop] == 1 and not (steps.whole or loop in node.segments[stage[1]]):
                outer = (n for n in factors if n > loop and n not in given and factors[n] > 1)
                if any(not dag.may_lift(node, stage[1], n) for n in outer):
                    _pin(dag, body, steps)  # Only a loop that is gone lets those round it unroll.
            inner_is_whole = steps.whole
        elif wanted >= extents[loop] and dag.may_lift(node, stage[1], loop):
            steps.factor, steps.whole, steps.lifted = extents[loop], True, True
        steps.loops = _loops(loop, extents[loop], steps.factor, steps.whole, steps.guarded)
        body.rvars[stage, loop] = steps
        rvars.append(steps)
    for steps in reversed(rvars):
        loop, first = steps.rvar, node.region.loops[stage[1]][steps.rvar].min
        is_known = first.exact and not first.terms
        if steps.whole:
            start = estimated_first(node.estimate.loops[stage[1]][loop])
            shape = Shape.CLAMPED if steps.guarded else Shape.AFFINE
            indices[loop] = constants([start + step for step in range(extents[loop])], shape)
            if not is_known and not steps.guarded:
                indices[loop] = indices[loop]._replace(alignment=1, token=first)
            continue
        jammed = steps.factor // steps.batch
        steps.steps = extents[loop] // jammed
        steps.trips, level = steps.steps * body.trips(level), first_level + len(body.levels)
        body.levels[level] = steps
        indices[loop] = stepping(level, jammed, *((jammed, first.low) if is_known else ()))
        if picking := node.segments[stage[1]].get(loop):
            indices[loop] = _in_segments(indices[loop], indices[min(picking)], extents[loop])
    ordered = [s for s in reversed(rvars) if not s.lifted] + [s for s in rvars if s.lifted]
    return [indices[loop] for loop in range(len(extents))], ordered, level


def _in_segments(step: IndexSet, segment: IndexSet, length: int) -> IndexSet:
    """Each segment is taken to start where the one before it ends."""
    slopes = (*((loop, slope * length) for loop, slope in segment.slopes), *step.slopes)
    return step._replace(slopes=slopes, loops=step.loops | segment.loops, alignment=1)


def _unroll(dag: StageDag, body: Body, steps: Steps, wanted: int) -> None:
    node, stage, loop = dag.nodes[steps.stage[0]], steps.stage[1], steps.rvar
    extent = node.loop_extents[stage][loop]
    is_constant = node.region.loops[stage][loop].widths == (extent, extent)
    if wanted > _MOST_BRANCHING and node.branches_back[stage] and quirks.BRANCHING_STEPS.applies():
        wanted = _MOST_BRANCHING
    if loop in node.segments[stage]:
        return
    if node.is_narrowed(stage, loop) and not (is_constant and wanted >= extent):
        return
    if is_constant and extent % min(wanted, extent) == 0:
        steps.factor, steps.whole = min(wanted, extent), wanted >= extent
        return
    steps.factor = min(wanted, _MOST_GUARDED)
    steps.guarded = steps.factor > 1
    if steps.factor >= extent > 1 and not is_constant:
        _pin(dag, body, steps)


def _pin(dag: StageDag, body: Body, steps: Steps) -> None:
    """Makes the RVar whole on the fast path, if a condition can give it its estimated range."""
    node, stage, loop = dag.nodes[steps.stage[0]], steps.stage[1], steps.rvar
    conditions = pinning(dag, node.func.stages[stage].loops[loop])
    if conditions and not node.is_narrowed(stage, loop):
        body.conditions.update(conditions)
        steps.factor, steps.whole, steps.guarded = node.loop_extents[stage][loop], True, True


@lru_cache(maxsize=1 << 12)
def _loops(loop: int, extent: int, factor: int, whole: bool, guarded: bool) -> tuple[Loop, ...]:
    if factor == 1 or (whole and not guarded):
        return (loop_over(Bind.UNROLL if factor > 1 else Bind.SERIAL, Piece(loop, extent)),)
    bind = Bind.SERIAL if guarded else Bind.UNROLL
    inner = Loop(bind, factor, (Piece(loop, factor, "u"),), guarded)
    return loop_over(Bind.SERIAL, Piece(loop, -(-extent // factor), "o")), inner


@lru_cache(maxsize=1 << 12)
def array_loops(
    loops: Sequence[int], extents: Sequence[int], lanes: int = 1, ahead: bool = False
) -> tuple[Loop, ...]:
    found = [loop_over(Bind.UNROLL, Piece(*pair)) for pair in zip(loops, extents, strict=True)]
    if ahead:  # A split would hide the bound on its size.
        found[0] = found[0]._replace(bind=Bind.VECTOR)
    elif lanes > 1:
        vector = loop_over(Bind.VECTOR, Piece(loops[0], lanes, "u"))
        found[:1] = vector, loop_over(Bind.UNROLL, Piece(loops[0], extents[0] // lanes))
    return tuple(reversed(found))
