"""Proposes a plain box for an RDom that a `where` narrows, so that rfactor can split it."""

from __future__ import annotations

from autoschedule.analysis.emptiness import narrowing
from autoschedule.analysis.summary import loops_of
from autoschedule.ir.script import Rewrite
from autoschedule.rewrite.runs import levels
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_STEPS = 64


def propose(subject: Subject) -> Alternatives:
    found = (_boxed(subject, update) for update in subject.updates())
    return [[step for step in found if step]]


def _boxed(subject: Subject, update: Update) -> Rewrite | None:
    (node, index), stage = update, update.stage
    loops = {loop for condition, _ in narrowing(stage) for loop in loops_of(condition)}
    # Even a short RDom gains, since the Funcs that it reads can then be inlined.
    if not loops or update.steps * update.lines < _FEWEST_STEPS or not update.may_regroup:
        return None
    if all(stage.loops[loop].dim is None for loop in loops):  # One box serves every point.
        return update.rewrite("domain")
    rvars = (loop for loop in loops if stage.loops[loop].dim is None)
    if node.scatters(index) or not any(levels(subject, update, loop) for loop in rvars):
        return None
    return update.rewrite("domain", subject.is_clamped(update, loops))
