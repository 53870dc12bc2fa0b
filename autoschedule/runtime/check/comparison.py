"""Measures several schedulers on one dataset, each at the best of its settings."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from autoschedule.files import file_digest
from autoschedule.runtime.build.jobs import Build
from autoschedule.runtime.run.dataset import Dataset
from autoschedule.runtime.run.runner import Runner
from autoschedule.runtime.run.timing import Effort, Measurement


@dataclass(frozen=True)
class Entry:
    column: str
    setting: str
    build: Build
    environment: Mapping[str, str] = field(default_factory=dict)  # It runs with these variables.


@dataclass(frozen=True)
class Cell:
    """Holds one column's result, which may be a failure to build."""

    result: Measurement
    entry: Entry | None = None  # This is None for a column that is not a Halide pipeline.

    @property
    def seconds(self) -> float | None:
        """Returns the time of a correct result, and None for any other."""
        return self.result.seconds if self.result.status == "ok" else None

    def __str__(self) -> str:
        """Gives the time in microseconds, and the status if something went wrong."""
        status, seconds = self.result.status, self.result.seconds
        if seconds is None:
            return status
        time = f"{seconds * 1e6:,.{1 if seconds < 1e-4 else 0}f}"
        return time if status == "ok" else f"{status} ({time})"


def compare(
    runner: Runner, dataset: Dataset, entries: Iterable[Entry], effort: Effort, name: str = ""
) -> dict[str, Cell]:
    measured: dict[object, Measurement] = {}  # Different settings often give the same code.
    cells: dict[str, list[Cell]] = {}
    for entry in entries:
        build = entry.build
        if build.library is None:
            result = Measurement(build.status, f"while building: {build.message}")
        elif (code := (file_digest(build.library), *entry.environment.items())) in measured:
            result = measured[code]
        else:
            label = [name, entry.column, entry.setting]
            runner.set_environment(entry.environment)
            result = measured[code] = runner.measure(dataset, build.library, effort, label)
        cells.setdefault(entry.column, []).append(Cell(result, entry))
    runner.set_environment({})
    return {column: min(found, key=_rank) for column, found in cells.items()}


def _rank(cell: Cell) -> tuple[bool, float]:
    return (cell.result.status != "ok", cell.result.seconds or math.inf)
