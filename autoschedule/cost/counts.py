"""Defines what is counted of one nest of a kernel, and what it is counted against."""

from __future__ import annotations

from typing import NamedTuple

from autoschedule.analysis.dag import Node
from autoschedule.kernel.tree import Layout


class Counts(NamedTuple):
    """These are the counts of what one block does."""

    # Its warps issue these instructions.
    arithmetic: float = 0
    special: float = 0
    double: float = 0
    addresses: float = 0
    iterations: float = 0
    entries: float = 0  # into serial loops
    guards: float = 0
    remainders: float = 0  # of a fused thread index
    loads: float = 0
    stores: float = 0
    # These take the place of addresses, or of some arithmetic, in a streamlined kernel.
    summed_addresses: float = 0
    avoided: float = 0
    unpacked: float = 0  # These values are taken from words, or put into them.

    # It makes these passes through the L1 cache and shared memory.
    extra_lines: float = 0
    joined_words: float = 0  # beyond the first of each load that streamlining has widened
    skewed_loads: float = 0  # from rows that start within a sector
    load_passes: float = 0
    store_sectors: float = 0
    store_lines: float = 0
    merging_sectors: float = 0  # that a thread's very next store writes to again
    merging_lines: float = 0
    cold_lines: float = 0  # that are stored, and are not in the L2 cache
    narrow_sectors: float = 0  # that get less than a word from each thread
    shared_passes: float = 0
    shared_vectors: float = 0  # more, which only a staged sum has enough vector loads to notice
    staged_vectors: float = 0
    shared_atomics: float = 0
    global_atomics: float = 0
    hottest_atomics: float = 0  # on one cache line
    displaced: float = 0  # These are the bytes of loads that data moves a little.

    # One of its threads waits for these, one after another.
    shared_waits: float = 0
    near_waits: float = 0
    l2_waits: float = 0
    dram_waits: float = 0
    stalls: float = 0  # for its own stores, which keep its next loads in order
    atomic_steps: float = 0
    own_instructions: float = 0
    staged_instructions: float = 0  # in a tile of sums, where few wait for each other
    stagings: float = 0

    # Its code has so many loads from device memory, and so many expression nodes.
    own_loads: float = 0
    code: float = 0


class RegisterPressure(NamedTuple):
    """These are the counts of the values that a thread keeps in registers."""

    accumulators: float = 0  # These belong to reductions that have a loop.
    invariants: float = 0
    in_flight: float = 0
    staged: float = 0  # One step's vector loads fill these.
    joined: float = 0  # So do those that streamlining has widened.
    fetched: float = 0  # These wait to be stored in shared memory, for a sum's next steps.
    sources: float = 0  # These are the addresses that they come from.
    pointers: float = 0
    offsets: float = 0  # A loop's unrolled loads need these at unknown strides.
    carried: float = 0  # These last from one register tile to the next.
    # It keeps these outside its loops.
    window: float = 0  # for a later unrolled point
    addresses: float = 0
    live: float = 0  # in arrays
    uses: float = 0  # of what it loads
    indices: float = 0  # that are clamped or loaded, and that several loads share
    # These are 1 or 0.
    guarded: float = 0  # Guards keep its points apart.
    narrow: float = 0  # It loads less than a word at a time.
    updates: float = 0  # It reads what it stores.
    looped: float = 0
    interior: float = 0  # It is in the quick body of a streamlined kernel.
    # These say how often a spilled value is accessed.
    steps: float = 0  # that a loop unrolls behind guards
    passes: float = 0  # of the block's warps over the nest
    trips: float = 0  # of those warps through its innermost loop


class Setting(NamedTuple):
    """A Setting says what the rest of the kernel means for a nest."""

    layouts: tuple[tuple[int, bool, Layout], ...]  # Each Func is paired with whether it is shared.
    guarded: bool  # Each of the root stage's unrolled points has a guard.
    guarded_rounds: bool  # Each of its serial steps has one.
    filled: float  # This share of the warps has work to do.
    blocks: int
    waves: float  # The grid fills the device so many times over.
    l2_bytes: int
    spare_registers: int  # A thread may have so many more than Halide's usual cap allows.
    streamlined: bool = False
    interior: bool = False  # The block takes the quick body of a streamlined kernel.


def uncached(node: Node, l2_bytes: int) -> float:
    """Returns the share of a buffer that is not in the L2 cache between kernels."""
    return 1 if node.is_buffer else min(max(node.bytes / (0.5 * l2_bytes) - 0.25, 0), 1)
