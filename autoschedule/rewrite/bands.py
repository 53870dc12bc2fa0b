"""Proposes cutting the table of a min or max scatter into bands that fit in shared memory.

Halide's atomic minimum and maximum are safe only in shared memory.
"""

from __future__ import annotations

import math

from autoschedule.analysis.atomics import is_extremum
from autoschedule.ir.script import Rewrite
from autoschedule.kernel.verify import LOOSE_BOUNDS
from autoschedule.rewrite.subject import Alternatives, Subject, Update


def propose(subject: Subject) -> Alternatives:
    """The fewest bands are usually quickest, but those of a power of two are cheaper to find."""
    ways = (
        tuple(filter(None, (_cut(subject, update, is_full) for update in subject.scatters())))
        for is_full in (False, True)
    )
    return [*map(list, dict.fromkeys(ways))]


def _cut(subject: Subject, update: Update, is_full: bool) -> Rewrite | None:
    (node, index), device = update, subject.device
    if not (device.cuda_atomics and is_extremum(node, index)):
        return None
    pure = {loop.dim for loop in update.stage.loops}
    *inner, dim = (dim for dim in range(len(node.extents)) if dim not in pure)
    slice_bytes = node.element_bytes * math.prod(node.extents[d] for d in inner)
    room = device.max_shared_bytes // slice_bytes
    if room >= node.extents[dim]:
        # Even a single band has a constant size and is no output, which shared memory may need.
        is_worth_it = subject.may_gain_much(update)
        return update.rewrite("bands", dim, node.extents[dim]) if is_worth_it else None
    if not room:
        return None
    size = max(int(room / LOOSE_BOUNDS), 1) if is_full else 1 << room.bit_length() - 1
    return update.rewrite("bands", dim, size)
