"""In any kernel, a step may change the size of one or two splits, or a single choice."""

from __future__ import annotations

import math
from collections.abc import Iterator

from autoschedule.backends.backend import WARP
from autoschedule.devices.device import Device
from autoschedule.kernel.draft import Draft, Tiling
from autoschedule.kernel.tree import Axis, Kernel, Nest
from autoschedule.kernel.warps import VECTOR
from autoschedule.plan.plan import Bind, StagePlan
from autoschedule.rules.sketcher import covering

RANK, SUITS_SINGLE_LEVEL = 10, True
MOST_UNROLLED = 16
_MOST_STEPS_UNROLLED = 64
_USUAL_THREADS = 256  # More seldom gain, or twice as many where they share memory.
_WORTH_CACHING = 400  # This counts expression nodes.


def steps(draft: Draft, kernel: Kernel, device: Device, thorough: bool) -> Iterator[Tiling]:
    root, plan = kernel.root.stage, draft.stage(kernel.root.stage)
    axes = [axis for axis in kernel.axes if axis.extent > 1]
    is_free = not draft.dag.options.single_level
    for axis in axes:
        yield from ({root: each} for each in _threads(plan, kernel, axis, axes, device, thorough))
        yield from ({root: each} for each in _points(plan, kernel, axis, axes, thorough) if is_free)
    if not is_free:
        return
    # A block that counts atomically waits for each value, so it gains from a larger team.
    most = max(kernel.threads, 4 * _USUAL_THREADS * any(nest.atomic for nest in kernel.nests))
    for team in _factors(kernel.threads, device.max_threads, device.max_threads, exact=False):
        if kernel.shared and (thorough or covering(max(team, WARP)) <= most):
            yield {root: plan._replace(team=covering(max(team, WARP)))}
    if thorough and device.vector_loads and axes and (kernel.root.body.levels or plan.aligned):
        yield {root: plan.vectorize(None if plan.has(Bind.VECTOR) else axes[0].loop)}
    for nest in kernel.nests:
        plan = draft.stage(nest.stage)
        caches = plan.cached != frozenset()
        if nest is not kernel.root:
            # Loading words of an operand that is staged transposed costs a product a tenth.
            is_turned = nest.axes and draft.order(nest.stage[0])[0] != nest.axes[0].loop
            first = int(bool(is_turned and nest.stage[0] in kernel.group.staged and not thorough))
            yield from ({nest.stage: each} for each in _shared_points(plan, nest, first))
        if nest.body.code > _WORTH_CACHING and (thorough or not caches or nest is not kernel.root):
            yield {nest.stage: plan._replace(cached=frozenset() if caches else None)}
    # A staged sum is quickest with all its steps unrolled, for reasons that the model lacks.
    for nest in kernel.nests if thorough or not kernel.staging else ():
        yield from _rvars(draft, kernel, nest, thorough)


def _threads(
    plan: StagePlan, kernel: Kernel, axis: Axis, axes: list[Axis], device: Device, thorough: bool
) -> Iterator[StagePlan]:
    was, tiles = kernel.root.threads, -(-axis.extent // (axis.unroll * axis.serial))
    most = _USUAL_THREADS * (2 if kernel.shared else 1)
    for threads in _factors(axis.threads, tiles, device.max_threads, exact=False):
        changed = plan.split(axis.loop, threads, Bind.THREAD)
        others = [a for a in axes if a is not axis and a.threads > 1 and threads > axis.threads]
        traded = [changed.split(a.loop, a.threads // 2, Bind.THREAD) for a in others]
        for each in (changed, *traded):
            now = math.prod([each.size(a.loop, Bind.THREAD) for a in kernel.axes])
            if thorough or now <= was or not (now > most or now >= 4 * was >= _USUAL_THREADS):
                yield each


def _points(
    plan: StagePlan, kernel: Kernel, axis: Axis, axes: list[Axis], thorough: bool
) -> Iterator[StagePlan]:
    """Alignment seldom pays unless it makes vectors of a row."""
    loop, body, is_aligned = axis.loop, kernel.root.body, axis.loop in plan.aligned
    is_row = any(at.loops >> loop & 1 for a in (*body.loads, body.store) for at in a.indices[:1])
    points = math.prod([plan.size(each.loop, Bind.UNROLL) for each in kernel.axes])
    for unroll in _factors(axis.unroll, axis.extent, MOST_UNROLLED):
        threads = min(axis.threads, covering(-(-axis.extent // unroll)))
        yield (changed := plan.split(loop, unroll, Bind.UNROLL).split(loop, threads, Bind.THREAD))
        may_align = not is_aligned and unroll > 1 and (unroll == axis.extent or unroll <= VECTOR)
        if may_align and (thorough or (is_row and unroll > axis.unroll)):
            yield changed.align(loop).vectorize(loop) if axis is axes[0] else changed.align(loop)
        if unroll > axis.unroll and threads > 1 and kernel.shared:
            yield changed.split(loop, threads // 2, Bind.THREAD)
        for other in axes if unroll == 2 * axis.unroll and points >= 8 else ():
            if other is not axis and other.unroll > 1:  # The thread keeps as many points.
                yield changed.split(other.loop, other.unroll // 2, Bind.UNROLL)
    makes_vectors = is_row and axis.unroll >= VECTOR and not (is_aligned or kernel.shared)
    if axis.size > 1 and (thorough or makes_vectors):
        yield plan.align(loop, not is_aligned)
    if kernel.shared or axis is axes[0]:
        factors = _factors(axis.serial, axis.tiles * axis.serial, 8)
        yield from (plan.split(loop, factor, Bind.SERIAL) for factor in factors)
    if kernel.shared and (axis.whole or any(nest.stage[1] for nest in kernel.nests[:-1])):
        yield plan.with_rest(loop, None if axis.whole else Bind.SERIAL)


def _shared_points(plan: StagePlan, nest: Nest, first: int) -> Iterator[StagePlan]:
    for axis in nest.axes[first:]:
        factors = set(_factors(axis.unroll, axis.extent, MOST_UNROLLED))
        if axis is not nest.axes[0] and nest.rounds > 1:  # This tile needs just one round.
            factors.add(-(-axis.extent // max(nest.threads // (nest.tiles // axis.threads), 1)))
        for unroll in sorted(n for n in factors if axis.unroll != n <= MOST_UNROLLED):
            yield plan.split(axis.loop, unroll, Bind.UNROLL)._replace(cached=None)


def _rvars(draft: Draft, kernel: Kernel, nest: Nest, thorough: bool) -> Iterator[Tiling]:
    is_open = set()  # These stages have an inner RVar that is still a loop.
    for (stage, loop), rvar in nest.body.rvars.items():
        node, factors = draft.dag.nodes[stage[0]], []
        extent = node.loop_extents[stage[1]][loop]
        if stage not in is_open and not node.plain:
            factors = _factors(rvar.factor, extent, _MOST_STEPS_UNROLLED)
        elif not node.plain and draft.dag.may_lift(node, stage[1], loop):
            factors = [1 if rvar.lifted else extent]
        # Timings seldom bear out a gain from rolling up guarded steps, as each waits for its loads.
        may_roll_up = thorough or rvar.whole or not rvar.guarded or stage == kernel.root.stage
        for factor in (factor for factor in factors if factor > 1 or may_roll_up):
            yield {stage: draft.stage(stage).split(loop, factor, Bind.UNROLL)}
        is_open |= set() if rvar.whole or extent == 1 else {stage}


def _factors(current: int, extent: int, most: int, *, exact: bool = True) -> list[int]:
    """Returns half, double and four times the present size, and the whole of a short extent."""
    cover = extent if exact else covering(extent)
    found = {current // 2, min(2 * current, cover), min(4 * current, cover)}
    if extent <= (most if exact else WARP):
        found.add(extent)
    if current & (current - 1):
        found |= {1, 1 << current.bit_length() - 1}
    return sorted(factor for factor in found if 1 <= factor <= most and factor != current)
