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
    arithmetic: float = 0.595
    integer: float = 0.775
    special: float = 2.27
    address: float = 2.35
    iteration: float = 13.1
    entry: float = 9.52
    guard: float = 0.419
    division: float = 9.12
    start: float = 15.5
    round: float = 7.79
    # Cycles of the load and store unit
    load: float = 0.627
    extra_line: float = 0.334
    misaligned: float = 0.151
    vector_load: float = 0.314
    store_sector: float = 1.04
    shared_pass: float = 0.811
    shared_atomic: float = 1.77
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.0833
    l2_store: float = 0.301
    l2_store_line: float = 5.1
    merged: float = 0.469
    merging_threads: float = 412.0
    l2_spill: float = 2.62
    l2_atomic: float = 3.0
    hot_atomic_ns: float = 1.5
    l1_share: float = 0.291  # of the cache that a kernel can count on
    l2_share: float = 0.318
    dram_run: float = 32.7  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    shared_wait: float = 67.3
    near_wait: float = 115.0
    l2_wait: float = 31.5
    dram_wait: float = 0.204  # times the device's latency
    stall: float = 88.7
    phase: float = 2.19  # of a wait
    own_instruction: float = 4.48
    spill_wait: float = 2.57
    barrier: float = 28.4
    block_start: float = 1690.0
    dispatch_ns: float = 0.5  # between blocks
    launch: float = 0.528  # times the device's
    last_wave: float = 0.207  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.764
    drift: float = 113.0  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.227
    # Registers that a loop keeps
    base_registers: float = 22.5
    invariant_registers: float = 0.524
    window_registers: float = 0.109
    staged_registers: float = 0.688
    pointer_registers: float = 0.327
    update_registers: float = 0.411
    loop_carried_registers: float = 0.141
    nesting_registers: float = 5.25
    loop_onset: float = 5.27
    loop_growth: float = 1.91  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 4.27
    sum_registers: float = 0.242
    address_registers: float = 0.049
    result_registers: float = 0.173
    use_registers: float = 0.0703
    carried_registers: float = 0.343
    reuse_registers: float = 0.312
    live_registers: float = 0.347
    straight_onset: float = 11.0
    # Those that the compiler takes while there are enough
    least_registers: float = 27.5
    straight_share: float = 0.343
    eager_registers: float = 0.398
    eager_address_registers: float = 0.209
    # Accesses for a value that is spilled
    spill: float = 4.1
    loop_spill: float = 2.08
    idle_spills: float = 14.9  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 2.75
    hiding: float = 2.27
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.196
    flight_doubt: float = 0.426
    reuse_doubt: float = 1.14
    thread_doubt: float = 2.31


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
