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
    arithmetic: float = 0.604
    integer: float = 0.506
    special: float = 1.87
    address: float = 3.72
    iteration: float = 5.95
    entry: float = 16.8
    guard: float = 0.471
    division: float = 13.6
    start: float = 28.4
    ragged_start: float = 136.0
    round: float = 1.64
    remainder: float = 8.9
    edge_load: float = 2.2
    # Cycles of the load and store unit
    load: float = 1.26
    extra_line: float = 0.4
    sector: float = 0.00256
    request: float = 0.654
    misaligned: float = 0.0348
    vector_load: float = 0.21
    store_sector: float = 0.948
    shared_pass: float = 0.628
    shared_atomic: float = 1.9
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.0206
    l2_store: float = 0.916
    l2_store_line: float = 1.32
    # Shares that a line costs more in the first waves, and where loads overflow the L1 cache
    store_burst: float = 3.63
    burst_waves: float = 4.16
    store_eviction: float = 1.34
    merged: float = 0.73
    merging_threads: float = 800.0
    l2_spill: float = 0.63
    l2_atomic: float = 1.76
    hot_atomic_ns: float = 3.28
    l1_share: float = 0.32  # of the cache that a kernel can count on
    l2_share: float = 0.402
    stack_share: float = 0.0949  # of that cache, for what threads spill
    dram_spill: float = 0.771
    dram_run: float = 19.7  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    shared_wait: float = 61.3
    near_wait: float = 111.0
    l2_wait: float = 55.3
    dram_wait: float = 0.339  # times the device's latency
    stall: float = 10.5
    phase: float = 1.65  # of a wait
    own_instruction: float = 4.49
    atomic_wait: float = 385.0
    spill_wait: float = 5.07
    ragged_wait: float = 227.0
    barrier: float = 20.1
    block_start: float = 887.0
    dispatch_ns: float = 0.72  # between blocks
    launch: float = 0.603  # times the device's
    last_wave: float = 0.261  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.456
    drift: float = 29.2  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.159
    # Registers that a loop keeps
    base_registers: float = 30.5
    brief_sum_registers: float = 0.235
    invariant_registers: float = 0.503
    window_registers: float = 0.165
    waiting_registers: float = 0.357
    staged_registers: float = 0.447
    pointer_registers: float = 0.279
    update_registers: float = 0.133
    loop_carried_registers: float = 0.0651
    offset_registers: float = 0.327
    nesting_registers: float = 4.32
    loop_onset: float = 2.77
    loop_growth: float = 1.6  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 3.91
    sum_registers: float = 0.073
    address_registers: float = 0.0671
    result_registers: float = 0.174
    use_registers: float = 0.0327
    carried_registers: float = 0.635
    reuse_registers: float = 0.74
    live_registers: float = 0.204
    index_registers: float = 0.519
    guarded_share: float = 0.307  # of them, where guards keep the points apart
    narrow_share: float = 0.929  # and where bytes or shorts are loaded
    straight_onset: float = 10.8
    # Those that the compiler takes while there are enough
    least_registers: float = 28.7
    straight_share: float = 0.408
    eager_registers: float = 0.394
    eager_address_registers: float = 0.194
    eager_decay: float = 0.439  # an exponent: it starts fewer loads of later pieces
    # Accesses for a value that is spilled
    spill: float = 4.69
    loop_spill: float = 2.46
    idle_spills: float = 13.0  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 3.45
    hiding: float = 1.99
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.175
    flight_doubt: float = 0.566
    reuse_doubt: float = 0.242
    offset_doubt: float = 1.08
    carried_doubt: float = 0.13
    nesting_doubt: float = 0.11
    thread_doubt: float = 0.843


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
