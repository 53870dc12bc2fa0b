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
    arithmetic: float = 0.458
    integer: float = 0.506
    special: float = 1.93
    address: float = 4.63
    iteration: float = 6.8
    entry: float = 9.91
    guard: float = 0.33
    division: float = 7.89
    start: float = 23.0
    round: float = 4.99
    remainder: float = 10.4
    edge_load: float = 4.78
    # Cycles of the load and store unit
    load: float = 0.921
    extra_line: float = 0.358
    sector: float = 0.00567
    request: float = 0.961
    misaligned: float = 0.0868
    vector_load: float = 0.256
    store_sector: float = 1.52
    shared_pass: float = 0.351
    shared_atomic: float = 1.76
    # Traffic to the L2 cache, against loaded bytes
    l2_load: float = 0.0482
    l2_store: float = 0.269
    l2_store_line: float = 5.97
    merged: float = 0.662
    merging_threads: float = 595.0
    l2_spill: float = 0.641
    l2_atomic: float = 2.99
    hot_atomic_ns: float = 2.46
    l1_share: float = 0.318  # of the cache that a kernel can count on
    l2_share: float = 0.395
    stack_share: float = 0.0774  # of that cache, for what threads spill
    dram_spill: float = 0.616
    dram_run: float = 21.0  # bytes that starting a run of neighbours is worth
    # Cycles that a thread waits
    shared_wait: float = 80.4
    near_wait: float = 84.3
    l2_wait: float = 36.4
    dram_wait: float = 0.297  # times the device's latency
    stall: float = 26.3
    phase: float = 1.71  # of a wait
    own_instruction: float = 5.19
    atomic_wait: float = 423.0
    spill_wait: float = 4.14
    barrier: float = 27.4
    block_start: float = 1230.0
    dispatch_ns: float = 0.427  # between blocks
    launch: float = 0.527  # times the device's
    last_wave: float = 0.301  # how nearly a part of a wave of blocks takes as long as a whole one
    # Shares of the units' times that do not overlap: in one wave, and in a block by itself
    lockstep: float = 0.537
    drift: float = 26.6  # steps of a loop, after which blocks are no longer in step
    loneliness: float = 0.17
    # Registers that a loop keeps
    base_registers: float = 27.8
    invariant_registers: float = 0.476
    window_registers: float = 0.132
    waiting_registers: float = 0.423
    staged_registers: float = 0.448
    pointer_registers: float = 0.284
    update_registers: float = 0.238
    loop_carried_registers: float = 0.109
    nesting_registers: float = 5.08
    loop_onset: float = 2.73
    loop_growth: float = 1.62  # values that are spilled for each that does not fit
    # Those that straight code keeps
    straight_registers: float = 3.69
    sum_registers: float = 0.137
    address_registers: float = 0.11
    result_registers: float = 0.202
    use_registers: float = 0.0301
    carried_registers: float = 0.513
    reuse_registers: float = 0.936
    live_registers: float = 0.147
    straight_onset: float = 10.9
    # Those that the compiler takes while there are enough
    least_registers: float = 28.8
    straight_share: float = 0.246
    eager_registers: float = 0.397
    eager_address_registers: float = 0.168
    # Accesses for a value that is spilled
    spill: float = 4.7
    loop_spill: float = 2.32
    idle_spills: float = 9.65  # the first few are those that no loop needs
    # Exponents of the norms that join the units' times, and then those with the waiting.
    overlap: float = 4.03
    hiding: float = 2.22
    # Shares that the search adds to a kernel's time, for large tiles
    result_doubt: float = 0.169
    flight_doubt: float = 0.728
    reuse_doubt: float = 0.467
    offset_doubt: float = 1.0
    thread_doubt: float = 1.58


WEIGHTS = Weights()


class Numbers(NamedTuple):
    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))
