"""Proposes reading a copy where an update in place reads points that it has yet to store.

Differences of neighbours then need no order, and a Gauss-Seidel sweep of a line is a plain scan.
"""

from __future__ import annotations

from autoschedule.analysis.wavefronts import wavefront_of
from autoschedule.rewrite.runs import levels
from autoschedule.rewrite.subject import Alternatives, Subject, Update


def propose(subject: Subject) -> Alternatives:
    updates = (update for update in subject.updates() if _looks_ahead(subject, update))
    return [[update.rewrite("futures", subject.is_in_place(update)) for update in updates]]


def _looks_ahead(subject: Subject, update: Update) -> bool:
    serial, none = update.serial_loops, (0,) * len(update.stage.loops)
    offsets = [each[::-1] for each in update.offsets or ()]
    if not serial or max(offsets, default=none) <= none or wavefront_of(*update):
        return False
    return min(offsets) >= none if len(serial) > 1 else bool(levels(subject, update, serial[0]))
