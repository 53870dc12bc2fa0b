"""What is counted of one nest of a kernel, and what it is counted against."""

from __future__ import annotations

from typing import NamedTuple

from autoschedule.model.program import Node
from autoschedule.model.warps import Layout


class Counts(NamedTuple):
    """For one block."""

    # Instructions that its warps issue.
    arithmetic: float = 0
    integer: float = 0
    special: float = 0
    double: float = 0
    addresses: float = 0
    iterations: float = 0
    entries: float = 0  # into serial loops
    guards: float = 0
    starts: float = 0  # of a warp on a nest
    ragged_starts: float = 0  # the same, times its loops whose extents vary
    rounds: float = 0  # of a warp over pieces of shared memory, times their dimensions
    remainders: float = 0  # of those dimensions, the ones that take a division
    repeated: float = 0  # arithmetic that points would share, were there no guards between them
    loads: float = 0
    stores: float = 0
    shared_accesses: float = 0

    # Passes through the L1 cache and shared memory.
    extra_lines: float = 0
    misaligned: float = 0
    skewed_loads: float = 0  # from rows that start within a sector
    vector_loads: float = 0  # of four words; a shorter one counts by its further words
    load_passes: float = 0
    store_sectors: float = 0
    store_lines: float = 0
    merging_sectors: float = 0  # of those two, what a thread's very next store writes to again
    merging_lines: float = 0
    cold_lines: float = 0  # of those lines, the ones that are not in the L2 cache
    skewed_lines: float = 0
    narrow_sectors: float = 0  # and of the sectors, those that get less than a word from a lane
    shared_passes: float = 0
    shared_atomics: float = 0
    global_atomics: float = 0
    hottest_atomics: float = 0  # on one cache line

    # Bytes.
    requested: float = 0  # what its loads would fetch if the L1 cache kept nothing
    displaced: float = 0  # fetched for loads that data moves by a few places
    walked: float = 0  # what must stay in the L1 cache from one iteration to the next

    # What one thread waits for, in order.
    shared_waits: float = 0
    near_waits: float = 0
    l2_waits: float = 0
    dram_waits: float = 0
    l2_phases: float = 0  # further waits, where it has more to load than registers to load into
    dram_phases: float = 0
    stalls: float = 0  # for its own stores, which keep its next loads in order
    atomic_steps: float = 0  # in shared memory, each of which waits for its loads
    ragged_loops: float = 0  # whose bounds it works out first
    own_instructions: float = 0
    own_loads: float = 0  # from device memory, in its code
    laps: float = 0  # the times that it loops back for another piece

    code: float = 0  # expression nodes for Halide to compile


class Pressure(NamedTuple):
    """Values that a thread keeps in registers."""

    accumulators: float = 0
    brief_sums: float = 0  # of those, the ones with no loop of their own
    invariants: float = 0
    window: float = 0
    waiting: float = 0
    in_flight: float = 0
    staged: float = 0
    pointers: float = 0
    addresses: float = 0  # of the loads and stores that no loop surrounds
    shared_addresses: float = 0
    results: float = 0
    carried: float = 0  # from one of its pieces to the next
    offsets: float = 0  # of a loop's unrolled loads, at unknown strides, kept for its next piece
    live: float = 0  # the most that it holds at once outside its loops
    spanning: float = 0  # values that wait there for a later unrolled point
    uses: float = 0  # of what it loads outside them
    indices: float = 0  # clamped or loaded coordinates that several of those loads share
    guarded: float = 0  # 1 if guards keep its points apart
    narrow: float = 0  # 1 if it loads less than a word at a time
    batch: float = 1  # of its pieces that are unrolled together
    steps: float = 0  # and of a loop's steps, behind guards
    depth: float = 0  # of its loops
    updates: float = 0  # 1 if it reads what it stores
    passes: float = 0  # of the block's warps over the nest
    trips: float = 0  # and through its innermost loop


class Setting(NamedTuple):
    """What the rest of the kernel means for a nest."""

    layouts: tuple[tuple[int, bool, Layout], ...]  # each buffer, and whether it is shared
    guarded: bool  # each of the root stage's unrolled points
    guarded_rounds: bool  # and each of its serial steps
    filled: float
    blocks: int
    waves: float  # how many times over the grid fills the device
    l2_bytes: int


def uncached(node: Node, l2_bytes: int) -> float:
    """The share of a buffer that is not in the L2 cache between kernels."""
    return 1 if node.is_buffer else min(max(node.bytes / (0.5 * l2_bytes) - 0.25, 0), 1)
