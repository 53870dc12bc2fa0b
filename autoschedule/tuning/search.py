"""Defines what a strategy works with. A strategy turns a Search into a stream of Candidates."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from autoschedule.tuning.candidate import Candidate, Change, Part, differences
from autoschedule.tuning.history import History
from autoschedule.tuning.learned import Learned

_NOISE = 0.01  # A gain of less than this share of the replaced kernels' time is noise.
_MOST_CODE = 12_000  # Halide is slow to compile a kernel with more expression nodes than this.


class Space(Protocol):
    """Gives the moves of a search. It is a PlanSpace, or a replayed record of timed Plans."""

    @property
    def start(self) -> Candidate: ...

    def changed(self, candidate: Candidate, changes: Sequence[Change]) -> Candidate | None: ...

    def steps(self, candidate: Candidate, part: Part) -> Iterator[Change]: ...

    def patterns(self, candidate: Candidate, part: Part) -> Iterator[Change]: ...

    def mutation(self, candidate: Candidate, part: Part, rng: random.Random) -> Change | None: ...

    def sample(self, rng: random.Random) -> Candidate: ...


@dataclass(frozen=True)
class Search:
    space: Space
    history: History  # This grows while the strategy runs.
    learned: Learned
    rng: random.Random

    def incumbent(self, weights: dict[str, float] | None = None) -> Candidate:
        """Returns the best trial, improved by each kernel that did better in another trial."""
        history = self.history
        ranked = history.ranked(weights)
        best = ranked[0].candidate if ranked else self.space.start
        if not history.goal.is_additive:
            return best
        while gains := [change for ratio, change in self.measured(best) if ratio < 1 - _NOISE]:
            found = self.space.changed(best, independent(gains))
            if found is None or not self._cost(found) < self._cost(best):
                break
            best = found
        return best

    def measured(self, base: Candidate) -> list[tuple[float, Change]]:
        """Returns the timed alternatives to parts of `base`, with the greatest saving first.

        Each comes with its cost as a multiple of the cost of the parts that it replaces.
        """
        costs, found = self.history.costs(), {}
        for trial in self.history.ranked():
            for change in differences(base, trial.candidate):
                was = sum(costs.get(part.signature, 0) for part in change.displaced(base))
                now = sum(costs[part.signature] for part in change.parts)
                if was:
                    found[change.signature] = (now - was, now / was, change)
        return [row[1:] for row in sorted(found.values(), key=lambda row: row[0])]

    def mutations(self, base: Candidate, count: int) -> list[Change]:
        """Draws random changes that are worth a trial, mostly to the slowest kernels."""
        history = self.history
        times = [
            history.us(part.signature) if part.signature in history.parts else part.predicted_us
            for part in base.parts
        ]
        most = max(_MOST_CODE, 1.5 * max(part.code for part in self.space.start.parts))
        parts = self.rng.choices(base.parts, times, k=count)
        found = [
            change
            for part in parts
            if (change := self.space.mutation(base, part, self.rng))
            and change.alters(base)
            and all(new.code <= most for new in change.parts)
        ]
        new = [p for change in found for p in change.parts if p.signature not in history.parts]
        # A slow kernel may still be wanted when the aim is power or memory.
        hopeless = self.learned.hopeless(new) if history.goal.is_additive else set()
        hopeless |= history.suspects
        return [change for change in found if hopeless.isdisjoint(change.signature)] or found[:1]

    def _cost(self, candidate: Candidate) -> float:
        costs = self.history.costs()
        return sum(costs.get(part.signature, float("inf")) for part in candidate.parts)


def independent(changes: Iterable[Change]) -> list[Change]:
    """Keeps each change that replaces none of the kernels that an earlier one replaces."""
    chosen, taken = [], set[str]()
    for change in changes:
        if taken.isdisjoint(change.replaced):
            chosen.append(change)
            taken |= change.replaced
    return chosen
