"""Finds the indices whose bounds Halide would take minutes to simplify, or would find too loosely.

Its bounds on a product of two Vars mention each of theirs four times. Inlining puts one index into
another, so the bounds grow exponentially. Halide simplifies them again for each part of the index
wherever it trims a serial loop to the steps that a guard lets through.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from autoschedule.analysis.dag import StageDag
from autoschedule.analysis.summary import PASS_THROUGH, evaluation_order, loops_of
from autoschedule.backends import quirks
from autoschedule.ir.expr import Expr
from autoschedule.kernel.groups import Group

# The bounds of one index may mention those of the kernel's loops so often.
_MOST = 24
_MOST_TRIMMED = 8  # This is the limit in a loop that Halide trims, where each unrolled point adds.


def is_tangled(dag: StageDag, group: Group) -> bool:
    return _worst(dag, group)[0] > _MOST_TRIMMED and quirks.TANGLED_BOUNDS.applies()


def may_be_untangled(dag: StageDag, group: Group) -> bool:
    """Says whether the kernel's indices are badly tangled, and storing a member would help."""
    most, may_be_cut = _worst(dag, group)
    return most > _MOST and may_be_cut


@lru_cache(maxsize=1 << 10)
def shares_a_quotient(dag: StageDag, group: Group) -> bool:
    """Says whether a shared Func is read, even through others, at a quotient by a varying value.

    Halide may drop the clamp round such an index as needless, and then bound it by the dividend
    and its negation. No estimate of the shared buffer's size would be safe.
    """
    reached: set[int] = set()
    for func, stage in group.stages(dag):
        for source, access in dag.nodes[func].reads[stage]:
            parts = (n for at in access.indices if at.core for n in evaluation_order(at.core))
            if func in reached or any(n.op == "div" and loops_of(n.args[1]) for n in parts):
                reached.add(source)
    return not reached.isdisjoint(group.shared)


@lru_cache(maxsize=1 << 10)
def _worst(dag: StageDag, group: Group) -> tuple[int, bool]:
    """Returns the most mentions in any index, and whether storing a member would make fewer."""
    most, may_be_cut = 1, False
    reached: dict[int, list[int]] = {}
    for func, stage in group.stages(dag):
        node = dag.nodes[func]
        outer = [] if func in group.shared else reached.get(func, [])
        may_be_cut |= max(outer, default=1) > 1 and dag.is_movable(func)
        loops = node.func.stages[stage].loops
        given = tuple(outer[loop.dim] if outer and loop.dim is not None else 1 for loop in loops)
        for source, access in node.reads[stage]:
            found = [_mentions(at.core, given) if at.core else 0 for at in access.indices]
            reached[source] = [*map(max, found, reached.get(source, found))]
            most = max([most, *found])
    return most, may_be_cut


@lru_cache(maxsize=1 << 12)
def _mentions(index: Expr, loops: Sequence[int]) -> int:
    counts: dict[Expr, int] = {}
    # Halide's bounds on a boundary condition's select are simple, and it leaves floats alone.
    is_edge = any(node.value in PASS_THROUGH for node in evaluation_order(index))
    for node in evaluation_order(index):
        args = [] if node.op == "read" else [counts[arg] for arg in node.args]
        counts[node] = loops[node.value] if node.op == "var" else max(args, default=0)
        if node.type.is_float or is_edge:
            continue
        if node.op in ("mul", "div") and all(args):
            counts[node] = 4 * sum(args)
        elif node.op == "select" or node.value == "abs":
            counts[node] = sum(args) * (1 if node.op == "select" else 2)
    return counts[index]
