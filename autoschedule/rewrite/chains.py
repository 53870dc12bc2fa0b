"""Proposes taking apart a serial tuple whose elements need only some of the others.

Welford's variance, an online softmax and the two largest values are such tuples: with the first
element known at every step, the second is a plain reduction. The same rewrite gives one RVar to a
linear recurrence that has several, which runs.py can then cut.
"""

from __future__ import annotations

import math

from autoschedule.analysis.emptiness import narrowing
from autoschedule.ir.expr import postorder
from autoschedule.rewrite.folds import may_be_linear
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_STEPS = 1024
_MOST_POINTS = 1 << 27  # The state may be stored after every step.
_MOST_LINES = 2048


def propose(subject: Subject) -> Alternatives:
    steps = []
    for update in (each for each in subject.updates() if _suits(subject, each)):
        node, index = update
        rvars = {n for n, loop in enumerate(update.stage.loops) if loop.dim is None}
        untested = (case for case in node.empty_cases[index] if len(rvars) > 1 or not case.when)
        copies = any(untested) and not subject.is_clamped(update, rvars)
        flags = subject.options.strict_float, subject.is_in_place(update), copies
        steps.append(update.rewrite("chains", *flags))
    return [steps]


def _suits(subject: Subject, update: Update) -> bool:
    (node, index), stage = update, update.stage
    if stage.algebra != "none" or update.steps < _FEWEST_STEPS or update.lines > _MOST_LINES:
        return False
    if any(narrowing(stage)) or math.prod(node.loop_extents[index]) > _MOST_POINTS:
        return False
    if not update.is_fold:
        return len(update.serial_loops) == 1 and bool(update.offsets) and _has_stages(update)
    return _has_stages(update) or may_be_linear(update)


def _has_stages(update: Update) -> bool:
    """Tests that some element of a tuple does without another."""
    own = set(update.own_reads)
    needs = [
        {n, *(read.value[1] for read in own.intersection(postorder([value])))}
        for n, value in enumerate(update.stage.values)
    ]
    return bool(own) and any(len(each) < len(needs) for each in needs)
