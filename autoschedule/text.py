"""Reads the text files that people write, in whichever encoding their editor saved them."""

from __future__ import annotations

import math
import tomllib
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from autoschedule.errors import ScheduleError

# Our files are nearly all ASCII, which gives too little evidence to choose among more code pages.
# Latin-1 accepts any bytes, so a comment in another code page does no harm.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def read_text(path: Path) -> str:
    """Returns the file's text, without a byte-order mark and with its line ends as they are."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ScheduleError(f"cannot read {path}: {error.strerror}; check the path") from None
    # With a finite threshold, the packed cells of a CSV could be rejected as noise.
    found = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf).best()
    if found is None:
        raise ScheduleError(f"{path} is not text: save it as UTF-8")
    return str(found)


def parse_toml(text: str) -> dict[str, Any]:
    """Parses TOML with any line ends, and with the no-break spaces that web pages leave in text."""
    return tomllib.loads("\n".join(text.replace("\xa0", " ").splitlines()))
