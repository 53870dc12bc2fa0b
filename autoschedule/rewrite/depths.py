"""Proposes scatters of extremes and a gather for a scatter that selects, as a depth buffer does."""

from __future__ import annotations

from autoschedule.rewrite.subject import Alternatives, Subject, Update
from autoschedule.rewrite.winners import may_gather

_MOST_LINES = 256  # With more, walking each line in order is as quick.


def propose(subject: Subject) -> Alternatives:
    updates = (each for each in subject.scatters() if selects(each) and may_gather(subject, each))
    return [[update.rewrite("depths", subject.options.strict_float) for update in updates]]


def selects(update: Update) -> bool:
    values = update.stage.values
    is_choice = all(value.op in ("select", "min", "max") for value in values)
    has_payload = len(values) > 1 and any(value.op == "select" for value in values)
    return is_choice and has_payload and update.lines <= _MOST_LINES
