"""The cost model's constants, and the arithmetic that lets a fit run it on arrays."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True, eq=False)
class Weights:
    """As benchmarks/fit.py finds them from Plans that were timed on an H100."""

    # Issue slots
    arithmetic: float = 0.498
    integer: float = 0.66
    special: float = 2.1
    address: float = 1.53
    iteration: float = 12.7
    entry: float = 8.4
    guard: float = 0.401
    division: float = 8.48
    start: float = 15.6
    round: float = 10.3
    # Cycles of the load and store unit
    load: float = 0.64
    extra_line: float = 0.317
    sector: float = 0.02
    misaligned: float = 0.14
    vector_load: float = 0.288
    store_sector: float = 1.25
    shared_pass: float = 0.414
    shared_atomic: float = 1.7
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.0719
    l2_store: float = 0.303
    l2_store_line: float = 4.95
    merged: float = 0.56
    merging_threads: float = 366.0
    l2_spill: float = 2.05
    l2_atomic: float = 3.0
    hot_atomic_ns: float = 1.5
    l1_share: float = 0.313  # of the cache that a kernel can count on
    l2_share: float = 0.327
    dram_run: float = 37.4  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    shared_wait: float = 125.0
    near_wait: float = 139.0
    l2_wait: float = 32.4
    dram_wait: float = 0.181  # times the device's latency
    stall: float = 63.6
    phase: float = 1.78  # of a wait
    own_instruction: float = 4.84
    spill_wait: float = 3.31
    barrier: float = 29.6
    block_start: float = 1660.0
    dispatch_ns: float = 0.539  # between blocks
    launch: float = 0.615  # times the device's
    last_wave: float = 0.127  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.681
    drift: float = 306.0  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.25
    # Registers that a loop keeps
    base_registers: float = 21.9
    invariant_registers: float = 0.525
    window_registers: float = 0.113
    staged_registers: float = 0.713
    pointer_registers: float = 0.314
    update_registers: float = 0.485
    loop_carried_registers: float = 0.148
    nesting_registers: float = 5.34
    loop_onset: float = 4.99
    loop_growth: float = 1.86  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 3.86
    sum_registers: float = 0.176
    address_registers: float = 0.0397
    result_registers: float = 0.145
    use_registers: float = 0.0684
    carried_registers: float = 0.373
    reuse_registers: float = 0.364
    live_registers: float = 0.296
    straight_onset: float = 12.8
    # Those that the compiler takes while there are enough
    least_registers: float = 27.6
    straight_share: float = 0.356
    eager_registers: float = 0.4
    eager_address_registers: float = 0.211
    # Accesses for a value that is spilled
    spill: float = 5.22
    loop_spill: float = 2.49
    idle_spills: float = 13.8  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 2.61
    hiding: float = 2.08
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.136
    flight_doubt: float = 0.345
    reuse_doubt: float = 0.975
    thread_doubt: float = 2.7


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
