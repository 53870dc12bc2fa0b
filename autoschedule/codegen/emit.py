"""Turns loop trees into a Script, with one section for each kernel."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from autoschedule.analysis.dag import Node, StageDag, StageId
from autoschedule.analysis.directions import may_reorder
from autoschedule.backends import quirks
from autoschedule.backends.backend import WARP
from autoschedule.codegen.emit_loops import StageEmitter
from autoschedule.codegen.explain import summary
from autoschedule.codegen.names import Names, is_rvar
from autoschedule.codegen.verifier import FUNC_VERBS
from autoschedule.ir.script import (
    IN_BLOCK,
    SHUFFLED,
    Argument,
    Branch,
    Directive,
    FuncRef,
    LoopRef,
    Option,
    Script,
    Section,
    pass_label,
)
from autoschedule.kernel.joints import Joint
from autoschedule.kernel.tree import (
    JAMMED,
    Array,
    Buffer,
    For,
    Kernel,
    Loop,
    Nest,
    Staging,
    launch_of,
    staging_in,
)
from autoschedule.kernel.verify import hides_array_sizes
from autoschedule.plan.plan import Bind, Memory

_LONG_ROW = 256
_Site = tuple[FuncRef, LoopRef]


def emit(dag: StageDag, joints: Sequence[Joint]) -> Script:
    kernels = [kernel for joint in joints for kernel in joint]
    arrays = [array for kernel in kernels for array in kernel.arrays]
    computed = {nest.stage[0] for kernel in kernels for nest in kernel.nests}
    names = Names(dag, computed | {array.func for array in arrays if not array.readers})
    for array in (array for array in arrays if array.readers):
        names.wrap_for(array.func, array.readers)
    sections = [Section("Funcs that the kernels below add", tuple(names.rewrites))]
    on_host = []
    for node in dag.nodes:
        if node.foreign and not node.is_buffer and node.func.scheduled in ("no", "root"):
            if node.func.scheduled == "no" or node.func.branches:
                on_host.append(Directive(names.funcs[node.index], 0, "compute_root"))
            on_host += _never_empty(node, names)
    sections.append(Section("Stages that run on the CPU", (*on_host, *names.host_copies())))
    may_skip = any(dag.nodes[kernel.root.stage[0]].maybe_empty for kernel in kernels)
    for number, joint in enumerate(joints, 1):
        emitted = (_Emitter(dag, names, kernel, may_skip, joint).directives for kernel in joint)
        directives = tuple(directive for each in emitted for directive in each)
        sections.append(Section(f"Kernel {number}: {summary(dag, joint)}", directives))
    counts = {names.funcs[n.index]: n.func.branches for n in dag.nodes if n.parent is None}
    return tuple(_in_every_branch(each, counts) for each in sections if each.directives)


def _in_every_branch(section: Section, counts: Mapping[FuncRef, tuple[int, ...]]) -> Section:
    """The user's specializations were made before our directives, so they inherit none."""

    def count_for(step: Directive) -> int:
        has_any = counts.get(step.func) and step.verb not in FUNC_VERBS
        return counts[step.func][step.stage] if has_any else 0

    found: list[Directive] = []
    for (*_, count), run in groupby(section.directives, lambda d: (d.func, d.stage, count_for(d))):
        steps = list(run)
        copies = [replace(d, branch=Branch(n, count)) for n in range(count) for d in steps]
        found += copies or steps
    return replace(section, directives=tuple(found))


def _never_empty(node: Node, names: Names) -> list[Directive]:
    if not ((node.empty_unguarded or node.unselected) and quirks.EMPTY_BUFFER.applies()):
        return []
    dims = enumerate(zip(names.vars[node.index], node.constant_extents, strict=True))
    return [
        Directive(names.funcs[node.index], 0, "never_empty", (dim,))
        for d, (dim, is_fixed) in dims
        if d in node.unselected or (node.empty_unguarded and not is_fixed)
    ]


def _innermost(loops: Iterable[Loop]) -> Loop:
    return next(loop for loop in reversed([*loops]) if loop.bind not in JAMMED)


class _Emitter:
    def __init__(
        self, dag: StageDag, names: Names, kernel: Kernel, may_skip: bool, joint: Joint
    ) -> None:
        self.directives: list[Directive] = []
        self._dag, self._names, self._kernel, self._may_skip = dag, names, kernel, may_skip
        root, func = kernel.root.stage, names.funcs[kernel.root.stage[0]]
        if root[1] == 0:
            self._stored(kernel.buffers[root[0]])
        launches = [launch_of(branch) for branch in kernel.branches]
        # A Func has one compute_at for all paths, so the loop needs the same name on each.
        outers = [loops for loops, _, _ in launches if loops]
        sites = [loops[0 if kernel.falls_back and n else -1] for n, loops in enumerate(outers)]
        is_renamed = kernel.needs_passes or any(loop.bind is not Bind.BLOCK for loop in sites)
        is_renamed &= bool(kernel.shared)
        joined = [each.root.stage[0] for each in joint] if len(joint) > 1 else []
        for n, (loops, _, nest) in enumerate(launches):
            own = StageEmitter(dag, names, root, kernel.branches[n].conditions)
            own.nest(loops, nest, joined=joined)
            # A general path is seldom taken, and streamlining it would only lengthen the build.
            if any(asked := (kernel.registers, kernel.streamlined and not n)):
                outermost = next(loop for loop in loops if loop.bind is Bind.BLOCK)
                own.rename(outermost, pass_label(*asked, is_rvar(own.refs[outermost])))
            if nest.in_block and not n:
                own.rename(loops[0], IN_BLOCK)
            block = own.refs[sites[n]] if sites else None
            if block and is_renamed:
                block = own.rename(sites[n], "r_tile" if is_rvar(block) else "tile")
            if block and kernel is not joint[0]:
                own.give("compute_with", names.funcs[joint[0].root.stage[0]], block)
            self.directives += own.directives
        self._skips(root, kernel.group.funcs if len(joint) == 1 else ())
        if kernel.staging and block:
            step = self._sum(kernel.staging, (func, block))
        else:
            self._arrays(nest, own)
        for fast, general in reversed([*zip(launches[0][1], launches[-1][1], strict=True)]):
            assert block is not None
            self._shared(fast, general, step if fast.func in kernel.group.staged else (func, block))

    def _give(self, func: int, verb: str, *args: Argument) -> None:
        self.directives.append(Directive(self._names.funcs[func], 0, verb, args))

    def _skips(self, stage: StageId, members: Sequence[int] = ()) -> None:
        """Halide skips the producers of a branch in which it sees that a reduction is empty.

        A kernel branches for its members too, or it would still ask for their empty buffers.
        """
        nodes, func = self._dag.nodes, self._names.funcs[stage[0]]
        skips = nodes[stage[0]].skips[stage[1]].union(*(s for f in members for s in nodes[f].skips))
        for each in sorted(skips, key=lambda c: (c.symbol, c.relation, c.value)) * self._may_skip:
            self.directives.append(Directive(func, stage[1], "never_partition_all", when=(each,)))

    def _stored(self, buffer: Buffer) -> None:
        func, node, dims = buffer.func, self._dag.nodes[buffer.func], self._names.vars[buffer.func]
        if not node.is_buffer and (node.func.scheduled != "root" or node.func.branches):
            self._give(func, "compute_root")
        self._reorder_storage(buffer)
        row = node.extents[buffer.order[0]] if dims and may_reorder(node, self._dag) else 0
        if row >= _LONG_ROW and row % WARP:  # Each warp's stores then fill whole sectors.
            self._give(func, "align_storage", dims[buffer.order[0]], WARP)
        self.directives += _never_empty(node, self._names)
        for axis in (axis for axis in self._kernel.axes if axis.realign):
            self._give(func, "align_bounds", dims[axis.loop], axis.alignment, axis.first or 0)

    def _reorder_storage(self, buffer: Buffer) -> None:
        node, dims = self._dag.nodes[buffer.func], self._names.vars[buffer.func]
        is_given = node.is_buffer or node.func.storage_order
        if [*buffer.order] != sorted(buffer.order) and not is_given:
            self._give(buffer.func, "reorder_storage", *(dims[d] for d in buffer.order))

    def _bound(self, func: int, extents: Iterable[int]) -> None:
        """The strides are then constants, even in a block that needs less."""
        for dim, extent in zip(self._names.vars[func], extents, strict=True):
            self._give(func, "bound_storage", dim, extent)

    def _sum(self, staging: Staging, site: _Site) -> _Site:
        """Returns the loop at which the sum's operands are computed."""
        func, kernel = staging.stage[0], self._kernel
        general = staging_in(kernel.branches[-1]) or staging
        self._give(func, "compute_at", *site)
        self._give(func, "store_in", Option("MemoryType", "Stack"))
        axes, dims = staging.sums[0].axes, self._names.vars[func]
        if (order := [axis.loop for axis in axes]) != sorted(order):
            self._give(func, "reorder_storage", *(dims[d] for d in order))
        self._bound(func, (axis.size for axis in sorted(axes, key=lambda axis: axis.loop)))
        paths = [(staging, kernel.conditions), (general, ())][general is staging :]
        for n in (0, 1):
            for each, when in paths:
                own = StageEmitter(self._dag, self._names, (func, n), when)
                own.nest((), each.sums[n], staging=each if n else None)
                self.directives += own.directives
            self._skips((func, n))
        return own.func, own.refs[staging.loops[-1]]

    def _shared(self, buffer: Buffer, general: Buffer, site: _Site) -> None:
        self._give(buffer.func, "compute_at", *site)
        self._reorder_storage(buffer)
        if buffer.func in self._kernel.group.staged:
            self._bound(buffer.func, buffer.layout.extents)
        elif buffer.rounding:
            dim, multiple = buffer.rounding
            self._give(buffer.func, "align_storage", self._names.vars[buffer.func][dim], multiple)
        nests = [each for each in buffer.statements if isinstance(each, Nest)]
        others = [each for each in general.statements if isinstance(each, For)]
        emitters = []
        for nest, other in zip(nests, others, strict=True):
            loops, _, slow = launch_of(other)
            emitters.append(own := StageEmitter(self._dag, self._names, nest.stage))
            own.nest(loops, slow)
            if slow is not nest:
                fast = StageEmitter(self._dag, self._names, nest.stage, self._kernel.conditions)
                is_stored = general.memory is Memory.GLOBAL
                fast.nest((), nest := nest if is_stored else _with_rounds(nest))
                self.directives += fast.directives
                if is_stored and nest.body.arrays:
                    own.rename(_innermost(slow.loops), fast.refs[_innermost(nest.loops)].label)
        self._stages(buffer.func, emitters)
        for other, own in zip(others, emitters, strict=True):
            self._arrays(launch_of(other)[2], own)

    def _arrays(self, nest: Nest, own: StageEmitter) -> None:
        body, emitters = nest.body, {nest.stage: own}
        for array in body.arrays:
            around: For = body.levels.get(array.level, nest)
            loop = around.loops[0] if array.ahead else _innermost(around.loops)
            site = emitters[around.stage].func, emitters[around.stage].refs[loop]
            emitters |= self._array(array, nest, site)

    def _array(self, array: Array, nest: Nest, site: _Site) -> dict[StageId, StageEmitter]:
        names, dims = self._names, self._names.vars[array.func]
        wrapper = names.private[array.func, array.readers] if array.readers else None
        calls: list[tuple[str, tuple[Argument, ...]]] = [("compute_at", site)]
        if quirks.HEAP_ARRAYS.applies():
            calls.append(("store_in", (Option("MemoryType", "Stack"),)))
        if array.ahead and len(dims) > 1:  # The other strides are then constants.
            calls.append(("reorder_storage", (*dims[1:], dims[0])))
        is_copy = wrapper or self._dag.nodes[array.func].is_pure
        is_hidden = is_copy and hides_array_sizes(self._dag, self._kernel)
        is_narrowed = is_copy and array.narrowed and quirks.SELECTED_ARRAY.applies()
        for d, extent in enumerate(array.extents):
            if d in array.resampled and quirks.RESAMPLED_ARRAY.applies():
                calls.append(("align_storage", (dims[d], extent)))
            elif is_narrowed or (is_hidden and extent > 1 and quirks.SHIFTED_ARRAY.applies()):
                calls.append(("bound_storage", (dims[d], extent)))
        func = wrapper or names.funcs[array.func]
        self.directives += (Directive(func, 0, *call) for call in calls)
        when, emitters = self._kernel.conditions if array.lanes > 1 else (), {}
        for points in (each for each in array.statements if isinstance(each, For)):
            emitters[points.stage] = StageEmitter(self._dag, names, points.stage, when, wrapper)
            emitters[points.stage].array(points, nest.body)
        for steps in nest.body.levels.values() if nest.helpers > 1 else ():
            if steps.stage in emitters:
                emitters[steps.stage].rename(steps.loops[0], SHUFFLED)
        if wrapper:
            self.directives += emitters[array.func, 0].directives
            return {}
        self._stages(array.func, [*emitters.values()])
        return emitters

    def _stages(self, func: int, emitters: Sequence[StageEmitter]) -> None:
        """Halide warns of an update that has no directive when its Func has some."""
        node = self._dag.nodes[func]
        for n, emitter in enumerate(emitters):
            is_touched = node.func.stages[n].touched or (node.id, n) in self._dag.factorings
            if n and not (emitter.directives or is_touched or node.partial):
                emitter.give("unscheduled")
            self.directives += emitter.directives
            self._skips((func, n))


def _with_rounds(nest: Nest) -> Nest:
    """Its arrays are computed at the loop over rounds, which the general path always has."""
    if nest.rounds > 1 or not nest.axes:
        return nest
    at = 1 + next(n for n, loop in enumerate(nest.loops) if loop.bind is Bind.THREAD)
    loops = (*nest.loops[:at], Loop(Bind.SERIAL, 1, ()), *nest.loops[at:])
    return Nest(nest.stage, loops, nest.statements, nest.axes, nest.atomic, flat=True)
