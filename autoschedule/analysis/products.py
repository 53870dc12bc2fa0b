"""Finds the sums in which many points share each value that is read, as in a matrix product."""

from __future__ import annotations

import math
from collections.abc import Collection

from autoschedule.analysis.dag import Node

_FEWEST_STEPS = 32
_FEWEST_SHARERS = 16
_STAGED_STEPS = 16


def staged_steps(node: Node, stage: int) -> tuple[int, int]:
    """Returns an RVar, and how many of its steps are worth staging together.

    The short RVars inside it, such as a filter's taps, take all of theirs.
    """
    extents, taps = node.loop_extents[stage], 1
    *inner, last = range(len(node.extents), len(extents))
    for rvar in inner:
        is_short = taps * extents[rvar] <= 3 * _STAGED_STEPS and taps < _STAGED_STEPS
        if not is_short or rvar not in node.fixed_loops[stage]:
            last = rvar
            break
        taps *= extents[rvar]
    return last, 1 if taps >= _STAGED_STEPS else _STAGED_STEPS if taps < 4 else 4


def operands_of(node: Node, stage: int) -> list[int]:
    """Returns the Funcs that move with the update's RVars, if it is such a sum, and else none."""
    loops = node.func.stages[stage].loops
    return shared_reads(node, stage, [n for n, loop in enumerate(loops) if loop.dim is None])


def shared_reads(node: Node, stage: int, summed: Collection[int]) -> list[int]:
    """Returns the operands of the product that a sum over these loops of the stage would be."""
    extents = node.loop_extents[stage]
    pure = {n: extent for n, extent in enumerate(extents) if n not in summed}
    rvars = sum(1 << n for n in summed)
    reads = [(source, access) for source, access in node.reads[stage] if access.loops & rvars]
    sharers = (math.prod(e for n, e in pure.items() if not a.loops >> n & 1) for _, a in reads)
    is_long = math.prod(extents) >= _FEWEST_STEPS * math.prod(pure.values())
    is_product = is_long and len(reads) > 1 and min(sharers) >= _FEWEST_SHARERS
    return sorted({source for source, _ in reads}) if is_product else []
