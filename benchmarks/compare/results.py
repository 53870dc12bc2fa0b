"""What a run found, and its JSON form."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autoschedule.runtime.check.comparison import Cell
from benchmarks.compare import columns


@dataclass(frozen=True)
class Result:
    name: str
    odd: bool
    size: str
    cells: dict[str, Cell]

    @property
    def title(self) -> str:
        return f"{self.name} at an odd size" if self.odd else self.name

    def seconds(self, column: str) -> float | None:
        return self.cells[column].seconds if column in self.cells else None

    @property
    def best_stock(self) -> float | None:
        return min(filter(None, map(self.seconds, columns.STOCK)), default=None)

    @property
    def faults(self) -> list[str]:
        """Whatever went wrong with one of our schedules."""
        return [
            f"{self.title}, {column}: {cell.result.status}: {cell.result.message}"
            for column, cell in self.cells.items()
            if column in columns.ALL_OURS and cell.result.status != "ok"
        ]


def to_json(setup: Mapping[str, Any], results: Sequence[Result], summary: Mapping[str, Any]) -> str:
    rows = [
        {
            "name": result.name,
            "odd": result.odd,
            "size": result.size,
            "columns": {column: _cell(cell) for column, cell in result.cells.items()},
        }
        for result in results
    ]
    return json.dumps({**setup, "summary": summary, "rows": rows}, indent=1) + "\n"


def _cell(cell: Cell) -> dict[str, Any]:
    result = cell.result
    fields = {
        "status": result.status,
        "message": result.message,
        "seconds": result.seconds,
        "spread": result.spread,
    }
    if entry := cell.entry:
        fields |= {
            "setting": entry.setting,
            "schedule_seconds": entry.build.schedule_seconds,
            "compile_seconds": entry.build.compile_seconds,
            "schedule_bytes": entry.build.schedule_bytes,
        }
    return {key: value for key, value in fields.items() if value not in (None, "")}
