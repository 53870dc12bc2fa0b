"""Describes a pipeline and its best Plan to the rewrites, which decide where to be tried."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, TypeAlias

from autoschedule.analysis.dag import Node, StageDag
from autoschedule.analysis.emptiness import narrowing
from autoschedule.analysis.in_place import overwritable_inputs
from autoschedule.analysis.inference import Analysis
from autoschedule.analysis.summary import loops_of
from autoschedule.analysis.wavefronts import steps_apart
from autoschedule.cost.time import Cost
from autoschedule.devices.device import Device
from autoschedule.ir.expr import Expr, postorder
from autoschedule.ir.graph import Func, Graph, Stage
from autoschedule.ir.script import FuncRef, Rewrite
from autoschedule.kernel.draft import Draft
from autoschedule.kernel.tree import Kernel
from autoschedule.plan.options import Options
from autoschedule.search.inlining import crowding

# The search runs once for each inner list of rewrites, and the fastest result is kept.
Alternatives: TypeAlias = list[list[Rewrite]]

_PASSES = 12
_REGROUPING = {
    *("add", "sub", "mul", "min", "max", "and", "or", "not", "select", "read"),
    *("eq", "ne", "lt", "le", "gt", "ge", "bitwise_and", "bitwise_or", "bitwise_xor"),
    *("is_nan_f16", "is_nan_f32", "is_nan_f64"),
}


class Update(NamedTuple):
    node: Node
    index: int  # type: ignore[assignment]

    @property
    def stage(self) -> Stage:
        return self.node.func.stages[self.index]

    @property
    def steps(self) -> int:
        extents = zip(self.stage.loops, self.node.loop_extents[self.index], strict=True)
        return math.prod(extent for loop, extent in extents if loop.dim is None)

    @property
    def bins(self) -> int:
        """Counts the points that the RVars can store to, for each value of the pure Vars."""
        pure = {loop.dim for loop in self.stage.loops}
        return math.prod(extent for dim, extent in enumerate(self.node.extents) if dim not in pure)

    @property
    def own_reads(self) -> list[Expr]:
        nodes = postorder(self.stage.roots)
        return [node for node in nodes if node.op == "read" and node.value[0] == self.node.id]

    @property
    def running(self) -> set[Expr]:
        """Gives the reads of the Func itself, and the parts of the values that depend on them."""
        return depending_on(self.own_reads, self.stage.values)

    @property
    def may_regroup(self) -> bool:
        """Tests that the update reads only the point that it stores, with reduction operators."""
        own = self.own_reads
        if not own or any(read.args != self.stage.args for read in own):
            return False
        return all((n.value if n.op == "call" else n.op) in _REGROUPING for n in self.running)

    @property
    def is_fold(self) -> bool:
        """Tests that all the steps store to one point, and read no other of the Func."""
        stage = self.stage
        moves = any(stage.loops[n].dim is None for arg in stage.args for n in loops_of(arg))
        return not moves and all(read.args == stage.args for read in self.own_reads)

    @property
    def stays_in_its_cell(self) -> bool:
        """Tests for a scatter in which each step reads the point that it stores, and no other."""
        own, stored = self.own_reads, self.stage.args
        return self.node.scatters(self.index) and {read.args for read in own} == {stored}

    @property
    def serial_loops(self) -> list[int]:
        return [n for n, loop in enumerate(self.stage.loops) if not loop.parallel]

    @property
    def lines(self) -> int:
        """Counts the points of the loops that threads may share out."""
        extents = zip(self.stage.loops, self.node.loop_extents[self.index], strict=True)
        return math.prod(extent for loop, extent in extents if loop.parallel)

    @property
    def offsets(self) -> list[tuple[int, ...]] | None:
        """Gives, for each read of the Func, how many steps of each loop it is from the store."""
        found = []
        for read in self.own_reads:
            steps = [0] * len(self.stage.loops)
            for stored, at in zip(self.stage.args, read.args, strict=True):
                if (apart := steps_apart(stored, at)) is None:
                    return None
                for loop, count in apart.items():
                    steps[loop] = count
            found.append(tuple(steps))
        return found

    def rewrite(self, kind: str, *sizes: int) -> Rewrite:
        return Rewrite(kind, (reference(self.node.func),), self.index, tuple(map(int, sizes)))


def depending_on(parts: Iterable[Expr], roots: Iterable[Expr]) -> set[Expr]:
    """Gives the parts, and whatever under the roots is worked out from one of them."""
    found = set(parts)
    for node in postorder(roots):
        if not found.isdisjoint(node.args):
            found.add(node)
    return found


def reference(func: Func) -> FuncRef:
    return FuncRef(func.label, func.position)


def is_ours(graph: Graph, index: int) -> bool:
    """Tests that no schedule of the user's depends on the Func's definitions or on its calls."""
    func, producers = graph.funcs[index], graph.dag.predecessors(index)
    if any(graph.funcs[producer].has_wrappers for producer in producers):
        return False
    is_free = func.scheduled in ("no", "root") and not func.memoized and not func.unprintable
    return is_free and not func.branches and func.kind == "func" and func.position is not None


class Searched(Protocol):
    @property
    def draft(self) -> Draft: ...

    @property
    def kernels(self) -> Sequence[Kernel]: ...

    @property
    def costs(self) -> Sequence[Cost]: ...


@dataclass(frozen=True)
class Subject:
    """Holds a pipeline, which is searched only once a rewrite asks for its Plan or its costs."""

    analysis: Analysis
    device: Device
    options: Options
    searched: Callable[[], Searched]

    @property
    def graph(self) -> Graph:
        return self.analysis.graph

    @property
    def draft(self) -> Draft:
        return self.searched().draft

    @property
    def costs(self) -> Sequence[Cost]:
        return self.searched().costs

    @property
    def us(self) -> float:
        return sum(cost.us for cost in self.costs)

    @property
    def threads(self) -> int:
        """Counts the threads that can be resident on the GPU at once."""
        return self.device.multiprocessors * self.device.threads_per_multiprocessor

    @cached_property
    def dag(self) -> StageDag:
        """Gives the pipeline's stages with no rfactors."""
        inlined = crowding(whole := StageDag(self.analysis, self.options, {}), self.device)
        return StageDag(self.analysis, self.options, {}, inlined) if inlined else whole

    @cached_property
    def nodes(self) -> list[Node]:
        """Lists the Funcs that may be rewritten."""
        own = (node for node in self.dag.nodes if node.parent is None and not node.on_host)
        return [node for node in own if is_ours(self.graph, node.id)]

    def may_gain_much(self, update: Update) -> bool:
        """Tests that the pipeline takes far longer than a few passes over the update's steps."""
        return self.us > _PASSES * self._pass_us(update)

    def passes_taken(self, update: Update, *, whole_func: bool = False) -> float:
        """Measures the kernels that take part in the update, in passes over its steps."""
        dag, us = self.draft.dag, 0.0
        for kernel, cost in zip(self.searched().kernels, self.costs, strict=True):
            origins = (dag.nodes[func].origin(n) for func, n in kernel.group.stages(dag))
            own = {n for node, n in origins if node.id == update.node.id}
            if update.index in own or (own and whole_func):
                us += cost.us
        return us / self._pass_us(update)

    def _pass_us(self, update: Update) -> float:
        points, device = math.prod(update.node.loop_extents[update.index]), self.device
        return device.launch_us + 4 * points / (device.dram_gb_per_s * 1e3)

    def is_clamped(self, update: Update, loops: set[int], roots: Sequence[Expr] = ()) -> bool:
        """Tests that the loops could leave their ranges without asking more of any input.

        If there are `roots`, only the Funcs that those read count.
        """
        read = {part.value[0] for part in postorder(roots) if part.op == "read"}
        return all(
            self.dag.nodes[source].safe[dim] or loops.isdisjoint(at.loops)
            for source, access in update.node.reads[update.index]
            if not roots or access.func in read
            for dim, at in enumerate(access.indices)
        )

    def is_in_place(self, update: Update) -> bool:
        """Tests that the Func is an output which a caller may have written over an input."""
        node = update.node
        inputs = node.func.is_output and overwritable_inputs(
            self.graph, node.id, through_edges=True
        )
        return bool(inputs)

    def scatters(self) -> Iterator[Update]:
        """Yields the scatters that may be reassociated, unless a `where` narrows their RVars."""
        for update in self.updates():
            collides = update.node.scatters(update.index)
            if collides and update.may_regroup and not any(narrowing(update.stage)):
                yield update

    def updates(self) -> Iterator[Update]:
        """Yields the updates that have RVars, in the Funcs that may be rewritten."""
        for node in self.nodes:
            for index, stage in enumerate(node.func.stages):
                if any(loop.dim is None for loop in stage.loops):
                    yield Update(node, index)
