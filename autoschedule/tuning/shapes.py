"""Parses --shapes and --part, which say which jobs to run."""

from __future__ import annotations

import itertools

from autoschedule.errors import ScheduleError


def parse_shapes(text: str) -> list[dict[str, str]]:
    """Returns every combination of m, n and k from within each group, without repeats."""
    shapes: dict[tuple[int, ...], None] = {}
    for group in text.split(","):
        for word in group.split():
            if not (word.isascii() and word.isdigit() and int(word)):
                raise ScheduleError(f"--shapes has {word!r}: give whole numbers above 0")
        shapes.update(dict.fromkeys(itertools.product(map(int, group.split()), repeat=3)))
    if not shapes:
        raise ScheduleError('--shapes is empty: give groups of sizes, such as "4 10 15, 23"')
    return [dict(zip("mnk", map(str, shape), strict=True)) for shape in shapes]


def parse_part(text: str) -> slice:
    """Selects every Nth job, so that each part gets both large and small ones."""
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise ScheduleError(f"--part is {text!r}: give I/N with I from 1 to N, such as 1/8")
    return slice(int(index) - 1, None, int(count))
