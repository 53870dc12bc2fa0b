"""Where a few threads merge partial results, the idle ones may help, by warp shuffles."""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule.devices.device import Device
from autoschedule.kernel.draft import Draft, Tiling, usual_splits
from autoschedule.kernel.shuffles import merges_in
from autoschedule.kernel.tree import Kernel
from autoschedule.plan.plan import Bind, StagePlan


def steps(draft: Draft, kernel: Kernel, device: Device, thorough: bool) -> Iterator[Tiling]:
    for stage, rvar in merges_in(draft.dag, kernel.group).items() if kernel.streamlined else ():
        shuffled = StagePlan().with_rest(rvar, Bind.THREAD)
        yield {
            stage: usual_splits(draft.dag, stage) if draft.stage(stage) == shuffled else shuffled
        }
