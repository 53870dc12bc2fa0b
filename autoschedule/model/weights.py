"""The cost model's constants, and the arithmetic that lets a fit run it on arrays."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True, eq=False)
class Weights:
    """As benchmarks/costmodel/fit.py finds them from Plans that were timed on an H100."""

    # Issue slots
    arithmetic: float = 0.841
    integer: float = 0.506
    special: float = 1.87
    address: float = 2.84
    iteration: float = 4.98
    entry: float = 45.5
    guard: float = 1.86
    division: float = 8.7
    start: float = 16.1
    ragged_start: float = 89.3
    round: float = 1.13
    remainder: float = 13.6
    lap: float = 8.38
    repeated: float = 0.247
    shared_access: float = 0.0947
    # Cycles of the load and store unit
    load: float = 0.901
    extra_line: float = 0.468
    sector: float = 0.00141
    request: float = 0.781
    misaligned: float = 0.0288
    skewed_load: float = 0.565
    vector_load: float = 0.209
    store_sector: float = 0.755
    shared_pass: float = 0.89
    shared_atomic: float = 1.77
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.0376
    l2_store: float = 1.14
    l2_store_line: float = 0.651
    narrow_sector: float = 0.495
    cold_line: float = 0.998
    skewed_line: float = 0.51
    # Shares that a line costs more in the first waves, and where loads overflow the L1 cache
    store_burst: float = 2.67
    burst_waves: float = 2.7
    store_eviction: float = 1.71
    merged: float = 1.33
    merging_threads: float = 406.0
    l2_spill: float = 0.988
    l2_atomic: float = 1.23
    hot_atomic_ns: float = 4.03
    l1_share: float = 0.136  # of the cache that a kernel can count on
    l2_share: float = 0.421
    stack_share: float = 0.113  # of that cache, for what threads spill
    dram_spill: float = 0.672
    dram_run: float = 28.6  # bytes that starting a run of neighbours is worth
    # Traffic to device memory, against a copy's
    streaming: float = 0.578
    refetched: float = 0.172
    cached_store: float = 1.9
    dram_tail: float = 6.17  # waves' worth of idling, as the grid starts and ends
    tail_waves: float = 13.9
    dram_load: float = 0.00257
    dram_lap: float = 0.0565
    queueing: float = 0.461
    # Cycles that a thread waits
    shared_wait: float = 103.0
    near_wait: float = 99.4
    l2_wait: float = 59.1
    dram_wait: float = 0.32  # times the device's latency
    stall: float = 96.2
    phase: float = 1.41  # of a wait
    own_instruction: float = 3.64
    atomic_wait: float = 425.0
    spill_wait: float = 6.29
    ragged_wait: float = 236.0
    barrier: float = 37.1
    block_start: float = 1480.0
    dispatch_ns: float = 0.722  # between blocks
    launch: float = 0.537  # times the device's
    last_wave: float = 0.413  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.306
    drift: float = 12.4  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.231
    # Registers that a loop keeps
    base_registers: float = 30.0
    brief_sum_registers: float = 0.159
    invariant_registers: float = 0.515
    window_registers: float = 0.188
    waiting_registers: float = 0.241
    loaded_registers: float = 0.0393
    staged_registers: float = 0.406
    pointer_registers: float = 0.243
    update_registers: float = 0.045
    loop_carried_registers: float = 0.0774
    offset_registers: float = 0.352
    nesting_registers: float = 5.44
    loop_onset: float = 2.94
    loop_growth: float = 1.78  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 4.55
    sum_registers: float = 0.194
    address_registers: float = 0.126
    result_registers: float = 0.114
    use_registers: float = 0.0221
    carried_registers: float = 0.63
    reuse_registers: float = 0.571
    live_registers: float = 0.166
    index_registers: float = 0.34
    spanning_registers: float = 0.169
    shared_address_registers: float = 0.583
    guarded_share: float = 0.303  # of them, where guards keep the points apart
    narrow_share: float = 0.766  # and where bytes or shorts are loaded
    straight_onset: float = 10.9
    # Those that the compiler takes while there are enough
    least_registers: float = 26.6
    straight_share: float = 0.455
    eager_registers: float = 0.417
    eager_address_registers: float = 0.218
    eager_step_registers: float = 0.47
    eager_decay: float = 0.389  # an exponent: it starts fewer loads of later pieces
    # Accesses for a value that is spilled
    spill: float = 7.12
    loop_spill: float = 2.29
    idle_spills: float = 18.3  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 3.25
    hiding: float = 2.55
    warp_hiding: float = 0.296  # how that grows with the resident warps
    block_hiding: float = 0.102  # and falls with the blocks that they are divided among
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.137
    flight_doubt: float = 0.518
    reuse_doubt: float = 0.0762
    offset_doubt: float = 1.08
    carried_doubt: float = 0.891
    nesting_doubt: float = 0.116
    thread_doubt: float = 1.03


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
