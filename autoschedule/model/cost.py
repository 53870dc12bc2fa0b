"""A kernel's time, from its Demand, the device's rates and a few weights."""

from __future__ import annotations

from typing import NamedTuple

from autoschedule.devices.device import Device
from autoschedule.model.demand import Demand
from autoschedule.model.registers import Registers, registers_of
from autoschedule.model.warps import LINE, SECTOR, WARP
from autoschedule.model.weights import FLOATS, WEIGHTS, Numbers, Weights

_PASS_CYCLES = 1.1  # what kernels that do little else reach
_STREAMING = 0.9  # of a copy's time for as many bytes, at best
_SHARP = 16  # a norm that is nearly a maximum
_SIZING_US = 1.5e-3  # for the host to size one block's ragged buffer


class Cost(NamedTuple):
    us: float
    bottleneck: str
    registers: float  # a thread, with those that are spilled
    occupancy: float
    least_us: float = 0  # to launch it and move its bytes, which other tiles hardly change
    caution: float = 0


class Estimate(NamedTuple):
    """Times are in microseconds."""

    launch: float
    running: float
    units: dict[str, float]  # what each part of the machine would take by itself
    occupancy: float
    # A share to add to the time before choosing the kernel. The model errs most on large tiles, and
    # a search finds just those errors that favour a tile.
    caution: float


def cost_of(demand: Demand, device: Device, weights: Weights = WEIGHTS) -> Cost:
    if not demand.blocks:
        return Cost(0, "nothing", 0, 0)
    registers = registers_of(demand.pressures, device.max_registers, weights)
    found = estimate(demand, registers, device, weights)
    times = {"launch": found.launch, **found.units}
    bottleneck = max(times, key=times.__getitem__)
    return Cost(
        found.launch + found.running,
        bottleneck,
        registers.used + registers.spilled,
        found.occupancy,
        found.launch + _STREAMING * (demand.dram - demand.refetched) / (device.dram_gb_per_s * 1e3),
        found.caution,
    )


def estimate(
    d: Demand, registers: Registers, device: Device, w: Weights, numbers: Numbers = FLOATS
) -> Estimate:
    least, most, ceil, _ = numbers
    c, warps, spills = d.counts, ceil(d.threads / WARP), registers.spills
    room = device.registers_per_multiprocessor / (warps * WARP)
    fit = least(
        device.blocks_per_multiprocessor,
        device.threads_per_multiprocessor // (warps * WARP),
        device.shared_bytes_per_multiprocessor // (d.shared_bytes + 1024),
        # Whole blocks fit, and the count of registers is uncertain: lose half a block.
        most(room / registers.used - 0.5, room // device.max_registers),
    )
    together = d.blocks / d.launches / device.multiprocessors
    queue = ceil(together) * d.launches  # blocks for the busiest multiprocessor
    resident = least(most(fit, 1), ceil(together))
    cycle = 1e-3 / device.clock_ghz

    def overflow(wanted: float, size: float) -> float:
        """The share of a working set that a cache loses."""
        return most(1 - size / (wanted + 1), 0)

    memory = c.loads + c.stores + w.shared_access * c.shared_accesses
    indexing = w.address * c.addresses + w.guard * c.guards + w.division * d.divisions
    indexing += w.start * c.starts + w.iteration * c.iterations + w.round * c.rounds
    indexing += w.entry * c.entries + w.remainder * c.remainders + w.lap * c.laps * warps
    indexing += w.ragged_start * c.ragged_starts + w.repeated * c.repeated
    slots = most(
        w.arithmetic * c.arithmetic + indexing + memory + spills,
        w.integer * (c.integer + indexing / 2),
        w.special * c.special,
        device.float64_slowdown * c.double,
    )
    schedulers = device.lanes_per_multiprocessor / WARP
    issue = queue * slots / least(schedulers, resident * warps) * cycle

    # The more warps take turns, the fewer of a thread's neighbouring stores arrive together.
    merged = least(w.merged / (1 + d.threads / w.merging_threads), 1)
    store_sectors = c.store_sectors - merged * c.merging_sectors
    store_lines = c.store_lines - merged * c.merging_lines
    store_sectors += w.narrow_sector * c.narrow_sectors
    store_lines += w.cold_line * c.cold_lines + w.skewed_line * c.skewed_lines
    passes = w.load * c.loads + w.extra_line * c.extra_lines + w.misaligned * c.misaligned
    passes += w.vector_load * c.vector_loads + w.store_sector * store_sectors
    passes += w.sector * c.requested / SECTOR + w.request * d.requests
    passes += w.shared_pass * c.shared_passes + w.shared_atomic * c.shared_atomics
    passes += w.skewed_load * c.skewed_loads
    l1 = queue * (passes + spills) * cycle

    cache = most(w.l1_share * (device.l1_bytes - resident * d.shared_bytes), 4096)
    thrashed = overflow(resident * c.walked, cache) * most(c.requested - d.footprint, 0)
    lost = overflow(resident * d.footprint, cache)
    refetched = d.revisited * lost
    # Scattered stores cost most where many blocks make them at once, or loads crowd them out.
    crowding = w.store_burst / (1 + together / resident / w.burst_waves)
    crowding += w.store_eviction * lost
    sectors = w.l2_store * store_sectors + w.l2_store_line * (1 + crowding) * store_lines
    sectors += w.l2_spill * spills
    sectors += w.l2_atomic * c.global_atomics
    moved = w.l2_load * (d.footprint + refetched + thrashed) + SECTOR * sectors + c.displaced
    busy = least(together * 2, 1)  # one multiprocessor has its own limit
    l2 = d.blocks * moved / (device.l2_gb_per_s * 1e3 * busy)
    l2 = most(l2, d.blocks * c.hottest_atomics * w.hot_atomic_ns * 1e-3)

    in_flight = resident * device.multiprocessors * d.footprint
    again = d.blocks * d.revisited * overflow(in_flight, w.l2_share * device.l2_bytes)
    # Every resident thread has its own place for what it spills, and the L2 cache may not hold all.
    stacks = 4 * registers.spilled * resident * d.threads * device.multiprocessors
    evicted = overflow(stacks, w.stack_share * device.l2_bytes)
    again += w.dram_spill * d.blocks * spills * LINE * evicted
    again += w.cached_store * d.cached_stores + w.dram_run * d.runs
    # Device memory is kept busiest by many waves of short-lived threads.
    idle = w.dram_tail / (together / resident + w.tail_waves) + w.dram_load * c.own_loads
    idle += w.dram_lap * c.laps / (c.laps + 1)
    streamed = d.dram - (1 - w.refetched) * d.refetched + again
    dram = w.streaming * (1 + idle) * streamed / (device.dram_gb_per_s * 1e3)

    cycles = (
        w.block_start
        + w.shared_wait * c.shared_waits
        + w.near_wait * c.near_waits
        + w.l2_wait * (c.l2_waits + w.phase * c.l2_phases)
    )
    cycles += w.own_instruction * c.own_instructions + w.barrier * d.barriers
    cycles += w.atomic_wait * c.atomic_steps + w.ragged_wait * c.ragged_loops
    cycles += w.spill_wait * spills / warps + w.stall * c.stalls
    far = w.dram_wait * (c.dram_waits + w.phase * c.dram_phases)
    far *= device.dram_latency_ns * 1e-3
    waves = queue / resident
    waves += w.last_wave * (ceil(queue / ceil(resident - 0.5)) - waves)
    latency = waves * (cycles * cycle + far)

    working = sum([time**w.overlap for time in (issue, l1, l2, dram)]) ** (1 / w.overlap)
    hiding = w.hiding * (resident * warps / 32) ** w.warp_hiding / (resident / 4) ** w.block_hiding
    running = (working**hiding + latency**hiding) ** (1 / hiding)
    running += w.queueing * (dram * waves * far + 1e-9) ** 0.5  # loads wait longer on a busy memory
    # The first blocks all load, then all compute. Only later ones, and neighbours, overlap the two.
    in_step = w.lockstep * resident / ceil(together) / (1 + d.steps / w.drift) ** 0.5
    apart = least(in_step + w.loneliness / resident, 1)
    running += apart * (issue + l1 + most(l2, dram) + latency - running)
    # However well all else goes, each pass through the banks and each block's start take time.
    floor = queue * _PASS_CYCLES * (c.load_passes + c.shared_passes) * cycle
    sizing = _SIZING_US * d.sized  # while the device is still busy with the kernel before
    dispatch = most(d.blocks * w.dispatch_ns * 1e-3, sizing)
    running = (running**_SHARP + floor**_SHARP + dispatch**_SHARP) ** (1 / _SHARP)
    l1, latency = most(l1, floor), most(latency, dispatch)
    units = {"issue": issue, "L1 and shared memory": l1, "L2": l2, "DRAM": dram, "latency": latency}
    launch = w.launch * device.launch_us * d.launches
    occupancy = resident * warps * WARP / device.threads_per_multiprocessor
    caution = registers.doubt + w.thread_doubt * (d.threads / 2048) ** 2
    caution += sizing / (launch + running)  # a call by itself has to wait for that
    return Estimate(launch, running, units, occupancy, caution)
