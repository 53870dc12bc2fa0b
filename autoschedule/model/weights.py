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
    arithmetic: float = 0.491
    integer: float = 0.65
    special: float = 2.07
    address: float = 1.57
    iteration: float = 12.8
    entry: float = 8.04
    guard: float = 0.397
    division: float = 8.23
    start: float = 15.1
    round: float = 9.84
    # Cycles of the load and store unit
    load: float = 0.614
    extra_line: float = 0.33
    sector: float = 0.016
    misaligned: float = 0.135
    vector_load: float = 0.287
    store_sector: float = 1.24
    shared_pass: float = 0.374
    shared_atomic: float = 1.63
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.0768
    l2_store: float = 0.303
    l2_store_line: float = 4.95
    merged: float = 0.558
    merging_threads: float = 351.0
    l2_spill: float = 1.87
    l2_atomic: float = 3.0
    hot_atomic_ns: float = 1.5
    l1_share: float = 0.312  # of the cache that a kernel can count on
    l2_share: float = 0.327
    dram_run: float = 36.4  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    shared_wait: float = 128.0
    near_wait: float = 141.0
    l2_wait: float = 35.0
    dram_wait: float = 0.156  # times the device's latency
    stall: float = 59.9
    phase: float = 1.93  # of a wait
    own_instruction: float = 5.0
    atomic_wait: float = 364.0
    spill_wait: float = 3.59
    barrier: float = 29.9
    block_start: float = 1650.0
    dispatch_ns: float = 0.541  # between blocks
    launch: float = 0.612  # times the device's
    last_wave: float = 0.114  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.675
    drift: float = 384.0  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.253
    # Registers that a loop keeps
    base_registers: float = 21.7
    invariant_registers: float = 0.528
    window_registers: float = 0.114
    staged_registers: float = 0.72
    pointer_registers: float = 0.315
    update_registers: float = 0.484
    loop_carried_registers: float = 0.149
    nesting_registers: float = 5.49
    loop_onset: float = 5.02
    loop_growth: float = 1.83  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 3.71
    sum_registers: float = 0.161
    address_registers: float = 0.0376
    result_registers: float = 0.144
    use_registers: float = 0.0687
    carried_registers: float = 0.368
    reuse_registers: float = 0.348
    live_registers: float = 0.294
    straight_onset: float = 13.3
    # Those that the compiler takes while there are enough
    least_registers: float = 27.1
    straight_share: float = 0.36
    eager_registers: float = 0.41
    eager_address_registers: float = 0.214
    # Accesses for a value that is spilled
    spill: float = 5.89
    loop_spill: float = 2.59
    idle_spills: float = 13.6  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 2.62
    hiding: float = 2.06
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.135
    flight_doubt: float = 0.347
    reuse_doubt: float = 0.943
    thread_doubt: float = 3.21


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
