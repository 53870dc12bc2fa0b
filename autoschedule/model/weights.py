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
    address: float = 3.58
    iteration: float = 6.76
    entry: float = 17.2
    guard: float = 0.459
    division: float = 13.7
    start: float = 31.4
    round: float = 1.68
    remainder: float = 8.15
    edge_load: float = 2.21
    # Cycles of the load and store unit
    load: float = 1.24
    extra_line: float = 0.326
    sector: float = 0.00261
    request: float = 0.991
    misaligned: float = 0.0356
    vector_load: float = 0.213
    store_sector: float = 0.844
    shared_pass: float = 0.481
    shared_atomic: float = 1.5
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.0204
    l2_store: float = 0.759
    l2_store_line: float = 1.46
    # Shares that a line costs more in the first waves, and where loads overflow the L1 cache
    store_burst: float = 3.8
    burst_waves: float = 3.59
    store_eviction: float = 1.4
    merged: float = 0.707
    merging_threads: float = 821.0
    l2_spill: float = 0.623
    l2_atomic: float = 1.87
    hot_atomic_ns: float = 3.25
    l1_share: float = 0.303  # of the cache that a kernel can count on
    l2_share: float = 0.406
    stack_share: float = 0.092  # of that cache, for what threads spill
    dram_spill: float = 0.744
    dram_run: float = 18.7  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    shared_wait: float = 62.9
    near_wait: float = 104.0
    l2_wait: float = 32.2
    dram_wait: float = 0.278  # times the device's latency
    stall: float = 9.64
    phase: float = 1.99  # of a wait
    own_instruction: float = 4.95
    atomic_wait: float = 341.0
    spill_wait: float = 5.03
    barrier: float = 20.6
    block_start: float = 1060.0
    dispatch_ns: float = 0.745  # between blocks
    launch: float = 0.513  # times the device's
    last_wave: float = 0.259  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.472
    drift: float = 26.7  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.176
    # Registers that a loop keeps
    base_registers: float = 31.0
    brief_sum_registers: float = 0.231
    invariant_registers: float = 0.504
    window_registers: float = 0.158
    waiting_registers: float = 0.372
    staged_registers: float = 0.418
    pointer_registers: float = 0.27
    update_registers: float = 0.134
    loop_carried_registers: float = 0.0676
    offset_registers: float = 0.336
    nesting_registers: float = 4.39
    loop_onset: float = 2.78
    loop_growth: float = 1.54  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 3.88
    sum_registers: float = 0.072
    address_registers: float = 0.0697
    result_registers: float = 0.192
    use_registers: float = 0.0303
    carried_registers: float = 0.632
    reuse_registers: float = 0.773
    live_registers: float = 0.197
    index_registers: float = 0.485
    guarded_share: float = 0.306  # of them, where guards keep the points apart
    narrow_share: float = 0.921  # and where bytes or shorts are loaded
    straight_onset: float = 10.8
    # Those that the compiler takes while there are enough
    least_registers: float = 28.4
    straight_share: float = 0.399
    eager_registers: float = 0.416
    eager_address_registers: float = 0.216
    eager_decay: float = 0.443  # an exponent: it starts fewer loads of later pieces
    # Accesses for a value that is spilled
    spill: float = 4.54
    loop_spill: float = 2.52
    idle_spills: float = 12.5  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 3.24
    hiding: float = 2.38
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.16
    flight_doubt: float = 0.506
    reuse_doubt: float = 0.26
    offset_doubt: float = 1.08
    carried_doubt: float = 0.127
    nesting_doubt: float = 0.105
    thread_doubt: float = 0.993


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
