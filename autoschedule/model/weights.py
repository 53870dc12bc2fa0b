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
    arithmetic: float = 0.82
    integer: float = 0.506
    special: float = 1.87
    address: float = 3.49
    iteration: float = 3.98
    entry: float = 27.2
    guard: float = 0.601
    division: float = 11.5
    start: float = 23.3
    ragged_start: float = 111.0
    round: float = 1.5
    remainder: float = 11.1
    lap: float = 8.63
    repeated: float = 0.247
    shared_access: float = 0.12
    # Cycles of the load and store unit
    load: float = 0.831
    extra_line: float = 0.472
    sector: float = 0.00213
    request: float = 0.766
    misaligned: float = 0.03
    skewed_load: float = 0.64
    vector_load: float = 0.216
    store_sector: float = 1.0
    shared_pass: float = 0.906
    shared_atomic: float = 2.17
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.0291
    l2_store: float = 1.06
    l2_store_line: float = 0.768
    narrow_sector: float = 0.538
    cold_line: float = 0.924
    skewed_line: float = 0.464
    # Shares that a line costs more in the first waves, and where loads overflow the L1 cache
    store_burst: float = 2.28
    burst_waves: float = 3.75
    store_eviction: float = 1.42
    merged: float = 1.25
    merging_threads: float = 508.0
    l2_spill: float = 0.984
    l2_atomic: float = 1.33
    hot_atomic_ns: float = 3.41
    l1_share: float = 0.13  # of the cache that a kernel can count on
    l2_share: float = 0.427
    stack_share: float = 0.108  # of that cache, for what threads spill
    dram_spill: float = 0.762
    dram_run: float = 26.1  # bytes that starting a run of neighbours is worth
    # Traffic to device memory, against a copy's
    streaming: float = 0.649
    refetched: float = 0.198
    cached_store: float = 0.944
    dram_tail: float = 3.85  # waves' worth of idling, as the grid starts and ends
    tail_waves: float = 10.9
    dram_load: float = 0.00192
    dram_lap: float = 0.0703
    queueing: float = 0.451
    # Cycles that a thread waits
    shared_wait: float = 82.3
    near_wait: float = 117.0
    l2_wait: float = 61.5
    dram_wait: float = 0.262  # times the device's latency
    stall: float = 15.8
    phase: float = 1.48  # of a wait
    own_instruction: float = 4.58
    atomic_wait: float = 452.0
    spill_wait: float = 5.51
    ragged_wait: float = 226.0
    barrier: float = 23.3
    block_start: float = 1500.0
    dispatch_ns: float = 0.746  # between blocks
    launch: float = 0.524  # times the device's
    last_wave: float = 0.329  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.281
    drift: float = 24.9  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.172
    # Registers that a loop keeps
    base_registers: float = 29.2
    brief_sum_registers: float = 0.193
    invariant_registers: float = 0.51
    window_registers: float = 0.183
    waiting_registers: float = 0.251
    loaded_registers: float = 0.0394
    staged_registers: float = 0.434
    pointer_registers: float = 0.245
    update_registers: float = 0.0998
    loop_carried_registers: float = 0.0689
    offset_registers: float = 0.381
    nesting_registers: float = 5.52
    loop_onset: float = 2.83
    loop_growth: float = 1.78  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 3.88
    sum_registers: float = 0.114
    address_registers: float = 0.11
    result_registers: float = 0.109
    use_registers: float = 0.0254
    carried_registers: float = 0.677
    reuse_registers: float = 0.6
    live_registers: float = 0.196
    index_registers: float = 0.345
    spanning_registers: float = 0.115
    shared_address_registers: float = 0.638
    guarded_share: float = 0.293  # of them, where guards keep the points apart
    narrow_share: float = 0.786  # and where bytes or shorts are loaded
    straight_onset: float = 11.2
    # Those that the compiler takes while there are enough
    least_registers: float = 27.8
    straight_share: float = 0.401
    eager_registers: float = 0.381
    eager_address_registers: float = 0.194
    eager_step_registers: float = 0.34
    eager_decay: float = 0.331  # an exponent: it starts fewer loads of later pieces
    # Accesses for a value that is spilled
    spill: float = 6.63
    loop_spill: float = 2.04
    idle_spills: float = 17.3  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 3.44
    hiding: float = 2.73
    warp_hiding: float = 0.262  # how that grows with the resident warps
    block_hiding: float = 0.0611  # and falls with the blocks that they are divided among
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.172
    flight_doubt: float = 0.463
    reuse_doubt: float = 0.128
    offset_doubt: float = 1.08
    carried_doubt: float = 0.202
    nesting_doubt: float = 0.114
    thread_doubt: float = 0.674


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
