"""Finds the reductions that may have no steps at run time.

CUDA refuses a grid with no blocks, and Halide aborts on a device buffer with no bytes.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from autoschedule.analysis import intervals
from autoschedule.analysis.bounds import Bounds
from autoschedule.analysis.intervals import Affine
from autoschedule.analysis.regions import Box
from autoschedule.analysis.summary import evaluation_order, loops_of
from autoschedule.ir.expr import Expr, Symbol
from autoschedule.ir.graph import Stage
from autoschedule.ir.script import Condition


class EmptyCase(NamedTuple):
    """Describes one way for a stage to have no steps."""

    loops: int  # This has a bit for each RVar whose range is then empty.
    when: Condition | None  # A branch on this is sure to make Halide drop the loop.
    of_extent: bool = False  # An RVar's extent is the cause, and not the predicate.

    @property
    def unless(self) -> Condition | None:
        if self.when is None:
            return None
        below = self.when.relation == "<="
        value = self.when.value + (1 if below else -1)
        return Condition(self.when.symbol, ">=" if below else "<=", value)


def empty_cases(stage: Stage, loops: Box, bounds: Bounds) -> list[EmptyCase]:
    found = []
    for n, loop in enumerate(stage.loops):
        if loop.extent is not None and (steps := bounds.of(loop.extent)).floor < 1:
            found.append(EmptyCase(1 << n, _when_below_one(steps.max, bounds), of_extent=True))
    for condition, rvars in narrowing(stage):
        for room in _rooms(condition, loops, bounds):
            if _least(room, bounds) < 1:
                found.append(EmptyCase(rvars, None))
    return found


def narrowing(stage: Stage) -> Iterator[tuple[Expr, int]]:
    """Yields each part of the predicate by which Halide may shorten RVars, and a bit for each."""
    for condition in _conjuncts(stage.predicate):
        rvars = sum(1 << n for n in loops_of(condition) if stage.loops[n].dim is None)
        is_periodic = all(_is_remainder(side) or not loops_of(side) for side in condition.args)
        if rvars and not is_periodic and not any(map(_is_opaque, evaluation_order(condition))):
            yield condition, rvars


def _is_remainder(node: Expr) -> bool:
    is_mask = node.operation == "bitwise_and" and node.args[1].op == "const"
    return (node.op == "mod" and not loops_of(node.args[1])) or is_mask


def _is_opaque(node: Expr) -> bool:
    """Tests for an operation through which Halide cannot solve for an RVar."""
    return node.op == "read" or (node.op == "mul" and all(map(loops_of, node.args)))


def _conjuncts(predicate: Expr | None) -> Iterator[Expr]:
    pending = [predicate] if predicate else []
    while pending:
        node = pending.pop()
        if node.op == "and" or (node.op == "call" and node.value == "likely"):
            pending += node.args
        elif node.op in ("lt", "le", "gt", "ge", "eq") and not node.args[0].type.is_float:
            yield node


def _rooms(comparison: Expr, loops: Box, bounds: Bounds) -> Iterator[Affine]:
    """Yields values that are at least 1 whenever some step meets the comparison."""
    left, right = (bounds.of(side, loops) for side in comparison.args)
    slack = comparison.op in ("le", "ge", "eq")
    for ops, low, high in ((("lt", "le", "eq"), left, right), (("gt", "ge", "eq"), right, left)):
        if comparison.op in ops:
            room = intervals.add(high, intervals.scale(low, -1)).shifted(slack, slack).max
            if math.isfinite(room.high):
                yield room


def _least(form: Affine, bounds: Bounds) -> float:
    least = form.high
    for unknown, factor in form.terms:
        span = bounds.symbol(unknown) if isinstance(unknown, Symbol) else intervals.somewhere()
        least += factor * (span.floor if factor > 0 else span.ceiling)
    return least


def _when_below_one(form: Affine, bounds: Bounds) -> Condition | None:
    if len(form.terms) != 1 or not math.isfinite(form.high):
        return None
    ((symbol, factor),) = form.terms
    if not isinstance(symbol, Symbol) or not bounds.is_integer(symbol):
        return None
    edge = (1 - form.high) / factor
    if factor > 0:
        return Condition(symbol, "<=", math.ceil(edge - 1e-6) - 1)
    return Condition(symbol, ">=", math.floor(edge + 1e-6) + 1)
