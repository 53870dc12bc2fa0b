"""The folder that the build half fills and the run half reads. It can be moved anywhere."""

from __future__ import annotations

import dataclasses
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoschedule.errors import ScheduleError
from autoschedule.files import file_digest, write_atomically
from autoschedule.runtime.build.jobs import Build
from autoschedule.runtime.check.case import Case
from autoschedule.runtime.check.comparison import Entry


@dataclass(frozen=True)
class Row:
    """A pipeline at one size. One of the suite has `sizes`; any other, `case` and `reference`."""

    name: str
    odd: bool  # such a row is only checked
    entries: tuple[Entry, ...]
    sizes: dict[str, int] = dataclasses.field(default_factory=dict)
    case: Case | None = None
    reference: Build | None = None


@dataclass(frozen=True)
class Manifest:
    target: str
    device: str | None
    runtime: Path
    rows: tuple[Row, ...]


def save(manifest: Manifest, folder: Path) -> None:
    """Copies in every file that it names, by content, and removes those of an earlier build."""
    files, kept = folder / "files", set()

    def copy_in(path: Path) -> str:
        name = file_digest(path)[:24] + path.suffix
        kept.add(name)
        if not (files / name).exists():
            shutil.copyfile(path, files / "draft")
            (files / "draft").replace(files / name)
        return name

    record = dataclasses.asdict(manifest)
    for row in record["rows"]:
        if case := row["case"]:
            case["files"] = {name: Path(file) for name, file in case["files"].items()}
    try:
        files.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / "manifest.json", json.dumps(record, default=copy_in, indent=1))
        for stale in files.glob("[0-9a-f]" * 24 + ".*"):
            if stale.name not in kept:
                stale.unlink()
    except OSError as error:
        raise ScheduleError(f"{error.filename}: {error.strerror}; check that path") from None


def load(folder: Path) -> Manifest:
    def find(name: str) -> Path:
        return (folder / "files" / name).resolve(strict=True)

    def build(record: dict[str, Any]) -> Build:
        return Build(**{**record, "library": record["library"] and find(record["library"])})

    def case(record: dict[str, Any]) -> Case:
        files = {name: str(find(file)) for name, file in record["files"].items()}
        return Case(**{**record, "files": files})

    def entry(record: dict[str, Any]) -> Entry:
        return Entry(**{**record, "build": build(record["build"])})

    def row(record: dict[str, Any]) -> Row:
        return Row(
            record["name"],
            record["odd"],
            tuple(map(entry, record["entries"])),
            record["sizes"],
            record["case"] and case(record["case"]),
            record["reference"] and build(record["reference"]),
        )

    try:
        record = json.loads((folder / "manifest.json").read_text())
        rows = tuple(map(row, record["rows"]))
        return Manifest(record["target"], record["device"], find(record["runtime"]), rows)
    except (OSError, ValueError, KeyError, TypeError):
        raise ScheduleError(
            f"{folder} holds no complete build; run `python -m benchmarks build` first"
        ) from None
