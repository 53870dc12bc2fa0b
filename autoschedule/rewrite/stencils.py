"""Proposes two passes for a stencil with a term for each tap, if its weights are a product."""

from __future__ import annotations

from autoschedule.analysis.dag import Node
from autoschedule.analysis.gathers import feeding, gathered_indices
from autoschedule.ir.script import Rewrite
from autoschedule.rewrite.subject import Alternatives, Subject, reference

_FEWEST_TAPS = 16  # With fewer, a second pass saves too little arithmetic.


def propose(subject: Subject) -> Alternatives:
    graph, steps = subject.graph, []
    wide = {node: dims for node in subject.nodes if node.is_pure and (dims := _window(node))}
    indices = (at for func in range(len(graph.funcs)) for at in gathered_indices(graph, func))
    exact = feeding(graph, indices) if wide else set()
    for node, dims in wide.items():
        is_exact = subject.options.strict_float or node.id in exact
        steps.append(Rewrite("stencils", (reference(node.func),), 0, (*dims, int(is_exact))))
    return [steps]


def _window(node: Node) -> tuple[int, int] | None:
    """Returns the two dimensions along which the Func reads many points of another, if it does."""
    for _, access in node.reads[0]:
        moving = [
            at.loops[0] for at in access.indices if len(at.offsets) > 2 and len(at.loops) == 1
        ]
        if access.points >= _FEWEST_TAPS and len(set(moving)) > 1:
            return moving[0], moving[1]
    return None
