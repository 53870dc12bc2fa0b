"""Keeps every trial of every search as lines of JSON under trials/, in a file for each run."""

from __future__ import annotations

import dataclasses
import json
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from autoschedule.database.key import Key
from autoschedule.database.store import make_folder
from autoschedule.errors import ScheduleError
from autoschedule.files import write_atomically
from autoschedule.migration import TRIALS

FORMAT = "autoschedule trials"
_FOLDER = "trials"


class Journal(NamedTuple):
    path: Path
    key: Key

    @staticmethod
    def new(folder: Path, key: Key) -> Journal:
        return Journal(folder / _FOLDER / f"{key.digest}-{uuid.uuid4().hex[:12]}.jsonl", key)

    def append(self, *trials: dict[str, Any]) -> None:
        if not self.path.exists():
            self.write([])
        try:
            with self.path.open("a", encoding="utf-8") as file:
                file.writelines(map(_line, trials))
        except OSError as error:
            raise ScheduleError(
                f"cannot write {self.path}: {error.strerror}; make room, and run again to resume"
            ) from None

    def write(self, trials: list[dict[str, Any]]) -> None:
        make_folder(self.path.parent)
        heading = {"format": FORMAT, "version": TRIALS.version, "key": vars(self.key)}
        write_atomically(self.path, "".join(map(_line, [heading, *trials])))

    def trials(self) -> list[dict[str, Any]]:
        try:
            # Whatever follows the last newline was cut short when the tuner was killed.
            heading, *lines = map(json.loads, self.path.read_bytes().split(b"\n")[:-1])
            return list(TRIALS.upgrade(heading | {"trials": lines}, str(self.path))["trials"])
        except (OSError, ValueError, LookupError, TypeError):
            raise damaged(self.path) from None


def journals(folder: Path, key: Key | None = None) -> Iterator[Journal]:
    for path in sorted((folder / _FOLDER).glob(f"{key.digest if key else '*'}-*.jsonl")):
        try:
            with path.open("rb") as file:
                heading = TRIALS.upgrade(json.loads(file.readline()) | {"trials": []}, str(path))
            yield Journal(path, Key(**heading["key"]))
        except (OSError, ValueError, LookupError, TypeError):
            raise damaged(path) from None


def copy_journals(source: Path, folder: Path) -> None:
    for journal in journals(source):
        copy, trials = Journal(folder / _FOLDER / journal.path.name, journal.key), journal.trials()
        if not copy.path.exists() or len(copy.trials()) < len(trials):
            copy.write(trials)


def rename_device(folder: Path, old: str, new: str) -> None:
    for journal in journals(folder):
        if journal.key.device == old:
            Journal.new(folder, dataclasses.replace(journal.key, device=new)).write(
                journal.trials()
            )
            journal.path.unlink()


def damaged(path: Path) -> ScheduleError:
    return ScheduleError(f"{path} is damaged: restore it, or delete it")


def _line(data: object) -> str:
    return json.dumps(data, separators=(",", ":")) + "\n"
