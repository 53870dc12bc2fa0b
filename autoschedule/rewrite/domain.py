"""Proposes shrinking an RDom that a `where` narrows, so that rfactor can split it."""

from __future__ import annotations

from autoschedule.analysis.emptiness import narrowing
from autoschedule.analysis.summary import loops_of
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_STEPS = 64


def propose(subject: Subject) -> Alternatives:
    return [[update.rewrite("domain") for update in subject.updates() if _is_boxed(update)]]


def _is_boxed(update: Update) -> bool:
    """Tests that the `where` mentions no pure Var, so that one box of steps serves every point."""
    loops = [loop for condition, _ in narrowing(update.stage) for loop in loops_of(condition)]
    is_fixed = bool(loops) and all(update.stage.loops[loop].dim is None for loop in loops)
    return is_fixed and update.steps >= _FEWEST_STEPS and update.may_regroup
