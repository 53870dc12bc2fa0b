"""Proposes parallel scans of the rows of a table of least or greatest costs, if they are few.

An edit distance of a short word and a long text is such a table, and a distance transform is one
row of it.
"""

from __future__ import annotations

from autoschedule.ir.expr import postorder
from autoschedule.rewrite.runs import levels
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_BITS = 3  # A round joins eight stretches of a row.


def propose(subject: Subject) -> Alternatives:
    steps = []
    for update in (each for each in subject.updates() if _suits(subject, each)):
        steps.append(update.rewrite("prefixes", subject.is_in_place(update), _BITS))
    return [steps]


def _suits(subject: Subject, update: Update) -> bool:
    (node, index), stage = update, update.stage
    if not node.is_scan or (subject.options.strict_float and node.func.types[0].is_float):
        return False
    first = next(n for n, loop in enumerate(stage.loops) if loop.dim is None)
    has_choice = any(part.op in ("min", "max") for part in postorder(stage.values))
    is_long = not stage.loops[first].parallel and bool(levels(subject, update, first))
    return has_choice and is_long and all(case.when for case in node.empty_cases[index])
