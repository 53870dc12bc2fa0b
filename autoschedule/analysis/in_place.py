"""Finds the outputs that a caller may write over an input, as in `x += y`.

A tile that shifts inwards computes some points twice, and the second time reads its own result.
"""

from __future__ import annotations

from functools import lru_cache

from autoschedule.analysis.conditions import Conditions
from autoschedule.analysis.dag import Node, StageDag
from autoschedule.analysis.summary import evaluation_order, loops_of, peel
from autoschedule.ir.expr import Expr, Symbol, postorder
from autoschedule.ir.graph import Graph, Stage
from autoschedule.ir.script import Condition

# A _Place gives each dimension of a Func the output's dimension that it is read along, or None.
_Place = tuple[int | None, ...]


def shifting_conditions(
    dag: StageDag, node: Node, dim: int, grain: int, tests_overlap: bool
) -> Conditions | None:
    """Requires that no tile of `grain` points shifts, or that the output overwrites no input."""
    if not node.func.is_output:
        return ()
    if not (inputs := overwritable_inputs(dag.graph, node.id, through_edges=True)):
        return ()
    if not tests_overlap or len(node.func.types) > 1:
        return None
    addresses = tuple(Symbol("address", buffer) for buffer in (node.id, *inputs))
    return (Condition(Symbol("extent", node.id, dim), "multiple of", grain, addresses),)


@lru_cache(maxsize=1 << 8)
def overwritable_inputs(graph: Graph, output: int, *, through_edges: bool) -> tuple[int, ...]:
    """Finds the inputs of the output's shape that its definition reads only at its own point.

    With `through_edges`, a clamped Var counts as the Var itself, which it may be within the buffer.
    """
    funcs = graph.funcs
    own: _Place = tuple(range(len(funcs[output].dims)))
    placements = {output: own}
    for index in (index for index in range(output, -1, -1) if index in placements):
        for stage in funcs[index].stages[: 1 if index == output else None]:
            for read in (node for node in postorder(stage.roots) if node.op == "read"):
                if (source := read.value[0]) != index:
                    dims = (_along(at, stage, through_edges) for at in read.args)
                    place = tuple(None if dim is None else placements[index][dim] for dim in dims)
                    pairs = zip(place, placements.get(source, place), strict=True)
                    placements[source] = tuple(a if a == b else None for a, b in pairs)
    sizes = {kind.bytes for kind in funcs[output].types}
    return tuple(
        index
        for index, func in enumerate(funcs)
        if func.kind == "input" and not func.embedded
        if placements.get(index) == own and func.types[0].bytes in sizes
    )


def _along(index: Expr, stage: Stage, through_edges: bool) -> int | None:
    """Returns the dimension of the stage's Func whose Var the index is."""
    core, offset = peel(index)
    if core is None or offset or len(loops := loops_of(core)) != 1:
        return None
    is_edge = through_edges and any(node.op in ("min", "max") for node in evaluation_order(core))
    return stage.loops[loops[0]].dim if core.op == "var" or is_edge else None
