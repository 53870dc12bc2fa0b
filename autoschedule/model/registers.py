"""The registers that a thread is likely to get, and what it spills beyond them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from autoschedule.model.counts import Pressure
from autoschedule.model.weights import FLOATS, Numbers, Weights


class Registers(NamedTuple):
    used: float  # by one thread
    spilled: float
    spills: float  # accesses to those, by one block's warps
    doubt: float  # a share of the kernel's time, since large straight code spills unforeseen


def registers_of(nests: Sequence[Pressure], cap: int, weights: Weights) -> Registers:
    each = [_remembered(nest, cap, weights) for nest in nests]
    used, spilled, spills, doubt = zip(*each, strict=True)
    return Registers(max(used), max(spilled), sum(spills), max(doubt))


def nest_registers(p: Pressure, cap: int, w: Weights, numbers: Numbers = FLOATS) -> Registers:
    """A loop must keep all that its steps share. Straight code can be reordered, and needs less."""
    least, most, _, softplus = numbers
    has_loop = least(p.depth, 1)
    looped = has_loop * (
        p.accumulators
        - (1 - w.brief_sum_registers) * p.brief_sums
        + w.invariant_registers * p.invariants
        + w.window_registers * p.window
        + w.waiting_registers * p.waiting
        + w.loaded_registers * p.in_flight
        + w.staged_registers * p.staged
        + (w.pointer_registers + w.update_registers * p.updates) * p.pointers
        + w.loop_carried_registers * p.carried
        + w.offset_registers * p.offsets
        + w.nesting_registers * (p.depth - 1)
    )
    # An update's stores keep its loads in order, so few of them are in flight.
    reordered = w.sum_registers * p.accumulators + w.address_registers * p.addresses
    reordered += w.result_registers * p.results + w.use_registers * p.uses
    straight = reordered * (1 - p.updates) + w.carried_registers * p.carried
    reused = p.window * (1 - has_loop)
    straight += w.live_registers * p.live + w.reuse_registers * reused
    straight += w.index_registers * p.indices + w.spanning_registers * p.spanning
    straight += w.shared_address_registers * p.shared_addresses
    straight *= w.guarded_share**p.guarded * w.narrow_share**p.narrow
    # The compiler spends the registers that are left on starting loads early.
    eager = w.eager_registers * p.in_flight + w.eager_address_registers * p.addresses
    eager = eager / p.batch**w.eager_decay + w.eager_step_registers * p.steps
    used = least(w.least_registers + looped + w.straight_share * straight + eager, cap)

    def beyond(wanted: float, onset: float) -> float:
        """The count is uncertain, so the cliff begins a little before the cap."""
        return onset * softplus((wanted - cap) / onset)

    of_loop = w.loop_growth * beyond(w.base_registers + looped, w.loop_onset)
    spilled = of_loop + beyond(w.straight_registers + straight, w.straight_onset)
    in_loop = most(of_loop - w.idle_spills, 0) * (p.trips - p.passes)
    doubt = w.result_doubt * p.results / 128 * (p.trips <= 8 * p.passes)
    doubt += w.flight_doubt * (p.in_flight / 512) ** 2 + w.reuse_doubt * (reused / 128) ** 2
    doubt += w.offset_doubt * (p.offsets / 64) ** 2 + w.carried_doubt * (p.carried / 64) ** 2
    doubt += w.nesting_doubt * (p.pointers * most(p.depth - 1, 0) / 64) ** 2
    return Registers(used, spilled, w.spill * spilled * p.passes + w.loop_spill * in_loop, doubt)


_remembered = lru_cache(maxsize=1 << 12)(nest_registers)
