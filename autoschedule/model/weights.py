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
    arithmetic: float = 0.41
    integer: float = 0.584
    special: float = 1.92
    address: float = 1.92
    iteration: float = 11.6
    entry: float = 7.61
    guard: float = 0.392
    division: float = 7.91
    start: float = 13.4
    round: float = 8.03
    # Cycles of the load and store unit
    load: float = 0.903
    extra_line: float = 0.332
    sector: float = 0.0126
    misaligned: float = 0.143
    vector_load: float = 0.269
    store_sector: float = 1.46
    shared_pass: float = 0.608
    shared_atomic: float = 1.61
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.0865
    l2_store: float = 0.26
    l2_store_line: float = 5.17
    merged: float = 0.663
    merging_threads: float = 381.0
    l2_spill: float = 1.54
    l2_atomic: float = 2.29
    hot_atomic_ns: float = 1.92
    l1_share: float = 0.313  # of the cache that a kernel can count on
    l2_share: float = 0.382
    dram_run: float = 34.9  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    shared_wait: float = 101.0
    near_wait: float = 134.0
    l2_wait: float = 33.4
    dram_wait: float = 0.261  # times the device's latency
    stall: float = 61.4
    phase: float = 1.39  # of a wait
    own_instruction: float = 4.98
    atomic_wait: float = 266.0
    spill_wait: float = 4.05
    barrier: float = 30.3
    block_start: float = 1600.0
    dispatch_ns: float = 0.534  # between blocks
    launch: float = 0.455  # times the device's
    last_wave: float = 0.123  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.59
    drift: float = 307.0  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.169
    # Registers that a loop keeps
    base_registers: float = 23.2
    invariant_registers: float = 0.479
    window_registers: float = 0.126
    staged_registers: float = 0.683
    pointer_registers: float = 0.355
    update_registers: float = 0.294
    loop_carried_registers: float = 0.119
    nesting_registers: float = 6.05
    loop_onset: float = 4.38
    loop_growth: float = 2.16  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 3.49
    sum_registers: float = 0.116
    address_registers: float = 0.0313
    result_registers: float = 0.154
    use_registers: float = 0.0576
    carried_registers: float = 0.482
    reuse_registers: float = 0.348
    live_registers: float = 0.237
    straight_onset: float = 13.4
    # Those that the compiler takes while there are enough
    least_registers: float = 26.9
    straight_share: float = 0.389
    eager_registers: float = 0.41
    eager_address_registers: float = 0.207
    # Accesses for a value that is spilled
    spill: float = 8.2
    loop_spill: float = 2.77
    idle_spills: float = 14.4  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 2.87
    hiding: float = 2.29
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.153
    flight_doubt: float = 0.384
    reuse_doubt: float = 0.959
    thread_doubt: float = 2.7


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
