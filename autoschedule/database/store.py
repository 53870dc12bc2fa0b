"""Keeps tuned results in a folder.

A file is named for its contents and never changed, so writers need no lock and git sees no
conflict. Where two files have one key, readers take the better.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from autoschedule.database.entry import Entry, from_json, to_json
from autoschedule.database.key import Key, digest
from autoschedule.errors import ScheduleError
from autoschedule.files import write_atomically

_DIGEST = "[0-9a-f]" * 12


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ScheduleError(
            f"cannot make the folder {folder}: {error.strerror}; give a folder that can be written"
        ) from None


def read_folder(folder: Path, family: str | None = None) -> list[Entry]:
    """Returns the best result for each key, of one family or of all."""
    return best_of(_files(folder, family or _DIGEST, _DIGEST).values())


def stored(folder: Path, key: Key) -> Entry | None:
    return next(iter(best_of(_files(folder, key.family, key.digest).values())), None)


def add(folder: Path, entry: Entry, *, beaten: Entry | None = None) -> bool:
    """Stores the entry unless a better one is there, and returns whether it did.

    An entry that it has `beaten` side by side is removed, whatever its stored figures say.
    """
    make_folder(folder)
    key, text = entry.key, to_json(entry)
    rivals = _files(folder, key.family, key.digest)
    if any(rival != beaten and _order(rival) <= _order(entry) for rival in rivals.values()):
        return False
    stem = re.sub(r"\W", "_", entry.name, flags=re.ASCII)[:60]
    path = folder / f"{stem}-{key.family}-{key.digest}-{digest(text)}.json"
    write_atomically(path, text)
    _delete(rivals.keys() - {path})
    return True


def remove(folder: Path, key: Key) -> None:
    _delete(_files(folder, key.family, key.digest))


def best_of(entries: Iterable[Entry]) -> list[Entry]:
    best: dict[str, Entry] = {}
    for entry in entries:
        rival = best.get(entry.key.digest)
        best[entry.key.digest] = min(rival, entry, key=_order) if rival else entry
    return sorted(
        best.values(), key=lambda e: (e.name, e.key.device, [*e.key.sizes.values()], e.key.digest)
    )


def _order(entry: Entry) -> tuple[tuple[float, float], str]:
    """Orders entries totally, so that two writers never delete each other's files."""
    return entry.rank, to_json(entry)


def _files(folder: Path, family: str, key: str) -> dict[Path, Entry]:
    while True:
        paths = sorted(folder.glob(f"*-{family}-{key}-{_DIGEST}.json"))
        try:
            return {path: from_json(path.read_bytes(), str(path)) for path in paths}
        except OSError as error:
            is_replaced = isinstance(error, FileNotFoundError)
            if not is_replaced or Path(error.filename).is_symlink():
                raise ScheduleError(
                    f"cannot read {error.filename}: {error.strerror}; restore it, or delete it"
                ) from None


def _delete(paths: Iterable[Path]) -> None:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            path.unlink()
