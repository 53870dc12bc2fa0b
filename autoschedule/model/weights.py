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
    arithmetic: float = 0.616
    integer: float = 0.707
    special: float = 2.27
    address: float = 3.01
    iteration: float = 11.2
    entry: float = 10.5
    guard: float = 0.453
    division: float = 9.93
    start: float = 16.6
    round: float = 5.6
    # Cycles of the load and store unit
    load: float = 0.651
    extra_line: float = 0.271
    misaligned: float = 0.202
    vector_load: float = 0.348
    store_sector: float = 0.832
    shared_pass: float = 0.917
    shared_atomic: float = 2.68
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.168
    l2_store: float = 0.308
    l2_store_line: float = 3.77
    l2_spill: float = 2.76
    l2_atomic: float = 3.0
    hot_atomic_ns: float = 1.5
    l1_share: float = 0.278  # of the cache that a kernel can count on
    l2_share: float = 0.315
    dram: float = 0.866
    dram_run: float = 44.3  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    near_wait: float = 98.1
    l2_wait: float = 34.8
    dram_wait: float = 0.275  # times the device's latency
    stall: float = 90.0
    phase: float = 1.7  # of a wait
    own_instruction: float = 4.4
    spill_wait: float = 2.52
    barrier: float = 31.4
    block_start: float = 1520.0
    dispatch_ns: float = 0.503  # between blocks
    launch: float = 0.455  # times the device's
    last_wave: float = 0.262  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.734
    drift: float = 60.6  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.263
    # Registers that a loop keeps
    base_registers: float = 15.9
    invariant_registers: float = 0.566
    window_registers: float = 0.106
    staged_registers: float = 0.799
    pointer_registers: float = 0.465
    update_registers: float = 0.409
    loop_carried_registers: float = 0.12
    nesting_registers: float = 6.65
    loop_onset: float = 3.91
    loop_growth: float = 2.3  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 4.54
    sum_registers: float = 0.296
    address_registers: float = 0.0411
    result_registers: float = 0.168
    use_registers: float = 0.0645
    carried_registers: float = 0.343
    reuse_registers: float = 0.374
    live_registers: float = 0.295
    straight_onset: float = 10.6
    # Those that the compiler takes while there are enough
    least_registers: float = 26.3
    straight_share: float = 0.383
    eager_registers: float = 0.404
    eager_address_registers: float = 0.233
    # Accesses for a value that is spilled
    spill: float = 4.59
    loop_spill: float = 1.69
    idle_spills: float = 14.9  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 2.67
    hiding: float = 2.31
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.304
    flight_doubt: float = 0.527
    reuse_doubt: float = 0.96
    thread_doubt: float = 1.69


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
