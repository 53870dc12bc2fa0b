"""Gathers what is known of a Graph before any decision is made."""

from __future__ import annotations

import math
from collections.abc import Iterator

from autoschedule.analysis import intervals
from autoschedule.analysis.bounds import Blindness, Bounds
from autoschedule.analysis.overcompute import safe_dimensions
from autoschedule.analysis.regions import Box, Region, merge, root_regions, touched
from autoschedule.analysis.size_params import Ranges
from autoschedule.analysis.summary import Access, evaluation_order, summarize
from autoschedule.backends import quirks
from autoschedule.errors import ScheduleError
from autoschedule.ir.expr import Expr
from autoschedule.ir.graph import Func, Graph

_MONOTONIC_IF_POSITIVE = ("sqrt_f32", "sqrt_f64", "log_f32", "log_f64")
_MOST_COORDINATES = 100  # Bounds are worked out by recursion through this many Funcs at most.


class Analysis:
    def __init__(self, graph: Graph, *, blind: Blindness = Blindness.NONE) -> None:
        self.graph = graph
        self.summaries = [
            tuple(summarize(stage, index) for stage in func.stages)
            for index, func in enumerate(graph.funcs)
        ]
        self._blind = blind
        # These Funcs work out an index, whose range Halide knows only if they are inlined.
        self.coordinates: set[int] = set()
        unbounded = self._estimate()
        if unbounded and (found := self._coordinate_funcs()):
            self.coordinates = found
            if len(self._estimate()) == len(unbounded):  # The indices depend on data after all.
                self.coordinates = set()
            unbounded = self._estimate()
        for producer, (reader, dim) in unbounded.items():
            if not _may_inline(graph.funcs[producer]):
                raise ScheduleError(
                    f"{graph.funcs[reader].name} reads {graph.funcs[producer].name} at an index "
                    f"that has no bounds (dimension {dim}); wrap that index, or the value it is "
                    "computed from, in clamp(index, min, max)"
                )
        self.proven = self._bounds(estimated=False)
        self.regions = root_regions(graph, self.summaries, self.proven)
        self.safe = safe_dimensions(graph, self.summaries, self.proven)
        # These Funcs can have no buffer.
        self.inlined = {*unbounded} | self.coordinates | self._past_their_bounds()
        self._narrowed = {Ranges(): (self.proven, self.regions)}

    def within(self, limits: Ranges) -> tuple[Bounds, list[Region]]:
        """Returns the bounds and regions that hold while some Symbols keep to these limits."""
        if limits not in self._narrowed:
            bounds = self._bounds(estimated=False, limits=limits)
            self._narrowed[limits] = bounds, root_regions(self.graph, self.summaries, bounds)
        return self._narrowed[limits]

    def _accesses(self, func: int) -> Iterator[tuple[Access, Box]]:
        """Yields each of the Func's accesses, with the estimated ranges of the loops round it."""
        for stage, loops in zip(self.summaries[func], self.estimates[func].loops, strict=True):
            yield from ((access, loops) for access in stage.reads)

    def _bounds(self, *, estimated: bool, limits: Ranges = ()) -> Bounds:
        inlined, blind = self.coordinates, self._blind
        return Bounds(self.graph, estimated=estimated, limits=limits, inlined=inlined, blind=blind)

    def _estimate(self) -> dict[int, tuple[int, int]]:
        """Returns the Funcs whose regions Halide cannot infer, with a reader and a dimension."""
        self.expected = self._bounds(estimated=True)
        self.estimates = root_regions(self.graph, self.summaries, self.expected)
        unbounded: dict[int, tuple[int, int]] = {}
        for index in reversed(range(len(self.graph.funcs))):
            if index not in unbounded and not _is_finite(self.estimates[index]):
                continue  # Only an extern stage knows this Func's size.
            for access, loops in self._accesses(index):
                box = touched(access.indices, loops, self.expected)
                wild = [d for d, span in enumerate(box) if math.isinf(span.widths[1])]
                producer = self.graph.funcs[access.func]
                is_at_risk = _may_inline(producer) and quirks.NEGATIVE_ROOT.applies()
                if wild or (is_at_risk and self._is_misjudged(access, loops)):
                    unbounded.setdefault(access.func, (index, min(wild, default=0)))
        return unbounded

    def _is_misjudged(self, access: Access, loops: Box) -> bool:
        """Tests if Halide would bound the index by the root or logarithm of a negative number.

        It does not see that `d * d` is positive, and makes a buffer of any size from the NaN.
        """
        pending, seen = [(at.core, loops) for at in access.indices if at.core], set[Expr]()
        while pending:
            index, box = pending.pop()
            for node in set(evaluation_order(index)) - seen:
                seen.add(node)
                if node.op == "call" and node.value in _MONOTONIC_IF_POSITIVE:
                    span = self.expected.of(node.args[0], box)
                    if -math.inf < span.floor < 0 and span.ceiling < math.inf:
                        return True
                if node.op == "read" and len(stages := self.graph.funcs[node.value[0]].stages) == 1:
                    place = tuple(self.expected.of(arg, box) for arg in node.args)
                    pending.append((stages[0].values[node.value[1]], place))
        return False

    def _coordinate_funcs(self) -> set[int]:
        """Finds the pure Funcs and inputs without whose values some index would have no bounds."""
        funcs, found = self.graph.funcs, set[int]()
        pending = [
            (at.core, loops)
            for func in range(len(funcs))
            for access, loops in self._accesses(func)
            for at in access.indices
            if at.core
        ]
        while pending:
            index, loops = pending.pop()
            if math.isfinite(self.expected.of(index, loops).widths[1]):
                continue
            for read in (node for node in evaluation_order(index) if node.op == "read"):
                func = funcs[source := read.value[0]]
                if source not in found and (func.kind == "input" or _may_inline(func)):
                    found.add(source)
                    anywhere = (intervals.somewhere(),) * len(func.dims)
                    pending += [(value, anywhere) for s in func.stages for value in s.values]
        return found if len(found) <= _MOST_COORDINATES else set()

    def _past_their_bounds(self) -> set[int]:
        """Finds the Funcs that are read past their bounds, and so can run only if inlined."""
        needed: dict[int, Box] = {}
        for func in range(len(self.graph.funcs)):
            for access, loops in self._accesses(func):
                if any(dim.extent for dim in self.graph.funcs[access.func].dims):
                    box = touched(access.indices, loops, self.expected)
                    needed[access.func] = merge(needed.get(access.func), box)
        return {
            func
            for func, box in needed.items()
            if self.graph.funcs[func].kind == "func"
            for span, bound in zip(box, self.estimates[func].required, strict=True)
            if span.widths[0] > bound.widths[1]
        }


def _may_inline(func: Func) -> bool:
    return len(func.stages) == 1 and not func.is_output and func.hand_level == "inline"


def _is_finite(region: Region) -> bool:
    return all(math.isfinite(span.widths[1]) for span in region.required)
