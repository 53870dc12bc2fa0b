"""Estimates the registers that a thread gets, and what it spills beyond them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from autoschedule.analysis.dag import StageDag
from autoschedule.analysis.index_sets import Shape
from autoschedule.cost.counts import RegisterPressure
from autoschedule.devices.weights import Weights
from autoschedule.kernel.tree import OUTSIDE, AccessGroup, Array, Body

_FEWEST_KEPT = 16  # Any loop keeps about so many registers for its counters and temporaries.


class Numbers(NamedTuple):
    """The model uses this arithmetic, which a fit replaces with that of arrays."""

    least: Callable[..., float]
    most: Callable[..., float]
    ceil: Callable[[float], float]
    softplus: Callable[[float], float]


FLOATS = Numbers(min, max, math.ceil, lambda x: x if x > 30 else math.log1p(math.exp(x)))


class Registers(NamedTuple):
    used: float
    spilled: float
    spills: float  # One block's warps access the spilled values so often.
    penalty: float  # This share is added to the time, since large tiles spill unforeseen.


def registers_of(nests: Sequence[RegisterPressure], cap: int, weights: Weights) -> Registers:
    each = [_remembered(nest, cap, weights) for nest in nests]
    used, spilled, spills, penalty = zip(*each, strict=True)
    return Registers(max(used), max(spilled), sum(spills), max(penalty))


def nest_registers(
    p: RegisterPressure, cap: int, w: Weights, numbers: Numbers = FLOATS
) -> Registers:
    """A loop must keep all that its steps share. Straight code can be reordered, and needs less."""
    least, most, _, softplus = numbers
    looped = p.accumulators + p.offsets + w.invariant_registers * p.invariants
    looped += w.loaded_registers * p.in_flight + w.staged_registers * p.staged
    looped += w.fetched_registers * p.fetched + w.source_registers * p.sources
    looped += w.joined_registers * p.joined
    looped = p.looped * (looped + w.pointer_registers * p.pointers)
    # An update's stores keep its loads in order, so few of them are in flight.
    straight = (w.address_registers * p.addresses + w.use_registers * p.uses) * (1 - p.updates)
    straight += w.carried_registers * p.carried + w.reuse_registers * p.window * (1 - p.looped)
    straight += w.live_registers * p.live + w.index_registers * p.indices
    straight *= w.guarded_share**p.guarded * w.narrow_share**p.narrow
    straight *= w.interior_share**p.interior
    # The compiler spends the registers that are left on starting loads early.
    eager = w.eager_registers * p.in_flight + w.eager_address_registers * p.addresses + p.steps
    # The counts are uncertain, so each cliff begins a little before the cap.
    of_loop = w.loop_growth * softplus(w.base_registers + looped - cap)
    spilled = of_loop + w.straight_onset * softplus((straight - cap) / w.straight_onset)
    in_loop = most(of_loop - w.idle_spills, 0) * (p.trips - p.passes)
    risks = w.flight_penalty * (p.in_flight / 8) ** 2 + p.offsets**2 + p.carried**2
    penalty = risks / cap**2 + w.sum_penalty * (p.looped * p.accumulators / cap) ** 2
    penalty += w.joined_penalty * p.joined / cap
    # A long step keeps the loads that it reuses beside its addresses, and may spill every time.
    kept = _FEWEST_KEPT + p.window + p.pointers + p.accumulators
    crowding = p.looped * least(p.window, most(kept - cap, 0))
    penalty += w.window_penalty * (crowding / cap) ** 2
    spills = w.spill * spilled * p.passes + w.loop_spill * in_loop
    return Registers(least(w.least_registers + looped + eager, cap), spilled, spills, penalty)


_remembered = lru_cache(maxsize=1 << 12)(nest_registers)


@lru_cache(maxsize=1 << 12)
def body_pressure(dag: StageDag, body: Body) -> RegisterPressure:
    """Returns the part of the pressure that the loops round the Body do not change."""
    invariants = window = 0.0
    for access in body.reads:
        words = access.points * access.elements * max(dag.nodes[access.func].element_bytes / 4, 1)
        if access.level < access.used_at:
            invariants += words
        elif access.uses > access.points:
            window += words * _sliding_share(access) * (1 - access.points / access.uses)
    looping = {steps.stage[0] for steps in body.levels.values()}
    sums = [array for array in body.arrays if array.func in looping]
    outside = [access for access in body.loads if access.level == OUTSIDE]
    lasting = [array for array in body.arrays if array.level == OUTSIDE and array.lanes == 1]
    alive = ([b for b in lasting if b.func <= a.func <= b.last_reader] for a in lasting)
    indices = ((at, access.points) for access in outside for at in access.indices)
    return RegisterPressure(
        accumulators=accumulated_words(dag, sums),
        invariants=invariants,
        staged=sum([_staged(body, access) for access in body.loads]),
        window=window,
        live=max([sum([_words(dag, array) for array in arrays]) for arrays in alive], default=0),
        uses=sum([access.uses for access in outside]),
        indices=sum(
            [a.evaluations for a, n in indices if a.shape > Shape.AFFINE and a.evaluations < n]
        ),
        guarded=not body.branches and any([access.turns > 1 for access in body.loads]),
        narrow=any([dag.nodes[access.func].element_bytes < 4 for access in body.loads]),
        updates=any([access.func == body.store.func for access in body.loads]),
        looped=bool(body.levels),
        steps=max([steps.batch for steps in body.levels.values()], default=0),
    )


def accumulated_words(dag: StageDag, arrays: Sequence[Array]) -> float:
    return sum([_words(dag, a) for a in arrays if not (a.readers or dag.nodes[a.func].is_pure)])


def _words(dag: StageDag, array: Array) -> float:
    types = dag.nodes[array.func].func.types
    return math.prod(array.extents) * sum([max(kind.bytes / 4, 1) for kind in types])


def _sliding_share(access: AccessGroup) -> float:
    """Values wait in registers for their later uses, this share of them at a time."""
    step = max([abs(slope) for at in access.indices for _, slope in at.slopes], default=1)
    moving = [len(at.offsets) for at in access.indices if any(abs(s) == step for _, s in at.slopes)]
    return max(1 - (step - 1) / max(moving, default=1), 1 / max(moving, default=1))


def _staged(body: Body, access: AccessGroup) -> float:
    """Counts the registers that one step of a reduction fills from vector loads."""
    if access.lanes == 1 or access.level == OUTSIDE:
        return 0
    steps = [abs(s) for at in access.indices for loop, s in at.slopes if loop == access.level]
    along_rows = access.indices[0].loops >> access.level & 1
    taps = math.prod([each.factor for each in body.rvars.values() if each.lifted])
    step = access.points / max([1, *steps])
    return min(step * access.lanes if along_rows else step / taps, access.points)
