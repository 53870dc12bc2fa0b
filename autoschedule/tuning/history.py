"""Keeps the trials of one search so far, and what they say about each kernel."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from autoschedule.runtime.run.kernel_times import in_order
from autoschedule.tuning.candidate import Candidate, Part
from autoschedule.tuning.goal import Goal, figures_of
from autoschedule.tuning.reading import Reading

_TURN = 8  # Several objectives keep their weights for this many trials.
# A kernel whose time is found by subtraction gets at least this much of its predicted share.
_LEAST_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Trial:
    candidate: Candidate
    reading: Reading

    @property
    def figures(self) -> dict[str, float]:
        return figures_of(self.reading, self.candidate.peak_bytes)


class History:
    def __init__(self, goal: Goal, *, times_kernels: bool) -> None:
        self.goal = goal
        # If the back end times each kernel, a trial may vary all of them.
        self.times_kernels = times_kernels
        self.trials: list[Trial] = []
        self.parts: dict[str, Part] = {}  # These kernels have been timed. The keys are signatures.
        self.suspects: set[str] = set()  # These kernels were new in candidates that failed.
        self._asked: set[frozenset[str]] = set()
        self._asked_parts: set[str] = set()
        self._us: dict[str, list[float]] = defaultdict(list)
        self._watts: dict[str, float] = {}

    def is_new(self, candidate: Candidate) -> bool:
        return candidate.signature not in self._asked

    def is_untried(self, signatures: frozenset[str]) -> bool:
        """Returns whether one of these kernels has been in no trial, finished or in flight."""
        return not signatures <= self._asked_parts

    def expect(self, candidate: Candidate) -> None:
        self._asked.add(candidate.signature)
        self._asked_parts |= candidate.signature

    def add(self, trial: Trial) -> None:
        self.expect(trial.candidate)
        self.trials.append(trial)
        if trial.reading.status != "ok":
            self.suspects |= trial.candidate.signature - self.parts.keys()
            return
        for part, us in zip(trial.candidate.parts, self._kernel_times(trial), strict=True):
            self.parts[part.signature] = part
            self._us[part.signature].append(us)
            self._watts.setdefault(part.signature, trial.reading.watts or 1)
        self.suspects -= trial.candidate.signature

    @property
    def weights(self) -> dict[str, float]:
        return self.goal.weights(len(self.trials) // _TURN)

    def ranked(self, weights: dict[str, float] | None = None) -> list[Trial]:
        """Returns the correct trials, with the best first."""
        weights = weights or self.weights
        good = (trial for trial in self.trials if trial.reading.status == "ok")
        return sorted(good, key=lambda trial: self.goal.score(trial.figures, weights))

    def us(self, signature: str) -> float:
        return statistics.median(self._us[signature])

    def costs(self) -> dict[str, float]:
        """Returns each timed kernel's microseconds, scaled by its watts if energy is an aim."""
        energy = self.weights.get("energy", 0)
        return {name: self.us(name) * self._watts[name] ** energy for name in self.parts}

    def _kernel_times(self, trial: Trial) -> list[float]:
        parts, reading = trial.candidate.parts, trial.reading
        if len(parts) == 1:
            return [reading.us]
        shapes = [(max(part.launch[0], 1), part.launch[1]) for part in parts]
        launches = [launch for launch in in_order(shapes, reading.launches) if launch]
        if len(launches) == len(parts):
            return [max(launch.seconds * 1e6, 0.1) for launch in launches]
        # Only the total is known, so the new kernels share what the known ones leave of it.
        known = {part: self.us(part.signature) for part in parts if part.signature in self.parts}
        new = _predicted(part for part in parts if part not in known)
        least = _LEAST_SHARE * reading.us / _predicted(parts)
        rate = max((reading.us - sum(known.values())) / new, least) if new else 0
        return [known.get(part) or rate * part.predicted_us for part in parts]


def _predicted(parts: Iterable[Part]) -> float:
    return sum(part.predicted_us for part in parts)
