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
    arithmetic: float = 0.464
    integer: float = 0.638
    special: float = 1.93
    address: float = 2.7
    iteration: float = 10.9
    entry: float = 7.43
    guard: float = 0.378
    division: float = 7.68
    start: float = 13.0
    round: float = 4.29
    remainder: float = 9.97
    edge_load: float = 3.76
    # Cycles of the load and store unit
    load: float = 0.82
    extra_line: float = 0.359
    sector: float = 0.0108
    request: float = 0.807
    misaligned: float = 0.155
    vector_load: float = 0.259
    store_sector: float = 1.55
    shared_pass: float = 0.643
    shared_atomic: float = 2.05
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.129
    l2_store: float = 0.29
    l2_store_line: float = 4.66
    merged: float = 0.631
    merging_threads: float = 426.0
    l2_spill: float = 1.1
    l2_atomic: float = 2.3
    hot_atomic_ns: float = 2.08
    l1_share: float = 0.313  # of the cache that a kernel can count on
    l2_share: float = 0.386
    stack_share: float = 0.149  # of that cache, for what threads spill
    dram_spill: float = 0.395
    dram_run: float = 25.6  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    shared_wait: float = 70.7
    near_wait: float = 139.0
    l2_wait: float = 35.4
    dram_wait: float = 0.281  # times the device's latency
    stall: float = 58.9
    phase: float = 1.33  # of a wait
    own_instruction: float = 4.88
    atomic_wait: float = 333.0
    spill_wait: float = 4.66
    barrier: float = 29.8
    block_start: float = 1620.0
    dispatch_ns: float = 0.522  # between blocks
    launch: float = 0.465  # times the device's
    last_wave: float = 0.16  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.584
    drift: float = 211.0  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.174
    # Registers that a loop keeps
    base_registers: float = 26.5
    invariant_registers: float = 0.499
    window_registers: float = 0.145
    staged_registers: float = 0.609
    pointer_registers: float = 0.326
    update_registers: float = 0.298
    loop_carried_registers: float = 0.135
    nesting_registers: float = 6.44
    loop_onset: float = 4.07
    loop_growth: float = 1.72  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 3.49
    sum_registers: float = 0.108
    address_registers: float = 0.0328
    result_registers: float = 0.165
    use_registers: float = 0.0636
    carried_registers: float = 0.55
    reuse_registers: float = 0.384
    live_registers: float = 0.217
    straight_onset: float = 12.7
    # Those that the compiler takes while there are enough
    least_registers: float = 27.3
    straight_share: float = 0.355
    eager_registers: float = 0.393
    eager_address_registers: float = 0.216
    # Accesses for a value that is spilled
    spill: float = 7.94
    loop_spill: float = 2.62
    idle_spills: float = 13.8  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 3.18
    hiding: float = 2.32
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.15
    flight_doubt: float = 0.384
    reuse_doubt: float = 1.1
    thread_doubt: float = 3.06


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
