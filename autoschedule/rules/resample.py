"""With an index such as x / 2, aligned tiles make the remainders constants."""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule.backends.backend import WARP
from autoschedule.kernel.draft import Tiling
from autoschedule.rules.sketcher import Sketcher, unrolled

RANK = 30
_CELLS = {4, 8}  # A thread may take a whole column of a cell of such a height.


def sketches(k: Sketcher) -> Iterator[Tiling]:
    if has_parities(k) and not k.is_small:
        plan = k.base
        for loop in k.wide[:2]:
            plan = unrolled(plan, loop, 2, aligned=True)
        yield k.tiling(plan, 128, WARP)
    if (cell := max(_divisors(k) & _CELLS, default=0)) and k.has_columns:
        yield k.tiling(unrolled(k.base, k.wide[1], cell, aligned=True), 128, 2 * WARP)


def has_parities(k: Sketcher) -> bool:
    return any(divisor % 2 == 0 for divisor in _divisors(k))


def _divisors(k: Sketcher) -> set[int]:
    nodes = (k.node, *(k.dag.nodes[func] for func in k.group.funcs))
    return {n for node in nodes for summary in node.summaries for _, n in summary.divisors}
