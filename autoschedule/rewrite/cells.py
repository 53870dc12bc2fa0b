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


def propose(subject: Subject) -> Alternatives:
    return [[update.rewrite("cells") for update in subject.updates() if _suits(subject, update)]]


def _suits(subject: Subject, update: Update) -> bool:
    (node, index), stage, reads = update, update.stage, update.own_reads
    if not (node.scatters(index) and reads) or any(read.args != stage.args for read in reads):
        return False
    is_regrouped = update.may_regroup and subject.dag.may_regroup(node, index)
    if any(narrowing(stage)) or (is_regrouped and update.bins > _FEW_BINS):
        return False
    return update.steps >= _FEWEST_STEPS and math.prod(node.extents) <= subject.threads
