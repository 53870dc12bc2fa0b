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
    arithmetic: float = 0.547
    integer: float = 0.506
    special: float = 1.89
    address: float = 4.19
    iteration: float = 6.29
    entry: float = 17.3
    guard: float = 0.406
    division: float = 14.6
    start: float = 27.8
    round: float = 1.93
    remainder: float = 9.63
    edge_load: float = 3.65
    # Cycles of the load and store unit
    load: float = 1.16
    extra_line: float = 0.351
    sector: float = 0.00313
    request: float = 1.09
    misaligned: float = 0.0412
    vector_load: float = 0.231
    store_sector: float = 0.949
    shared_pass: float = 0.47
    shared_atomic: float = 1.58
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.0233
    l2_store: float = 0.806
    l2_store_line: float = 2.02
    # Shares that a line costs more in the first waves, and where loads overflow the L1 cache
    store_burst: float = 2.53
    burst_waves: float = 3.35
    store_eviction: float = 1.13
    merged: float = 0.755
    merging_threads: float = 654.0
    l2_spill: float = 0.661
    l2_atomic: float = 1.91
    hot_atomic_ns: float = 3.08
    l1_share: float = 0.322  # of the cache that a kernel can count on
    l2_share: float = 0.391
    stack_share: float = 0.0817  # of that cache, for what threads spill
    dram_spill: float = 0.747
    dram_run: float = 19.9  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    shared_wait: float = 74.7
    near_wait: float = 113.0
    l2_wait: float = 28.8
    dram_wait: float = 0.293  # times the device's latency
    stall: float = 10.8
    phase: float = 1.67  # of a wait
    own_instruction: float = 5.14
    atomic_wait: float = 329.0
    spill_wait: float = 4.41
    barrier: float = 20.3
    block_start: float = 993.0
    dispatch_ns: float = 0.721  # between blocks
    launch: float = 0.54  # times the device's
    last_wave: float = 0.321  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.473
    drift: float = 26.4  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.173
    # Registers that a loop keeps
    base_registers: float = 30.6
    brief_sum_registers: float = 0.247
    invariant_registers: float = 0.508
    window_registers: float = 0.173
    waiting_registers: float = 0.37
    staged_registers: float = 0.39
    pointer_registers: float = 0.252
    update_registers: float = 0.147
    loop_carried_registers: float = 0.0857
    offset_registers: float = 0.412
    nesting_registers: float = 4.97
    loop_onset: float = 2.62
    loop_growth: float = 1.49  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 4.0
    sum_registers: float = 0.0671
    address_registers: float = 0.0758
    result_registers: float = 0.245
    use_registers: float = 0.0343
    carried_registers: float = 0.636
    reuse_registers: float = 0.818
    live_registers: float = 0.181
    index_registers: float = 0.338
    guarded_share: float = 0.273  # of them, where guards keep the points apart
    narrow_share: float = 0.888  # and where bytes or shorts are loaded
    straight_onset: float = 11.5
    # Those that the compiler takes while there are enough
    least_registers: float = 27.7
    straight_share: float = 0.338
    eager_registers: float = 0.503
    eager_address_registers: float = 0.165
    eager_decay: float = 0.424  # an exponent: it starts fewer loads of later pieces
    # Accesses for a value that is spilled
    spill: float = 4.64
    loop_spill: float = 2.43
    idle_spills: float = 10.5  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 3.48
    hiding: float = 2.3
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.208
    flight_doubt: float = 0.637
    reuse_doubt: float = 0.409
    offset_doubt: float = 1.06
    thread_doubt: float = 0.891


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
