"""Lists the Funcs to be placed: the Graph's own, rfactor's partial results, and wrappers."""

from __future__ import annotations

import math
import operator
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple, TypeAlias

from autoschedule.analysis.emptiness import EmptyCase, dims_under_selects, empty_cases, narrowing
from autoschedule.analysis.inference import Analysis
from autoschedule.analysis.intervals import Interval
from autoschedule.analysis.lifting import forgets_narrowing
from autoschedule.analysis.regions import Box, Region, estimated_extent, region_of, touched
from autoschedule.analysis.rfactor import factor, identity, reads_of
from autoschedule.analysis.segments import segments_of, steps_taken
from autoschedule.analysis.summary import Access, Summary, evaluation_order, loops_of, summarize
from autoschedule.backends import quirks
from autoschedule.ir.expr import Expr, Symbol
from autoschedule.ir.graph import Func
from autoschedule.ir.script import Condition
from autoschedule.plan.options import Options
from autoschedule.plan.plan import FUSED, SHARED, STORED, Cut, Factoring, Placement

StageId: TypeAlias = tuple[int, int]  # It holds an index into StageDag.nodes, and a stage.

LARGEST_BUFFER = 2**31 - 1  # Halide allows a buffer this many bytes.
_TRIVIAL_NODES = 24
_LIFTED_TAPS = 7
_SHORT_WALK, _MANY_LINES = 16, 4096


class Partial(NamedTuple):
    stage: int
    cuts: tuple[Cut, ...]
    merges: bool  # It merges the parts of an earlier rfactor that has a tail.


@dataclass(eq=False)
class Node:
    key: str
    id: int  # Expressions name the Func by this, which is its index in the Graph if it is there.
    func: Func
    summaries: tuple[Summary, ...]
    region: Region
    estimate: Region
    safe: tuple[bool, ...]  # These dimensions may be computed past the Func's region.
    parent: Node | None = None  # This is the Func that it wraps, or is a partial result of.
    partial: Partial | None = None
    index: int = 0
    reads: list[list[tuple[int, Access]]] = field(default_factory=list)  # Each stage has a list.
    consumers: list[StageId] = field(default_factory=list)
    empty_cases: list[list[EmptyCase]] = field(default_factory=list)  # Each stage has a list.
    skips: list[set[Condition]] = field(default_factory=list)  # These spare a stage its producers.
    with_tail: set[int] = field(default_factory=set)  # An rfactor gave these stages a predicate.
    # A stage loses the predicate for its tail if its RVars reach these lengths.
    tail_free_from: dict[int, list[tuple[Interval, int]]] = field(default_factory=dict)
    maybe_empty: bool = False  # The Func's region may be empty.
    empty_unguarded: bool = False  # No specialization makes Halide skip its empty region.
    unselected: frozenset[int] = frozenset()  # A select may leave nothing of these dimensions.
    placements: tuple[Placement, ...] = (FUSED, SHARED, STORED)
    on_host: bool = False
    foreign: bool = False  # The Func has loops that are not ours to arrange.
    plain: bool = False  # Where the Func is fused, it is inlined and given no directive.

    @property
    def is_pure(self) -> bool:
        return len(self.summaries) == 1

    @property
    def is_wrapper(self) -> bool:
        return self.parent is not None and self.partial is None

    @property
    def wrapped(self) -> Node:
        """Gives the reduction that this Node wraps, or else the Node itself."""
        return self.parent if self.parent and self.is_wrapper else self

    @cached_property
    def is_buffer(self) -> bool:
        """Tests for an input or an output, which the caller lays out."""
        return self.func.is_output or self.func.kind == "input"

    def is_predicated(self, stage: int) -> bool:
        return stage in self.with_tail or self.func.stages[stage].predicate is not None

    def merges_a_tail(self, stage: int) -> bool:
        """Tests if the stage merges parts under a tail's predicate, which no loop can shed."""
        return stage in self.with_tail and (self.partial is None or self.partial.merges)

    def predicate_varies(self, stage: int, loop: int) -> bool:
        predicate = self.func.stages[stage].predicate
        return stage in self.with_tail or (predicate is not None and loop in loops_of(predicate))

    def origin(self, stage: int) -> tuple[Node, int]:
        """Finds the user's stage for which an rfactor intermediate or a wrapper was made."""
        if self.parent is None:
            return self, stage
        return self.parent.origin(self.partial.stage if self.partial else 0)

    def scatters(self, stage: int) -> bool:
        """Tests if an RVar that threads may not share out picks the point that is stored."""
        loops, stored = self.func.stages[stage].loops, self.summaries[stage].store_loops
        serial = sum(1 << n for n, loop in enumerate(loops) if not loop.parallel)
        return any(mask & serial for mask in stored)

    def has_gathers(self, stage: int) -> bool:
        """Tests for scatter() or gather(), with which one step stands for several."""
        return "scatter_gather" in self.summaries[stage].calls

    def unselected_loops(self, stage: int) -> set[int]:
        loops = enumerate(self.func.stages[stage].loops if self.unselected else ())
        return {n for n, loop in loops if loop.dim in self.unselected}

    def may_be_empty(self, stage: int, loop: int) -> bool:
        is_open = self.empty_unguarded and loop not in self.fixed_loops[stage]
        if is_open or loop in self.unselected_loops(stage):
            return True
        empty_cases = self.empty_cases[stage]
        return any(case.loops >> loop & 1 and case.of_extent for case in empty_cases)

    def is_narrowed(self, stage: int, loop: int) -> bool:
        """Tests if a predicate makes Halide ask less of the inputs while the RVar is unsplit."""
        return bool(self.narrowed[stage] >> loop & 1)

    def skipped_cases(self, stage: int) -> list[EmptyCase]:
        return [case for case in self.empty_cases[stage] if case.when in self.skips[stage]]

    @cached_property
    def fixed_by_user(self) -> tuple[bool, ...]:
        """Says for each dimension of an intermediate whether the user has a say in its size."""
        is_laid_out = bool(self.func.storage_order)
        return tuple((is_laid_out or d.is_bounded) and not self.is_buffer for d in self.func.dims)

    @cached_property
    def narrowed(self) -> list[int]:
        """Gives each stage a bit for each RVar that its predicate narrows."""
        found = ([rvars for _, rvars in narrowing(stage)] for stage in self.func.stages)
        return [reduce(operator.or_, masks, 0) for masks in found]

    @cached_property
    def is_scan(self) -> bool:
        """Tests if some update reads the Func at another point than the one that it stores."""
        return any(read.indices != d.store for d in self.summaries for read in d.self_reads)

    @cached_property
    def branches_back(self) -> list[bool]:
        """Says for each stage whether it is a sum of several of the Func's earlier values."""

        def count(value: Expr) -> int:
            reads = (node for node in evaluation_order(value) if node.op == "read")
            return sum(read.value[0] == self.id for read in reads)

        sums = ([v for v in s.values if v.op in ("add", "sub")] for s in self.func.stages)
        return [any(count(value) > 1 + self.is_scan for value in each) for each in sums]

    @cached_property
    def is_table(self) -> bool:
        """Tests if some update stores at a loaded index, or sums into cells that steps share."""
        stages = self.func.stages
        placements = (arg for stage in stages for arg in stage.args)
        if any(part.op == "read" for arg in placements for part in evaluation_order(arg)):
            return True
        return any(s.algebra != "none" and self.scatters(n) for n, s in enumerate(stages))

    @cached_property
    def is_trivial(self) -> bool:
        """Tests that the Func costs no more to compute than to load."""
        if not self.is_pure:
            return False
        only = self.summaries[0]
        work = sum(term.work.all for term in only.terms)
        loads = sum(access.points for access in only.reads if access.indices)
        return loads <= 1 and work <= _TRIVIAL_NODES / 2 and only.nodes <= 4 * _TRIVIAL_NODES

    @cached_property
    def extents(self) -> tuple[int, ...]:
        return tuple(map(estimated_extent, self.estimate.stored))

    @cached_property
    def loop_extents(self) -> tuple[tuple[int, ...], ...]:
        stages = zip(self.func.stages, self.estimate.loops, strict=True)
        return tuple(steps_taken(stage, [*map(estimated_extent, loops)]) for stage, loops in stages)

    @cached_property
    def segments(self) -> list[dict[int, frozenset[int]]]:
        return [*map(segments_of, self.func.stages)]

    @cached_property
    def constant_extents(self) -> tuple[bool, ...]:
        return tuple(span.widths[0] == span.widths[1] for span in self.region.stored)

    @cached_property
    def fixed_loops(self) -> list[set[int]]:
        """Lists for each stage the loops whose extents are constants."""
        return [
            {n for n, span in enumerate(loops) if span.widths[0] == span.widths[1]} - {*segments}
            for loops, segments in zip(self.region.loops, self.segments, strict=True)
        ]

    @cached_property
    def element_bytes(self) -> int:
        return max((kind.bytes for kind in self.func.types), default=4)

    @cached_property
    def has_bytes(self) -> bool:
        return any(kind.bytes == 1 for kind in self.func.types)

    @cached_property
    def bytes(self) -> int:
        return math.prod(self.extents) * sum(kind.bytes for kind in self.func.types)


class StageDag:
    def __init__(
        self,
        analysis: Analysis,
        options: Options,
        factorings: Mapping[StageId, Factoring],
        inlined: Collection[int] = (),
    ) -> None:
        """The Funcs in `inlined` are left as Halide would have them, with no directive."""
        self.inlined = frozenset(inlined)
        self.analysis = analysis
        self.graph = analysis.graph
        self.options = options
        self.factorings = dict(factorings)
        self._next_id = len(self.graph.funcs)
        self._read_by_extern = {read for func in self.graph.funcs for read in func.extern_reads}
        own = [self._own(index) for index in range(len(self.graph.funcs))]
        self._restrict(own)
        self.nodes = [node for original in own for node in self._expanded(original)]
        self._connect()
        self._find_empty_regions()
        self._find_unselected_regions()
        self._keep_narrowing()
        self.strides = {n.index: self._buffer_strides(n) for n in self.nodes if n.is_buffer}

    def may_lift(self, node: Node, stage: int, loop: int) -> bool:
        """Tests if a short RVar can be unrolled inside the loops of those that come before it."""
        low, high = node.region.loops[stage][loop].widths
        commutes = node.func.stages[stage].algebra == "commutative"
        commutes &= self.may_regroup(node, stage)
        return commutes and 1 < low == high <= _LIFTED_TAPS and not node.is_predicated(stage)

    def may_regroup(self, node: Node, stage: int) -> bool:
        """Tests if terms may be reordered. Under strict_float, floats must be minima or maxima."""
        while node.parent is not None and node.partial is not None:
            stage, node = node.partial.stage, node.parent
        definition = self.graph.funcs[node.id].stages[stage]
        floats = [value for value in definition.values if value.type.is_float]
        commutes = definition.algebra == "commutative"
        is_exact = all(commutes and value.operation in ("min", "max") for value in floats)
        return is_exact or not self.options.strict_float

    def view_of(self, node: Node) -> Node | None:
        """Returns the input that `node` is just another name for, as an ImageParam's Func is."""
        if not node.is_pure or len(node.reads[0]) != 1 or node.is_buffer:
            return None
        value, source = node.func.stages[0].values[0], self.nodes[node.reads[0][0][0]]
        same = value.op == "read" and value.args == node.func.stages[0].args
        return source if same and source.func.kind == "input" else None

    def wrapper_of(self, node: Node) -> Node | None:
        return next((self.nodes[f] for f, _ in node.consumers if self.nodes[f].is_wrapper), None)

    def is_movable(self, func: int) -> bool:
        """Tests if storing the Func would take any work out of the kernels that read it."""
        node = self.nodes[func]
        return STORED in node.placements and not (node.is_wrapper or self.view_of(node))

    def _buffer_strides(self, node: Node) -> tuple[int, ...]:
        """Returns the expected strides of an input or an output, which are dense by default."""
        strides, dense, covering = [], 1, 1
        for d, needed in enumerate(node.extents):
            given = self.graph.estimates.get(Symbol("stride", node.id, d))
            stride = dense if given is None else max(abs(int(given)), 1)
            extent = int(self.graph.estimates.get(Symbol("extent", node.id, d), needed))
            # An input must cover what is read of it, whatever its estimates say.
            grows = node.func.kind == "input" and stride == dense and not node.func.dims[d].stride
            strides.append(covering if grows else stride)
            dense = max(dense, stride * extent)
            covering = max(covering, strides[-1] * max(extent, needed))
        return tuple(strides)

    def _own(self, index: int) -> Node:
        known = self.analysis
        found = known.summaries[index], known.regions[index], known.estimates[index]
        return Node(str(index), index, self.graph.funcs[index], *found, known.safe[index])

    def _restrict(self, nodes: list[Node]) -> None:
        """Narrows each Func's placements to those that the user's schedule and Halide allow."""
        dag, left_inline = self.graph.dag, self.inlined | self.analysis.inlined
        read_by_c = {read for f in self.graph.funcs if not f.in_cublas for read in f.extern_reads}
        for node in nodes:
            func = node.func
            theirs = func.scheduled in ("hand", "pinned")
            undefined = node.is_pure and "undef" in node.summaries[0].calls
            inlined = [nodes[p] for p in dag.predecessors(node.id) if nodes[p].plain]
            feeds_extern = node.id in read_by_c and func.kind == "func" and not theirs
            feeds_extern &= quirks.STALE_EXTERN_INPUT.applies()
            node.on_host = func.host_only or feeds_extern or any(p.on_host for p in inlined)
            stored = node.is_buffer or func.kind == "extern" or func.scheduled == "root"
            stored |= node.id in self._read_by_extern
            if stored or (theirs and func.hand_level != "inline"):
                node.placements = (STORED,)
            elif theirs or undefined or node.id in left_inline:
                node.placements, node.plain = (FUSED,), True
            elif func.storage_order:  # We do not know its padding.
                node.placements = (FUSED, STORED) if node.is_pure else (STORED,)
            node.foreign = not node.plain and (theirs or node.on_host or func.kind != "func")
        # These are read by loops that we do not arrange, or no kernel may compute them for another.
        exposed = [node.func.has_wrappers or node.func.unprintable for node in nodes]
        for node in reversed(nodes):
            consumers = [nodes[consumer] for consumer in dag.successors(node.id)]
            if len(node.placements) > 1 and (exposed[node.id] or node.on_host):
                runs_there = not node.on_host or all(consumer.on_host for consumer in consumers)
                node.plain = node.is_trivial and runs_there and not node.summaries[0].calls - _HINTS
                node.placements = (FUSED,) if node.plain else (STORED,)
                node.foreign = node.on_host and not node.plain
            if node.foreign or (node.plain and (exposed[node.id] or not node.is_pure)):
                for producer in dag.predecessors(node.id):
                    exposed[producer] = True

    def _expanded(self, node: Node) -> Iterator[Node]:
        for stage in range(1, len(node.summaries)):
            for level, cuts in enumerate(self.factorings.get((node.id, stage), ())):
                yield from self._wrapped(self._factored(node, stage, cuts, level))
        yield from self._wrapped(node)

    def _wrapped(self, node: Node) -> Iterator[Node]:
        """Yields the Node, and for a reduction a wrapper that lets it run in registers."""
        yield node
        if len(node.summaries) > 1 and len(node.placements) > 1 and not self.options.single_level:
            values = reads_of(node.func, node.id, len(node.func.dims))
            func = identity(node.func, f"{node.func.label}_in", values, node.func.dims)
            needs = node.region.required, node.estimate.required
            yield self._derived(f"{node.key}.in", func, needs, node, node.safe)

    def _factored(self, node: Node, stage: int, cuts: tuple[Cut, ...], level: int) -> Node:
        func, known = node.func, self.analysis
        rvars = node.region.loops[stage][-len(cuts) :]
        exact = [
            span.widths[0] == span.widths[1] and span.widths[0] % max(cut.size, 1) == 0
            for span, cut in zip(rvars, cuts, strict=True)
        ]
        count = sum(len(self.factorings.get((node.id, s), ())) for s in range(stage)) + level
        label = f"{func.label}_partial{count + 1 if count else ''}"
        made = factor(func, func.stages[stage], cuts, exact, (node.id, self._next_id), label)
        stages = (*func.stages[:stage], made.merge, *func.stages[stage + 1 :])
        node.func = replace(func, stages=stages)
        merge = summarize(made.merge, node.id)
        node.summaries = (*node.summaries[:stage], merge, *node.summaries[stage + 1 :])
        node.region = region_of(node.func, node.summaries, node.region.required, known.proven)
        needed = node.estimate.required
        node.estimate = region_of(node.func, node.summaries, needed, known.expected)
        needs = (
            touched(merge.reads[0].indices, node.region.loops[stage], known.proven),
            touched(merge.reads[0].indices, node.estimate.loops[stage], known.expected),
        )
        safe = (*node.safe, *(False for _ in made.parts))
        partial = self._derived(f"{node.key}.{stage}.{level}", made.partial, needs, node, safe)
        partial.partial = Partial(stage, cuts, merges=stage in node.with_tail)
        varying = [(s, c) for s, c, e in zip(rvars, cuts, exact, strict=True) if c.size and not e]
        if varying:
            node.tail_free_from.pop(stage, None)
            only_ours = stage not in node.with_tail and func.stages[stage].predicate is None
            if only_ours and all(cut.kind == "cyclic" for _, cut in varying):
                node.tail_free_from[stage] = [(span, cut.size) for span, cut in varying]
        elif stage in node.tail_free_from:
            partial.tail_free_from[1] = node.tail_free_from[stage]
        if varying or stage in node.with_tail:
            node.with_tail.add(stage)
            partial.with_tail.add(1)
        return partial

    def _derived(
        self,
        key: str,
        func: Func,
        needs: tuple[Box, Box],  # The first is proven, and the second is expected.
        parent: Node,
        safe: tuple[bool, ...],
    ) -> Node:
        id, self._next_id = self._next_id, self._next_id + 1
        summaries = tuple(summarize(stage, id) for stage in func.stages)
        region = region_of(func, summaries, needs[0], self.analysis.proven)
        estimate = region_of(func, summaries, needs[1], self.analysis.expected)
        return Node(key, id, func, summaries, region, estimate, safe, parent)

    def _connect(self) -> None:
        source: dict[int, int] = {}
        for node_index, node in enumerate(self.nodes):
            node.index = node_index
            node.reads = [[(source[a.func], a) for a in stage.reads] for stage in node.summaries]
            for stage, reads in enumerate(node.reads):
                for producer in dict.fromkeys(producer for producer, _ in reads):
                    self.nodes[producer].consumers.append((node_index, stage))
            source[node.parent.id if node.parent and node.is_wrapper else node.id] = node_index
        for node in self.nodes:
            if self.options.single_level and len(node.placements) > 1 and self.view_of(node):
                node.placements = (FUSED,)

    def _find_empty_regions(self) -> None:
        """Marks the Funcs that only a possibly empty reduction reads, and what guards them."""
        causes: dict[int, list[tuple[StageId, EmptyCase]]] = {}
        solid = {node.index for node in self.nodes if node.func.is_output}
        for node in reversed(self.nodes):
            stages = zip(node.func.stages, node.region.loops, strict=True)
            node.empty_cases = [empty_cases(*stage, self.analysis.proven) for stage in stages]
            node.skips = [set() for _ in node.empty_cases]
            own = [] if node.index in solid else causes.get(node.index, [])
            if own and self._is_only_a_name(node):
                node.placements, node.plain = (FUSED,), True
            elif own and node.func.kind == "func" and not self.view_of(node):
                node.maybe_empty = True
                node.empty_unguarded = any(not case.when for _, case in own)
                for (func, stage), case in own:
                    self.nodes[func].skips[stage].update([case.when] if case.when else [])
            for stage, reads in enumerate(node.reads):
                for producer, access in reads:
                    cases = [g for g in node.empty_cases[stage] if g.loops & access.loops]
                    found = own * bool(access.loops) + [((node.index, stage), g) for g in cases]
                    causes[producer] = [*dict.fromkeys([*causes.get(producer, []), *found])]
                    solid.update([] if found else [producer])

    def _find_unselected_regions(self) -> None:
        found: dict[int, frozenset[int]] = {}
        for node in reversed(self.nodes):
            if not node.is_buffer:
                dims = found.get(node.index, frozenset())
                node.unselected = frozenset(d for d in dims if not node.func.dims[d].is_bounded)
            for n, (stage, loops) in enumerate(
                zip(node.func.stages, node.region.loops, strict=True)
            ):
                empty = sum(1 << loop for loop in node.unselected_loops(n))
                read = dims_under_selects(stage, loops, self.analysis.proven, empty)
                for source, access in node.reads[n]:
                    dims = (
                        node.unselected if node.is_wrapper else read.get(access.func, frozenset())
                    )
                    found[source] = found.get(source, dims) & dims

    def _is_only_a_name(self, node: Node) -> bool:
        """Tests for a trivial Func that one wide stage reads. If it is always inlined, that stage
        needs no branch for the runs in which it is empty."""
        if not node.is_trivial or node.parent or FUSED not in node.placements or self.view_of(node):
            return False
        (func, stage), *others = node.consumers
        reader = self.nodes[func]
        steps = zip(reader.func.stages[stage].loops, reader.loop_extents[stage], strict=True)
        walk = math.prod(extent for loop, extent in steps if not loop.parallel)
        points = math.prod(reader.loop_extents[stage])
        is_read_once = math.prod(node.extents) >= points >= _MANY_LINES * walk
        return (walk <= _SHORT_WALK or is_read_once) and not (others or reader.narrowed[stage])

    def _keep_narrowing(self) -> None:
        """Stores the Funcs whose inlining would have an update ask more of some input."""
        for node in (node for node in self.nodes if node.parent is None):
            for index, stage in enumerate(self.graph.funcs[node.id].stages):
                rvars = node.narrowed[index]
                is_at_risk = rvars and quirks.LIFTED_PREDICATE.applies()
                if not (is_at_risk and forgets_narrowing(self.graph, stage, rvars)):
                    continue
                for source, access in node.reads[index]:
                    if access.loops & rvars and self._may_widen(self.nodes[source]):
                        self.nodes[source].placements = (STORED,)

    def _may_widen(self, node: Node) -> bool:
        """Tests if storing the Func keeps Halide from computing too much of what it reads."""
        sources = (self.nodes[source] for source, _ in node.reads[0])
        computed = any(s.func.kind != "input" and not self.view_of(s) for s in sources)
        fits = STORED in node.placements and node.bytes <= LARGEST_BUFFER
        return node.is_pure and not node.parent and computed and fits and not all(node.safe)


_HINTS = {"likely", "likely_if_innermost"}
