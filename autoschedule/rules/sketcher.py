"""A Sketcher holds what the rules know of a kernel, and the steps that their sketches share."""

from __future__ import annotations

import math
from collections.abc import Sequence

from autoschedule.analysis.dag import Node, StageId
from autoschedule.analysis.directions import parallel_loops
from autoschedule.backends.backend import WARP
from autoschedule.devices.device import Device
from autoschedule.kernel.draft import Draft, Tiling, usual_splits
from autoschedule.kernel.groups import Group
from autoschedule.kernel.shuffles import shuffled_plans
from autoschedule.plan.plan import Bind, StagePlan

CHANNELS = 4  # A dimension up to this long is unrolled from the start.
CACHING = StagePlan(cached=None)
_THREADS = 256
_WORTH_STREAMLINING = 1 << 19  # With fewer points or steps, a kernel is bound by its launch.


class Sketcher:
    def __init__(self, draft: Draft, group: Group, device: Device) -> None:
        self.draft, self.dag, self.group, self.device = draft, draft.dag, group, device
        self.root, self.node = group.root, draft.dag.nodes[group.root[0]]
        self.extents = self.node.loop_extents[self.root[1]]
        self.loops = parallel_loops(self.dag, self.root, draft.order(self.root[0]))
        self.budget = min(_THREADS, device.max_threads)
        self.points = math.prod(self.extents[loop] for loop in self.loops)
        self.is_small = self.points < device.multiprocessors * self.budget
        self.shared = [self.dag.nodes[func] for func in group.shared]
        # These stages have an RVar that is usually left as a loop.
        self.long = [stage for stage in group.stages(self.dag) if self.open_rvar(stage) is not None]
        self.plain = usual_splits(self.dag, self.root)
        if not self.dag.options.single_level:
            self.plain = self.plain._replace(cached=None)
        # Most sketches start from `base`, in which a thread takes all the channels of its point.
        self.base = self.plain
        for loop in () if self.is_small else self.loops:
            if 1 < self.extents[loop] <= CHANNELS:
                self.base = unrolled(self.base, loop, self.extents[loop], aligned=True)
        self.wide = [n for n in self.loops if self.base.size(n, Bind.UNROLL) == 1 < self.extents[n]]
        self.has_columns = len(self.wide) > 1 and not self.is_small
        is_unrolled = self.base.has(Bind.UNROLL)
        self.channels = {(n.index, 0): _channels(n) for n in self.shared * is_unrolled if n.is_pure}
        steps = (math.prod(self.dag.nodes[f].loop_extents[n]) for f, n in group.stages(self.dag))
        is_free = device.raises_registers and self.loops and not self.dag.options.single_level
        self.streamlines = bool(is_free) and max(steps) >= _WORTH_STREAMLINING

    def finished(self, tiling: Tiling) -> Tiling:
        if not self.streamlines:
            return tiling
        plan = tiling.get(self.root) or usual_splits(self.dag, self.root)
        shuffled = shuffled_plans(self.dag, self.group)
        return tiling | shuffled | {self.root: plan._replace(streamlined=True)}

    def plainest(self) -> Tiling:
        return {self.root: self.threaded(self.plain, self.loops, self.budget, WARP)}

    def tiling(self, plan: StagePlan, threads: int, row: int, steps: int = 4) -> Tiling:
        """Hands out the threads, and unrolls the long RVars of every stage by `steps`."""
        plan = self.deepened(self.root, steps, self.threaded(plan, self.wide, threads, row))
        return {**self.channels, **self.inner(steps), self.root: plan}

    def inner(self, steps: int) -> Tiling:
        return {stage: self.deepened(stage, steps) for stage in self.long if stage != self.root}

    def threaded(self, plan: StagePlan, loops: Sequence[int], budget: int, row: int) -> StagePlan:
        """Gives up to `row` threads to the root's first loop, and the rest to the next two."""
        sizes = {n: plan.size(n, Bind.SERIAL) * plan.size(n, Bind.UNROLL) for n in loops}
        tiles = {n: -(-self.extents[n] // size) for n, size in sizes.items()}
        chosen, budget = [loop for loop in loops if tiles[loop] > 1][:3], min(budget, self.budget)
        for n, loop in enumerate(chosen):
            later = math.prod(tiles[other] for other in chosen[n + 1 :])
            room = max(row, 1 << max(budget // later, 1).bit_length() - 1) if n == 0 else budget
            threads = min(covering(tiles[loop]), room, budget, 64 if n == 2 else budget)
            plan, budget = plan.split(loop, threads, Bind.THREAD), budget // threads
        return plan

    def open_rvar(self, stage: StageId) -> int | None:
        """Returns the innermost RVar that is usually left as a loop."""
        node, usual = self.dag.nodes[stage[0]], usual_splits(self.dag, stage)
        for n, loop in enumerate(() if node.plain else node.func.stages[stage[1]].loops):
            if not loop.parallel and usual.size(n, Bind.UNROLL) < node.loop_extents[stage[1]][n]:
                return n
        return None

    def deepened(self, stage: StageId, steps: int, plan: StagePlan | None = None) -> StagePlan:
        """Unrolls a long reduction or a scan by `steps`, so that its loads overlap."""
        node, loop = self.dag.nodes[stage[0]], self.open_rvar(stage)
        plan, loops = plan or usual_splits(self.dag, stage), node.func.stages[stage[1]].loops
        inside = (n for n in range(loop or 0) if loops[n].dim is None)
        if loop is None or any(plan.size(n, Bind.UNROLL) > 1 for n in inside):
            return plan
        return plan.split(loop, min(steps, node.loop_extents[stage[1]][loop]), Bind.UNROLL)


def unrolled(plan: StagePlan, loop: int, factor: int, *, aligned: bool = False) -> StagePlan:
    return plan.split(loop, factor, Bind.UNROLL).align(loop, aligned)


def covering(extent: int) -> int:
    """Returns the threads that cover so many tiles, in whole warps if there are several."""
    return extent if extent <= WARP else -(-extent // WARP) * WARP


def _channels(node: Node) -> StagePlan:
    """A thread fills every channel of its point, which share their work as the root's do."""
    plan = CACHING
    for loop, extent in enumerate(node.extents):
        plan = plan.split(loop, extent if extent <= CHANNELS else 1, Bind.UNROLL)
    return plan
