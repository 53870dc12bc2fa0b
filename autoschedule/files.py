"""Writes files whole or not at all, and digests their contents."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

from autoschedule.errors import ScheduleError


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def write_atomically(path: Path, text: str) -> None:
    write_together({path: text})


def write_together(files: Mapping[Path, str]) -> None:
    """Replaces no file until all are on the disk. Links are followed, and modes are kept."""
    drafts: dict[Path, Path] = {}
    try:
        for path, text in files.items():
            if path.exists() and not path.is_file():  # A rename would destroy a pipe or a device.
                path.write_bytes(text.encode())
                continue
            drafts[path] = Path(os.path.realpath(path)).with_name(f".{uuid.uuid4().hex}.draft")
            with drafts[path].open("wb") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(file)
            if path.exists():
                shutil.copymode(path, drafts[path])
        for path, draft in drafts.items():
            draft.replace(os.path.realpath(path))
    except OSError as error:
        raise ScheduleError(
            f"cannot write {path}: {error.strerror}; give a file in a writable folder with room"
        ) from None
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()
