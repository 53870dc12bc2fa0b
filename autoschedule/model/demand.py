"""What a kernel asks of the machine, counted before any rate or weight applies."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from autoschedule.devices.device import Device
from autoschedule.model.axes import Axis
from autoschedule.model.counts import Counts, Pressure, Setting, uncached
from autoschedule.model.kernel import Kernel
from autoschedule.model.program import Program
from autoschedule.model.tally import tally
from autoschedule.model.touched import Footprint, footprint
from autoschedule.model.warps import WARP


@dataclass(slots=True)
class Demand:
    blocks: int
    threads: int
    shared_bytes: int
    counts: Counts  # of one block
    pressures: tuple[Pressure, ...]  # of each nest
    steps: float = 0  # of one thread's longest loop
    divisions: float = 0  # of a fused block index, by one block's warps
    barriers: int = 0
    launches: int = 1
    sized: int = 0  # shared buffers whose size the host works out, one block at a time
    footprint: float = 0  # bytes that one block loads
    revisited: float = 0  # of those, what a later nest loads again
    requests: float = 0  # runs of neighbouring bytes that one block has to get from the L2 cache
    dram: float = 0  # bytes that the whole grid moves to and from device memory
    refetched: float = 0  # of those, what other tiles might spare
    cached_stores: float = 0  # bytes that reach it only later, from the L2 cache
    runs: float = 0  # of neighbouring bytes, in which it loads


def demand_of(program: Program, kernel: Kernel, device: Device) -> Demand:
    root = program.nodes[kernel.root.stage[0]]
    if root.digests[kernel.root.stage[1]].is_undefined:
        return Demand(0, 0, 0, Counts(), (Pressure(),))
    filled = 1 if kernel.shared else _filled(kernel.axes)
    guarded = [axis for axis in kernel.axes if axis.guarded]
    guards = any(axis.unroll > 1 for axis in guarded), any(axis.serial > 1 for axis in guarded)
    room = device.multiprocessors * device.threads_per_multiprocessor / 2
    waves = max(kernel.blocks * kernel.threads / room, 1)
    tallies = []
    for nest in kernel.nests:
        layouts = tuple(
            (func, True, kernel.shared[func].layout)
            if func in kernel.shared
            else (func, False, kernel.layouts[func])
            for func in nest.body.buffers
        )
        setting = Setting(layouts, *guards, filled, kernel.blocks, waves, device.l2_bytes)
        tallies.append(tally(program, nest, setting))
    counts, pressures = tallies[0].counts, tuple([found.pressure for found in tallies])
    if len(tallies) > 1:
        counts = Counts._make(map(sum, zip(*[found.counts for found in tallies], strict=True)))
    demand = Demand(kernel.blocks, kernel.threads, kernel.shared_bytes, counts, pressures)
    demand.steps = max([p.trips / p.passes for p in pressures if p.passes], default=0)
    fused = sum(len(group) - 1 for group in kernel.grid.groups)
    demand.divisions = -(-kernel.threads // WARP) * fused
    if chunks := kernel.grid.chunks:
        chunked = (axis for axis in kernel.axes if axis.loop in chunks)
        demand.launches = math.prod(-(-axis.blocks // chunks[axis.loop]) for axis in chunked)
    demand.sized = kernel.blocks * sum([buffer.ragged for buffer in kernel.shared.values()])
    demand.barriers = len(kernel.nests) - 1
    largest: dict[int, Footprint] = {}
    for found in tallies:
        for func, touched in found.footprints.items():
            largest[func] = max(touched, largest.get(func, touched))
            demand.revisited += touched.bytes
    demand.footprint = sum([size for size, _ in largest.values()])
    demand.revisited -= demand.footprint
    # So many other blocks' loads may still be in a multiprocessor's L1 cache.
    kept = device.l1_bytes / 2 / (1 + demand.footprint)
    others = max(min(kept, kernel.blocks / device.multiprocessors) - 1, 0)
    for func, (size, run) in largest.items():
        fetched = _from_dram(program, kernel, device, func, size)
        demand.dram += fetched
        demand.runs += fetched / run
        node = program.nodes[func]
        distinct = min(node.bytes, size * kernel.blocks)
        demand.refetched += fetched - distinct * uncached(node, device.l2_bytes)
        demand.requests += size / run / (1 + others * size / max(distinct, size))
    written, _ = footprint(kernel.root, kernel.root.body.store, kernel.layouts[root.index])
    written, cold = min(root.bytes, written * kernel.blocks), uncached(root, device.l2_bytes)
    demand.dram += written * cold
    demand.cached_stores = written * (1 - cold)
    return demand


def _filled(axes: Sequence[Axis]) -> float:
    """The share of warps with work to do. Those that fall wholly outside leave at once."""
    share, inside = 1.0, 1
    for axis in axes:
        if axis is not axes[0] or axis.guarded:
            lanes = min(-(-WARP // inside), axis.threads)
            step = max(axis.grain, lanes * axis.unroll)
            if axis.guarded:  # each unrolled point, and each serial step, is skipped by itself
                step = lanes * axis.unroll if lanes > 1 else 1
            share *= min(-(-axis.extent // step) * step / (axis.tiles * axis.size), 1)
        inside *= axis.threads
    return share


def _from_dram(program: Program, kernel: Kernel, device: Device, func: int, size: float) -> float:
    node, fetched = program.nodes[func], size * kernel.blocks
    once = min(node.bytes, fetched)
    # A buffer that overflows the cache is fetched again for each outer block that reads it.
    overflow = min(max(node.bytes / (0.5 * device.l2_bytes) - 1, 0), 1)
    if overflow and fetched > 1.5 * once:
        used = 0
        for site in kernel.root.body.loads:
            for at in site.coordinates if site.func == func or kernel.shared else ():
                used |= at.loops
        blocks = {axis.loop: axis.blocks for axis in kernel.axes}
        order = [loop for group in kernel.grid.groups for loop in group]
        first = next((n for n, loop in enumerate(order) if used >> loop & 1), len(order))
        sweeps = math.prod(blocks[loop] for loop in order[first:] if not used >> loop & 1)
        slab = math.prod(blocks[loop] for loop in order[:2])
        if size * slab >= node.bytes:  # the inner blocks cover it, however the outer ones shift
            sweeps = max(sweeps, kernel.blocks // slab)
        once += overflow * (min(fetched, once * sweeps) - once)
    return once * uncached(node, device.l2_bytes)
