"""Proposes cutting the table of a min or max scatter into bands that fit in shared memory.

Halide's atomic minimum and maximum are safe only in shared memory.
"""

from __future__ import annotations

import math

from autoschedule.analysis.atomics import is_extremum
from autoschedule.ir.script import Rewrite
from autoschedule.rewrite.subject import Alternatives, Subject, Update


def propose(subject: Subject) -> Alternatives:
    found = (_cut(subject, update) for update in subject.scatters())
    return [[step for step in found if step]]


def _cut(subject: Subject, update: Update) -> Rewrite | None:
    (node, index), device = update, subject.device
    if not (device.cuda_atomics and is_extremum(node, index)):
        return None
    pure = {loop.dim for loop in update.stage.loops}
    *inner, dim = (dim for dim in range(len(node.extents)) if dim not in pure)
    slice_bytes = node.element_bytes * math.prod(node.extents[d] for d in inner)
    room = device.max_shared_bytes // slice_bytes
    if room < node.extents[dim]:
        return update.rewrite("bands", dim, 1 << room.bit_length() - 1) if room else None
    # Even a single band has a constant size and is no output, which shared memory may need.
    return (
        update.rewrite("bands", dim, node.extents[dim]) if subject.may_gain_much(update) else None
    )
