"""Finds the reductions that may have no steps at run time, and the Funcs that may have no points.

CUDA refuses a grid with no blocks, and Halide aborts on a device buffer with no bytes.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from autoschedule.analysis import intervals
from autoschedule.analysis.bounds import Bounds
from autoschedule.analysis.intervals import Affine
from autoschedule.analysis.regions import Box
from autoschedule.analysis.summary import evaluation_order, loops_of
from autoschedule.ir.expr import BOOL, INT32, Expr, Symbol, postorder
from autoschedule.ir.graph import Stage
from autoschedule.ir.script import Condition

_Test: TypeAlias = tuple[Expr, bool]  # This is a select's condition, and the way that it comes out.
_OPPOSITES = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}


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
    # The rewrite `domain` hides such a predicate, and says the same by a promise.
    for promise in postorder(stage.values if stage.predicate else ()):
        if promise.operation == "unsafe_promise_clamped" and any(map(loops_of, promise.args[1:])):
            is_in_order = Expr("le", BOOL, promise.args[1:])
            if any(_least(room, bounds) < 1 for room in _rooms(is_in_order, loops, bounds)):
                found.append(EmptyCase(sum(1 << n for n in loops_of(promise.args[0])), None))
    return found


def narrowing(stage: Stage) -> Iterator[tuple[Expr, int]]:
    """Yields each part of the predicate by which Halide may shorten RVars, and a bit for each."""
    for condition in comparisons(stage.predicate):
        rvars = sum(1 << n for n in loops_of(condition) if stage.loops[n].dim is None)
        is_periodic = all(_is_remainder(side) or not loops_of(side) for side in condition.args)
        if rvars and not is_periodic and not any(map(_is_opaque, evaluation_order(condition))):
            yield condition, rvars


def dims_under_selects(
    stage: Stage, loops: Box, bounds: Bounds, empty: int
) -> dict[int, frozenset[int]]:
    """Gives, for each Func that the stage reads, the dimensions of which it may need nothing.

    Halide computes a Func only as far as the selects round its reads allow. `empty` has a bit for
    each of the stage's own loops that may have no steps for that reason.
    """
    if not empty and not _has_selects(stage):
        return {}
    masks, tests = dict.fromkeys(stage.roots, empty), defaultdict[Expr, set[_Test]](set)
    found: dict[int, frozenset[int]] = {}
    around = defaultdict[int, set[_Test]](set)
    for node in reversed([*postorder(stage.roots)]):
        for n, arg in enumerate(node.args):
            mask = masks[node]
            if node.op == "select" and n and _may_fail(node.args[0], n == 1, loops, bounds):
                mask |= sum(1 << loop for loop in loops_of(node.args[0]))
            if node.op == "select" and n:
                tests[arg].add((node.args[0], n == 1))
            masks[arg] = masks.get(arg, mask) & mask
            tests[arg] |= tests[node] if mask != empty else set()
        if node.op == "read":
            moving = ((d, loops_of(at)) for d, at in enumerate(node.args))
            dims = frozenset(d for d, own in moving if any(masks[node] >> n & 1 for n in own))
            found[node.value[0]] = found.get(node.value[0], dims) & dims
            around[node.value[0]] |= tests[node]
    # One of a select's two branches is always taken.
    both = {f for f, each in around.items() if any((c, not way) in each for c, way in each)}
    return {func: dims for func, dims in found.items() if empty or func not in both}


@lru_cache(maxsize=1 << 12)
def _has_selects(stage: Stage) -> bool:
    return any(node.op == "select" for node in postorder(stage.roots))


def _may_fail(test: Expr, way: bool, loops: Box, bounds: Bounds) -> bool:
    """Tests for a comparison that Halide can solve, and that may never come out that `way`."""
    if test.op == "not":
        return _may_fail(test.args[0], not way, loops, bounds)
    if test.op not in _OPPOSITES or test.args[0].type != INT32 or not loops_of(test):
        return False
    if any(_is_opaque(part) or _is_remainder(part) for part in evaluation_order(test)):
        return False
    wanted = test if way else Expr(_OPPOSITES[test.op], test.type, test.args)
    return any(_least(room, bounds) < 1 for room in _rooms(wanted, loops, bounds))


def _is_remainder(node: Expr) -> bool:
    is_mask = node.operation == "bitwise_and" and node.args[1].op == "const"
    return (node.op == "mod" and not loops_of(node.args[1])) or is_mask


def _is_opaque(node: Expr) -> bool:
    """Tests for an operation through which Halide cannot solve for an RVar."""
    return node.op == "read" or (node.op == "mul" and all(map(loops_of, node.args)))


def comparisons(predicate: Expr | None) -> Iterator[Expr]:
    """Yields the comparisons of integers that must all hold."""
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
