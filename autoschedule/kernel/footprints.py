"""Works out what one block computes of each Func in its shared memory."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from autoschedule.analysis import size_params
from autoschedule.analysis.bounds import Bounds
from autoschedule.analysis.dag import Node, StageDag, StageId
from autoschedule.analysis.intervals import Interval, scale, somewhere, unknown
from autoschedule.analysis.regions import Box, Region, merge, region_of, touched, within_bound
from autoschedule.ir.expr import Symbol
from autoschedule.ir.graph import Dim
from autoschedule.ir.script import Condition
from autoschedule.kernel.groups import Group
from autoschedule.kernel.tree import Axis
from autoschedule.plan.plan import STORED

_TYPICAL_SIZE = 4


@dataclass(frozen=True, eq=False)  # Equal ones are one object, so they make quick keys.
class Footprints:
    usual: dict[int, Region]  # These hold on the fast path, at the estimates.
    widest: dict[int, Region]  # These hold on any path that has shared memory.
    conditions: set[Condition]  # Runs that fail these keep the Funcs in device memory.
    hidden: bool  # The conditions pin a union of regions, which Halide works out before the test.


class Window(NamedTuple):
    """A Window gives the steps of a sum for which its operands are staged together."""

    stage: StageId
    rvar: int
    size: int
    around: tuple[int, ...]  # These RVars take one step at a time, and the rest take all of theirs.


class FootprintAnalysis:
    def __init__(self, dag: StageDag, room: int) -> None:
        self._dag = dag
        self._room = room  # This is in bytes.
        self._size_params = size_params.size_params(dag.graph)
        self._lengths = size_params.lengths(dag.graph)
        self._regions: dict[Hashable, dict[int, Region]] = {}
        self._loops: dict[Hashable, Box] = {}
        self._symbols: dict[Hashable, tuple[Symbol, ...]] = {}
        self._found: dict[Hashable, Footprints | None] = {}

    def of(
        self, group: Group, axes: Sequence[Axis], window: Window | None = None
    ) -> Footprints | None:
        """Returns the footprints of the group's shared Funcs, or None if they cannot fit."""
        key = (group, window, *[axis.block for axis in axes])
        if key not in self._found:
            self._found[key] = self._analysed(group, axes, window)
        return self._found[key]

    def _analysed(
        self, group: Group, axes: Sequence[Axis], window: Window | None
    ) -> Footprints | None:
        widest = self._of(group, axes, (), window, fast=False)
        if self._bytes(group, widest) <= self._room:
            usual = self._of(group, axes, (), window, fast=True)
            return Footprints(usual, widest, set(), hidden=False)
        if window or not (symbols := self._deciding(group, axes)):
            return None
        exact, near = (size_params.ranges(self._dag.graph, symbols, exact=e) for e in (True, False))
        widest = self._of(group, axes, near, fast=True)
        if self._bytes(group, widest) > self._room:
            return None
        loops = (self._root_loops(group.root, limits) for limits in ((), near))
        hidden = any(b.extent.exact and not a.extent.exact for a, b in zip(*loops, strict=True))
        usual = self._of(group, axes, exact, fast=True)
        return Footprints(usual, widest, size_params.conditions_of(near), hidden)

    def _deciding(self, group: Group, axes: Sequence[Axis]) -> tuple[Symbol, ...]:
        """Returns the fewest Symbols that bound the footprints as well as all of them do.

        They are found for a typical tile, so that no tile depends on those tried before it.
        """
        key = (group, *[(axis.loop, axis.whole) for axis in axes])
        if key in self._symbols:
            return self._symbols[key]
        nodes = [self._dag.nodes[func] for func in group.shared]
        known = self._size_params + self._lengths * any(n.is_scan or n.is_table for n in nodes)
        if not known or any(n.maybe_empty or STORED not in n.placements for n in nodes):
            return ()

        def size(symbols: Sequence[Symbol], tile: Sequence[Axis]) -> float:
            limits = size_params.ranges(self._dag.graph, symbols, exact=False)
            return self._bytes(group, self._of(group, tile, limits, fast=True))

        if size(known, axes) > self._room:
            return ()
        typical = [Axis(a.loop, a.extent, _TYPICAL_SIZE, whole=a.whole) for a in axes]
        kept, least = known, size(known, typical)
        # Each trial infers the whole pipeline's bounds, so the Symbols are dropped in runs.
        runs = [known] if math.isfinite(least) else []
        while runs:
            run = runs.pop()
            others = [other for other in kept if other not in run]
            if size(others, typical) <= least:
                kept = others
            elif half := len(run) // 2:
                runs += run[half:], run[:half]
        return self._symbols.setdefault(key, tuple(kept))

    def _bytes(self, group: Group, regions: Mapping[int, Region]) -> float:
        return sum(
            math.prod(max(span.widths[1], 1) for span in regions[func].stored)
            * self._dag.nodes[func].element_bytes
            for func in group.shared
        )

    def _of(
        self,
        group: Group,
        axes: Sequence[Axis],
        limits: size_params.Ranges,
        window: Window | None = None,
        *,
        fast: bool,
    ) -> dict[int, Region]:
        root = group.root
        loops = list(self._root_loops(root, limits))
        for axis in axes:
            loops[axis.loop] = _block_span(axis, loops[axis.loop], fast=fast)
        key = (root, group.funcs, group.shared, group.staged, tuple(loops), limits, window)
        if (found := self._regions.get(key)) is None:
            found = self._regions[key] = self._block_regions(group, tuple(loops), limits)
            if window:
                within = self._block_regions(group, tuple(loops), limits, window)
                found.update({func: within[func] for func in group.staged})
        return found

    def _root_loops(self, root: tuple[int, int], limits: size_params.Ranges) -> Box:
        node = self._dag.nodes[root[0]]
        if not limits:
            return node.region.loops[root[1]]
        if (root, limits) not in self._loops:
            self._loops[root, limits] = self._narrowed_loops(node, limits)[root[1]]
        return self._loops[root, limits]

    def _narrowed_loops(self, node: Node, limits: size_params.Ranges) -> tuple[Box, ...]:
        bounds, regions = self._dag.analysis.within(limits)
        own = node.wrapped
        if own.parent is None:
            required = regions[own.id].required
        else:  # A partial result has its Func's dimensions first.
            whole = regions[own.parent.id].stored
            required = (*whole, *node.region.required[len(whole) :])
        return region_of(node.func, node.summaries, required, bounds).loops

    def _block_regions(
        self,
        group: Group,
        root_loops: Box,
        limits: size_params.Ranges,
        window: Window | None = None,
    ) -> dict[int, Region]:
        """`root_loops` is what the block covers of the root's loops."""
        bounds, nodes = self._dag.analysis.within(limits)[0], self._dag.nodes
        leads_to_shared = _leading_to_shared(self._dag, group)
        required: dict[int, Box] = {}

        def require(func: int, stage: int, loops: Box) -> None:
            for producer, access in nodes[func].reads[stage]:
                if producer in leads_to_shared:
                    box = touched(access.indices, loops, bounds)
                    required[producer] = merge(required.get(producer), box)

        require(*group.root, root_loops)
        regions = {}
        for func in group.funcs:
            if func in leads_to_shared:
                node, box = nodes[func], required[func]
                if func in group.shared or not node.is_pure:  # Any other is inlined, or fills them.
                    pairs = zip(node.func.dims, box, strict=True)
                    box = tuple([_within_a_block(dim, span, bounds) for dim, span in pairs])
                regions[func] = region_of(node.func, node.summaries, box, bounds)
                for stage, loops in enumerate(regions[func].loops):
                    is_staged = window and window.stage == (func, stage)
                    require(func, stage, _within(window, loops) if window and is_staged else loops)
        return regions


def _within(window: Window, loops: Box) -> Box:
    spans = {rvar: unknown(("step", rvar)) for rvar in window.around}
    whole, last = loops[window.rvar], window.size - 1
    start = scale(unknown(("step", window.rvar)), window.size).min.plus(whole.min)
    spans[window.rvar] = Interval(start, start).shifted(0, last)
    return tuple(spans.get(loop, span) for loop, span in enumerate(loops))


def _block_span(axis: Axis, region: Interval, *, fast: bool) -> Interval:
    """Returns what one block covers of the loop, on the fast path or on either."""
    if axis.whole or (region.widths[1] <= axis.size and not region.min.terms):
        rounds_up = axis.tail == "RoundUp" and math.isfinite(region.widths[1])
        return region.shifted(0, -region.widths[1] % axis.size if rounds_up else 0)
    start = unknown(("block", axis.loop))
    if axis.first is not None and (fast or not axis.conditions):
        start = scale(start, axis.alignment).shifted(axis.first, axis.first)
    return start.shifted(0, axis.size - 1)


def _within_a_block(dim: Dim, needed: Interval, bounds: Bounds) -> Interval:
    """A kernel cannot report that a bound is too small, so Halide must see that it is not."""
    span = within_bound(dim, needed, bounds)
    is_constant = span.widths[0] == span.widths[1] == span.ceiling - span.floor + 1
    covers = is_constant and span.floor <= needed.floor and needed.ceiling <= span.ceiling
    return span if covers or not dim.is_bounded else somewhere()


@lru_cache(maxsize=1 << 10)
def _leading_to_shared(dag: StageDag, group: Group) -> set[int]:
    found = set(group.shared)
    for func in reversed(group.funcs):
        if any(p in found for reads in dag.nodes[func].reads for p, _ in reads):
            found.add(func)
    return found
