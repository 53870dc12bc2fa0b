"""Proposes simplifying an RDom whose spelling hides its form from the other rewrites."""

from __future__ import annotations

from autoschedule.analysis.summary import loops_of, peel
from autoschedule.ir.expr import Expr
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_STEPS = 64


def propose(subject: Subject) -> Alternatives:
    found = (each for each in subject.updates() if _is_obscure(each) and not _is_flat_table(each))
    return [[update.rewrite("ranges") for update in found]]


def _is_obscure(update: Update) -> bool:
    """A unit dimension keeps even a short reduction from joining its siblings."""
    extents = [loop.extent for loop in update.stage.loops if loop.extent]
    has_floor = update.steps >= _FEWEST_STEPS and any(map(_has_floor, extents))
    return has_floor or (update.steps > 1 and any(map(_is_unit, extents)))


def _is_flat_table(update: Update) -> bool:
    """Tests for a table with a side of one point. Its rewrites need an RVar for every side."""
    stored = {n for index in update.stage.args for n in loops_of(index)}
    rvars = [update.stage.loops[n] for n in stored if update.stage.loops[n].dim is None]
    moves = {n for offsets in update.offsets or () for n, offset in enumerate(offsets) if offset}
    has_unit = any(loop.extent and _is_unit(loop.extent) for loop in rvars)
    return has_unit and len(moves) > 1 and len(rvars) > 2


def _has_floor(extent: Expr) -> bool:
    core, offset = peel(extent)  # Halide simplifies max(n - 2, 0) to max(n, 2) - 2.
    if core and core.op == "max":
        return any(arg.op == "const" and arg.value == -offset for arg in core.args)
    return False


def _is_unit(extent: Expr) -> bool:
    return extent.op == "const" and bool(extent.value == 1)
