"""Works out where a block's idle threads help to merge partial results, by warp shuffles."""

from __future__ import annotations

import math
from functools import lru_cache

from autoschedule.analysis.dag import Node, StageDag, StageId
from autoschedule.backends.backend import WARP
from autoschedule.kernel.draft import Draft
from autoschedule.kernel.groups import Group
from autoschedule.kernel.tree import Body
from autoschedule.plan.plan import Bind, StagePlan

_OPERATORS = {"add", "sub", "mul", "min", "max"}
_MOST_STEPS = 1024


def may_shuffle(node: Node) -> bool:
    """Tests for a reduction whose partial results rewrite/shuffles.h can merge."""
    if node.parent:
        return may_shuffle(node.parent)
    values = (value for stage in node.func.stages[1:] for value in stage.values)
    is_word = [kind.bits for kind in node.func.types] == [32]
    return is_word and all(value.op in _OPERATORS for value in values)


@lru_cache(maxsize=1 << 10)
def merges_in(dag: StageDag, group: Group) -> dict[StageId, int]:
    """Returns the stages that merge a constant number of shared partial results, with the RVar."""
    found: dict[StageId, int] = {}
    for func, stage in group.stages(dag) if not dag.options.strict_float else ():
        node = dag.nodes[func]
        if not stage or func in group.shared or (func, stage) == group.root:
            continue
        sources = [dag.nodes[source] for source, _ in node.reads[stage]]
        rvars = [n for n, loop in enumerate(node.func.stages[stage].loops) if loop.dim is None]
        is_merge = sources and all(n.index in group.shared and n.wrapped.partial for n in sources)
        if is_merge and may_shuffle(node) and rvars and rvars[0] in node.fixed_loops[stage]:
            extents = [node.loop_extents[stage][n] for n in rvars]
            is_even = extents[0] % 4 == 0 and math.prod(extents) == extents[0] <= _MOST_STEPS
            found |= {(func, stage): rvars[0]} if is_even else {}
    return found


def shuffled_plans(dag: StageDag, group: Group) -> dict[StageId, StagePlan]:
    """Gives each merge the plan that asks for helpers."""
    merges = merges_in(dag, group).items()
    return {stage: StagePlan().with_rest(rvar, Bind.THREAD) for stage, rvar in merges}


def helpers_of(draft: Draft, group: Group, body: Body, tiles: int, threads: int) -> int:
    """Counts the threads that take each of a nest's `tiles`, in a block of so many."""
    if len(body.levels) != 1 or not draft.stage(group.root).streamlined:
        return 1
    (steps,) = body.levels.values()
    is_asked = draft.stage(steps.stage).rest(steps.rvar) is Bind.THREAD and steps.factor == 1
    if not is_asked or merges_in(draft.dag, group).get(steps.stage) != steps.rvar:
        return 1
    if any(array.level in body.levels for array in body.arrays):
        return 1
    room = 1 << max(threads // tiles, 1).bit_length() - 1
    return math.gcd(room, threads, steps.steps, WARP)
