"""Proposes an inverse square root in place of a division, where arithmetic is the bottleneck."""

from __future__ import annotations

from autoschedule.analysis.gathers import feeding, gathered_indices
from autoschedule.ir.expr import Expr, postorder
from autoschedule.ir.script import Rewrite
from autoschedule.rewrite.subject import Alternatives, Subject, reference


def propose(subject: Subject) -> Alternatives:
    # Only CUDA's inverse square root is known to be as accurate as the division.
    if subject.options.strict_float or subject.device.backend.prints_source:
        return []
    if not any(cost.bottleneck == "issue" for cost in subject.costs):
        return []
    graph = subject.graph
    indices = (at for func in range(len(graph.funcs)) for at in gathered_indices(graph, func))
    exact = feeding(graph, indices)
    return [
        [
            Rewrite("inverse_roots", (reference(node.func),))
            for node in subject.nodes
            if node.id not in exact
            and any(map(_divides, postorder(v for s in node.func.stages for v in s.values)))
        ]
    ]


def _divides(node: Expr) -> bool:
    return node.op == "div" and node.args[1].op == "call" and node.args[1].value == "sqrt_f32"
