"""Writes a Graph's estimates into a pipeline, so that they reach its library's metadata."""

from __future__ import annotations

import halide as hl

from autoschedule.frontend.copies import parameters
from autoschedule.ir.expr import Symbol
from autoschedule.ir.graph import Graph


def write_estimates(pipeline: hl.Pipeline, graph: Graph) -> None:
    known = parameters(pipeline)
    outputs = {output.name(): output for output in pipeline.outputs()}
    for index, param in enumerate(graph.params):
        if (value := graph.estimates.get(Symbol("param", index))) is not None:
            parameter = known[param.name]
            exact = hl.f64(value) if param.type.is_float else hl.i64(int(value))
            parameter.set_estimate(hl.cast(parameter.type(), exact))
    for index, func in enumerate(graph.funcs):
        for dim in range(len(func.dims)):
            low, extent = (graph.estimates.get(Symbol(k, index, dim)) for k in ("min", "extent"))
            if low is None or extent is None:
                continue
            if func.is_output:
                output = outputs[func.name]
                for buffer in output.output_buffers():
                    buffer.dim(dim).set_estimate(int(low), int(extent))
            elif func.kind == "input" and func.name in known:
                known[func.name].set_min_constraint_estimate(dim, hl.Expr(int(low)))
                known[func.name].set_extent_constraint_estimate(dim, hl.Expr(int(extent)))
