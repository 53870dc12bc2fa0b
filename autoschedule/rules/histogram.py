"""A scatter updates device memory atomically, or a block's own table in shared memory."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator

from autoschedule.analysis.atomics import allows_atomics
from autoschedule.analysis.dag import StageId
from autoschedule.analysis.directions import parallel_loops
from autoschedule.devices.device import Device
from autoschedule.kernel.draft import Draft, Tiling
from autoschedule.kernel.tree import Kernel
from autoschedule.plan.plan import Bind, StagePlan
from autoschedule.rules.sketcher import Sketcher

RANK = 90
_ATOMIC = StagePlan(atomic=True)
_MANY_STEPS = 1 << 20


def sketches(k: Sketcher) -> Iterator[Tiling]:
    for stage in (nest.host for nest in k.group.nests):
        node, is_shared = k.dag.nodes[stage[0]], stage != k.root
        if not node.scatters(stage[1]):
            continue
        atomic = allows_atomics(k.dag, k.device, node, stage[1], shared=is_shared)
        if is_shared:
            tables = _tables(k, stage)
            yield {k.root: tables[1]}
            yield from ({k.root: plan, stage: _ATOMIC} for plan in tables if atomic)
        elif atomic:
            loops = parallel_loops(k.dag, stage, k.draft.order(stage[0]), atomic=True)
            yield {stage: k.threaded(_ATOMIC, loops, k.budget, k.budget)}
            # A thread takes several steps, whose loads overlap.
            for loop in loops[:2] if math.prod(k.extents) >= _MANY_STEPS else ():
                several = _ATOMIC.split(loop, min(k.extents[loop], 8), Bind.UNROLL)
                yield {stage: k.threaded(several, loops, k.budget, k.budget)}


def steps(draft: Draft, kernel: Kernel, device: Device, thorough: bool) -> Iterator[Tiling]:
    for nest in kernel.nests[:-1]:
        node, stage = draft.dag.nodes[nest.stage[0]], nest.stage[1]
        if node.scatters(stage) and allows_atomics(draft.dag, device, node, stage, shared=True):
            yield {nest.stage: StagePlan(atomic=not nest.atomic)}


def _tables(k: Sketcher, scatter: StageId) -> tuple[StagePlan, StagePlan]:
    """A block holds all the bins of one table, or of several."""
    table, moving = k.dag.nodes[scatter[0]], _loops_moving(k, scatter[0])
    pure = {loop.dim for loop in table.func.stages[scatter[1]].loops}
    sizes = {extent for d, extent in enumerate(table.extents) if d not in pure}
    apart = {loop for d in pure if d is not None for loop in moving[d]}  # Each step has a table.
    bins = [loop for loop in k.loops if k.extents[loop] in sizes and loop not in apart]
    plan, others = StagePlan(team=k.budget), [loop for loop in k.loops if loop not in bins]
    for loop in bins:
        plan = plan.with_rest(loop, Bind.SERIAL)
    return k.threaded(plan, bins, k.budget, k.budget), k.threaded(plan, others, k.budget // 2, 16)


def _loops_moving(k: Sketcher, member: int) -> dict[int, set[int]]:
    """Returns, for each dimension of a member, the root's loops that its indices follow."""
    found: dict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
    for func, stage in k.group.stages(k.dag):
        dims = [loop.dim for loop in k.dag.nodes[func].func.stages[stage].loops]
        pure = {n: d for n, d in enumerate(dims) if d is not None}
        own = {n: {n} if func == k.root[0] else found[func][d] for n, d in pure.items()}
        for source, access in k.dag.nodes[func].reads[stage]:
            for d, at in enumerate(access.indices):
                found[source][d].update(*(own.get(n, ()) for n in at.loops))
    return found[member]
