"""Gathers the facts about each dimension of a Func or an input, and the hints at its size."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import networkx as nx

from autoschedule.frontend.arguments import Buffer
from autoschedule.frontend.labels import Labels
from autoschedule.frontend.linker import Linker
from autoschedule.frontend.sizes import FIELDS, Hints
from autoschedule.frontend.source import SourceFunc
from autoschedule.ir.expr import Expr, Symbol, postorder
from autoschedule.ir.graph import Dim, Func


class DimReader:
    def __init__(self, linker: Linker, labels: Labels, hints: Hints) -> None:
        self._linker, self._labels, self._hints = linker, labels, hints

    def of_input(self, owner: int, buffer: Buffer) -> tuple[Dim, ...]:
        if all(extent > 0 for _, extent, _ in buffer.bound_shape):
            for dim, shape in enumerate(buffer.bound_shape):
                for kind, value in zip(FIELDS, shape, strict=True):
                    self._hints.observed[Symbol(kind, owner, dim)] = value
        dims = []
        for index, said in enumerate(buffer.dims):
            self._hint(Symbol("min", owner, index), [said.get("min_estimate")])
            self._hint(Symbol("extent", owner, index), [said.get("extent_estimate")])
            start, extent, stride = (self._fact([said.get(kind)]) for kind in FIELDS)
            dims.append(Dim(self._labels.of_loop(f"_{index}", index), start, extent, stride))
        return tuple(dims)

    def of_func(self, owner: int, func: SourceFunc, buffers: list[Buffer]) -> tuple[Dim, ...]:
        """`buffers` are those that it fills, if it is an output."""
        dims = []
        for index, var in enumerate(func.vars):
            # Of several calls, the last one holds.
            bounds = [bound for bound in reversed(func.bounds) if bound.var == var]
            estimates = [bound for bound in reversed(func.estimates) if bound.var == var]
            said = [buffer.dims[index] for buffer in buffers]
            facts = []
            for kind in FIELDS[:2]:
                hints = [getattr(each, kind) for each in estimates]
                hints += [each.get(f"{kind}_estimate") for each in said]
                self._hint(Symbol(kind, owner, index), hints)
                stated = [getattr(each, kind) for each in bounds] + [s.get(kind) for s in said]
                facts.append(self._fact(stated))
            # The buffers of a tuple have one shape, but each has strides of its own.
            strides = {self._fact([each.get("stride")]) for each in said}
            dims.append(
                Dim(
                    label=self._labels.of_loop(var, index),
                    min=facts[0],
                    extent=facts[1],
                    stride=strides.pop() if len(strides) == 1 else None,
                    realigned=any(bound.aligns for bound in bounds),
                )
            )
        return tuple(dims)

    def _hint(self, symbol: Symbol, exprs: Iterable[Expr | None]) -> None:
        self._hints.add(symbol, *(self._linker.size(expr) for expr in exprs if expr))

    def _fact(self, exprs: Iterable[Expr | None]) -> Expr | None:
        facts = [self._linker.size(expr) for expr in exprs if expr]
        return min(facts, key=lambda fact: fact.op != "const", default=None)


def without_cycles(funcs: Sequence[Func]) -> list[Func]:
    """Drops facts such as `min = min / 4 * 4`, so that substituting facts always ends."""
    edges = []
    for owner, func in enumerate(funcs):
        for index, dim in enumerate(func.dims):
            for kind in FIELDS:
                nodes = postorder([fact]) if (fact := getattr(dim, kind)) else ()
                edges += [(Symbol(kind, owner, index), n.value) for n in nodes if n.op == "symbol"]
    kept = list(funcs)
    if {user for user, _ in edges}.isdisjoint(used for _, used in edges):
        return kept  # This spares the first call of networkx, which is slow.
    uses: nx.DiGraph[Symbol] = nx.DiGraph(edges)
    for group in nx.strongly_connected_components(uses):
        for symbol in group:
            if len(group) > 1 or uses.has_edge(symbol, symbol):
                dims = list(kept[symbol.owner].dims)
                cleared: dict[str, Any] = {symbol.kind: None}
                dims[symbol.dim] = replace(dims[symbol.dim], **cleared)
                kept[symbol.owner] = replace(kept[symbol.owner], dims=tuple(dims))
    return kept
