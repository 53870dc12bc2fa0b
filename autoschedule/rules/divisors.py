"""Where a short loop's last tile would hang over its end, a tile that divides it wastes nothing."""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule.devices.device import Device
from autoschedule.kernel.draft import Draft, Tiling
from autoschedule.kernel.tree import Kernel
from autoschedule.plan.plan import Bind

_WASTEFUL = 1.03  # The tiles cover so many times the loop's extent.


def steps(draft: Draft, kernel: Kernel, device: Device, thorough: bool) -> Iterator[Tiling]:
    root, plan = kernel.root.stage, draft.stage(kernel.root.stage)
    for axis in (a for a in kernel.axes if a.tiles * a.size > _WASTEFUL * a.extent):
        for bind, size in ((Bind.UNROLL, axis.unroll), (Bind.THREAD, axis.threads)):
            near = range(size // 2 + 1, 2 * size) if size > 1 else ()
            exact = [n for n in near if axis.extent % (axis.size // size * n) == 0]
            yield from ({root: plan.split(axis.loop, n, bind)} for n in exact)
