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
    arithmetic: float = 0.531
    integer: float = 0.506
    special: float = 1.88
    address: float = 3.96
    iteration: float = 6.13
    entry: float = 15.4
    guard: float = 0.432
    division: float = 13.3
    start: float = 27.6
    round: float = 1.89
    remainder: float = 10.2
    edge_load: float = 2.38
    # Cycles of the load and store unit
    load: float = 1.23
    extra_line: float = 0.336
    sector: float = 0.00284
    request: float = 1.12
    misaligned: float = 0.0394
    vector_load: float = 0.218
    store_sector: float = 0.993
    shared_pass: float = 0.395
    shared_atomic: float = 1.54
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.0219
    l2_store: float = 0.781
    l2_store_line: float = 1.79
    # Shares that a line costs more in the first waves, and where loads overflow the L1 cache
    store_burst: float = 3.12
    burst_waves: float = 3.21
    store_eviction: float = 1.45
    merged: float = 0.795
    merging_threads: float = 689.0
    l2_spill: float = 0.616
    l2_atomic: float = 1.89
    hot_atomic_ns: float = 3.19
    l1_share: float = 0.314  # of the cache that a kernel can count on
    l2_share: float = 0.405
    stack_share: float = 0.0858  # of that cache, for what threads spill
    dram_spill: float = 0.784
    dram_run: float = 19.7  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    shared_wait: float = 72.2
    near_wait: float = 109.0
    l2_wait: float = 35.5
    dram_wait: float = 0.326  # times the device's latency
    stall: float = 10.2
    phase: float = 1.61  # of a wait
    own_instruction: float = 4.9
    atomic_wait: float = 327.0
    spill_wait: float = 4.82
    barrier: float = 20.5
    block_start: float = 1030.0
    dispatch_ns: float = 0.743  # between blocks
    launch: float = 0.52  # times the device's
    last_wave: float = 0.311  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.488
    drift: float = 25.0  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.177
    # Registers that a loop keeps
    base_registers: float = 30.7
    brief_sum_registers: float = 0.236
    invariant_registers: float = 0.501
    window_registers: float = 0.16
    waiting_registers: float = 0.367
    staged_registers: float = 0.393
    pointer_registers: float = 0.247
    update_registers: float = 0.155
    loop_carried_registers: float = 0.0729
    offset_registers: float = 0.314
    nesting_registers: float = 5.08
    loop_onset: float = 2.63
    loop_growth: float = 1.54  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 3.89
    sum_registers: float = 0.071
    address_registers: float = 0.0676
    result_registers: float = 0.201
    use_registers: float = 0.0306
    carried_registers: float = 0.636
    reuse_registers: float = 0.755
    live_registers: float = 0.196
    index_registers: float = 0.487
    guarded_share: float = 0.292  # of them, where guards keep the points apart
    narrow_share: float = 0.924  # and where bytes or shorts are loaded
    straight_onset: float = 10.7
    # Those that the compiler takes while there are enough
    least_registers: float = 28.4
    straight_share: float = 0.38
    eager_registers: float = 0.446
    eager_address_registers: float = 0.202
    eager_decay: float = 0.449  # an exponent: it starts fewer loads of later pieces
    # Accesses for a value that is spilled
    spill: float = 4.43
    loop_spill: float = 2.59
    idle_spills: float = 11.2  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 3.06
    hiding: float = 2.4
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.183
    flight_doubt: float = 0.577
    reuse_doubt: float = 0.308
    offset_doubt: float = 1.07
    carried_doubt: float = 0.12
    nesting_doubt: float = 0.0982
    thread_doubt: float = 1.15


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
