"""Proposes a radix selection for a min or max scatter whose table is too large to copy.

Such a table fits neither in shared memory nor in a private copy for each thread.
"""

from __future__ import annotations

import math

from autoschedule.analysis.atomics import is_extremum
from autoschedule.rewrite.subject import Alternatives, Subject

_MOST_COUNTERS = 1 << 24
_FEWEST_LAUNCHES = 24


def propose(subject: Subject) -> Alternatives:
    device, steps = subject.device, []
    if not device.atomics or subject.us < 2 * _FEWEST_LAUNCHES * device.launch_us:
        return []
    for update in subject.scatters():
        is_strict = subject.options.strict_float and update.node.func.types[0].is_float
        if is_extremum(*update) and update.node.element_bytes == 4 and not is_strict:
            bits = 4 if 16 * math.prod(update.node.extents) <= _MOST_COUNTERS else 2
            steps.append(update.rewrite("digits", bits))
    return [steps]
