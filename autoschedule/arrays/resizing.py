"""Predicts a schedule's time at other sizes than those that it was made for."""

from __future__ import annotations

from dataclasses import replace

from autoschedule.database.plans import STALE
from autoschedule.ir.expr import Symbol
from autoschedule.ir.graph import Graph
from autoschedule.report.origin import Origin
from autoschedule.scheduler import realize_plan


def predicted_at(origin: Origin, sizes: Graph) -> float | None:
    """Returns microseconds at the estimates of `sizes`, or None if the fast paths fail there."""
    if (solution := origin.solution()) is None:
        return None
    graph = _with_estimates_of(solution.draft.dag.graph, sizes)
    try:
        return realize_plan(graph, origin.device, origin.options, solution.plan).predicted_us
    except STALE:
        return None


def _with_estimates_of(graph: Graph, sizes: Graph) -> Graph:
    """Copies the estimates from a Graph that has the same inputs, outputs and Params."""
    buffers = {f.name: n for n, f in enumerate(graph.funcs) if f.kind == "input" or f.is_output}
    params = {param.name: n for n, param in enumerate(graph.params)}
    estimates: dict[Symbol, float] = dict(graph.estimates)
    for symbol, value in sizes.estimates.items():
        if symbol.kind == "param":
            owner = params.get(sizes.params[symbol.owner].name)
        else:
            owner = buffers.get(sizes.funcs[symbol.owner].name)
        if owner is not None:
            estimates[symbol._replace(owner=owner)] = value
    funcs = list(graph.funcs)
    for other in sizes.funcs:
        if (n := buffers.get(other.name)) is not None:
            dims = zip(funcs[n].dims, other.dims, strict=True)
            funcs[n] = replace(
                funcs[n], dims=tuple(replace(a, estimate=b.estimate) for a, b in dims)
            )
    return replace(graph, funcs=tuple(funcs), estimates=estimates)
