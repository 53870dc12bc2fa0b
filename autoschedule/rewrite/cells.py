"""Proposes a thread for each cell of a scatter whose steps must stay in order.

One thread would otherwise wait on memory at every step, while these keep their cells in registers.
It also suits a table of a few cells, where atomics collide: each cell is then a plain reduction.
"""

from __future__ import annotations

import math

from autoschedule.analysis.emptiness import narrowing
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_STEPS = 256
_FEW_BINS = 16
_SLOW_PASSES = 8


def propose(subject: Subject) -> Alternatives:
    found = (each for each in subject.scatters() if each.bins <= _FEW_BINS and _fits(subject, each))
    return [[update.rewrite("cells") for update in found if subject.dag.may_regroup(*update)]]


def in_order(subject: Subject) -> Alternatives:
    """This is for the scatters that no other rewrite has made quick."""
    found = (update for update in subject.updates() if _fits(subject, update))
    return [[each.rewrite("cells") for each in found if subject.passes_taken(each) > _SLOW_PASSES]]


def _fits(subject: Subject, update: Update) -> bool:
    if not update.stays_in_its_cell or any(narrowing(update.stage)):
        return False
    return update.steps >= _FEWEST_STEPS and math.prod(update.node.extents) <= subject.threads
