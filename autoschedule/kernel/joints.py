"""Joins outputs in one kernel through compute_with, so that they read common inputs once.

Halide allows such outputs no fast path, and at unequal sizes it joins them rightly only at the loop
over blocks. So kernels are joined just where each is as plain as can be, with one shape of block.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from autoschedule.analysis.dag import Node, StageDag
from autoschedule.devices.device import Device
from autoschedule.ir.names import c_name
from autoschedule.kernel.grid import Grid
from autoschedule.kernel.loops import grid_loops
from autoschedule.kernel.tangles import is_tangled
from autoschedule.kernel.tree import For, If, Kernel
from autoschedule.kernel.verify import has_spaced_taps

Joint = tuple[Kernel, ...]


def peers_key(node: Node) -> Hashable | None:
    """Outputs with equal keys might be joined. Halide matches their loops by their Vars."""
    func = node.func
    if not (func.is_output and node.is_pure and func.dims) or node.consumers or node.foreign:
        return None
    if "undef" in node.summaries[0].calls or func.unprintable or func.branches:
        return None
    return tuple(dim.label for dim in func.dims), node.extents


def joints_of(dag: StageDag, kernels: Sequence[Kernel], device: Device) -> list[Joint]:
    """Returns every kernel, alone or with others. A joint stands where its last kernel did."""
    open_joints: dict[Hashable, list[list[Kernel]]] = defaultdict(list)
    found: list[list[Kernel]] = []
    for kernel in kernels:
        key = _is_plain(dag, kernel) and peers_key(dag.nodes[kernel.root.stage[0]])
        peers = open_joints[key, *((a.loop, a.threads) for a in kernel.axes)] if key else []
        joint = next((each for each in peers if _admits(dag, each, kernel, device)), None)
        if joint is None:
            peers.append(joint := [])
        found = [each for each in found if each is not joint] if joint else found
        joint.append(kernel)
        found.append(joint)
    return [tuple(map(_on_one_axis, joint) if len(joint) > 1 else joint) for joint in found]


def as_one(joint: Joint) -> Kernel:
    """Returns the first kernel, with the buffers and the inlined Funcs of them all."""
    members = tuple(dict.fromkeys(func for kernel in joint for func in kernel.group.funcs))
    buffers = {func: buffer for kernel in joint for func, buffer in kernel.buffers.items()}
    first = joint[0]
    group = first.group._replace(funcs=members)
    flags = first.falls_back, first.registers, first.streamlined
    return Kernel(group, buffers, first.branches, *flags)


def sources_of(kernel: Kernel) -> set[int]:
    return kernel.buffers.keys() - {kernel.root.stage[0]}


def _on_one_axis(kernel: Kernel) -> Kernel:
    """The grid's first axis is long enough for any size, so the kernel needs no other path."""
    loops = grid_loops(kernel.root, Grid((tuple(axis.loop for axis in kernel.axes),), {}))
    only = If((), (For(kernel.root.stage, loops, [kernel.root]),))
    return Kernel(kernel.group, kernel.buffers, (only,))


def _is_plain(dag: StageDag, kernel: Kernel) -> bool:
    is_slow = is_tangled(dag, kernel.group) or has_spaced_taps(kernel.root.body)
    if (
        kernel.shared
        or kernel.arrays
        or kernel.registers
        or is_slow
        or dag.options.separate_outputs
    ):
        return False
    has_one_point = all(axis.size == axis.threads and not axis.whole for axis in kernel.axes)
    root = dag.nodes[kernel.root.stage[0]]
    members = (dag.nodes[func] for func in kernel.group.funcs)
    if not (has_one_point and all(node.is_pure for node in (root, *members))):
        return False
    # A loop of constant extent has no guard, and Halide cannot bound it once it is fused outside
    # one of unknown extent.
    is_open = [root.func.dims[axis.loop].extent is None for axis in kernel.axes]
    return is_open == sorted(is_open)


def _admits(dag: StageDag, joint: Sequence[Kernel], kernel: Kernel, device: Device) -> bool:
    funcs = [dag.nodes[func].func for func in as_one((*joint, kernel)).buffers]
    if device.backend.prints_source and len({c_name(func.name) for func in funcs}) < len(funcs):
        return False
    fits = sum(len(func.types) for func in funcs) <= device.max_buffers
    return fits and any(sources_of(each) & sources_of(kernel) for each in joint)
