"""Finds the conditions on a run's buffers and Params under which a loop has some property.

Each function returns the Conditions to specialize on: none if the property always holds, and None
if no condition would make it sure.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeAlias

from autoschedule.analysis.dag import Node, StageDag
from autoschedule.analysis.intervals import Affine, Interval
from autoschedule.analysis.size_params import SHORT
from autoschedule.ir.expr import Symbol, postorder
from autoschedule.ir.graph import Loop
from autoschedule.ir.script import Condition

Conditions: TypeAlias = tuple[Condition, ...]

_STRONGER: dict[str, Callable[[Any, Any], float]] = {
    ">=": max,
    "<=": min,
    "==": max,
    "multiple of": math.lcm,
}


def _only_term(form: Affine, kind: str) -> tuple[Symbol, float] | None:
    if len(form.terms) != 1:
        return None
    ((symbol, factor),) = form.terms
    return (symbol, factor) if isinstance(symbol, Symbol) and symbol.kind == kind else None


def at_least(span: Interval, count: int, kind: str = "extent") -> Conditions | None:
    """Requires `count` points or more. The extent may depend on one Symbol, of the given `kind`."""
    if span.widths[0] >= count:
        return ()
    extent = span.extent
    term = _only_term(extent, kind)
    if term is None or term[1] <= 0 or math.isinf(extent.low):
        return None
    # A stencil's halo is not relied on, since Halide may simplify the taps away.
    return (Condition(term[0], ">=", math.ceil((count - min(extent.low, 0)) / term[1])),)


def at_most(span: Interval, count: int) -> Conditions | None:
    if span.widths[1] <= count:
        return ()
    extent = span.extent
    term = _only_term(extent, "extent")
    if term is None or term[1] <= 0 or math.isinf(extent.high):
        return None
    # Half the room is left for regions that are rounded up further down the pipeline.
    room = count if extent.high == 0 and term[1] == 1 else count // 2
    limit = (room - extent.high) / term[1]
    if limit >= 2**31 - 1:
        return ()
    return (Condition(term[0], "<=", int(limit)),) if limit >= 1 else None


def multiple(span: Interval, estimate: int, count: int) -> Conditions | None:
    """Requires the extent to be a multiple of `count`, which its estimate must be too."""
    if estimate % count:
        return None
    if count == 1 or span.widths[0] == span.widths[1] == estimate:
        return ()
    extent = span.extent
    term = _only_term(extent, "extent")
    if term is None or term[1] != 1 or not extent.exact or extent.low:
        return None
    return (Condition(term[0], "multiple of", count),)


def pinned(dag: StageDag, form: Affine) -> Conditions | None:
    """Requires the form to have the value that the estimates give it."""
    estimates = dag.graph.estimates
    symbols = sorted(symbol for symbol, _ in form.terms if isinstance(symbol, Symbol))
    if not form.exact or len(symbols) < len(form.terms):
        return None
    is_integer = dag.analysis.proven.is_integer
    if not all(symbol in estimates and is_integer(symbol) for symbol in symbols):
        return None
    return tuple(Condition(symbol, "==", int(estimates[symbol])) for symbol in symbols)


def pinning(dag: StageDag, rvar: Loop) -> Conditions | None:
    """Requires the RVar's range to be as estimated, if only Params and short extents set it."""
    nodes = list(postorder(end for end in (rvar.min, rvar.extent) if end))
    symbols = {node.value for node in nodes if node.op == "symbol"}
    estimates = dag.graph.estimates
    extents = {(s.owner, s.dim) for s in estimates if s.kind == "extent" and estimates[s] <= SHORT}
    if any(s.kind != "param" and (s.owner, s.dim) not in extents for s in symbols):
        return None
    return pinned(dag, Affine(frozenset((symbol, 1) for symbol in symbols), 0, 0))


def tail_free(dag: StageDag, node: Node, stage: int) -> Conditions | None:
    """Requires every part of an rfactor to have work, so that merging them needs no predicate."""
    needs = []
    for span, count in node.tail_free_from.get(stage, ()):
        param = _only_term(span.extent, "param")
        is_whole = param is not None and dag.analysis.proven.is_integer(param[0])
        needs.append(at_least(span, count, "param" if is_whole else "extent"))
    conditions = tuple(condition for need in needs for condition in need or ())
    return conditions if needs and None not in needs and holds(dag, conditions) else None


def vector_conditions(source: Node, lanes: int) -> Conditions | None:
    """Requires every row of the buffer to start at a multiple of `lanes` values."""
    dims = source.func.dims
    dense = dims[0].stride
    if dense is None or dense.op != "const" or dense.value != 1:
        return None
    conditions = []
    fields = [(Symbol("min", source.id), dims[0].min)]
    fields += [(Symbol("stride", source.id, d), dims[d].stride) for d in range(1, len(dims))]
    for symbol, known in fields:
        if known is None or known.op != "const":
            conditions.append(Condition(symbol, "multiple of", lanes))
        elif known.value % lanes:
            return None
    if len(dims) > 1 and conditions and source.extents[0] % lanes:
        return None
    return tuple(conditions)


def strongest(conditions: set[Condition]) -> Conditions:
    """Returns the conditions in a fixed order, without those that the others imply."""
    kept: dict[tuple[Symbol, str], Condition] = {}
    either = {condition for condition in conditions if condition.unless_apart}
    for condition in conditions - either:
        other = kept.get((condition.symbol, condition.relation), condition).value
        value = _STRONGER[condition.relation](other, condition.value)
        kept[condition.symbol, condition.relation] = replace(condition, value=value)
    needed = (kept[key] for key in sorted(kept) if key[1] == "==" or (key[0], "==") not in kept)
    return (*needed, *sorted(either, key=lambda condition: condition.symbol))


def holds(dag: StageDag, conditions: Iterable[Condition]) -> bool:
    """Tests that a run at the estimates meets all of the conditions."""
    for condition in conditions:
        value = dag.graph.estimates.get(condition.symbol)
        if value is None or condition.unless_apart:
            continue
        if condition.relation == "multiple of":
            met = value % condition.value == 0
        else:
            room = value - condition.value
            met = {">=": room >= 0, "<=": room <= 0}.get(condition.relation, room == 0)
        if not met:
            return False
    return True
