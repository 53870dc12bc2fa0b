"""A block that fills a whole lookup table in shared memory takes enough points to repay that."""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule.backends.backend import WARP
from autoschedule.kernel.draft import Tiling
from autoschedule.plan.plan import Bind
from autoschedule.rules.sketcher import CHANNELS, Sketcher, unrolled

RANK = 23
_LARGE_TABLE = 4 << 10  # This is in bytes. The usual tiles repay a smaller one.


def sketches(k: Sketcher) -> Iterator[Tiling]:
    room = k.device.max_shared_bytes
    sizes = [n.bytes for n in k.shared if n.is_pure and _LARGE_TABLE <= n.bytes <= CHANNELS * room]
    if sizes and k.has_columns and not k.long:
        # Of a table that does not fit, a block may still hold one channel.
        plan = unrolled(k.base if sum(sizes) <= room else k.plain, k.wide[0], 4)
        yield k.tiling(plan.split(k.wide[1], 4, Bind.SERIAL), k.budget, WARP)
