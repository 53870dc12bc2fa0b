"""Proposes a parallel scan for a recurrence that keeps only its last value.

Horner's rule, a polynomial hash and a saturating sum are examples.
"""

from __future__ import annotations

from autoschedule.rewrite.clamps import may_be_clamped
from autoschedule.rewrite.runs import levels, may_overrun
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_LINEAR = {"read", "add", "sub", "mul", "div", "lerp", "select"}


def propose(subject: Subject) -> Alternatives:
    steps = []
    for update in subject.updates():
        (node, index), stage = update, update.stage
        is_fold = stage.algebra == "none" and update.is_fold
        is_fold = is_fold and (may_be_linear(update) or may_be_clamped(update))
        gaps, last = node.empty_cases[index], len(stage.loops) - 1
        if is_fold and may_overrun(subject, update, last):
            gaps = []
        if is_fold and all(gap.when for gap in gaps) and (runs := levels(subject, update, last)):
            steps.append(
                update.rewrite("folds", subject.options.strict_float, bool(gaps), 0, *runs)
            )
    return [steps]


def may_be_linear(update: Update) -> bool:
    operations = {node.operation for node in update.running}
    return update.may_regroup or bool(operations and operations <= _LINEAR)
