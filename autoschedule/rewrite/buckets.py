"""Proposes a stable sort of the steps of a long scatter that must keep its order.

A float sum under `strict_float` is such a scatter, and so are particles that are blended in turn.
"""

from __future__ import annotations

from autoschedule.ir.script import Rewrite
from autoschedule.rewrite.runs import run_lengths
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_STEPS, _MOST_STEPS = 4096, 1 << 26
# A sort takes about 50 passes over the steps, and longer if most of them fall in one cell.
_SLOW_PASSES = 100
_DIGIT_BITS, _WORD = 5, 32
# Where cells have few steps, four that walk one bucket cost less than two more bits of sorting.
_SHARED_BITS, _FEW_STEPS = 2, 256
_GROUPS = 32, 16, 8  # Even where cells have one step on average, one of them may have most.


def propose(subject: Subject) -> Alternatives:
    return [[_sorted(update) for update in subject.updates() if _suits(subject, update)]]


def _suits(subject: Subject, update: Update) -> bool:
    if not update.stays_in_its_cell or update.bins < 2:
        return False
    is_long = _FEWEST_STEPS <= update.steps <= _MOST_STEPS
    return is_long and subject.passes_taken(update) > _SLOW_PASSES


def _sorted(update: Update) -> Rewrite:
    each, bits = update.steps // update.bins, (update.bins - 1).bit_length()
    needed = max(bits - _SHARED_BITS * (each <= _FEW_STEPS), 1)
    passes = -(-needed // _DIGIT_BITS)
    digit = min(-(-bits // passes), _DIGIT_BITS)
    group = next((size for size in _GROUPS if each >= 4 * size), _GROUPS[-1])
    return update.rewrite("buckets", passes, digit, group, *run_lengths(update.steps // _WORD))
