"""Says in words what the kernels are, and what the model expects of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from autoschedule.codegen import slowness
from autoschedule.devices.device import Device
from autoschedule.ir.script import Fact
from autoschedule.model.cost import Cost, cost_of
from autoschedule.model.demand import demand_of
from autoschedule.model.host_time import HostTime
from autoschedule.model.joints import Joint, as_one
from autoschedule.model.kernel import Kernel
from autoschedule.model.lower_bound import lower_bound
from autoschedule.model.program import Program, StageId
from autoschedule.model.sweeps import sweep_of

_RAISED_CAP = 128
_WORTH_RAISING = 0.85  # A higher cap is advised if it cuts the time to this fraction.


def stage_name(program: Program, stage: StageId) -> str:
    label = program.nodes[stage[0]].func.label
    return f"{label}.update({stage[1] - 1})" if stage[1] else label


def block_shape(kernel: Kernel) -> str:
    sizes = [axis.threads for axis in kernel.axes if axis.threads > 1]
    return "x".join(map(str, sizes if sizes and not kernel.shared else [kernel.threads]))


def joint_name(program: Program, joint: Joint) -> str:
    return " and ".join(stage_name(program, kernel.root.stage) for kernel in joint)


def summary(program: Program, joint: Joint) -> str:
    kernel = joint[0]
    parts = [joint_name(program, joint), f"{block_shape(kernel)} threads"]
    if (points := _points_a_thread(kernel)) > 1:
        parts.append(f"{points} points each")
    if kernel.shared:
        parts.append(f"{kernel.shared_bytes:,} shared bytes")
    if steps := _steps(program, kernel):
        parts.append(f"no races, as each {steps} has its own launch")
    return ", ".join(parts)


def _steps(program: Program, kernel: Kernel) -> str:
    node, stage = program.nodes[kernel.root.stage[0]], kernel.root.stage[1]
    sweep = sweep_of(node, stage) if kernel.root.tile.swept else None
    loops = node.func.stages[stage].loops
    return " and ".join(loops[n].label for n in sweep.steps) if sweep else ""


def explanation(
    program: Program,
    device: Device,
    joints: Sequence[Joint],
    costs: Sequence[Cost],
    host: HostTime,
) -> str:
    kernels = [*map(as_one, joints)]
    total, count = sum(cost.us for cost in costs) + host.us, len(kernels)
    lines = [f"{count} kernel{'s' * (count != 1)} for {device.name}, predicted {total:,.1f} us"]
    bound = lower_bound(program.analysis, device)
    lines.append(f"Lower bound: {bound.us:,.1f} us, set by {bound.limit}")
    if slowness.is_slow(total, bound):
        finding = slowness.diagnose(program, device, kernels, costs, host, bound)
        lines.append(slowness.sentence(total, bound, finding))
    for number, (kernel, cost) in enumerate(zip(kernels, costs, strict=True), 1):
        lines += ["", f"Kernel {number}: {joint_name(program, joints[number - 1])}"]
        lines += [
            f"  {name + ':':<11}{text}" for name, text in _rows(program, kernel, cost, device)
        ]
    if host.computing:
        lines += [
            "",
            f"On the CPU: {', '.join(program.nodes[n].func.label for n in host.computing)}",
        ]
        lines.append(f"  predicted: {host.us:,.1f} us, of which {host.copying:,.1f} for copies")
    if left := [n.func.label for n in program.nodes if n.func.scheduled in ("hand", "pinned")]:
        lines += ["", f"Left as scheduled: {', '.join(left)}"]
    return "\n".join(lines) + "\n"


def _rows(program: Program, kernel: Kernel, cost: Cost, device: Device) -> list[tuple[str, str]]:
    held = [held.func for nest in kernel.nests for held in nest.body.held]
    inlined = [
        func
        for func in reversed(kernel.members)
        if func not in (*held, *kernel.shared)
        and not program.nodes[func].is_wrapper
        and not program.view_of(program.nodes[func])
    ]
    places = {"shared": list(kernel.shared), "registers": held[::-1], "inlined": inlined}
    rows = [
        (place, ", ".join(program.nodes[func].func.label for func in funcs))
        for place, funcs in places.items()
        if funcs
    ]
    points = _points_a_thread(kernel)
    shape = f"{block_shape(kernel)} threads, {points} point{'s' * (points > 1)} each"
    rows.append(("block", f"{shape}, {kernel.shared_bytes:,} shared bytes"))
    rows.append(("grid", f"{kernel.blocks:,} blocks, {cost.occupancy:.0%} occupancy"))
    if steps := _steps(program, kernel):
        rows.append(("launches", f"one for each {steps}, which share those blocks"))
    if kernel.facts:
        rows.append(("fast when", ", ".join(_fact(program, fact) for fact in kernel.facts)))
    rows.append(("predicted", f"{cost.us:,.1f} us, bound by {cost.bottleneck}"))
    if raised := _with_more_registers(program, kernel, cost, device):
        advice = f"with HL_CUDA_JIT_MAX_REGISTERS and the device's max_registers at {_RAISED_CAP}"
        rows.append(("spills", f"{raised:,.1f} us {advice}"))
    return rows


def _with_more_registers(
    program: Program, kernel: Kernel, cost: Cost, device: Device
) -> float | None:
    """Predicts the kernel's time under a higher register cap, if that is a clear gain."""
    fits = kernel.threads * _RAISED_CAP <= device.registers_per_multiprocessor
    if not (device.cuda_capability and fits and device.max_registers < _RAISED_CAP):
        return None
    raised = replace(device, max_registers=_RAISED_CAP)
    us = cost_of(demand_of(program, kernel, raised), raised).us
    return us if us < _WORTH_RAISING * cost.us else None


def _points_a_thread(kernel: Kernel) -> int:
    points = kernel.root.rounds
    for axis in kernel.axes:
        points *= axis.unroll
    return points


def _fact(program: Program, fact: Fact) -> str:
    kind, owner, dim = fact.symbol
    if kind == "param":
        subject = program.graph.params[owner].label
    elif kind == "address":
        subject = f"{program.graph.funcs[owner].label}'s address"
    else:
        subject = f"{program.graph.funcs[owner].label}.{kind}({dim})"
    if fact.relation == "multiple of":
        return f"{subject} % {fact.value} == 0" + " if run in place" * bool(fact.unless_apart)
    return f"{subject} {fact.relation} {fact.value}"
