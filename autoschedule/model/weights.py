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
    arithmetic: float = 0.558
    integer: float = 0.739
    special: float = 2.27
    address: float = 2.34
    iteration: float = 11.7
    entry: float = 9.77
    guard: float = 0.427
    division: float = 9.26
    start: float = 15.7
    round: float = 6.71
    # Cycles of the load and store unit
    load: float = 0.622
    extra_line: float = 0.293
    misaligned: float = 0.161
    vector_load: float = 0.325
    store_sector: float = 1.01
    shared_pass: float = 0.716
    shared_atomic: float = 1.91
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.0962
    l2_store: float = 0.291
    l2_store_line: float = 4.5
    merged: float = 0.519
    merging_threads: float = 444.0
    l2_spill: float = 2.53
    l2_atomic: float = 3.0
    hot_atomic_ns: float = 1.5
    l1_share: float = 0.285  # of the cache that a kernel can count on
    l2_share: float = 0.285
    dram: float = 0.72
    dram_run: float = 47.7  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    shared_wait: float = 64.9
    near_wait: float = 110.0
    l2_wait: float = 31.6
    dram_wait: float = 0.205  # times the device's latency
    stall: float = 87.0
    phase: float = 2.09  # of a wait
    own_instruction: float = 4.34
    spill_wait: float = 2.55
    barrier: float = 29.2
    block_start: float = 1610.0
    dispatch_ns: float = 0.482  # between blocks
    launch: float = 0.535  # times the device's
    last_wave: float = 0.217  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.872
    drift: float = 101.0  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.248
    # Registers that a loop keeps
    base_registers: float = 21.7
    invariant_registers: float = 0.523
    window_registers: float = 0.108
    staged_registers: float = 0.707
    pointer_registers: float = 0.336
    update_registers: float = 0.412
    loop_carried_registers: float = 0.14
    nesting_registers: float = 5.62
    loop_onset: float = 5.15
    loop_growth: float = 1.97  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 4.39
    sum_registers: float = 0.256
    address_registers: float = 0.0475
    result_registers: float = 0.176
    use_registers: float = 0.0699
    carried_registers: float = 0.339
    reuse_registers: float = 0.324
    live_registers: float = 0.341
    straight_onset: float = 11.1
    # Those that the compiler takes while there are enough
    least_registers: float = 27.2
    straight_share: float = 0.347
    eager_registers: float = 0.4
    eager_address_registers: float = 0.213
    # Accesses for a value that is spilled
    spill: float = 3.8
    loop_spill: float = 1.98
    idle_spills: float = 14.8  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 2.44
    hiding: float = 2.27
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.218
    flight_doubt: float = 0.455
    reuse_doubt: float = 1.11
    thread_doubt: float = 2.24


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
