"""Proposes taking the first steps off a scan or a table that clamps where it reads itself.

The other rewrites then see the constant offset in `max(r - 1, 0)`.
"""

from __future__ import annotations

from autoschedule.analysis.summary import loops_of
from autoschedule.analysis.wavefronts import wavefront_of
from autoschedule.ir.expr import postorder
from autoschedule.rewrite.runs import levels
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_SMALLEST_TABLE = 256


def propose(subject: Subject) -> Alternatives:
    steps = []
    for update in subject.updates():
        if _is_clamped(update) and _is_slow(subject, update):
            first = sum(loop.dim is not None for loop in update.stage.loops)
            steps.append(update.rewrite("edges", *(n - first for n in update.serial_loops)))
    return [steps]


def _is_clamped(update: Update) -> bool:
    parts = set(postorder(arg for read in update.own_reads for arg in read.args))
    parts -= set(postorder(update.stage.args))
    clamps = (part for part in parts if part.op in ("min", "max", "select"))
    return any({*loops_of(part)} & {*update.serial_loops} for part in clamps)


def _is_slow(subject: Subject, update: Update) -> bool:
    if len(serial := update.serial_loops) == 1:
        return bool(levels(subject, update, serial[0]))
    return update.steps >= _SMALLEST_TABLE and not wavefront_of(*update)
