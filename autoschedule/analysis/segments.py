"""Finds the RVars that a `where` confines between two loaded values, as in a sparse matrix's row.

Halide trims such a loop to its segment. We take the segments to share out the RVar's range.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from autoschedule.analysis.emptiness import comparisons
from autoschedule.analysis.summary import evaluation_order, loops_of
from autoschedule.ir.expr import Expr
from autoschedule.ir.graph import Stage


def segments_of(stage: Stage) -> dict[int, frozenset[int]]:
    """Gives each such RVar the loops that pick its segment."""
    ends: dict[int, dict[bool, set[int]]] = defaultdict(dict)
    for test in (each for each in comparisons(stage.predicate) if each.op != "eq"):
        for n, (step, end) in enumerate((test.args, test.args[::-1])):
            serial = [loop for loop in loops_of(step) if not stage.loops[loop].parallel]
            # Threads, or an RVar further out, must pick the segment.
            inside = (k for k in loops_of(end) if not stage.loops[k].parallel and k <= serial[0])
            if len(serial) == 1 and _loads(end) > _loads(step) and not [*inside]:
                ends[serial[0]][(test.op in ("lt", "le")) == (n == 0)] = {*loops_of(end)}
    both = ((rvar, sides) for rvar, sides in ends.items() if len(sides) == 2)
    return {rvar: frozenset(sides[True] & sides[False]) for rvar, sides in both}


def steps_taken(stage: Stage, extents: Sequence[int]) -> tuple[int, ...]:
    """Returns the loops' `extents`, but the mean length of a segment for an RVar that has them."""
    found = [*extents]
    for rvar, picking in segments_of(stage).items():
        found[rvar] = -(-extents[rvar] // math.prod(extents[loop] for loop in picking))
    return tuple(found)


def _loads(value: Expr) -> bool:
    return any(node.op == "read" for node in evaluation_order(value))
