"""The values that wait in registers for a later unrolled point.

The compiler loads a value once, at its first use, and keeps it until its last. So the order of the
unrolled loops decides how many wait at a time.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

from autoschedule.model.digest import Access, loops_of

Order = tuple[tuple[int, int], ...]  # each unrolled loop and its steps, innermost first


@lru_cache(maxsize=1 << 12)
def waiting(access: Access, order: Order, values: Sequence[int]) -> float:
    """The most points that two neighbouring steps of any one loop both read.

    `values` says how many coordinates all the steps together read along each dimension.
    """
    common = [float(access.points)] * len(order)
    for index, distinct in zip(access.indices, values, strict=True):
        moving, taps = loops_of(index.core) if index.core else (), len(index.offsets)
        steps = [count for loop, count in order if loop in moving]
        overlaps = steps and distinct < taps * math.prod(steps)
        advance = (distinct - taps) / (sum(steps) - len(steps)) if overlaps else math.inf
        seen = float(taps)
        for n, (loop, count) in enumerate(order):
            if loop in moving:
                common[n] *= max(seen - advance, 0) / taps
                seen += min(advance, seen) * (count - 1)
            else:
                common[n] *= seen / taps
    return max(common, default=0)
