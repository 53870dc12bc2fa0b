"""A plot of every other column's time, as a multiple of ours."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.compare import columns
from benchmarks.compare.results import Result

_STYLES = {
    columns.SINGLE_LEVEL: ("o", "#56b4e9"),
    "Mullapudi2016": ("s", "#e69f00"),
    "Li2018": ("^", "#cc79a7"),
    "Anderson2021": ("D", "#d55e00"),
    columns.HAND: ("*", "#000000"),
    columns.CUPY: ("P", "#009e73"),
    columns.PYTORCH: ("X", "#0072b2"),
    columns.COPY: ("|", "#666666"),
}


def plot(results: Sequence[Result], where: str, path: Path) -> None:
    timed = [(result, ours) for result in results if (ours := result.seconds(columns.OURS))]
    figure = Figure(figsize=(9, 1.8 + 0.28 * len(timed)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="#0072b2", label=columns.OURS)
    for column, (marker, colour) in _STYLES.items():
        points = [
            (seconds / ours, row)
            for row, (result, ours) in enumerate(timed)
            if (seconds := result.seconds(column))
        ]
        if points:
            across, down = zip(*points, strict=True)
            axes.plot(across, down, marker, color=colour, markersize=7, label=column)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("time, as a multiple of ours (further right is slower)")
    axes.set_yticks(range(len(timed)), [result.name for result, _ in timed])
    axes.set_ylim(max(len(timed), 1) - 0.5, -0.5)
    axes.grid(alpha=0.25)
    axes.set_title(where)
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path, dpi=120)
