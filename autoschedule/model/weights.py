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
    arithmetic: float = 0.507
    integer: float = 0.669
    special: float = 2.12
    address: float = 1.53
    iteration: float = 12.7
    entry: float = 8.73
    guard: float = 0.405
    division: float = 8.67
    start: float = 16.0
    round: float = 10.7
    # Cycles of the load and store unit
    load: float = 0.663
    extra_line: float = 0.318
    sector: float = 0.0262
    misaligned: float = 0.148
    vector_load: float = 0.289
    store_sector: float = 1.24
    shared_pass: float = 0.483
    shared_atomic: float = 1.69
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.0701
    l2_store: float = 0.304
    l2_store_line: float = 4.99
    merged: float = 0.562
    merging_threads: float = 381.0
    l2_spill: float = 2.21
    l2_atomic: float = 3.0
    hot_atomic_ns: float = 1.5
    l1_share: float = 0.311  # of the cache that a kernel can count on
    l2_share: float = 0.326
    dram_run: float = 37.2  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    shared_wait: float = 110.0
    near_wait: float = 136.0
    l2_wait: float = 31.6
    dram_wait: float = 0.176  # times the device's latency
    stall: float = 68.4
    phase: float = 1.81  # of a wait
    own_instruction: float = 4.81
    spill_wait: float = 3.08
    barrier: float = 29.2
    block_start: float = 1680.0
    dispatch_ns: float = 0.544  # between blocks
    launch: float = 0.611  # times the device's
    last_wave: float = 0.144  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.675
    drift: float = 235.0  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.242
    # Registers that a loop keeps
    base_registers: float = 22.0
    invariant_registers: float = 0.524
    window_registers: float = 0.112
    staged_registers: float = 0.708
    pointer_registers: float = 0.316
    update_registers: float = 0.485
    loop_carried_registers: float = 0.147
    nesting_registers: float = 5.3
    loop_onset: float = 5.03
    loop_growth: float = 1.89  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 3.99
    sum_registers: float = 0.192
    address_registers: float = 0.0418
    result_registers: float = 0.149
    use_registers: float = 0.0699
    carried_registers: float = 0.373
    reuse_registers: float = 0.36
    live_registers: float = 0.3
    straight_onset: float = 12.6
    # Those that the compiler takes while there are enough
    least_registers: float = 27.8
    straight_share: float = 0.358
    eager_registers: float = 0.396
    eager_address_registers: float = 0.207
    # Accesses for a value that is spilled
    spill: float = 4.79
    loop_spill: float = 2.38
    idle_spills: float = 14.0  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 2.64
    hiding: float = 2.1
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.143
    flight_doubt: float = 0.351
    reuse_doubt: float = 1.03
    thread_doubt: float = 2.63


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
