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


def registers_of(nests: Sequence[Pressure], cap: int, weights: Weights) -> Registers:
    used, spilled, spills = zip(*[_remembered(nest, cap, weights) for nest in nests], strict=True)
    return Registers(max(used), max(spilled), sum(spills))


def nest_registers(p: Pressure, cap: int, w: Weights, numbers: Numbers = FLOATS) -> Registers:
    """A loop must keep all that its steps share. Straight code can be reordered, and needs less."""
    least, most, _, softplus = numbers
    looped = least(p.depth, 1) * (
        p.accumulators
        + w.invariant_registers * p.invariants
        + w.window_registers * p.window
        + w.staged_registers * p.staged
        + (w.pointer_registers + w.update_registers * p.updates) * p.pointers
        + w.loop_carried_registers * p.carried
        + w.nesting_registers * (p.depth - 1)
    )
    # An update's stores keep its loads in order, so few of them are in flight.
    reordered = w.sum_registers * p.accumulators + w.address_registers * p.addresses
    reordered += w.result_registers * p.results + w.use_registers * p.uses
    straight = reordered * (1 - p.updates) + w.carried_registers * p.carried
    straight += w.live_registers * p.live
    # The compiler spends the registers that are left on starting loads early.
    eager = w.eager_registers * p.in_flight + w.eager_address_registers * p.addresses
    used = least(w.least_registers + looped + w.straight_share * straight + eager, cap)

    def beyond(wanted: float, onset: float) -> float:
        """The count is uncertain, so the cliff begins a little before the cap."""
        return onset * softplus((wanted - cap) / onset)

    of_loop = w.loop_growth * beyond(w.base_registers + looped, w.loop_onset)
    spilled = of_loop + beyond(w.straight_registers + straight, w.straight_onset)
    in_loop = most(of_loop - w.idle_spills, 0) * (p.trips - p.passes)
    return Registers(used, spilled, w.spill * spilled * p.passes + w.loop_spill * in_loop)


_remembered = lru_cache(maxsize=1 << 12)(nest_registers)
