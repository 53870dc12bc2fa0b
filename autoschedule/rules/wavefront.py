"""Each step of a wavefront is a launch, and threads share out the points of a step."""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule.analysis.directions import parallel_loops
from autoschedule.analysis.wavefronts import wavefront_of
from autoschedule.kernel.draft import Tiling
from autoschedule.plan.plan import Bind
from autoschedule.rules.sketcher import CACHING, Sketcher

RANK = 60


def sketches(k: Sketcher) -> Iterator[Tiling]:
    if (wavefront := wavefront_of(k.node, k.root[1])) and not k.shared:
        loops = parallel_loops(k.dag, k.root, k.draft.order(k.root[0]), launched=True)
        split = [loop for loop in loops if loop not in (*wavefront.inner[1:], *wavefront.steps)]
        plan, usual = k.threaded(CACHING, split, k.budget, k.budget), k.deepened(k.root, 4)
        for loop in wavefront.steps:
            plan = plan.with_rest(loop, Bind.HOST)
        for loop in wavefront.folded:
            plan = plan.split(loop, usual.size(loop, Bind.UNROLL), Bind.UNROLL)
        yield {k.root: plan}
