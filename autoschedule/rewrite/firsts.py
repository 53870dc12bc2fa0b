"""Proposes an argmax for a search that keeps its first hit, and knows from its value if it has."""

from __future__ import annotations

from autoschedule.analysis.summary import loops_of
from autoschedule.ir.expr import COMPARISONS, postorder
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_STEPS = 64


def propose(subject: Subject) -> Alternatives:
    return [[update.rewrite("firsts") for update in subject.updates() if _searches(update)]]


def _searches(update: Update) -> bool:
    stage, own = update.stage, set(update.own_reads)
    is_choice = all(value.op == "select" for value in stage.values)
    if not (is_choice and update.steps >= _FEWEST_STEPS and update.is_fold and update.may_regroup):
        return False
    rvars = {n for n, loop in enumerate(stage.loops) if loop.dim is None}
    tests = (node for node in postorder(stage.values) if node.operation in COMPARISONS)
    return all(rvars.isdisjoint(loops_of(test)) for test in tests if own & {*test.args})
