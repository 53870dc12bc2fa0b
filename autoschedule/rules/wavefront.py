"""Threads share out each step of a wavefront, which is a launch or else ends in a barrier."""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule.analysis.directions import parallel_loops
from autoschedule.analysis.wavefronts import fits_a_block, wavefront_of
from autoschedule.kernel.draft import Tiling
from autoschedule.plan.plan import Bind
from autoschedule.rules.sketcher import CACHING, Sketcher, covering

RANK = 60
_LINES = 8


def sketches(k: Sketcher) -> Iterator[Tiling]:
    if (wavefront := wavefront_of(k.node, k.root[1])) and not k.shared:
        loops = parallel_loops(k.dag, k.root, k.draft.order(k.root[0]), launched=True)
        split = [loop for loop in loops if loop not in (*wavefront.inner[1:], *wavefront.steps)]
        plan, usual = k.threaded(CACHING, split, k.budget, k.budget), k.deepened(k.root, 4)
        for loop in wavefront.steps:
            plan = plan.with_rest(loop, Bind.HOST)
        for loop in wavefront.folded:
            plan = plan.split(loop, usual.size(loop, Bind.UNROLL), Bind.UNROLL)
        if k.device.raises_registers and fits_a_block(k.node, k.root[1]):
            (inner,), in_block = wavefront.inner, plan._replace(in_block=True)
            for loop in split:
                in_block = in_block.split(loop, 1, Bind.THREAD)
            threads = min(covering(k.extents[inner]), k.device.max_threads)
            if split[0] == inner or plan.size(split[0], Bind.THREAD) == 1:
                yield {k.root: in_block.split(inner, threads, Bind.THREAD)}
            else:  # Neighbouring threads take neighbouring lines.
                lines = min(k.extents[split[0]], _LINES)
                in_block = in_block.split(split[0], lines, Bind.THREAD)
                threads = min(threads, k.device.max_threads // lines)
                yield {k.root: in_block.split(inner, threads, Bind.THREAD)}
        # This comes last, since a search stops at a sketch whose launches alone take too long.
        yield {k.root: plan}
