"""Finds the reads whose region Halide narrows by the condition of a select round them."""

from __future__ import annotations

from functools import lru_cache

from autoschedule.analysis.dag import Node
from autoschedule.analysis.summary import evaluation_order, loops_of
from autoschedule.ir.expr import COMPARISONS, Expr, postorder

_CHANNELS = 4  # Along a loop that is fixed and this short, every size is a constant anyway.
_UNSOLVED = ("read", "mod")  # Halide cannot solve a comparison of these for its Var.


@lru_cache(maxsize=1 << 12)
def selected_funcs(node: Node, stage: int) -> frozenset[int]:
    """Returns the Graph's Funcs that the stage reads along a loop which a select tests."""
    found, extents = set[int](), node.loop_extents[stage]
    short = {loop for loop in node.fixed_loops[stage] if extents[loop] <= _CHANNELS}
    for select in postorder(node.func.stages[stage].roots):
        if select.op == "select":
            tested = _tested(select.args[0]) - short
            reads = (part for part in postorder(select.args[1:] if tested else ()))
            found.update(r.value[0] for r in reads if r.op == "read" and tested & {*loops_of(r)})
    return frozenset(found)


def _tested(condition: Expr) -> set[int]:
    tests = (p for p in evaluation_order(condition) if p.op in COMPARISONS)
    solved = (t for t in tests if not any(part.op in _UNSOLVED for part in evaluation_order(t)))
    return {loop for test in solved for loop in loops_of(test)}
