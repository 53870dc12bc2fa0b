"""Finds the indices that depend on data, and the Funcs that go into them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from autoschedule.analysis.summary import evaluation_order, loops_of
from autoschedule.ir.expr import Expr, postorder
from autoschedule.ir.graph import Graph


def gathered_indices(graph: Graph, func: int) -> list[Expr]:
    """Lists the indices of the Func's reads and stores that depend on something it has read."""
    stages = graph.funcs[func].stages
    reads = (node for stage in stages for node in postorder(stage.roots) if node.op == "read")
    placements = (*(stage.args for stage in stages), *(read.args for read in reads))
    return [index for place in placements for index in place if any(_reads(index))]


def feeding(graph: Graph, exprs: Iterable[Expr], *, through_clamps: bool = True) -> set[int]:
    """Finds the pure Funcs and inputs that go into these values. Halide bounds no other Funcs."""
    found, pending = set[int](), [*exprs]
    while pending:
        reads = (_reads if through_clamps else _unclamped_reads)(pending.pop())
        for func in {read.value[0] for read in reads} - found:
            if len(stages := graph.funcs[func].stages) <= 1:
                found.add(func)
                pending += (value for stage in stages for value in stage.values)
    return found


def read_by_the_host(graph: Graph) -> set[int]:
    """Finds the inputs of which one value goes into an index. Halide may load that on the CPU."""
    indices = [at for func in range(len(graph.funcs)) for at in gathered_indices(graph, func)]
    stages = (stage for func in feeding(graph, indices) for stage in graph.funcs[func].stages)
    exprs = (*indices, *(value for stage in stages for value in stage.values))
    points = (read for expr in exprs for read in _reads(expr) if not loops_of(read))
    return {func for func in feeding(graph, points) if graph.funcs[func].kind == "input"}


def _unclamped_reads(expr: Expr) -> Iterator[Expr]:
    """Yields the reads outside the first operand of every min(), where clamp() puts its value."""
    reached = {expr}
    for node in reversed(evaluation_order(expr)):
        if node in reached and node.op == "read":
            yield node
        elif node in reached:
            reached.update(node.args[node.op == "min" :])


def _reads(expr: Expr) -> Iterator[Expr]:
    return (node for node in evaluation_order(expr) if node.op == "read")
