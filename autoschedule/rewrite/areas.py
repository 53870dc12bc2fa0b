"""Proposes a scan of the rows and one of the columns for a summed-area table made in one sweep."""

from __future__ import annotations

from autoschedule.ir.expr import postorder
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_NEIGHBOURS = {(-1, 0), (0, -1), (-1, -1)}
_FEWEST_STEPS = 256


def propose(subject: Subject) -> Alternatives:
    strict, updates = subject.options.strict_float, filter(_sums_areas, subject.updates())
    return [[update.rewrite("areas", strict, subject.is_in_place(update)) for update in updates]]


def _sums_areas(update: Update) -> bool:
    near = {each[-2:] for each in update.offsets or ()} - {(0, 0)}
    has_choice = any(part.op in ("min", "max") for part in update.running)
    is_negated = any(part.op in ("sub", "mul") for part in postorder(update.stage.values))
    return near == _NEIGHBOURS and update.steps >= _FEWEST_STEPS and is_negated and not has_choice
