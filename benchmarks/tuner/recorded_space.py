"""A record of timed Plans, as a space that the tuner's strategies can search with no GPU.

Kernels are taken to be independent, so every combination of recorded kernels has a time.
"""

from __future__ import annotations

import math
import random
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from autoschedule.database.plans import read_plan
from autoschedule.runtime.run.timing import Launch
from autoschedule.tuning.candidate import Candidate, Change, Part, changed_plan, differences
from autoschedule.tuning.learned import Example
from autoschedule.tuning.reading import Reading
from autoschedule.tuning.space import PlanSpace


class Replay:
    def __init__(self, name: str, space: PlanSpace, lines: Sequence[dict[str, Any]]) -> None:
        """`lines` are those of a record. The first that still fits is the start."""
        self.name = name
        self.recorded: list[Candidate] = []
        times = defaultdict(list)
        for line in lines:
            candidate = (plan := read_plan(line["plan"])) and space.candidate(plan)
            kernels = [] if "fault" in line else line["kernels"]
            if candidate and all(kernels) and len(kernels) == len(candidate.parts):
                self.recorded.append(candidate)
                for part, (us, *_) in zip(candidate.parts, kernels, strict=True):
                    times[part.signature].append(us)
        self._us = {signature: statistics.median(each) for signature, each in times.items()}
        self._parts = {part.signature: part for each in self.recorded for part in each.parts}
        self._changes: dict[frozenset[str], list[Change]] = {}

    @property
    def start(self) -> Candidate:
        return self.recorded[0]

    @property
    def size(self) -> int:
        """At least this many Plans have a time: every mix of tiles, for each recorded grouping."""
        tilings: dict[str, int] = defaultdict(int)
        for part in self._parts.values():
            tilings[part.slot] += 1
        groupings = {frozenset(candidate.slots) for candidate in self.recorded}
        return sum(math.prod(tilings[slot] for slot in slots) for slots in groupings)

    def us(self, candidate: Candidate) -> float:
        return sum(self._us[part.signature] for part in candidate.parts)

    def reading(self, candidate: Candidate) -> Reading:
        launches = (
            Launch(self._us[part.signature] / 1e6, *part.launch, 0, 0, 0)
            for part in candidate.parts
        )
        return Reading("ok", batches=(self.us(candidate),), launches=tuple(launches))

    def examples(self) -> list[Example]:
        return [
            Example(self.name + part.slot, part.features, part.predicted_us, self._us[signature])
            for signature, part in self._parts.items()
        ]

    def changed(self, candidate: Candidate, changes: Sequence[Change]) -> Candidate:
        replaced = {slot for change in changes for slot in change.replaced}
        kept = [part for part in candidate.parts if part.slot not in replaced]
        parts = (*kept, *(part for change in changes for part in change.parts))
        plan = changed_plan(candidate, changes)
        return Candidate(plan, plan, parts, candidate.peak_bytes)

    def patterns(self, candidate: Candidate, part: Part) -> Iterator[Change]:
        """The record does not say which tilings were sketches."""
        return iter(())

    def steps(self, candidate: Candidate, part: Part) -> Iterator[Change]:
        if candidate.signature not in self._changes:
            found = (each for other in self.recorded for each in differences(candidate, other))
            self._changes[candidate.signature] = [*{c.signature: c for c in found}.values()]
        return (each for each in self._changes[candidate.signature] if part.slot in each.replaced)

    def mutation(self, candidate: Candidate, part: Part, rng: random.Random) -> Change | None:
        steps = list(self.steps(candidate, part))
        return rng.choice(steps) if steps else None

    def sample(self, rng: random.Random) -> Candidate:
        found = rng.choice(self.recorded)
        mixed = differences(found, rng.choice(self.recorded))
        return self.changed(found, [change for change in mixed if rng.random() < 0.5])
