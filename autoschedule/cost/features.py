"""Counts what a kernel's loop tree asks of the machine, before any rate or weight applies."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from autoschedule.analysis.dag import StageDag
from autoschedule.backends.backend import USUAL_REGISTERS, WARP
from autoschedule.cost.counts import Counts, RegisterPressure, Setting, uncached
from autoschedule.cost.shuffles import shuffled_features
from autoschedule.cost.staging import staged_features
from autoschedule.cost.streamlining import interior_share
from autoschedule.cost.touched import Footprint, footprint
from autoschedule.cost.traffic import NestFeatures, nest_features
from autoschedule.devices.device import Device
from autoschedule.ir.expr import postorder
from autoschedule.kernel.joints import Joint, sources_of
from autoschedule.kernel.tree import Axis, Kernel, Nest
from autoschedule.plan.plan import Bind

_NEARLY_ALL = 0.95
_STALLS_A_STEP = 4  # What one step of a wavefront stores reaches the next through the L2 cache.
# Where a thread has so few points in a step, rewrite/wavefronts.h loads for so many steps at once.
_POINTS_AHEAD, _STEPS_AHEAD = 2, 8


@dataclass(slots=True)
class Features:
    blocks: int
    threads: int
    shared_bytes: int
    counts: Counts
    pressures: tuple[RegisterPressure, ...]  # Each nest has one.
    register_cap: int = USUAL_REGISTERS
    steps: float = 0  # One thread's longest loop has so many.
    divisions: float = 0  # One block's warps divide a fused block index so often.
    barriers: int = 0
    launches: int = 1
    sized: int = 0  # The host sizes so many shared buffers, one block at a time.
    # One block loads these bytes, some again in a later nest, and asks the L2 cache for these runs.
    footprint: float = 0
    revisited: float = 0
    requests: float = 0
    # The grid moves these bytes to and from device memory, some of them twice, in these runs.
    dram: float = 0
    refetched: float = 0
    runs: float = 0
    cached_stores: float = 0  # These bytes reach it only later, from the L2 cache.


def features_of(dag: StageDag, kernel: Kernel, device: Device) -> Features:
    root, shared = dag.nodes[kernel.root.stage[0]], kernel.shared
    if root.summaries[kernel.root.stage[1]].is_undefined:
        return Features(0, 0, 0, Counts(), (RegisterPressure(),))
    guarded = [axis for axis in kernel.axes if axis.guarded]
    guards = any(axis.unroll > 1 for axis in guarded), any(axis.serial > 1 for axis in guarded)
    room = device.multiprocessors * device.threads_per_multiprocessor / 2
    grid = kernel.blocks, max(kernel.blocks * kernel.threads / room, 1), device.l2_bytes
    cap = kernel.registers or device.max_registers
    filled, nests = 1.0 if shared else _filled(kernel.axes), []
    inner = interior_share(kernel) if kernel.streamlined else 0
    for nest in kernel.nests:
        layouts = tuple([(func, func in shared, kernel.layout(func)) for func in nest.body.buffers])
        setting = Setting(layouts, guards[0], guards[1], filled, *grid, cap - USUAL_REGISTERS)
        own = _of_nest(dag, nest, setting._replace(streamlined=kernel.streamlined), inner)
        nests.append(shuffled_features(nest, own) if nest.helpers > 1 else own)
    if kernel.staging:
        nests = staged_features(dag, kernel, kernel.staging, nests)
    counts, pressures = _summed(n.counts for n in nests), tuple([n.pressure for n in nests])
    found = Features(kernel.blocks, kernel.threads, kernel.shared_bytes, counts, pressures, cap)
    found.steps = max([p.trips / p.passes for p in pressures if p.passes], default=0)
    for loop in kernel.grid.loops:
        if loop.bind is Bind.BLOCK:
            found.divisions += -(-kernel.threads // WARP) * len(loop.pieces[1:])
        else:
            found.launches *= loop.extent
    found.sized = kernel.blocks * sum([buffer.varying for buffer in shared.values()])
    found.barriers = sum([nest.repeats for nest in kernel.nests[:-1]])
    largest: dict[int, Footprint] = {}
    for func, touched in (item for nest in nests for item in nest.footprints.items()):
        largest[func] = max(touched, largest.get(func, touched))
        found.revisited += touched.bytes
    found.footprint = sum([size for size, _ in largest.values()])
    found.revisited -= found.footprint
    # So many other blocks' loads may still be in a multiprocessor's L1 cache.
    kept = device.l1_bytes / 2 / (1 + found.footprint)
    others = max(min(kept, kernel.blocks / device.multiprocessors) - 1, 0)
    for func, (size, run) in largest.items():
        node, fetched = dag.nodes[func], _from_dram(dag, kernel, device, func, size)
        distinct = min(node.bytes, size * kernel.blocks)
        found.dram += fetched
        found.runs += fetched / run
        found.refetched += fetched - distinct * uncached(node, device.l2_bytes)
        found.requests += size / run / (1 + others * size / max(distinct, size))
    written, _ = footprint(kernel.root, kernel.root.body.store, kernel.layout(root.index))
    written, cold = min(root.bytes, written * kernel.blocks), uncached(root, device.l2_bytes)
    found.dram += written * cold
    found.cached_stores = written * (1 - cold)
    return _in_one_launch(dag, found, kernel) if kernel.root.in_block else found


def _in_one_launch(dag: StageDag, launched: Features, kernel: Kernel) -> Features:
    """Each block does in turn what it would have done in every launch."""
    turns, steps = launched.launches, kernel.grid.loops[0].extent
    fields = launched.counts._asdict().items()
    counts = Counts._make(n if name in ("own_loads", "code") else n * turns for name, n in fields)
    if turns <= _POINTS_AHEAD * steps and _loads_ahead(dag, kernel.root):
        far = {name: getattr(counts, name) / _STEPS_AHEAD for name in ("l2_waits", "dram_waits")}
        # Half of a step is its addresses, which need not wait for the step before.
        counts = counts._replace(own_instructions=counts.own_instructions / 2, **far)
    else:
        counts = counts._replace(stalls=counts.stalls + _STALLS_A_STEP * steps)
    return replace(
        launched,
        blocks=max(launched.blocks // turns, 1),
        launches=1,
        barriers=steps,
        counts=counts,
        requests=launched.requests * turns,
    )


def _loads_ahead(dag: StageDag, nest: Nest) -> bool:
    """A step's loads cannot go early if they are in a loop, or of the point that it stores."""
    node = dag.nodes[nest.stage[0]]
    stage = node.func.stages[nest.stage[1]]
    reads = (part for part in postorder(stage.roots) if part.op == "read")
    is_in_place = any(read.value[0] == node.id and read.args == stage.args for read in reads)
    return not (nest.body.levels or is_in_place)


def joint_features(dag: StageDag, joint: Joint, device: Device) -> Features:
    """Each output is computed as it would be alone, but a second load finds its value in L1."""
    each = [features_of(dag, kernel, device) for kernel in joint]
    if len(joint) == 1:
        return each[0]
    readers = Counter(dag.nodes[func] for kernel in joint for func in sources_of(kernel))
    share = sum(node.bytes for node in readers) / sum(node.bytes for node in readers.elements())
    outputs = (dag.nodes[kernel.root.stage[0]] for kernel in joint)
    written = sum(node.bytes * uncached(node, device.l2_bytes) for node in outputs)
    loaded: dict[str, Any] = {
        field: share * sum(getattr(one, field) for one in each)
        for field in ("footprint", "requests", "refetched", "runs")
    }
    return replace(
        each[0],
        counts=_summed(one.counts for one in each),
        pressures=tuple(pressure for one in each for pressure in one.pressures),
        dram=written + share * max(sum(one.dram for one in each) - written, 0),
        cached_stores=sum(one.cached_stores for one in each),
        **loaded,
    )


def _of_nest(dag: StageDag, nest: Nest, setting: Setting, interior: float) -> NestFeatures:
    """`interior` is the share of blocks that take a streamlined kernel's quick body."""
    if not interior:
        return nest_features(dag, nest, setting)
    unguarded = setting._replace(interior=True, guarded=False, guarded_rounds=False)
    quick = nest_features(dag, nest, unguarded)
    if interior > _NEARLY_ALL:
        return quick
    pairs = zip(quick.counts, nest_features(dag, nest, setting).counts, strict=True)
    return quick._replace(counts=Counts._make([b + interior * (a - b) for a, b in pairs]))


def _summed(counts: Iterable[Counts]) -> Counts:
    first, *others = counts
    return Counts._make(map(sum, zip(first, *others, strict=True))) if others else first


def _filled(axes: Sequence[Axis]) -> float:
    """Returns the share of warps with work to do. Those that fall wholly outside leave at once."""
    share, inside = 1.0, 1
    for axis in axes:
        if axis is not axes[0] or axis.guarded:
            lanes = min(-(-WARP // inside), axis.threads)
            step = max(axis.grain, lanes * axis.unroll)
            if axis.guarded:  # Each unrolled point and each serial step is skipped by itself.
                step = lanes * axis.unroll if lanes > 1 else 1
            share *= min(-(-axis.extent // step) * step / (axis.tiles * axis.size), 1)
        inside *= axis.threads
    return share


def _from_dram(dag: StageDag, kernel: Kernel, device: Device, func: int, size: float) -> float:
    node, fetched = dag.nodes[func], size * kernel.blocks
    once = min(node.bytes, fetched)
    # A buffer that overflows the cache is fetched again for each outer block that reads it.
    overflow = min(max(node.bytes / (0.5 * device.l2_bytes) - 1, 0), 1)
    if overflow and fetched > 1.5 * once:
        used = 0
        for access in kernel.root.body.loads:
            for at in access.indices if access.func == func or kernel.shared else ():
                used |= at.loops
        blocks = {axis.loop: axis.blocks for axis in kernel.axes}
        grid = (loop for loop in reversed(kernel.grid.loops) if loop.bind is Bind.BLOCK)
        order = [piece.loop for loop in grid for piece in loop.pieces]
        first = next((n for n, loop in enumerate(order) if used >> loop & 1), len(order))
        sweeps = math.prod(blocks[loop] for loop in order[first:] if not used >> loop & 1)
        slab = math.prod(blocks[loop] for loop in order[:2])
        if size * slab >= node.bytes:  # The inner blocks cover it, however the outer ones shift.
            sweeps = max(sweeps, kernel.blocks // slab)
        once += overflow * (min(fetched, once * sweeps) - once)
    return once * uncached(node, device.l2_bytes)
