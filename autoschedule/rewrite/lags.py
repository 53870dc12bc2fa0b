"""Proposes interleaved lines for a recurrence that reaches back by a Param or by many steps.

An echo and a comb filter are examples. If the lines are few, runs.py then cuts each of them.
"""

from __future__ import annotations

from autoschedule.analysis.summary import peel
from autoschedule.rewrite.runs import levels
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_NEAR = 2  # runs.h takes a constant lag of up to this many steps as it is.


def propose(subject: Subject) -> Alternatives:
    steps = []
    for update in filter(_reaches_far, subject.updates()):
        node, index = update
        has_few_lines = levels(subject, update, len(update.stage.loops) - 1)
        if has_few_lines and all(case.when for case in node.empty_cases[index]):
            steps.append(update.rewrite("lags", subject.is_in_place(update)))
    return [steps]


def _reaches_far(update: Update) -> bool:
    stored = update.stage.args
    pairs = {pair for read in update.own_reads for pair in zip(stored, read.args, strict=True)}
    apart = [(peel(at), peel(other)) for at, other in pairs if at is not other]
    if len(apart) != 1:
        return False
    (((core, offset), (other_core, other_offset)),) = apart
    return core is not other_core or abs(offset - other_offset) > _NEAR
