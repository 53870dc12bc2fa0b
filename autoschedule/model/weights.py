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
    arithmetic: float = 0.449
    integer: float = 0.749
    special: float = 2.78
    address: float = 4.73
    iteration: float = 5.01
    entry: float = 10.7
    guard: float = 0.486
    division: float = 11.4
    start: float = 17.9
    round: float = 5.68
    # Cycles of the load and store unit
    load: float = 0.405
    extra_line: float = 0.353
    misaligned: float = 0.229
    vector_load: float = 0.365
    store_sector: float = 0.725
    shared_pass: float = 1.13
    shared_atomic: float = 6.8
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.24
    l2_store: float = 0.493
    l2_store_line: float = 4.01
    l2_spill: float = 3.6
    l2_atomic: float = 3.0
    hot_atomic_ns: float = 1.5
    l1_share: float = 0.342  # of the cache that a kernel can count on
    dram: float = 0.964
    dram_run: float = 38.8  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    near_wait: float = 47.0
    l2_wait: float = 73.7
    dram_wait: float = 0.322  # times the device's latency
    stall: float = 69.7
    phase: float = 1.47  # of a wait
    own_instruction: float = 4.89
    spill_wait: float = 2.55
    barrier: float = 35.2
    block_start: float = 1470.0
    dispatch_ns: float = 0.567  # between blocks
    launch: float = 0.427  # times the device's
    last_wave: float = 0.534  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.713
    drift: float = 22.8  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.23
    # Registers that a loop keeps
    base_registers: float = 7.52
    invariant_registers: float = 0.631
    window_registers: float = 0.11
    staged_registers: float = 1.18
    pointer_registers: float = 0.471
    update_registers: float = 0.615
    loop_carried_registers: float = 0.134
    nesting_registers: float = 5.88
    loop_onset: float = 3.1
    loop_growth: float = 2.02  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 5.06
    sum_registers: float = 0.478
    address_registers: float = 0.0651
    result_registers: float = 0.231
    use_registers: float = 0.0476
    carried_registers: float = 0.201
    live_registers: float = 0.346
    straight_onset: float = 9.75
    # Those that the compiler takes while there are enough
    least_registers: float = 27.2
    straight_share: float = 0.773
    eager_registers: float = 0.341
    eager_address_registers: float = 0.128
    # Accesses for a value that is spilled
    spill: float = 6.16
    loop_spill: float = 1.77
    idle_spills: float = 14.6  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 3.6
    hiding: float = 2.18


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
