"""Proposes simplifying an RDom whose spelling hides a scan from the other rewrites."""

from __future__ import annotations

from autoschedule.analysis.summary import loops_of, peel
from autoschedule.ir.expr import Expr
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_STEPS = 64


def propose(subject: Subject) -> Alternatives:
    return [
        [
            update.rewrite("ranges")
            for update in subject.updates()
            if update.steps >= _FEWEST_STEPS
            and any(_is_padded(loop.extent) for loop in update.stage.loops if loop.extent)
            and not _is_flat_table(update)
        ]
    ]


def _is_flat_table(update: Update) -> bool:
    """Tests for a table with a side of one point. Its rewrites need an RVar for every side."""
    stored = {n for index in update.stage.args for n in loops_of(index)}
    rvars = [update.stage.loops[n] for n in stored if update.stage.loops[n].dim is None]
    moves = {n for offsets in update.offsets or () for n, offset in enumerate(offsets) if offset}
    has_unit = any(
        loop.extent and loop.extent.op == "const" and loop.extent.value == 1 for loop in rvars
    )
    return has_unit and len(moves) > 1 and len(rvars) > 2


def _is_padded(extent: Expr) -> bool:
    core, offset = peel(extent)  # Halide simplifies max(n - 2, 0) to max(n, 2) - 2.
    if core and core.op == "max":
        return any(arg.op == "const" and arg.value == -offset for arg in core.args)
    return extent.op == "const" and bool(extent.value == 1)
