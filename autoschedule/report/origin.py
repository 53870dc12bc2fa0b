"""What a schedule was made from. A report needs it, and a saved schedule no longer has it."""

from __future__ import annotations

from typing import NamedTuple

from autoschedule.codegen.verifier import verified
from autoschedule.database.entry import Entry
from autoschedule.database.plans import STALE, read_plan
from autoschedule.devices.device import Device
from autoschedule.ir.graph import Graph
from autoschedule.plan.options import Options
from autoschedule.scheduler import Solution, realize_plan


class Measured(NamedTuple):
    us: float
    where: str
    kernel_us: tuple[float | None, ...] = ()  # in the order of Solution.kernels, if known


class Origin(NamedTuple):
    graph: Graph
    device: Device
    options: Options
    choice: Solution | Entry

    def solution(self) -> Solution | None:
        """None for a tuned result whose Plan no longer gives its directives."""
        if isinstance(self.choice, Solution):
            return self.choice
        try:
            plan = read_plan(self.choice.plan)
            found = plan and realize_plan(self.graph, self.device, self.options, plan)
        except STALE:
            return None
        return found if found and verified(found.script) == self.choice.schedule.script else None

    def measured(self) -> Measured | None:
        if isinstance(self.choice, Solution):
            return None
        return Measured(self.choice.figures["time"], f"{self.choice.key.device}, when tuned")
