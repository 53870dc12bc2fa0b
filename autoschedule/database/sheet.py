"""Writes and reads results as CSV, in a form that survives a spreadsheet.

Spreadsheets round numbers and turn hashes into them, so each row carries its whole result packed in
the `data` columns. Of the columns for people, only `pipeline` and `device` are read back.
"""

from __future__ import annotations

import base64
import csv
import dataclasses
import io
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

from autoschedule.database.entry import Entry, from_json, to_json
from autoschedule.errors import ScheduleError
from autoschedule.text import read_text

_CELL = 30_000  # A cell holds at most this many characters, since Excel cuts one at 32,767.
_PACKED = "z"  # This leads each data cell, which could otherwise look like a number or a formula.
_FORMULA = re.compile(r"['\s]*[=+\-@]|'|\s")
_DELIMITERS = ",;\t|"


def columns(entry: Entry) -> dict[str, str]:
    """Returns the columns that are meant for people."""
    key = entry.key

    def figure(objective: str) -> str:
        return f"{entry.figures[objective]:.6g}" if objective in entry.figures else ""

    return {
        "pipeline": entry.name,
        "settings": " ".join(f"{name}={value}" for name, value in entry.settings.items()),
        "size": entry.size,
        "types": entry.types,
        "back_end": key.back_end,
        "device": key.device,
        "objective": key.objective,
        "conditions": " ".join(filter(None, (key.options, key.conditions))),
        "microseconds": figure("time"),
        "gb_per_s": f"{entry.gb_per_s:.4g}",
        "joules": figure("energy"),
        "watts": figure("power"),
        "bytes": str(int(entry.figures["memory"])),
        "speedup": f"{entry.speedup:.3f}",
        "trials": str(entry.trials),
    }


def to_csv(entries: Sequence[Entry]) -> str:
    rows = [_shown(entry) | _packed(entry) for entry in entries]
    text = io.StringIO()
    header = list(max(rows, key=len, default=["pipeline", "device", "data1"]))
    writer = csv.DictWriter(text, header, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    # Without a byte-order mark, Excel reads anything past ASCII in the local code page.
    return ("" if text.getvalue().isascii() else "\ufeff") + text.getvalue()


def read_csv(path: Path) -> list[Entry]:
    text = read_text(path)
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error:
            continue
        header: list[str] = []
        entries = []
        for line, row in rows:
            names = [re.sub(r"[^a-z0-9]", "", cell.lower()) for cell in row]
            if {"pipeline", "device", "data1"} <= set(names):
                header = names
                continue
            cells = dict(zip(header, row, strict=False))
            if cells.get("device") or cells.get("data1"):  # Any other row is a note or a total.
                entries.append(_entry(cells, f"{path}, line {line}"))
        if header:
            return entries
    raise ScheduleError(
        f"{path} has no header row with pipeline, device and data1: "
        "give a CSV from `autoschedule db export`"
    )


def read_unedited(path: Path) -> list[Entry]:
    """Returns the results in a CSV that is just as `to_csv` wrote it, and none for any other."""
    try:
        rows = list(csv.DictReader(io.StringIO(read_text(path), newline=""), restval=""))
        entries = [_unpacked(row, str(path)) for row in rows]
    except (csv.Error, ScheduleError):
        return []
    shown = [{k: v for k, v in row.items() if not re.fullmatch(r"data\d+", str(k))} for row in rows]
    return entries if shown == [_shown(entry) for entry in entries] else []


def _shown(entry: Entry) -> dict[str, str]:
    cells = columns(entry).items()
    return {name: "'" + cell if _FORMULA.match(cell) else cell for name, cell in cells}


def _packed(entry: Entry) -> dict[str, str]:
    data = base64.b64encode(zlib.compress(to_json(entry).encode(), 9)).decode()
    starts = range(0, len(data), _CELL)
    return {f"data{n}": _PACKED + data[at : at + _CELL] for n, at in enumerate(starts, 1)}


def _unpacked(row: dict[str, str], source: str) -> Entry:
    cells = (row.get(f"data{n}", "").removeprefix(_PACKED) for n in range(1, len(row) + 1))
    try:
        data = zlib.decompress(base64.b64decode("".join(cells)))
    except (ValueError, zlib.error):
        raise ScheduleError(
            f"{source} has missing or changed data cells: export it again, or delete that row"
        ) from None
    return from_json(data, source)


def _entry(row: dict[str, str], source: str) -> Entry:
    entry = _unpacked(row, source)
    name, device = (row.get(column, "").removeprefix("'") for column in ("pipeline", "device"))
    return dataclasses.replace(entry.on_device(device or entry.key.device), name=name or entry.name)
