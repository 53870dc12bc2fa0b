"""Predicts a kernel's time from its Features and the device's rates and weights."""

from __future__ import annotations

from typing import NamedTuple

from autoschedule.backends.backend import WARP
from autoschedule.cost.features import Features
from autoschedule.cost.registers import FLOATS, Numbers, Registers, registers_of
from autoschedule.devices.device import Device
from autoschedule.devices.weights import Weights
from autoschedule.kernel.warps import LINE, SECTOR

_PASS_CYCLES = 1.1  # Kernels that do little else take this long for each pass through the banks.
_STREAMING = 0.9  # No kernel takes less than this share of a copy's time for as many bytes.
_SHARP = 16  # A norm of this order is nearly a maximum.
_BIG_TABLE = 32 << 10  # This is in bytes.
_SIZING_US = 1.5e-3  # The host takes this long to size one block's varying buffer.


class Cost(NamedTuple):
    us: float
    bottleneck: str
    registers: float  # A thread wants so many, with those that it spills.
    occupancy: float
    least_us: float = 0  # Launching it and moving its bytes take this long under any tiles.
    penalty: float = 0


class Estimate(NamedTuple):
    """Times are in microseconds."""

    launch: float
    running: float
    units: dict[str, float]  # Each part of the machine would take this long by itself.
    occupancy: float
    # This share is added to the time before a kernel is chosen. The model errs most on large tiles,
    # and a search finds just those errors that favour a tile.
    penalty: float


def cost_of(features: Features, device: Device) -> Cost:
    if not features.blocks:
        return Cost(0, "nothing", 0, 0)
    registers = registers_of(features.pressures, features.register_cap, device.weights)
    found = estimate(features, registers, device, device.weights)
    launch, running, units, occupancy, penalty = found
    times, wanted = {"launch": launch, **units}, registers.used + registers.spilled
    moving = _STREAMING * (features.dram - features.refetched) / (device.dram_gb_per_s * 1e3)
    bottleneck = max(times, key=times.__getitem__)
    return Cost(launch + running, bottleneck, wanted, occupancy, launch + moving, penalty)


def estimate(
    d: Features, registers: Registers, device: Device, w: Weights, numbers: Numbers = FLOATS
) -> Estimate:
    least, most, ceil, _ = numbers
    c, warps, spills = d.counts, ceil(d.threads / WARP), registers.spills
    room = device.registers_per_multiprocessor / (warps * WARP)
    fit = least(
        device.blocks_per_multiprocessor,
        device.threads_per_multiprocessor // (warps * WARP),
        device.shared_bytes_per_multiprocessor // (d.shared_bytes + 1024),
        # Only whole blocks fit and the count of registers is uncertain, so half a block is lost.
        most(room / registers.used - 0.5, room // d.register_cap),
    )
    together = d.blocks / d.launches / device.multiprocessors
    queue = ceil(together) * d.launches  # The busiest multiprocessor gets so many blocks.
    resident = least(most(fit, 1), ceil(together))
    cycle = 1e-3 / device.clock_ghz

    def overflow(wanted: float, size: float) -> float:
        """Returns the share of a working set that a cache loses."""
        return most(1 - size / (wanted + 1), 0)

    slots = c.arithmetic + c.guards + c.loads + c.stores + spills + w.address * c.addresses
    slots += w.summed_address * c.summed_addresses + w.unpacking * c.unpacked
    slots -= least(w.avoided * c.avoided, c.arithmetic / 2)
    slots += w.iteration * c.iterations + w.entry * c.entries
    slots += w.division * d.divisions + w.remainder * c.remainders
    slots = most(slots, w.special * c.special, device.float64_slowdown * c.double)
    issue = queue * slots / least(device.lanes_per_multiprocessor / WARP, resident * warps) * cycle

    # The more warps take turns, the fewer of a thread's neighbouring stores arrive together.
    merged = least(w.merged / (1 + d.threads / w.merging_threads), 1)
    store_sectors = c.store_sectors - merged * c.merging_sectors
    store_sectors += w.narrow_sector * c.narrow_sectors
    store_lines = c.store_lines - merged * c.merging_lines + c.cold_lines
    passes = c.loads + w.extra_line * c.extra_lines + w.skewed_load * c.skewed_loads + d.requests
    passes += w.joined_word * c.joined_words
    shared_passes = c.shared_passes + w.staged_vector * c.staged_vectors
    passes += store_sectors + shared_passes + w.shared_atomic * c.shared_atomics
    l1 = queue * (passes + spills) * cycle

    # Scattered stores cost most where many blocks make them at once, or loads crowd them out.
    cache = most(w.l1_share * (device.l1_bytes - resident * d.shared_bytes), 4096)
    crowding = 1 / (1 + together / resident) + overflow(resident * d.footprint, cache)
    moved = SECTOR * (store_sectors + (1 + crowding) * store_lines + c.global_atomics) + c.displaced
    busy = least(together * 2, 1)  # One multiprocessor has a limit of its own.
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
    streamed = d.dram - (1 - w.refetched) * d.refetched + again
    dram = w.streaming * (1 + idle) * streamed / (device.dram_gb_per_s * 1e3)

    cycles = w.block_start + w.own_instruction * c.own_instructions + w.barrier * d.barriers
    cycles += w.shared_wait * c.shared_waits + w.near_wait * c.near_waits + w.l2_wait * c.l2_waits
    cycles += w.staged_instruction * c.staged_instructions + w.staging * c.stagings
    cycles += w.atomic_wait * c.atomic_steps + w.stall * c.stalls
    far = w.dram_wait * c.dram_waits * device.dram_latency_ns * 1e-3
    waves = queue / resident
    waves += w.last_wave * (ceil(queue / ceil(resident - 0.5)) - waves)
    latency = waves * (cycles * cycle + far)

    working = sum([time**w.overlap for time in (issue, l1, l2, dram)]) ** (1 / w.overlap)
    hiding = w.hiding * (resident * warps / 32) ** w.warp_hiding
    running = (working**hiding + latency**hiding) ** (1 / hiding)
    running += w.queueing * (dram * waves * far + 1e-9) ** 0.5
    # The first blocks all load, then all compute. Only later ones, and neighbours, overlap the two.
    in_step = w.lockstep * resident / ceil(together) / (1 + d.steps / w.drift) ** 0.5
    apart = least(in_step + w.loneliness / resident, 1)
    running += apart * (issue + l1 + most(l2, dram) + latency - running)
    # However well all else goes, each pass through the banks and each block's start take time.
    floor = queue * _PASS_CYCLES * (c.load_passes + shared_passes) * cycle
    sizing = _SIZING_US * d.sized  # The device is meanwhile busy with the kernel before.
    dispatch = most(d.blocks * w.dispatch_ns * 1e-3, sizing)
    running = (running**_SHARP + floor**_SHARP + dispatch**_SHARP) ** (1 / _SHARP)
    l1, latency = most(l1, floor), most(latency, dispatch)
    units = {"issue": issue, "L1 and shared memory": l1, "L2": l2, "DRAM": dram, "latency": latency}
    launch = w.launch * device.launch_us * d.launches
    occupancy = resident * warps * WARP / device.threads_per_multiprocessor
    # Large blocks are a risk, but not where they share a big table that they update atomically.
    table = least(c.shared_atomics, d.shared_bytes / _BIG_TABLE, 1)
    large = (d.threads / 2048) ** 2 * (1 - table)
    penalty = registers.penalty + w.thread_penalty * large
    penalty += sizing / (launch + running)  # A call by itself has to wait for the host.
    return Estimate(launch, running, units, occupancy, penalty)
