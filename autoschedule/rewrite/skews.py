"""Proposes diagonals for a table that is filled row by row, as an edit distance is."""

from __future__ import annotations

from autoschedule.analysis.wavefronts import wavefront_of
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_SHORTEST_SIDE = 16


def propose(subject: Subject) -> Alternatives:
    tables = filter(_is_table, subject.updates())
    return [[update.rewrite("skews", subject.is_in_place(update)) for update in tables]]


def _is_table(update: Update) -> bool:
    """Tests for two long sides, along one of which a thread would have to walk even in a sweep."""
    node, index = update
    sides = sorted(node.loop_extents[index][loop] for loop in update.serial_loops)
    if not node.is_scan or len(sides) < 2 or sides[-2] < _SHORTEST_SIDE:
        return False
    sweep = wavefront_of(node, index)
    is_serial = sweep is None or bool(sweep.folded and update.offsets) or len(sweep.steps) > 1
    return is_serial and all(case.when for case in node.empty_cases[index])
