"""Proposes runs for a scan that mixes minima and maxima with sums, gains or fresh starts.

A saturating counter, a peak follower and a segmented maximum are examples.
"""

from __future__ import annotations

from autoschedule.rewrite.runs import proposed_as
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_LIMITS = {"min", "max", "select", "saturating_add", "saturating_sub", "saturating_cast"}
_OTHERS = {"read", "add", "sub", "mul", "cast", "lt", "le", "gt", "ge"}


def propose(subject: Subject) -> Alternatives:
    return [proposed_as("clamps", subject, filter(may_be_clamped, subject.updates()))]


def may_be_clamped(update: Update) -> bool:
    operations = {node.operation for node in update.running}
    is_single = len(update.stage.values) == 1
    return is_single and bool(operations & _LIMITS) and operations <= _LIMITS | _OTHERS
