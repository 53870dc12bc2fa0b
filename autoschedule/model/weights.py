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
    arithmetic: float = 0.441
    integer: float = 0.61
    special: float = 2.0
    address: float = 1.88
    iteration: float = 12.6
    entry: float = 7.73
    guard: float = 0.393
    division: float = 7.99
    start: float = 13.8
    round: float = 8.85
    # Cycles of the load and store unit
    load: float = 0.825
    extra_line: float = 0.331
    sector: float = 0.0133
    misaligned: float = 0.142
    vector_load: float = 0.273
    store_sector: float = 1.36
    shared_pass: float = 0.523
    shared_atomic: float = 1.63
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.083
    l2_store: float = 0.269
    l2_store_line: float = 5.18
    merged: float = 0.644
    merging_threads: float = 369.0
    l2_spill: float = 1.59
    l2_atomic: float = 2.42
    hot_atomic_ns: float = 1.78
    l1_share: float = 0.313  # of the cache that a kernel can count on
    l2_share: float = 0.377
    dram_run: float = 34.8  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    shared_wait: float = 111.0
    near_wait: float = 108.0
    l2_wait: float = 31.2
    dram_wait: float = 0.243  # times the device's latency
    stall: float = 62.0
    phase: float = 1.45  # of a wait
    own_instruction: float = 5.09
    atomic_wait: float = 284.0
    spill_wait: float = 3.9
    barrier: float = 30.2
    block_start: float = 1520.0
    dispatch_ns: float = 0.525  # between blocks
    launch: float = 0.559  # times the device's
    last_wave: float = 0.121  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.605
    drift: float = 324.0  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.193
    # Registers that a loop keeps
    base_registers: float = 23.6
    invariant_registers: float = 0.496
    window_registers: float = 0.121
    staged_registers: float = 0.645
    pointer_registers: float = 0.358
    update_registers: float = 0.324
    loop_carried_registers: float = 0.115
    nesting_registers: float = 5.72
    loop_onset: float = 4.54
    loop_growth: float = 2.09  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 3.55
    sum_registers: float = 0.119
    address_registers: float = 0.033
    result_registers: float = 0.148
    use_registers: float = 0.0601
    carried_registers: float = 0.479
    reuse_registers: float = 0.354
    live_registers: float = 0.244
    straight_onset: float = 13.5
    # Those that the compiler takes while there are enough
    least_registers: float = 27.0
    straight_share: float = 0.384
    eager_registers: float = 0.406
    eager_address_registers: float = 0.209
    # Accesses for a value that is spilled
    spill: float = 7.47
    loop_spill: float = 2.6
    idle_spills: float = 13.5  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 2.84
    hiding: float = 2.22
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.15
    flight_doubt: float = 0.382
    reuse_doubt: float = 0.972
    thread_doubt: float = 2.84


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
