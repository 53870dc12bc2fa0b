"""Lists in order the passes that lead from a Graph to its directives."""

from __future__ import annotations

import gc
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from autoschedule import rules
from autoschedule.analysis.dag import StageDag
from autoschedule.analysis.inference import Analysis
from autoschedule.backends.backend import WARP
from autoschedule.codegen.emit import emit
from autoschedule.codegen.explain import explanation
from autoschedule.cost.features import joint_features
from autoschedule.cost.host import host_time
from autoschedule.cost.time import Cost, cost_of
from autoschedule.devices.device import Device
from autoschedule.errors import IllegalError, ScheduleError
from autoschedule.ir.graph import Graph
from autoschedule.ir.names import c_name
from autoschedule.ir.script import Script
from autoschedule.kernel.build import KernelBuilder
from autoschedule.kernel.draft import Draft
from autoschedule.kernel.joints import as_one, joints_of
from autoschedule.kernel.specialize import specialized
from autoschedule.kernel.tree import Kernel
from autoschedule.plan.options import Options
from autoschedule.plan.plan import STORED, Plan
from autoschedule.search.planner import Search

_RIVALS_GAIN = 0.95  # A rival may have no fast path, so a smaller gain is not worth it.
_SPARE_CAPS, _NEAR_THE_CAP = (80, 96, 128), 0.85
_WORTH_A_PASS = 0.98  # Streamlining lengthens a header and its build.


@dataclass(frozen=True)
class Solution:
    draft: Draft
    kernels: tuple[Kernel, ...]
    costs: tuple[Cost, ...]
    script: Script
    explanation: str
    host_us: float = 0  # The stages on the CPU take this long, with their copies.

    @property
    def plan(self) -> Plan:
        """The Plan holds every decision, so it means the same whatever the defaults become."""
        return self.draft.decided(self.kernels).plan()

    @property
    def predicted_us(self) -> float:
        return sum(cost.us for cost in self.costs) + self.host_us


def solve(graph: Graph, device: Device, options: Options) -> Solution:
    return Solver(Analysis(graph), device, options).thorough()


class Solver:
    """`first` is the Solution of a first look, which is quick and seldom far from the best."""

    def __init__(self, analysis: Analysis, device: Device, options: Options) -> None:
        self._device = device
        with no_collections():
            self._search = Search(analysis, device, options)
        self.first = _finished(self._search.draft, device)

    @property
    def effort(self) -> float:
        return self._search.effort

    def thorough(self) -> Solution:
        with no_collections():
            draft = self._search.thorough()
        for node in draft.dag.nodes:
            if node.foreign and node.on_host and not node.func.host_only:
                warnings.warn(
                    f"{node.func.label} runs on the CPU, for the sake of a stage beside it that "
                    "must; to keep its work on the GPU, put a Func that only copies between "
                    "the two",
                    stacklevel=4,
                )
        return self.first if draft == self._search.draft else _finished(draft, self._device)


def _finished(draft: Draft, device: Device) -> Solution:
    best = realize(draft, device)
    bar = _RIVALS_GAIN * best.predicted_us
    for rival in rules.rivals(draft, device):
        with suppress(ScheduleError):
            if (found := realize(rival, device)).predicted_us < bar:
                best, bar = found, found.predicted_us
    return _with_spare_registers(_without_needless_pass(best, device), device)


def _without_needless_pass(best: Solution, device: Device) -> Solution:
    streamlined = [kernel for kernel in best.kernels if kernel.streamlined]
    if not streamlined or any(kernel.has_steps for kernel in streamlined):
        return best
    draft = best.draft.edited()
    draft.stages.update({s: plan._replace(streamlined=False) for s, plan in draft.stages.items()})
    with suppress(ScheduleError):
        if _WORTH_A_PASS * (plain := realize(draft, device)).predicted_us < best.predicted_us:
            return plain
    return best


def _with_spare_registers(best: Solution, device: Device) -> Solution:
    """A grid that is resident all at once loses nothing by a higher cap, and may spill less."""
    draft = best.draft.edited()
    for kernel, cost in zip(best.kernels, best.costs, strict=True):
        # A block may have half of a multiprocessor's registers, in groups of four warps.
        threads, queue = -(-kernel.threads // WARP) * WARP, kernel.blocks / device.multiprocessors
        resident = max(math.ceil(queue) * threads, 2 * -(-threads // (4 * WARP)) * 4 * WARP)
        room = device.registers_per_multiprocessor // resident
        cap, root = max((n for n in _SPARE_CAPS if n <= room), default=0), kernel.root.stage
        is_tight = cost.registers >= _NEAR_THE_CAP * device.max_registers and not kernel.registers
        if is_tight and cap > device.max_registers and kernel.axes:
            draft.stages[root] = draft.stage(root)._replace(registers=cap)
    if draft != best.draft and any(kernel.needs_passes for kernel in best.kernels):
        with suppress(ScheduleError):
            if len((raised := realize(draft, device)).kernels) == len(best.kernels):
                return raised
    return best


@contextmanager
def no_collections() -> Iterator[None]:
    """A search keeps most of what it makes, so the collector would only walk it over and over."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            # This ages it all at once, or the next pass would walk it. A caller's freeze must stay.
            if not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()
            gc.enable()


def realize_plan(graph: Graph, device: Device, options: Options, plan: Plan) -> Solution:
    dag = StageDag(Analysis(graph), options, dict(plan.factorings), plan.inlined)
    return realize(Draft.of(dag, plan), device)


def realize(draft: Draft, device: Device, builder: KernelBuilder | None = None) -> Solution:
    dag, kernels = draft.dag, []
    builder = builder or KernelBuilder(dag, device)
    for node in dag.nodes:
        if draft.placements[node.index] == STORED not in node.placements:
            raise ScheduleError(f"{node.func.label} cannot be stored: make the schedule again")
    for root in draft.roots():
        try:
            kernels.append(specialized(builder, draft, builder.kernel(draft, root)))
        except IllegalError as error:
            name = dag.nodes[root[0]].func.name
            raise ScheduleError(
                f"the kernel of {name} does not suit {device.name}, because {error}; "
                "make the schedule again for this device"
            ) from None
    joints = joints_of(dag, kernels, device)
    kernels = [*map(as_one, joints)]
    for kernel in kernels if device.backend.prints_source else ():
        _refuse_namesakes(dag, kernel)
    costs = [cost_of(joint_features(dag, joint, device), device) for joint in joints]
    host = host_time(dag)
    text = explanation(dag, device, joints, costs, host)
    return Solution(draft, tuple(kernels), tuple(costs), emit(dag, joints), text, host.us)


def _refuse_namesakes(dag: StageDag, kernel: Kernel) -> None:
    held = [array.func for array in kernel.arrays]
    funcs = [dag.nodes[index].func for index in (*kernel.buffers, *kernel.shared, *held)]
    known: dict[str, str] = {}
    for func in funcs:
        if (other := known.setdefault(c_name(func.name), func.name)) != func.name:
            raise ScheduleError(
                f"Halide prints both {other} and {func.name} as {c_name(func.name)} in a kernel's "
                "source: rename one, with ASCII letters or digits"
            )
