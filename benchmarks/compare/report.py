"""The results as Markdown."""

from __future__ import annotations

from collections.abc import Sequence

from autoschedule.table import table
from benchmarks.compare import columns
from benchmarks.compare.results import Result
from benchmarks.compare.summary import summarise
from pipelines import SUITE


def report(results: Sequence[Result], where: str) -> str:
    timed = [result for result in results if not result.odd]
    faults = [fault for result in results for fault in result.faults]
    parts = [
        f"Microseconds a call on {where}. The spread is that of ours.",
        _times(timed, results),
        _settings(timed),
        _building(timed),
        _means(results),
        "\n".join(f"- {fault}" for fault in faults),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _times(timed: Sequence[Result], results: Sequence[Result]) -> str:
    shown = [column for column in columns.ALL if any(column in result.cells for result in timed)]
    odd = {result.name: result for result in results if result.odd}
    rows = []
    for result in timed:
        ours, best = result.seconds(columns.OURS), result.best_stock
        spread = result.cells[columns.OURS].result.spread if ours else None
        rows.append(
            [
                result.name,
                *(str(result.cells.get(column, "")) for column in shown),
                "" if spread is None else f"{spread:.1%}",
                f"{best / ours:.2f}" if best and ours else "",
                _odd_size(result, odd.get(result.name)),
            ]
        )
    return table(["pipeline", *shown, "spread", "best stock / ours", "odd size"], rows)


def _odd_size(timed: Result, odd: Result | None) -> str:
    if odd is None:
        return ""
    if odd.faults:
        return "FAILED"
    return "ok" if odd.size != timed.size or odd.name in SUITE else "size is fixed"


def _settings(timed: Sequence[Result]) -> str:
    rows = [
        [result.name, column, cell.entry.setting]
        for result in timed
        for column, cell in result.cells.items()
        if cell.seconds and cell.entry and cell.entry.setting
    ]
    return table(["pipeline", "peer", "its best setting"], rows) if rows else ""


def _building(timed: Sequence[Result]) -> str:
    rows = []
    for result in timed:
        entry = result.cells[columns.OURS].entry if columns.OURS in result.cells else None
        if entry and (build := entry.build).schedule_bytes and build.compile_seconds:
            seconds = (f"{value:.2f}" for value in (build.schedule_seconds, build.compile_seconds))
            rows.append([result.name, *seconds, f"{build.schedule_bytes / 1e6:.0f}"])
    header = ["pipeline", "seconds to schedule", "seconds to compile", "peak MB scheduling"]
    return table(header, rows) if rows else ""


def _means(results: Sequence[Result]) -> str:
    rows = [
        [
            name,
            f"{ratio.mean:.2f}",
            f"{ratio.median:.2f}",
            str(ratio.pipelines),
            *(f"{value:.2f} {where}" for value, where in (ratio.lowest, ratio.highest)),
        ]
        for name, ratio in summarise(results).items()
    ]
    header = ["ratio", "geometric mean", "median", "of", "lowest", "highest"]
    return table(header, rows) if rows else ""
