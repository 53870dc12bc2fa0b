"""Proposes simplifying an RDom whose spelling hides a scan from the other rewrites."""

from __future__ import annotations

from autoschedule.analysis.summary import peel
from autoschedule.ir.expr import Expr
from autoschedule.rewrite.subject import Alternatives, Subject

_FEWEST_STEPS = 64


def propose(subject: Subject) -> Alternatives:
    return [
        [
            update.rewrite("ranges")
            for update in subject.updates()
            if update.steps >= _FEWEST_STEPS
            and any(_is_padded(loop.extent) for loop in update.stage.loops if loop.extent)
        ]
    ]


def _is_padded(extent: Expr) -> bool:
    core, offset = peel(extent)  # Halide simplifies max(n - 2, 0) to max(n, 2) - 2.
    if core and core.op == "max":
        return any(arg.op == "const" and arg.value == -offset for arg in core.args)
    return extent.op == "const" and bool(extent.value == 1)
