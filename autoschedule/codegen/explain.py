"""Says in words what the kernels are, and what the model expects of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from autoschedule.analysis.dag import StageDag
from autoschedule.analysis.wavefronts import wavefront_of
from autoschedule.codegen import slowness
from autoschedule.cost.features import features_of
from autoschedule.cost.host import HostTime
from autoschedule.cost.lower_bound import lower_bound
from autoschedule.cost.time import Cost, cost_of
from autoschedule.devices.device import Device
from autoschedule.kernel.joints import Joint, as_one
from autoschedule.kernel.listing import condition_text, stage_name
from autoschedule.kernel.tree import Kernel

_RAISED_CAP = 128
_WORTH_RAISING = 0.85  # A higher cap is advised if it cuts the time to this fraction.


def block_shape(kernel: Kernel) -> str:
    sizes = [axis.threads for axis in kernel.axes if axis.threads > 1]
    return "x".join(map(str, sizes if sizes and not kernel.shared else [kernel.threads]))


def joint_name(dag: StageDag, joint: Joint) -> str:
    return " and ".join(stage_name(dag, kernel.root.stage) for kernel in joint)


def summary(dag: StageDag, joint: Joint) -> str:
    kernel = joint[0]
    parts = [joint_name(dag, joint), f"{block_shape(kernel)} threads"]
    if (points := _points_a_thread(kernel)) > 1:
        parts.append(f"{points} points each")
    if kernel.shared:
        parts.append(f"{kernel.shared_bytes:,} shared bytes")
    if kernel.staging:
        parts.append("with its sum shared among threads just as it is")
    if kernel.registers:
        parts.append(f"up to {kernel.registers} registers")
    if steps := _steps(dag, kernel):
        own = "ends in a barrier" if kernel.root.in_block else "has its own launch"
        parts.append(f"no races, as each {steps} {own}")
    return ", ".join(parts)


def _steps(dag: StageDag, kernel: Kernel) -> str:
    node, stage = dag.nodes[kernel.root.stage[0]], kernel.root.stage[1]
    wavefront = wavefront_of(node, stage) if kernel.root.wavefront else None
    loops = node.func.stages[stage].loops
    return " and ".join(loops[n].label for n in wavefront.steps) if wavefront else ""


def explanation(
    dag: StageDag,
    device: Device,
    joints: Sequence[Joint],
    costs: Sequence[Cost],
    host: HostTime,
) -> str:
    kernels = [*map(as_one, joints)]
    total, count = sum(cost.us for cost in costs) + host.us, len(kernels)
    lines = [f"{count} kernel{'s' * (count != 1)} for {device.name}, predicted {total:,.1f} us"]
    bound = lower_bound(dag.analysis, device)
    strict = lower_bound(dag.analysis, device, True) if dag.options.strict_float else bound
    lines.append(slowness.bound_sentence(bound, strict))
    if slowness.is_slow(total, bound):
        finding = slowness.diagnose(dag, device, kernels, costs, host, bound)
        lines.append(slowness.sentence(total, bound, strict, finding))
    for number, (kernel, cost) in enumerate(zip(kernels, costs, strict=True), 1):
        lines += ["", f"Kernel {number}: {joint_name(dag, joints[number - 1])}"]
        lines += [f"  {name + ':':<11}{text}" for name, text in _rows(dag, kernel, cost, device)]
    if host.computing:
        lines += [
            "",
            f"On the CPU: {', '.join(dag.nodes[n].func.label for n in host.computing)}",
        ]
        lines.append(f"  predicted: {host.us:,.1f} us, of which {host.copying:,.1f} for copies")
    if left := [n.func.label for n in dag.nodes if n.func.scheduled in ("hand", "pinned")]:
        lines += ["", f"Left as scheduled: {', '.join(left)}"]
    return "\n".join(lines) + "\n"


def _rows(dag: StageDag, kernel: Kernel, cost: Cost, device: Device) -> list[tuple[str, str]]:
    held = [array.func for array in kernel.arrays]
    inlined = [
        func
        for func in reversed(kernel.group.funcs)
        if func not in (*held, *kernel.shared)
        and not dag.nodes[func].is_wrapper
        and not dag.view_of(dag.nodes[func])
    ]
    staged = sorted(kernel.group.staged)
    shared = [func for func in kernel.shared if func not in staged]
    placements = {"shared": shared, "staged": staged, "registers": held[::-1], "inlined": inlined}
    rows = [
        (place, ", ".join(dag.nodes[func].func.label for func in funcs))
        for place, funcs in placements.items()
        if funcs
    ]
    points = _points_a_thread(kernel)
    shape = f"{block_shape(kernel)} threads, {points} point{'s' * (points > 1)} each"
    cap = f", up to {kernel.registers} registers" * bool(kernel.registers)
    cap += ", streamlined" * kernel.streamlined
    cap += ", with warp shuffles" * any(nest.helpers > 1 for nest in kernel.nests)
    rows.append(("block", f"{shape}, {kernel.shared_bytes:,} shared bytes{cap}"))
    rows.append(("grid", f"{kernel.blocks:,} blocks, {cost.occupancy:.0%} occupancy"))
    if (steps := _steps(dag, kernel)) and kernel.root.in_block:
        rows.append(("barriers", f"one for each {steps}, which those blocks take in turn"))
    elif steps:
        rows.append(("launches", f"one for each {steps}, which share those blocks"))
    if kernel.conditions:
        rows.append(
            (
                "fast when",
                ", ".join(condition_text(dag.graph, condition) for condition in kernel.conditions),
            )
        )
    rows.append(("predicted", f"{cost.us:,.1f} us, bound by {cost.bottleneck}"))
    if raised := _with_more_registers(dag, kernel, cost, device):
        rows.append(
            ("spills", f"{raised:,.1f} us with {_RAISED_CAP} registers, as raise_registers allows")
        )
    return rows


def _with_more_registers(dag: StageDag, kernel: Kernel, cost: Cost, device: Device) -> float | None:
    """Predicts the kernel's time under a higher register cap, if that is a clear gain."""
    fits = kernel.threads * _RAISED_CAP <= device.registers_per_multiprocessor
    if not (device.cuda_capability and fits and device.max_registers < _RAISED_CAP):
        return None
    if device.raises_registers:
        return None
    raised = replace(device, max_registers=_RAISED_CAP)
    us = cost_of(features_of(dag, kernel, raised), raised).us
    return us if us < _WORTH_RAISING * cost.us else None


def _points_a_thread(kernel: Kernel) -> int:
    points = kernel.root.rounds
    for axis in kernel.axes:
        points *= axis.unroll
    return points
