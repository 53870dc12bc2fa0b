"""Finds the Params and short extents that decide how much of a Func a block needs.

Shared memory is safe only while they stay near their estimates, so the fast path asks for that.
"""

from __future__ import annotations

import math
from collections.abc import Collection

from autoschedule.ir.expr import Symbol
from autoschedule.ir.graph import Graph
from autoschedule.ir.script import Condition

SHORT = 16  # So short an extent counts taps or channels, and seldom differs from its estimate.
_MARGIN = 1.2
_SLACK = 1.125
_SMALLEST, _LARGEST = 2**-12, 2**20  # Powers of two between these are short in decimal.

Ranges = tuple[tuple[Symbol, float, float], ...]


def size_params(graph: Graph) -> list[Symbol]:
    def qualifies(symbol: Symbol, value: float) -> bool:
        if symbol.kind != "param":
            return symbol.kind == "extent" and value <= SHORT
        kind = graph.params[symbol.owner].type
        if kind.is_float:
            return kind.bits >= 32 and _SMALLEST <= value <= _LARGEST
        return kind.bits > 1 and abs(value) <= _LARGEST

    return sorted(symbol for symbol, value in graph.estimates.items() if qualifies(symbol, value))


def lengths(graph: Graph) -> list[Symbol]:
    """Lists the long extents and the mins, which are worth bounding only for scans and tables."""
    found = graph.estimates.items()
    return sorted(s for s, n in found if s.kind == "min" or (s.kind == "extent" and n > SHORT))


def ranges(graph: Graph, symbols: Collection[Symbol], *, exact: bool) -> Ranges:
    """Pins integers at their estimates. Unless `exact`, floats lie between two powers of two."""
    found = []
    for symbol in symbols:
        low = high = graph.estimates[symbol]
        if not exact and symbol.kind == "param" and graph.params[symbol.owner].type.is_float:
            low = 2.0 ** math.floor(math.log2(low / _MARGIN))
            high = 2.0 ** math.ceil(math.log2(high * _MARGIN))
        elif not exact and symbol.kind == "extent" and high > SHORT:
            low, high = 1, int(high * _SLACK)
        found.append((symbol, low, high))
    return tuple(found)


def conditions_of(limits: Ranges) -> set[Condition]:
    conditions = set()
    for symbol, low, high in limits:
        ends = [Condition(symbol, ">=", low), Condition(symbol, "<=", high)]
        conditions.update(ends if low < high else [Condition(symbol, "==", int(low))])
    return conditions
