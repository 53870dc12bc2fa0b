"""Chooses the variants of a schedule: the sizes, layouts and branches that each get their own."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import halide as hl
import numpy as np

from autoschedule.analysis.inference import Analysis
from autoschedule.analysis.regions import estimated_extent
from autoschedule.analysis.summary import loops_of
from autoschedule.devices.device import Device
from autoschedule.errors import ScheduleError
from autoschedule.frontend.copies import dump, parameters, restore
from autoschedule.frontend.read import read_quietly
from autoschedule.frontend.size_lists import as_estimates, followed, stated
from autoschedule.frontend.sizes import Estimates
from autoschedule.ir.expr import Expr, Symbol, postorder
from autoschedule.ir.graph import Dim, Func, Graph
from autoschedule.ir.script import Condition

_MOST_CHANNELS = 4
_MOST_BRANCHES = 4  # Each variant takes as long to make and to compile as the first.
Reader = Callable[[Mapping[str, Any]], Graph]


class Variant(NamedTuple):
    estimates: Mapping[str, Any]  # These override the usual ones, by name.
    conditions: tuple[Condition, ...]

    @property
    def strides(self) -> dict[Symbol, int]:
        return {c.symbol: int(c.value) for c in self.conditions if c.symbol.kind == "stride"}


def usual_size(
    pipeline: hl.Pipeline, estimates: Estimates | None, sizes: Sequence[Estimates], device: Device
) -> tuple[Graph, Reader]:
    """Returns the Graph at the estimates, or at the first size if an output has none, and a
    function that reads it at others."""

    def read(more: Estimates) -> Graph:
        return read_quietly(pipeline, {**(estimates or {}), **more}, device=device)

    try:
        graph = read_quietly(pipeline, estimates, device=device)
    except ScheduleError:
        if not (sizes and isinstance(estimates, Mapping | None)):
            raise
        graph = read({f.name(): [(0, 1)] * f.dimensions() for f in pipeline.outputs()})
        graph = read(as_estimates(graph, stated(graph, sizes[0])))
    usual = as_estimates(graph, graph.estimates)
    return graph, lambda more: read({**usual, **more})


def variants_of(
    graph: Graph, sizes: Sequence[Estimates], read: Reader, *, only_sizes: bool
) -> list[Variant]:
    """Lists them in the order that a run tries them. The usual schedule takes all other runs."""
    if fixed := fixed_func(graph):
        if sizes:
            raise ScheduleError(
                f"{fixed.label} is extern or scheduled by hand, so the pipeline cannot have a "
                "schedule for each size: leave out sizes, or set its schedule aside with replace"
            )
        return []
    if only_sizes:
        return _sizes(graph, sizes, read)
    usual = Variant({}, ())
    layouts = [set(each) for each in _layouts(graph)]
    special = (*_branches(graph), *_ungrouped(graph))
    branches = [each for each in special if _is_news(each, layouts)][:_MOST_BRANCHES]
    found = [each for each in branches if each.strides]
    for size in (*(b for b in branches if not b.strides), *_sizes(graph, sizes, read), usual):
        offered = _layouts(read(size.estimates) if size.estimates else graph)
        found += [size._replace(conditions=size.conditions + each) for each in offered]
        # Rare layouts are left to the usual schedule, which takes any.
        found += [size] * (size is not usual and not any(map(_is_planar, offered)))
    return found


def fixed_func(graph: Graph) -> Func | None:
    """Returns a Func that rules out variants, since it cannot be copied with its schedule."""
    theirs = (f for f in graph.funcs if f.scheduled in ("hand", "pinned") or f.in_cublas)
    return next(theirs, next((f for f in graph.funcs if f.is_output and f.kind == "extern"), None))


def _is_planar(layout: Sequence[Condition]) -> bool:
    return all(each.symbol.dim == 0 for each in layout)


def constrained(pipeline: hl.Pipeline, graph: Graph, strides: Mapping[Symbol, int]) -> hl.Pipeline:
    """Returns a copy of the pipeline whose buffers must have these strides, to search with."""
    copy = restore(dump(pipeline))
    known = parameters(copy) | {f.name(): f.output_buffers()[0].parameter() for f in copy.outputs()}
    for symbol, stride in strides.items():
        known[graph.funcs[symbol.owner].name].set_stride_constraint(symbol.dim, hl.Expr(stride))
    return copy


def _layouts(graph: Graph) -> list[tuple[Condition, ...]]:
    """Returns the strides of planar and of interleaved buffers, if the first stride is free."""
    free = {
        index: func.dims
        for index, func in enumerate(graph.funcs)
        if (func.is_output or func.kind == "input") and len(func.types) == 1
        if func.dims and func.dims[0].stride is None
    }
    if not free:
        return []
    planar = {
        index: (Condition(Symbol("stride", index), "==", 1),)
        for index, dims in free.items()
        if not any(map(_is_dense, dims))
    }
    regions, interleaved = Analysis(graph).estimates, {}
    for index, dims in free.items():
        needed = map(estimated_extent, regions[index].required)
        extents = [
            dim.estimate[1] if dim.estimate else n for dim, n in zip(dims, needed, strict=True)
        ]
        for d in sorted(range(1, len(dims)), key=lambda d: (not _is_dense(dims[d]), d != 2, -d)):
            if 1 < extents[d] <= _MOST_CHANNELS and (_is_dense(dims[d]) or not dims[d].stride):
                step = Condition(Symbol("stride", index), "==", extents[d])
                dense = [Condition(Symbol("stride", index, d), "==", 1)] * (not dims[d].stride)
                interleaved[index] = step, *dense
                break
    layouts = planar, interleaved and planar | interleaved
    return [tuple(c for index in sorted(each) for c in each[index]) for each in layouts if each]


def _is_dense(dim: Dim) -> bool:
    return isinstance(dim.stride, Expr) and dim.stride.op == "const" and dim.stride.value == 1


def _branches(graph: Graph) -> Iterator[Variant]:
    """Yields what each bare specialization knows of strides and sizes, if the estimates differ."""
    for facts in dict.fromkeys(facts for func in graph.funcs for facts in func.branch_facts):
        usable = tuple(fact for fact in facts if _may_assume(graph, fact))
        values = {c.symbol: c.value for c in usable if not _holds(graph, c)}
        yield Variant(as_estimates(graph, values), usable)


def _ungrouped(graph: Graph) -> Iterator[Variant]:
    """Yields 1 for each short extent that divides an index, as a channel multiplier does.

    That is its commonest value, and a division by an unknown number is slow.
    """
    nodes = postorder(root for func in graph.funcs for s in func.stages for root in s.roots)
    indices = (index for node in nodes if node.op == "read" for index in node.args)
    divisors = (at.args[1] for at in indices if at.op == "div" and loops_of(at.args[0]))
    for symbol in dict.fromkeys(each.value for each in divisors if each.op == "symbol"):
        is_one = Condition(symbol, "==", 1)
        is_short = symbol.kind == "extent" and 1 < graph.estimates.get(symbol, 0) <= _MOST_CHANNELS
        if is_short and _may_assume(graph, is_one):
            yield Variant(as_estimates(graph, {symbol: 1}), (is_one,))


def _may_assume(graph: Graph, fact: Condition) -> bool:
    kind, owner, dim = fact.symbol
    if kind == "param":
        return fact.symbol in graph.estimates
    func = graph.funcs[owner]
    if getattr(func.dims[dim], kind) is not None or len(func.types) > 1:
        return False
    return fact.relation == "==" if kind == "stride" else kind == "min" or fact.value > 0


def _holds(graph: Graph, fact: Condition) -> bool:
    room = graph.estimates.get(fact.symbol, fact.value) - fact.value
    return {">=": room >= 0, "<=": room <= 0}.get(fact.relation, room == 0)


def _is_news(branch: Variant, layouts: Sequence[set[Condition]]) -> bool:
    strides = {each for each in branch.conditions if each.symbol.kind == "stride"}
    return bool(branch.estimates) or not any(strides <= each for each in (set(), *layouts))


def _sizes(graph: Graph, sizes: Sequence[Estimates], read: Reader) -> list[Variant]:
    """A run takes the size that it is nearest to, in the extent or Param where two differ most."""
    later, found, said = [graph.estimates], [], [stated(graph, size) for size in sizes]
    named = {symbol for values in said for symbol in values if symbol.kind != "min"}
    symbols = sorted(
        named, key=lambda s: (s.kind == "param" or not graph.funcs[s.owner].is_output, s)
    )
    for values in reversed(said):
        estimates = as_estimates(graph, followed(graph, values))
        own = read(estimates).estimates
        for symbol in (s for s in values if s.kind != "min" and own.get(s, values[s]) != values[s]):
            owner = (graph.params if symbol.kind == "param" else graph.funcs)[symbol.owner]
            raise ScheduleError(
                f"sizes gives {owner.label} {values[symbol]}, where its bounds allow only "
                f"{own[symbol]}: give sizes that the pipeline accepts"
            )
        tests = [_separating(graph, symbols, own, other) for other in later]
        if all(tests):  # Otherwise it is a size that is already there.
            later.append(own)
            found.append(Variant(estimates, _tightest([test for test in tests if test])))
    return found[::-1]


def _separating(
    graph: Graph,
    symbols: Sequence[Symbol],
    own: Mapping[Symbol, float],
    other: Mapping[Symbol, float],
) -> Condition | None:
    differing = [s for s in symbols if s in own and s in other and own[s] != other[s]]
    if not differing:
        return None

    def distance(symbol: Symbol) -> float:
        low, high = sorted((own[symbol], other[symbol]))
        return round(math.log(high / low), 1) if low > 0 else math.log1p(high - low)

    symbol = max(differing, key=distance)
    low, high = sorted((own[symbol], other[symbol]))
    middle = math.sqrt(low * high) if low > 0 else (low + high) / 2
    if symbol.kind == "param" and graph.params[symbol.owner].type.is_float:
        return Condition(symbol, "<=" if own[symbol] == low else ">=", float(np.float32(middle)))
    if own[symbol] == low:
        return Condition(symbol, "<=", math.floor(middle))
    return Condition(symbol, ">=", math.floor(middle) + 1)


def _tightest(tests: Sequence[Condition]) -> tuple[Condition, ...]:
    by_slack = sorted(tests, key=lambda c: -c.value if c.relation == "<=" else c.value)
    return tuple({(test.symbol, test.relation): test for test in by_slack}.values())
