"""A thread takes all of a dimension that is short, though longer than a colour's channels.

The directions of a lattice or the entries of a small matrix then share their work, and a choice
among them is made at compile time.
"""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule.kernel.draft import Tiling
from autoschedule.rules.resize import MOST_UNROLLED
from autoschedule.rules.sketcher import CHANNELS, Sketcher, unrolled

RANK = 22


def sketches(k: Sketcher) -> Iterator[Tiling]:
    short = [loop for loop in k.wide[1:] if CHANNELS < k.extents[loop] <= MOST_UNROLLED]
    if short and not (k.is_small or k.shared or k.long):
        yield k.tiling(unrolled(k.base, short[0], k.extents[short[0]], aligned=True), 128, 128)
    # A few sums of the same values, such as the bins of a small histogram, share their loads.
    for loop in k.wide if k.node.wrapped.partial and not (k.is_small or k.shared) else ():
        if CHANNELS < k.extents[loop] <= MOST_UNROLLED:
            yield k.tiling(unrolled(k.base, loop, k.extents[loop], aligned=True), 128, 128)
