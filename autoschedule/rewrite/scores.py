"""Proposes keeping the score of the best step so far, where each step works that out anew.

An argmax that keeps only its index is an example, and so is the value of greatest magnitude.
"""

from __future__ import annotations

from autoschedule.ir.expr import COMPARISONS
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_STEPS = 64


def propose(subject: Subject) -> Alternatives:
    return [[update.rewrite("scores") for update in subject.updates() if _rescores(update)]]


def _rescores(update: Update) -> bool:
    own, running, values = {*update.own_reads}, update.running, update.stage.values
    is_choice = all(value.op == "select" and own & {*value.args[1:]} for value in values)
    if not (is_choice and update.steps >= _FEWEST_STEPS and update.is_fold):
        return False
    tests = (node for node in running if node.operation in COMPARISONS)
    return any(arg in running - own for test in tests for arg in test.args)
