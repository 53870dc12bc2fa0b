"""Ends a text with its own digest, so that a later run can tell whether it was edited."""

from __future__ import annotations

import hashlib
from typing import Literal

_COMMENTS = {"c++": "// {}", "python": "# {}", "toml": "# {}", "markup": "<!-- {} -->"}


def stamped(text: str, language: Literal["c++", "python", "toml", "markup"]) -> str:
    body = text.rstrip("\n") + "\n\n"
    return body + _COMMENTS[language].format(_stamp(body.encode().splitlines())) + "\n"


def is_unedited(data: bytes) -> bool:
    """Tests that the digest still matches. Line endings do not count, as Git may change them."""
    *body, last = data.splitlines() or [b""]
    return last in {comment.format(_stamp(body)).encode() for comment in _COMMENTS.values()}


def _stamp(lines: list[bytes]) -> str:
    digest = hashlib.sha256(b"\n".join(lines)).hexdigest()[:16]
    return f"By this digest autoschedule knows an edited file, and keeps it: {digest}"
