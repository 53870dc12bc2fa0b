"""A filter of a few dozen taps is unrolled whole, if need be at its estimate alone."""

from __future__ import annotations

import math
from collections.abc import Iterator

from autoschedule.analysis.conditions import pinning
from autoschedule.analysis.dag import StageId
from autoschedule.backends.backend import WARP
from autoschedule.kernel.draft import Tiling, usual_splits
from autoschedule.plan.plan import Bind, StagePlan
from autoschedule.rules.sketcher import Sketcher, unrolled

RANK = 50
_MOST_TAPS = 64


def sketches(k: Sketcher) -> Iterator[Tiling]:
    plans = {stage: _whole(k, stage) for stage in k.long if stage != k.root and not k.is_small}
    if whole := {s: plan for s, plan in plans.items() if plan != usual_splits(k.dag, s)}:
        for plan in (k.base, *(unrolled(k.base, loop, 4) for loop in k.wide[1:2])):
            yield {**k.channels, **whole, k.root: k.threaded(plan, k.wide, 128, WARP)}


def _whole(k: Sketcher, stage: StageId) -> StagePlan:
    node, plan, first = k.dag.nodes[stage[0]], usual_splits(k.dag, stage), k.open_rvar(stage) or 0
    for n, loop in enumerate(node.func.stages[stage[1]].loops):
        if n >= first and not loop.parallel:
            extent, room = node.loop_extents[stage[1]][n], _MOST_TAPS // (1 if n == first else 2)
            is_known = n in node.fixed_loops[stage[1]] or pinning(k.dag, loop)
            if not is_known or extent * math.prod(split.size or 1 for split in plan.splits) > room:
                break
            plan = plan.split(n, extent, Bind.UNROLL)
    return plan
