"""Makes a table of the figures."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from typing import Any

from autoschedule.table import table
from benchmarks.pytorch.results import speed_ratio

Sides = Mapping[str, Mapping[str, Any]]
_FIGURES = {
    "us": "Microseconds for a forward and a backward pass",
    "wall_us": "The same by the clock, which includes the host's time",
    "peak_mb": "Peak megabytes, beyond the inputs",
}


def report(jobs: Mapping[str, Sides]) -> str:
    lines = []
    for figure, title in _FIGURES.items():
        if not any(figure in side for sides in jobs.values() for side in sides.values()):
            continue
        ratios = {job: speed_ratio(sides, figure) for job, sides in jobs.items()}
        rows = [
            [job, *(_cell(side, figure) for side in jobs[job].values()), f"{r:.2f}" if r else "-"]
            for job, r in ratios.items()
        ]
        heading = ["job", *next(iter(jobs.values())), "PyTorch's best / ours"]
        lines += [f"{title}:", "", table(heading, rows), ""]
        if known := [ratio for ratio in ratios.values() if ratio]:
            mean = statistics.geometric_mean(known)
            lines += [f"Geometric mean over {len(known)} of {len(rows)} jobs: {mean:.2f}.", ""]
    for job, sides in jobs.items():
        lines += [f"{job}, {name}: {s['message']}" for name, s in sides.items() if "message" in s]
    return "\n".join(lines) + "\n"


def _cell(side: Mapping[str, Any], figure: str) -> str:
    return f"{side[figure]:,.0f}" if side["status"] == "ok" and figure in side else side["status"]
