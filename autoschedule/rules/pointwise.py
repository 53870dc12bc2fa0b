"""In any kernel, a thread may take one point, or a few along a row."""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule.backends.backend import WARP
from autoschedule.kernel.draft import Tiling
from autoschedule.plan.plan import Bind
from autoschedule.rules.sketcher import CHANNELS, Sketcher, unrolled

RANK, SUITS_SINGLE_LEVEL = 0, True


def sketches(k: Sketcher) -> Iterator[Tiling]:
    if k.dag.options.single_level:
        yield k.plainest()
    if k.is_small:
        yield {k.root: k.threaded(k.plain, k.loops, WARP, WARP)}
    if k.dag.options.single_level:
        yield {k.root: k.threaded(k.plain, k.loops, k.budget, k.budget)}
    elif k.is_small:
        yield k.tiling(k.base, k.budget if k.shared else WARP, k.budget, 16)
    else:
        if len(k.loops) > 2 and 1 < k.extents[k.loops[0]] <= CHANNELS and not k.long:
            # Interleaved channels are stored whole only if neighbouring threads take them.
            yield {k.root: k.threaded(unrolled(k.plain, k.loops[2], 4), k.loops, k.budget, WARP)}
        yield k.tiling(k.base, k.budget, WARP)
        if len(k.wide) == 1:
            yield k.tiling(k.base.split(k.wide[0], 4, Bind.SERIAL), k.budget, k.budget)
