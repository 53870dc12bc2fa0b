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
    arithmetic: float = 0.528
    integer: float = 0.693
    special: float = 2.19
    address: float = 1.7
    iteration: float = 12.7
    entry: float = 9.06
    guard: float = 0.41
    division: float = 8.84
    start: float = 16.1
    round: float = 10.1
    # Cycles of the load and store unit
    load: float = 0.707
    extra_line: float = 0.364
    misaligned: float = 0.154
    vector_load: float = 0.299
    store_sector: float = 1.21
    shared_pass: float = 0.597
    shared_atomic: float = 1.71
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.0729
    l2_store: float = 0.302
    l2_store_line: float = 4.98
    merged: float = 0.535
    merging_threads: float = 394.0
    l2_spill: float = 2.33
    l2_atomic: float = 3.0
    hot_atomic_ns: float = 1.5
    l1_share: float = 0.305  # of the cache that a kernel can count on
    l2_share: float = 0.328
    dram_run: float = 35.5  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    shared_wait: float = 89.1
    near_wait: float = 129.0
    l2_wait: float = 31.4
    dram_wait: float = 0.181  # times the device's latency
    stall: float = 75.1
    phase: float = 1.97  # of a wait
    own_instruction: float = 4.87
    spill_wait: float = 2.86
    barrier: float = 28.8
    block_start: float = 1700.0
    dispatch_ns: float = 0.549  # between blocks
    launch: float = 0.582  # times the device's
    last_wave: float = 0.169  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.685
    drift: float = 172.0  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.232
    # Registers that a loop keeps
    base_registers: float = 22.3
    invariant_registers: float = 0.528
    window_registers: float = 0.111
    staged_registers: float = 0.692
    pointer_registers: float = 0.319
    update_registers: float = 0.48
    loop_carried_registers: float = 0.144
    nesting_registers: float = 5.23
    loop_onset: float = 5.13
    loop_growth: float = 1.92  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 4.12
    sum_registers: float = 0.212
    address_registers: float = 0.0451
    result_registers: float = 0.159
    use_registers: float = 0.0701
    carried_registers: float = 0.371
    reuse_registers: float = 0.327
    live_registers: float = 0.32
    straight_onset: float = 11.9
    # Those that the compiler takes while there are enough
    least_registers: float = 27.7
    straight_share: float = 0.351
    eager_registers: float = 0.4
    eager_address_registers: float = 0.206
    # Accesses for a value that is spilled
    spill: float = 4.23
    loop_spill: float = 2.28
    idle_spills: float = 14.5  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 2.59
    hiding: float = 2.12
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.158
    flight_doubt: float = 0.368
    reuse_doubt: float = 1.09
    thread_doubt: float = 2.51


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
