"""In a matrix product or a convolution layer, a thread keeps a tile of sums in registers."""

from __future__ import annotations

import math
from collections.abc import Iterator

from autoschedule.backends.backend import WARP
from autoschedule.kernel.draft import Tiling
from autoschedule.plan.plan import Bind
from autoschedule.rules.resample import has_parities
from autoschedule.rules.sketcher import Sketcher, unrolled

RANK = 40


def sketches(k: Sketcher) -> Iterator[Tiling]:
    if k.has_columns and k.shared and k.extents[k.wide[0]] <= WARP < k.extents[k.wide[-1]]:
        # In a batch of small matrices, the threads of a row take the same few rows of several.
        column = unrolled(k.base, k.wide[1], min(4, k.extents[k.wide[1]]))
        plan = k.threaded(column, [k.wide[0], k.wide[-1]], 128, WARP)
        yield k.inner(4) | {k.root: plan}
    if not (k.long and k.has_columns):
        return
    channels = math.prod(size or 1 for _, size, bind in k.base.splits if bind is Bind.UNROLL)
    if k.root not in k.long and channels <= 2 and not k.shared:
        row = unrolled(k.base, k.wide[0], 4, aligned=True)
        row = row.vectorize(k.wide[0] if k.device.vector_loads else None)
        yield k.tiling(unrolled(row, k.wide[1], 4, aligned=has_parities(k)), 128, WARP)
        yield k.tiling(unrolled(row, k.wide[1], 8, aligned=has_parities(k)), 128, WARP // 2, 2)
    reads = (read for func, stage in k.long for read in k.dag.nodes[func].reads[stage])
    if any(source in k.group.shared and not access.loops & 1 for source, access in reads):
        # A whole row of threads reads the same value of a shared operand.
        yield k.tiling(unrolled(k.base, k.wide[1], 4), 2 * WARP, 2 * WARP)
