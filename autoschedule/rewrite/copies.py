"""Proposes copies of a small table for a scatter of sums.

The adds to one table in device memory would queue. Those to rfactor's copies may be swaps, which
are slow where bins are few, and not safe where the terms may have either sign.
"""

from __future__ import annotations

import math

from autoschedule.analysis.atomics import allows_atomics, is_summable
from autoschedule.ir.script import Rewrite
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_POINTS = 1 << 18
_STEPS_A_BIN = 4  # With fewer, a copy takes longer to clear and merge than to fill.
_FEWEST_COPIES = 16
_COPIES_A_MULTIPROCESSOR = 4


def propose(subject: Subject) -> Alternatives:
    found = (_cut(subject, update) for update in subject.scatters())
    return [[step for step in found if step]]


def _cut(subject: Subject, update: Update) -> Rewrite | None:
    (node, index), dag, device = update, subject.dag, subject.device
    if not (device.cuda_atomics and is_summable(dag, device, node, index)):
        return None
    extents = node.loop_extents[index]
    may_factor = allows_atomics(dag, device, node, index, shared=True, factored=True)
    if math.prod(extents) < _FEWEST_POINTS or (may_factor and not subject.may_gain_much(update)):
        return None
    rvars = [n for n, loop in enumerate(update.stage.loops) if loop.dim is None]
    wanted = _COPIES_A_MULTIPROCESSOR * device.multiprocessors
    count = min(wanted, update.steps // (_STEPS_A_BIN * update.bins))
    # The outermost RVar that is long enough leaves the inner ones to walk along memory.
    serial = [n for n in reversed(rvars) if not update.stage.loops[n].parallel]
    cut = max(serial, key=lambda n: min(extents[n], count))
    if (count := min(count, extents[cut])) < _FEWEST_COPIES:
        return None
    return update.rewrite("copies", rvars.index(cut), 1 << count.bit_length() - 1)
