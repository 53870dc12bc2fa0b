"""Reads the text files that people write, in whichever encoding their editor saved them."""

from __future__ import annotations

import math
import tomllib
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from autoschedule.errors import ScheduleError

# The first of these that can decode a file is taken. Our files are nearly all ASCII, which gives
# too little evidence to choose by likelihood. Latin-1 accepts any bytes, so a comment in another
# code page does no harm.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def read_text(path: Path) -> str:
    """Returns the file's text, without a byte-order mark and with its line ends as they are."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ScheduleError(f"cannot read {path}: {error.strerror}; check the path") from None
    # With a finite threshold, the packed cells of a CSV could be rejected as noise.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    if not matches:
        raise ScheduleError(f"{path} is not text: save it as UTF-8")
    return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))


def parse_toml(text: str) -> dict[str, Any]:
    """Parses TOML with any line ends, and with the no-break spaces that web pages leave in text."""
    return tomllib.loads("\n".join(text.replace("\xa0", " ").splitlines()))
