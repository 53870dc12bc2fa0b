"""Geometric means over the pipelines."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.compare import columns
from benchmarks.compare.results import Result
from pipelines import SUITE

Figure = Callable[[Result], float | None]


@dataclass(frozen=True)
class Ratio:
    """Over the pipelines that have both figures: one that every peer fails stays out."""

    mean: float
    median: float
    pipelines: int
    lowest: tuple[float, str]
    highest: tuple[float, str]


def summarise(results: Sequence[Result]) -> dict[str, Ratio]:
    timed = [result for result in results if not result.odd]
    suite = [result for result in timed if result.name in SUITE]
    ours, scheduling = _time(columns.OURS), _building(columns.OURS, "schedule_seconds")
    ratios = {
        "best stock / ours": _ratio(timed, lambda result: result.best_stock, ours),
        "best stock / ours, the suite alone": _ratio(
            suite if 0 < len(suite) < len(timed) else [], lambda result: result.best_stock, ours
        ),
        "ours / hand": _ratio(timed, ours, _time(columns.HAND)),
        "any-device / ours": _ratio(timed, _time(columns.ANY_DEVICE), ours),
        "single-level / ours": _ratio(timed, _time(columns.SINGLE_LEVEL), ours),
        "our scheduling / compiling": _ratio(
            timed, scheduling, _building(columns.OURS, "compile_seconds")
        ),
        "our scheduling / Anderson2021's": _ratio(
            timed, scheduling, _building("Anderson2021", "schedule_seconds")
        ),
    }
    return {name: ratio for name, ratio in ratios.items() if ratio}


def _time(column: str) -> Figure:
    return lambda result: result.seconds(column)


def _building(column: str, field: str) -> Figure:
    def figure(result: Result) -> float | None:
        cell = result.cells.get(column)
        return getattr(cell.entry.build, field) if cell and cell.entry else None

    return figure


def _ratio(results: Sequence[Result], above: Figure, below: Figure) -> Ratio | None:
    pairs = [(above(result), below(result), result.name) for result in results]
    ratios = [(a / b, name) for a, b, name in pairs if a and b]
    if not ratios:
        return None
    mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
    median = statistics.median(ratio for ratio, _ in ratios)
    return Ratio(mean, median, len(ratios), min(ratios), max(ratios))
