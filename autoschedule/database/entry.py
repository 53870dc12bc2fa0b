"""Defines one tuned result, and its form as versioned JSON."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass
from typing import Any

from autoschedule.codegen import saved
from autoschedule.codegen.record import Record
from autoschedule.database.key import Key, digest
from autoschedule.database.needs import Needs
from autoschedule.errors import ScheduleError
from autoschedule.migration import RESULT

FORMAT = "autoschedule result"


@dataclass(frozen=True)
class Entry:
    key: Key
    name: str  # This is the pipeline's name.
    settings: dict[str, str]  # The pipeline was built with these.
    size: str  # The size and the types are only shown to people.
    types: str
    figures: dict[str, float]  # These are microseconds, joules, watts and bytes, by objective.
    gb_per_s: float
    speedup: float  # This is relative to the start of the search.
    surprise: float  # This is the measured speedup divided by the predicted one.
    trials: int
    seconds: float  # The search took this long.
    needs: Needs
    plan: Any  # This stays plain data, since a later release may be unable to read it.
    schedule: Record

    @property
    def rank(self) -> tuple[float, float]:
        """Orders the results for one key. The lowest is kept."""
        return self.figures[self.key.objective.split(",")[0]], self.figures["time"]

    def on_device(self, device: str) -> Entry:
        return dataclasses.replace(self, key=dataclasses.replace(self.key, device=device))


def to_json(entry: Entry) -> str:
    """Writes one field or directive per line, so that a change makes a short diff."""
    schedule = saved.to_json(entry.schedule).rstrip()
    content = {**vars(entry), "key": vars(entry.key), "needs": vars(entry.needs)}
    checksum = digest({**content, "schedule": json.loads(schedule)})
    fields = {"format": FORMAT, "version": RESULT.version, "checksum": checksum, **content}
    lines = [
        f'"{name}": {schedule if name == "schedule" else json.dumps(value)}'
        for name, value in fields.items()
    ]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def from_json(data: bytes, source: str) -> Entry:
    """Reads the Entry in `data`. Errors call the file `source`."""
    damaged = ScheduleError(f"{source} is damaged or was edited: restore it, or delete it")
    try:
        document = json.loads(data)
        if document.pop("format") != FORMAT:
            raise damaged
        version = RESULT.check(document.pop("version"), source)
        if document.pop("checksum") != digest(document):
            raise damaged
        document = RESULT.upgrade(document | {"version": version}, source)
        parts: dict[str, Any] = {
            "key": Key(**document["key"]),
            "needs": Needs(**document["needs"]),
            "schedule": saved.from_json(json.dumps(document["schedule"]), source),
        }
        return Entry(**document | parts)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise damaged from None
