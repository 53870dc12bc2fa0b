"""Describes a Kernel to the strategies and the learned models."""

from __future__ import annotations

import math

from autoschedule.database.key import digest
from autoschedule.devices.device import Device
from autoschedule.model.choices import Choices
from autoschedule.model.cost import Cost, cost_of
from autoschedule.model.counts import Counts, Pressure
from autoschedule.model.demand import Demand, demand_of
from autoschedule.model.kernel import Kernel
from autoschedule.model.warps import WARP
from autoschedule.tuning.candidate import Part

# Stored features are learned from only while they still mean the same.
FEATURES = digest([1, Counts._fields, Pressure._fields])


def part_of(choices: Choices, kernel: Kernel, device: Device) -> Part:
    program, root = choices.program, kernel.root.stage
    nodes = program.nodes
    members = sorted(kernel.members)
    stages = [root, *((func, n) for func in members for n in range(len(nodes[func].digests)))]
    funcs = sorted({root[0], *members, *kernel.layouts})
    shapes = [
        (nodes[f].key, choices.places[f].value, choices.order(f), nodes[f].extents) for f in funcs
    ]
    slot = digest([nodes[root[0]].key, root[1], shapes, [nodes[f].partial for f, _ in stages]])
    demand = demand_of(program, kernel, device)
    cost = cost_of(demand, device)
    return Part(
        slot=slot,
        signature=digest([slot, _loops(kernel)]),
        root=(nodes[root[0]].key, root[1]),
        stages=frozenset((nodes[func].key, stage) for func, stage in stages),
        funcs=frozenset(nodes[func].key for func in funcs),
        launch=(kernel.blocks, kernel.threads),
        code=demand.counts.code,
        predicted_us=max(cost.us, 1e-3),
        features=tuple(round(value, 2) for value in _features(kernel, demand, cost, device)),
    )


def _loops(kernel: Kernel) -> list[object]:
    """Describes the kernel's loops. Many changes to a tile leave these, and the code, the same."""
    axes = [(a.threads, a.unroll, a.serial, a.whole, a.realign, a.guarded) for a in kernel.axes]
    nests = [
        (
            (nest.threads, nest.tile.atomic, nest.shares),
            [*nest.body.unrolled.values()],
            [(held.level, held.extents, held.lanes > 1) for held in nest.body.held],
        )
        for nest in kernel.nests
    ]
    facts = [(f.symbol, f.relation, f.value) for f in kernel.facts if not f.is_of_addresses]
    # Stored trials identify kernels by this list, so an added entry appears only when it applies.
    return [axes, nests, facts, *["vector stores"] * (kernel.root.body.store.lanes > 1)]


def _features(kernel: Kernel, demand: Demand, cost: Cost, device: Device) -> list[float]:
    """Returns mostly base-2 logarithms, so that one step of the search moves each by about 1."""
    axes = [axis for axis in kernel.axes if axis.extent > 1][:3]
    tile = [size for axis in axes for size in (axis.threads, axis.unroll, axis.serial)]
    bodies = [nest.body for nest in kernel.nests]
    sizes = [
        *(*tile, *[1] * 9)[:9],
        kernel.threads,
        kernel.blocks / device.multiprocessors,
        1 + kernel.shared_bytes / 2048,
        len(kernel.nests),
        math.prod(step.factor for body in bodies for step in body.unrolled.values()),
        math.prod(share.unroll for nest in kernel.nests for share in nest.shares),
        1 + demand.counts.code / 100,
        *(1 + value / 8 for value in map(max, zip(*demand.pressures, strict=True))),
        cost.us,
    ]
    # The utilisation that the prediction implies for each unit shows where it is likely wrong.
    cycles = max(cost.us, 1e-3) * 1e3 * device.clock_ghz * device.multiprocessors
    loads = [8 * count * demand.blocks / cycles for count in demand.counts]
    loads += [demand.footprint * demand.blocks / cycles / 4, demand.dram / cycles / 2]
    return [
        *(math.log2(max(size, 2**-7)) for size in sizes),
        *(math.log2(1 + max(load, 0)) for load in loads),
        min(cost.registers / device.max_registers, 3) * 4,
        cost.occupancy * 2,
        float(kernel.threads % WARP > 0),
        float(bool(kernel.facts)),
        float(any(axis.guarded for axis in axes)),
    ]
