"""Finds where a Func may be computed past its region without asking more of any input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from autoschedule.analysis.bounds import Bounds
from autoschedule.analysis.emptiness import narrowing
from autoschedule.analysis.summary import PASS_THROUGH, Index, Summary, evaluation_order, loops_of
from autoschedule.ir.expr import Expr, Symbol
from autoschedule.ir.graph import Graph

# An Exposure holds each (buffer, dimension) to which a Func's dimension is handed on unchanged.
# None stands for a limit that no clamp further out can keep.
Exposure: TypeAlias = frozenset[tuple[int, int] | None]
_UNSAFE: Exposure = frozenset({None})


def safe_dimensions(
    graph: Graph, summaries: Sequence[Sequence[Summary]], bounds: Bounds
) -> list[tuple[bool, ...]]:
    """Says for each Func and dimension whether every read that grows with it is clamped."""
    exposures: list[list[Exposure]] = []
    positional: set[int] = set()  # These pure Funcs, if inlined, have values that grow with Vars.
    for index, func in enumerate(graph.funcs):
        if len(func.stages) == 1 and any(_moving(v, positional) for v in func.stages[0].values):
            positional.add(index)
        if func.kind == "input":
            exposures.append([frozenset({(index, d)}) for d in range(len(func.dims))])
            continue
        theirs = func.kind == "extern" or func.scheduled in ("hand", "pinned") or func.has_wrappers
        # A promise about real data does not hold for the garbage past a producer's region.
        promises = any("unsafe_promise_clamped" in summary.calls for summary in summaries[index])
        fixed = theirs or promises or func.is_output or func.host_only
        own = [_UNSAFE if fixed or dim.is_bounded else frozenset() for dim in func.dims]
        for stage, summary in zip(func.stages, summaries[index], strict=True):
            # Past its region, a stored Func holds garbage, which must not choose where to store.
            keys = (n for arg in stage.args for n in evaluation_order(arg) if n.op == "read")
            for d in {stage.loops[loop].dim for key in keys for loop in loops_of(key)}:
                if d is not None:
                    own[d] |= _UNSAFE
            narrowed = [(rvars, loops_of(test)) for test, rvars in narrowing(stage)]
            for access in summary.reads:
                for exposed, at in zip(exposures[access.func], access.indices, strict=True):
                    if exposed and at.core and not _confined(at, exposed, bounds):
                        plain = at.core.op == "var" and at.offsets == {0}
                        for loop in _moving(at.core, positional):
                            if (d := stage.loops[loop].dim) is not None:
                                own[d] |= exposed if plain else _UNSAFE
                            # An RVar that a predicate compares with a Var reaches as far as that.
                            for n in (n for bits, by in narrowed if bits >> loop & 1 for n in by):
                                if (d := stage.loops[n].dim) is not None:
                                    own[d] |= _UNSAFE
        exposures.append(own)
    return [tuple(not exposed for exposed in own) for own in exposures]


def _moving(expr: Expr, positional: set[int]) -> set[int]:
    """Returns the loops that the expression's bounds depend on."""
    return {
        loop
        for node in evaluation_order(expr)
        if node.op == "var" or (node.op == "read" and node.value[0] in positional)
        for loop in loops_of(node)
    }


def _confined(index: Index, exposed: Exposure, bounds: Bounds) -> bool:
    if index.core is None or index.offsets != {0}:
        return False
    return all(limit is not None and _clamped(index.core, limit, bounds) for limit in exposed)


def _clamped(expr: Expr, limit: tuple[int, int], bounds: Bounds) -> bool:
    if expr.operation in PASS_THROUGH:
        return _clamped(expr.args[0], limit, bounds)
    if expr.op == "select":
        return all(_clamped(branch, limit, bounds) for branch in expr.args[1:])
    if expr.op != "max" or expr.args[0].op != "min":
        return False
    first, last = expr.args[1], expr.args[0].args[1]
    if any(node.op in ("var", "read") for end in (first, last) for node in evaluation_order(end)):
        return False
    buffer = bounds.covering(*(bounds.symbol(Symbol(kind, *limit)) for kind in ("min", "extent")))
    return bounds.of(first).min == buffer.min and bounds.of(last).max == buffer.max
