"""Reads and writes a batch: a folder of libraries compiled on one machine and timed on another."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoschedule.errors import ScheduleError
from autoschedule.files import write_atomically
from autoschedule.migration import BATCH

MANIFEST, RESULTS = "batch.json", "results.json"


@dataclass(frozen=True)
class Manifest:
    """Describes a batch. Its file names are relative to the batch's folder."""

    name: str  # The batch's results must quote this.
    key: str  # This is the digest of the search's Key.
    api: str
    is_final: bool  # The last batch holds the leaders, which are timed again.
    needs_sensor: bool
    case: dict[str, Any]
    runtime: str
    reference: str
    integer_only: list[bool]
    libraries: list[str]
    plans: list[Any]  # None stands for the stored result.


def save(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, json.dumps({"version": BATCH.version, **content}) + "\n")


def load(path: Path) -> dict[str, Any]:
    try:
        return BATCH.upgrade(json.loads(path.read_bytes()), str(path))
    except (OSError, ValueError, LookupError, TypeError):
        raise damaged(path) from None


def load_manifest(folder: Path) -> Manifest:
    try:
        return Manifest(**load(folder / MANIFEST))
    except TypeError:
        raise damaged(folder / MANIFEST) from None


def damaged(path: Path) -> ScheduleError:
    return ScheduleError(f"{path} is missing or damaged: copy it again, or delete the batch")
