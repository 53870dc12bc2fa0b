"""The comparison's figures, as JSON and as a table, written out at every change."""

from __future__ import annotations

import json
import statistics
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from autoschedule.files import write_atomically
from autoschedule.table import table
from benchmarks.pytorch.sides import OURS

_Side = Mapping[str, Any]


class Results:
    def __init__(self, folder: Path, jobs: Sequence[str], sides: Sequence[str]) -> None:
        self._folder, self._sides, self._lock = folder, sides, threading.Lock()
        self.setting: dict[str, Any] = {}
        self.jobs: dict[str, dict[str, dict[str, Any]]] = {
            job: {side: {"status": "waiting"} for side in sides} for job in jobs
        }

    def add(self, job: str, side: str, figures: _Side) -> None:
        with self._lock:
            self.jobs[job][side] |= figures
            whole = json.dumps({**self.setting, "jobs": self.jobs}, indent=1)
            write_atomically(self._folder / "pytorch.json", whole)
            write_atomically(self._folder / "pytorch.md", self.text())

    def text(self) -> str:
        ratios = {job: speed_ratio(sides) for job, sides in self.jobs.items()}
        rows = [
            [job, *map(_cell, sides.values()), f"{ratios[job]:.2f}" if ratios[job] else "-"]
            for job, sides in self.jobs.items()
        ]
        setting = ", ".join(f"{name} {value}" for name, value in self.setting.items())
        lines = [f"Microseconds a call; {setting}.", ""]
        lines += [table(["job", *self._sides, "PyTorch's best / ours"], rows), ""]
        if known := [ratio for ratio in ratios.values() if ratio]:
            mean = statistics.geometric_mean(known)
            lines.append(f"Geometric mean over {len(known)} of {len(rows)} jobs: {mean:.2f}.")
        if any(side.get("includes_host") for each in self.jobs.values() for side in each.values()):
            lines.append("A star marks a time that includes the host's.")
        for job, sides in self.jobs.items():
            lines += [
                f"{job}, {name}: {s['message']}" for name, s in sides.items() if "message" in s
            ]
        return "\n".join(lines) + "\n"


def speed_ratio(sides: Mapping[str, _Side], figure: str = "us") -> float | None:
    """Returns PyTorch's least figure over ours. Only right results count."""
    times = {name: s[figure] for name, s in sides.items() if s["status"] == "ok" and figure in s}
    ours = times.pop(OURS, None)
    return min(times.values()) / ours if ours and times else None


def _cell(side: _Side) -> str:
    if "us" not in side:
        return "built" if side["status"] == "ok" else str(side["status"])
    time = f"{side['us']:,.1f}{'*' * side['includes_host']}"
    return time if side["status"] == "ok" else f"{side['status']}, {time}"
