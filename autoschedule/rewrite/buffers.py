"""Proposes copies of the data of a scan, an overwrite or a depth buffer that may leave out steps.

Their rewrites evaluate steps that the update does not take, which must not read past an input.
"""

from __future__ import annotations

from autoschedule.rewrite.depths import selects
from autoschedule.rewrite.runs import levels
from autoschedule.rewrite.subject import Alternatives, Subject, Update
from autoschedule.rewrite.winners import FEWEST_STEPS, may_gather


def propose(subject: Subject) -> Alternatives:
    return [[each.rewrite("buffers") for each in subject.updates() if _is_exposed(subject, each)]]


def _is_exposed(subject: Subject, update: Update) -> bool:
    (node, index), serial = update, update.serial_loops
    if update.steps < FEWEST_STEPS or not node.scatters(index):
        return False
    if not update.own_reads or (update.may_regroup and selects(update)):
        return not may_gather(subject, update)
    is_scan = len(serial) == 1 and any(map(any, update.offsets or ())) and not node.narrowed[index]
    is_untested = any(case.when is None for case in node.empty_cases[index])
    is_long = is_scan and is_untested and bool(levels(subject, update, serial[0]))
    return is_long and not subject.is_clamped(update, {*serial})
