"""Writes a command's files, and keeps any that the user has made or edited."""

from __future__ import annotations

import argparse
import os
from collections.abc import Mapping
from pathlib import Path

from autoschedule.codegen.saved import from_json
from autoschedule.codegen.stamp import is_unedited
from autoschedule.errors import ScheduleError
from autoschedule.files import write_together


def add_force_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace files that were edited")


def holds_something(path: Path) -> bool:
    return os.path.isfile(path) and path.stat().st_size > 0


def write_outputs(files: Mapping[Path, str], *, force: bool) -> None:
    """Writes all of the files or none. Each text must be stamped, or be a schedule's JSON."""
    kept = [str(path) for path in files if not force and holds_something(path) and _is_users(path)]
    if kept:
        raise ScheduleError(
            f"nothing is written, since you have edited or made {' and '.join(kept)}: "
            "write elsewhere, or give --force to lose what is there"
        )
    write_together(files)


def _is_users(path: Path) -> bool:
    try:
        data = path.read_bytes()
        if path.name.endswith(".schedule.json"):
            from_json(data, str(path))  # The JSON has its own checksum, so an edited file raises.
            return False
    except (OSError, ScheduleError):
        return True
    return not is_unedited(data)
