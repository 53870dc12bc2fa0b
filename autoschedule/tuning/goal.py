"""Defines what a search minimises, and within which limits."""

from __future__ import annotations

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from autoschedule.errors import ScheduleError
from autoschedule.tuning.reading import Reading

UNITS = {"time": "microseconds", "energy": "joules", "power": "watts", "memory": "bytes"}
_TIE_BREAK = 1e-3  # Time has this weight when it is not an objective.
_PENALTY = 100

Figures: TypeAlias = Mapping[str, float]  # The keys are objectives.


def figures_of(reading: Reading, peak_bytes: int) -> dict[str, float]:
    figures = {"time": reading.us, "memory": peak_bytes}
    if reading.watts is not None:
        figures |= {"power": reading.watts, "energy": reading.watts * reading.us * 1e-6}
    return figures


@dataclass(frozen=True)
class Goal:
    objectives: tuple[str, ...] = ("time",)
    limits: Figures = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in (*(self.objectives or [""]), *self.limits):
            if name not in UNITS:
                raise ScheduleError(f"{name!r} is not a figure: use {', '.join(UNITS)}")
        for name, limit in self.limits.items():
            if not (isinstance(limit, int | float) and 0 < limit < math.inf):
                raise ScheduleError(f"the limit on {name} is {limit!r}: give {UNITS[name]} above 0")

    @property
    def needs_sensor(self) -> bool:
        return not {"energy", "power"}.isdisjoint([*self.objectives, *self.limits])

    @property
    def is_additive(self) -> bool:
        """Returns whether taking the best of each kernel makes the best pipeline."""
        return {"power", "memory"}.isdisjoint([*self.objectives, *self.limits])

    def weights(self, turn: int) -> dict[str, float]:
        """Weights the objectives. The weights vary with `turn`, to fill out the Pareto front."""
        rng = random.Random(turn)
        drawn = {name: rng.expovariate(1) ** 2 for name in self.objectives}
        return {name: weight / sum(drawn.values()) for name, weight in drawn.items()}

    def score(self, figures: Figures, weights: Figures) -> float:
        """Scores a trial, and lower is better. Past a limit, the excess counts for most."""
        weights = {"time": _TIE_BREAK, **weights}
        score = sum(w * math.log(max(figures[name], 1e-12)) for name, w in weights.items())
        excess = sum(math.log(figures[name] / self.limits[name]) for name in self.broken(figures))
        return score + (_PENALTY * (1 + excess) if excess else 0)

    def broken(self, figures: Figures) -> list[str]:
        return [name for name, limit in self.limits.items() if figures[name] > limit]

    def front(self, points: Sequence[Figures]) -> list[int]:
        """Returns the indices of the Pareto front within the limits, by the first objective."""
        rows = sorted(
            (tuple(point[name] for name in self.objectives), point["time"], n)
            for n, point in enumerate(points)
            if not self.broken(point)
        )
        kept: dict[int, tuple[float, ...]] = {}
        for row, _, n in rows:
            if not any(all(a <= b for a, b in zip(k, row, strict=True)) for k in kept.values()):
                kept[n] = row
        return list(kept)
