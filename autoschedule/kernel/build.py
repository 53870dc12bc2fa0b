"""Builds the loop tree of a kernel's fast path from a Draft. specialize.py adds the other paths."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache

from autoschedule.analysis.atomics import allows_atomics
from autoschedule.analysis.conditions import holds, strongest
from autoschedule.analysis.dag import StageDag, StageId
from autoschedule.analysis.directions import parallel_loops
from autoschedule.analysis.index_sets import Evaluator, IndexSet
from autoschedule.analysis.wavefronts import fits_a_block, wavefront_of
from autoschedule.backends import quirks
from autoschedule.backends.backend import WARP
from autoschedule.devices.device import Device
from autoschedule.errors import IllegalError
from autoschedule.ir.script import Condition
from autoschedule.kernel import sharing, staging
from autoschedule.kernel.axes import axis_of, scan_strides
from autoschedule.kernel.draft import Draft
from autoschedule.kernel.footprints import FootprintAnalysis, Footprints, Window
from autoschedule.kernel.grid import block_order, fast_grid
from autoschedule.kernel.groups import Group, Members, group_of, nonempty_conditions, sources_of
from autoschedule.kernel.loops import grid_loops, root_loops
from autoschedule.kernel.promotion import MOST_CODE, Context
from autoschedule.kernel.redundancy import Repeating, repeating_dims
from autoschedule.kernel.shuffles import helpers_of
from autoschedule.kernel.tangles import is_tangled
from autoschedule.kernel.tree import Axis, Body, Buffer, For, If, Kernel, Nest, Statement
from autoschedule.kernel.vectors import even_rows
from autoschedule.kernel.verify import TOO_MUCH_SHARED, specializes_members, verify
from autoschedule.kernel.walk import body_of
from autoschedule.plan.plan import SHARED, STAGED, Bind, Memory, StagePlan

_FEW_ROUNDS, _SHORT_CODE = 8, 3_000


class KernelBuilder:
    """Every Kernel that it returns has been verified. It raises an IllegalError for any other."""

    def __init__(self, dag: StageDag, device: Device) -> None:
        self.dag, self.device = dag, device
        self._evaluator = Evaluator(dag.analysis.expected)
        self._footprints = FootprintAnalysis(dag, device.max_shared_bytes)
        self._bodies: dict[Hashable, Body | str] = {}
        self._nests: dict[Hashable, Nest] = {}
        self._grids: dict[Hashable, tuple[For, tuple[Condition, ...]]] = {}
        self._buffers: dict[Hashable, Buffer] = {}
        self._repeating: dict[Hashable, Repeating] = {}

    def kernel(self, draft: Draft, root: StageId, group: Group | None = None) -> Kernel:
        group = group or group_of(self.dag, draft.placements, root)
        kernel = self._kernel(draft, group, self.device.backend.has_addresses)
        tests_overlap = any([condition.unless_apart for condition in kernel.conditions])
        if tests_overlap and specializes_members(kernel) and quirks.OVERLAP_TEST.applies():
            kernel = self._kernel(draft, group, tests_overlap=False)
        verify(self.dag, kernel, self.device)
        return kernel

    def _kernel(self, draft: Draft, group: Group, tests_overlap: bool) -> Kernel:
        dag, root, shares = self.dag, group.root, bool(group.shared)
        plan = self._checked(draft, root)
        order = parallel_loops(dag, root, draft.order(root[0]), plan.atomic, plan.has(Bind.HOST))
        axes = tuple([axis_of(dag, root, loop, plan, shares, tests_overlap) for loop in order])
        loops = dag.nodes[root[0]].func.stages[root[1]].loops
        if shares and (plan.has(Bind.HOST) or len({loops[n].dim is None for n in order}) > 1):
            raise IllegalError("it has no loop over blocks to compute its producers at")
        window = None
        if held := staging.sum_of(dag, group) if group.staged else None:
            window = staging.window_of(draft, held, self._root_nest(draft, group, plan, axes))
        footprints = self._footprints.of(group, axes, window) if shares else None
        if shares and not footprints:
            raise IllegalError(TOO_MUCH_SHARED)
        nests = [self._root_nest(draft, group, plan, axes)]
        shared: list[Statement] = []
        if footprints:
            team = plan.team or -(-nests[0].threads // WARP) * WARP
            nests[:0] = self._shared_nests(draft, group, axes, footprints, team, window)
            filled = sharing.shared_buffers(draft, group, footprints, nests)
            shared = [buffer for buffer in filled if buffer.func not in group.staged]
            if held and window:
                at = footprints, _starts(dag, group, axes)
                staged = [buffer for buffer in filled if buffer.func in group.staged]
                shared.append(staging.staging_of(draft, held, window, nests[-1], staged, *at))
        sizing = footprints.conditions if footprints else set()
        conditions = {condition for axis in axes for condition in axis.conditions} | sizing
        conditions.update(*[nest.body.conditions for nest in nests], scan_strides(dag, nests[-1]))
        if not holds(dag, conditions):
            raise IllegalError("its fast path would not be taken")
        grid, needed = self._grid(group, nests[-1], frozenset(conditions))
        stored = sorted({func for nest in nests for func in nest.body.buffers} - {*group.shared})
        buffers = {func: self.buffer(draft, func) for func in stored}
        fast = If(needed, (For(root, grid.loops, [*shared, nests[-1]]),))
        return Kernel(group, buffers, (fast,), bool(sizing), plan.registers, plan.streamlined)

    def _grid(
        self, group: Group, root: Nest, conditions: frozenset[Condition]
    ) -> tuple[For, tuple[Condition, ...]]:
        """Returns the loops round the threads, and all that the fast path then needs."""
        ordered = block_order(self.dag, root, self.device)
        flags = bool(root.loops), root.wavefront, root.in_block
        if (key := (group, root.axes, ordered, conditions, *flags)) not in self._grids:
            grid = fast_grid(self.dag, root, ordered, self.device, bool(conditions))
            needed = {*conditions, *grid.conditions}
            needed |= nonempty_conditions(self.dag, group) if needed else set()
            loops = grid_loops(root, grid, tangled=is_tangled(self.dag, group))
            self._grids[key] = For(root.stage, loops, []), strongest(needed)
        return self._grids[key]

    def _checked(self, draft: Draft, stage: StageId) -> StagePlan:
        """Returns the stage's plan, unless that would break a dependence."""
        plan, node = draft.stage(stage), self.dag.nodes[stage[0]]
        shared = draft.placements[stage[0]] == SHARED
        if plan.atomic and not allows_atomics(self.dag, self.device, node, stage[1], shared=shared):
            raise IllegalError(f"{node.func.label} cannot be updated atomically")
        if node.segments[stage[1]] and (plan.atomic or plan.has(Bind.HOST)):
            raise IllegalError("Halide trims no loop over threads to a segment")
        if plan.has(Bind.HOST) and (shared or not _suits_a_wavefront(self.dag, stage, plan)):
            raise IllegalError(f"{node.func.label} cannot take a launch for each step")
        if plan.in_block and not (plan.has(Bind.HOST) and fits_a_block(node, stage[1])):
            raise IllegalError(f"no block can take all the steps of {node.func.label}")
        return plan

    def _root_nest(
        self, draft: Draft, group: Group, plan: StagePlan, axes: tuple[Axis, ...]
    ) -> Nest:
        is_whole = not any([axis.guarded and axis.unroll > 1 for axis in axes])
        indices = {axis.loop: axis.indices for axis in axes}
        body = self.body(draft, group, group.nests[-1], plan, indices, is_whole)
        flags = plan.atomic, plan.has(Bind.HOST), bool(group.shared)
        unrolls = _unrolls_rounds(plan, math.prod([axis.serial for axis in axes]), body, axes)
        if (key := (body, axes, unrolls, *flags, plan.in_block)) not in self._nests:
            loops = root_loops(
                axes, flags[-1], unrolls, body.store.lanes > 1, holds=bool(body.arrays)
            )
            self._nests[key] = Nest(group.root, loops, [body], axes, *flags, in_block=plan.in_block)
        return self._nests[key]

    def _shared_nests(
        self,
        draft: Draft,
        group: Group,
        root: Sequence[Axis],
        footprints: Footprints,
        team: int,
        window: Window | None,
    ) -> list[Nest]:
        dag, nests, guarded = self.dag, [], any(axis.guarded for axis in root)
        cut_short, starts = _feeding_tails(dag, group), _starts(dag, group, root)
        for members in group.nests[:-1]:
            stage, plan = members.host, self._checked(draft, members.host)
            order = parallel_loops(dag, stage, draft.order(stage[0]), plan.atomic)
            repeats = staging.repeats_of(dag, window) if window and stage[0] in group.staged else 1
            order = staging.filling_order(dag, stage) if stage[0] in group.staged else order
            axes, indices = sharing.shared_axes(dag, stage, order, plan, footprints, starts)
            varies = guarded or stage[0] in cut_short
            is_cut = (varies or a.varying or a.extent % a.unroll for a in axes if a.unroll > 1)
            is_whole = not any(is_cut)
            body = self.body(draft, group, members, plan, indices, is_whole)
            tiles = math.prod([axis.threads for axis in axes])
            unrolls = _unrolls_rounds(plan, -(-tiles // team), body, root)
            # A short last round nests the copies, whose bounds may wait on the fast path's test.
            is_nested = body.arrays and footprints.conditions and tiles % team
            is_unclear = is_nested or any(array.diagonal for array in body.arrays)
            unrolls &= not (is_unclear and quirks.COPIED_ARRAYS.applies())
            helpers = helpers_of(draft, group, body, tiles, team)
            key = body, axes, min(tiles, team), unrolls, plan.atomic, repeats, helpers
            if key not in self._nests:
                self._nests[key] = sharing.shared_nest(stage, *key)
            nests.append(self._nests[key])
        return nests

    def body(
        self,
        draft: Draft,
        group: Group,
        members: Members,
        plan: StagePlan,
        indices: Mapping[int, IndexSet],
        is_whole: bool,
    ) -> Body:
        """`is_whole` says that the register tile has a constant shape, as arrays need."""
        dag, device = self.dag, self.device
        if (layouts := (group, *draft.innermost.items())) not in self._repeating:
            self._repeating[layouts] = repeating_dims(dag, group, draft.order)
        plans = [(members.host, plan), *[(s, draft.stage(s)) for s in _updates(dag, members)]]
        is_shared = draft.placements[members.host[0]] in (SHARED, STAGED)
        vectors = device.vector_loads and not dag.options.single_level
        packed = vectors and is_whole and not is_shared and plan.has(Bind.VECTOR)
        shared_sources = sources_of(dag, members).intersection(group.shared) - group.staged
        # A staged sum has left the root's threads, where any other array would be computed.
        may_hold = not group.staged or (is_shared and members.host[0] not in group.staged)
        context = Context(
            members if is_whole else members._replace(exclusive=frozenset()),
            tuple([(stage, _unrolls(each.splits)) for stage, each in plans]),
            is_whole,
            is_shared,
            plan.cached if may_hold else frozenset(),
            vectors and may_hold,
            device.backend.has_addresses,
            packed,
            packed and not (shared_sources and quirks.SHARED_VECTORS.applies()),
            even_rows(draft, members) if packed and may_hold else frozenset(),
            self._repeating[layouts],
            shared_sources if is_shared else frozenset(),
            not quirks.SHIFTED_ARRAY_CHECK.applies(device.backend),
            draft.stage(group.root).streamlined and not dag.options.strict_float,
        )
        key = (tuple(indices.items()), context)
        if (found := self._bodies.get(key)) is None:
            try:
                found = body_of(dag, self._evaluator, indices, context)
            except IllegalError as error:
                found = str(error)
            self._bodies[key] = found
        if isinstance(found, str):
            raise IllegalError(found)
        return found

    def buffer(self, draft: Draft, func: int) -> Buffer:
        """Returns the Func's buffer in device memory."""
        node, order = self.dag.nodes[func], draft.order(func)
        if (key := (func, order)) not in self._buffers:
            layout = sharing.dense_layout(node, order, node.extents)
            if node.is_buffer:
                layout = layout._replace(strides=self.dag.strides[func])
            self._buffers[key] = Buffer(func, Memory.GLOBAL, layout, order, bytes=node.bytes)
        return self._buffers[key]


def _starts(dag: StageDag, group: Group, root: Sequence[Axis]) -> sharing.Starts:
    is_cut = any(axis.guarded for axis in root) or _feeding_tails(dag, group)
    named = frozenset([axis.loop for axis in root if axis.length_is_open])
    return sharing.Starts(named, may_rebase=not (is_cut or nonempty_conditions(dag, group)))


@lru_cache(maxsize=1 << 14)
def _unrolls(splits: tuple[tuple[int, int | None, Bind], ...]) -> frozenset[tuple[int, int]]:
    jammed = (Bind.UNROLL, Bind.VECTOR)
    return frozenset((n, size) for n, size, bind in splits if bind in jammed and size and size > 1)


@lru_cache(maxsize=1 << 10)
def _updates(dag: StageDag, members: Members) -> list[StageId]:
    """Returns the update stages inside a nest that are ours to unroll."""
    nodes = [dag.nodes[func] for func in sorted(members.fused)]
    return [(n.index, s) for n in nodes if not n.plain for s in range(1, len(n.summaries))]


@lru_cache(maxsize=1 << 10)
def _feeding_tails(dag: StageDag, group: Group) -> set[int]:
    """Returns the members of which some blocks need less, since an rfactor's last part is short."""
    found: set[int] = set()
    root = dag.nodes[group.root[0]]
    for func in sorted({root.index, *group.funcs}, reverse=True):
        node = dag.nodes[func]
        is_spread = node is root or (root.is_wrapper and node is root.parent)
        cuts = node.partial.cuts if node.partial and node.with_tail else ()
        if any(is_spread or cut.kind == "blocked" for cut in cuts) or func in found:
            found.update(source for reads in node.reads for source, _ in reads)
    return found


def _suits_a_wavefront(dag: StageDag, stage: StageId, plan: StagePlan) -> bool:
    """Halide keeps the pieces of its RVars in order, so only the first RVar may be split."""
    wavefront = wavefront_of(dag.nodes[stage[0]], stage[1])
    if wavefront is None or plan.atomic or not plan.has(Bind.THREAD):
        return False
    first, *others = *wavefront.inner, *wavefront.steps
    in_order = (Bind.THREAD,) if wavefront.folded else (Bind.THREAD, Bind.UNROLL, Bind.VECTOR)
    return all(
        bind is Bind.HOST
        if size is None
        else loop not in others and (loop != first or bind in in_order)
        for loop, size, bind in plan.splits
        if size != 1
    )


def _unrolls_rounds(plan: StagePlan, rounds: int, body: Body, root: Sequence[Axis]) -> bool:
    """By default a few short rounds are unrolled, so that their loads are in flight together."""
    shifts = bool(body.arrays) and any([axis.shifts_in_constant_bounds for axis in root])
    if rounds == 1 or rounds * body.code > MOST_CODE or (shifts and quirks.COPIED_ARRAYS.applies()):
        return False
    is_short = rounds <= _FEW_ROUNDS and rounds * body.code <= _SHORT_CODE and not body.levels
    return is_short if plan.unrolls_rounds is None else plan.unrolls_rounds
