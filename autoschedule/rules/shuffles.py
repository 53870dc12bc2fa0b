"""Where a few threads merge partial results, the idle ones may help, by warp shuffles."""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule.devices.device import Device
from autoschedule.kernel.draft import Draft, Tiling, usual_splits
from autoschedule.kernel.shuffles import shuffled_plans
from autoschedule.kernel.tree import Kernel


def steps(draft: Draft, kernel: Kernel, device: Device, thorough: bool) -> Iterator[Tiling]:
    if not kernel.streamlined:
        return
    for stage, shuffled in shuffled_plans(draft.dag, kernel.group).items():
        yield {
            stage: usual_splits(draft.dag, stage) if draft.stage(stage) == shuffled else shuffled
        }
