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
    if k.is_small or k.shared:
        return
    short = [loop for loop in k.wide if CHANNELS < k.extents[loop] <= MOST_UNROLLED]
    outer = [] if k.long else [loop for loop in short if loop != k.wide[0]][:1]
    # A few sums of the same values, such as the bins of a small histogram, share their loads.
    sums = short if k.node.wrapped.partial else []
    for loop in (*outer, *sums):
        yield k.tiling(unrolled(k.base, loop, k.extents[loop], aligned=True), 128, 128)
