"""Proposes respelling a reduction, such as a `-=`, in the form that Halide can reassociate.

Where strict_float forbids that, it proposes taking the work on each term out of the chain of steps.
"""

from __future__ import annotations

import math

from autoschedule.analysis.emptiness import narrowing
from autoschedule.analysis.recurrences import recurrence_of
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_STEPS = 16
_LONG_CHAIN, _FEW_CHAINS = 4096, 1024


def propose(subject: Subject) -> Alternatives:
    strict, steps = subject.options.strict_float, []
    for update in subject.updates():
        if strict and _is_chain(subject, update):
            steps.append(update.rewrite("terms", strict, True))
        elif update.steps >= _FEWEST_STEPS and _is_obscure(update) and update.may_regroup:
            steps.append(update.rewrite("terms", strict))
    return [steps]


def _is_chain(subject: Subject, update: Update) -> bool:
    """Tests that a few threads take very many steps, each of which rounds the one before."""
    (node, index), stage = update, update.stage
    found = recurrence_of(subject.dag.analysis, node.id, index)
    if not (found and found.rounds) or update.steps < _LONG_CHAIN or any(narrowing(stage)):
        return False
    return math.prod(node.loop_extents[index]) <= _FEW_CHAINS * update.steps


def _is_obscure(update: Update) -> bool:
    if update.stage.algebra != "commutative":
        return True
    is_plain = set(update.own_reads) & set(update.stage.values[0].args)
    return update.node.scatters(update.index) and not is_plain
