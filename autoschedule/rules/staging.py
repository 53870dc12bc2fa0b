"""A product's operands are staged in shared memory inside its sum, a few steps at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice

from autoschedule.analysis.dag import Node
from autoschedule.analysis.products import operands_of, staged_steps
from autoschedule.devices.device import Device
from autoschedule.errors import IllegalError
from autoschedule.kernel.draft import Draft, Move, Tiling
from autoschedule.kernel.staging import Sum, filling_order, may_hold, sum_of
from autoschedule.kernel.tree import Kernel
from autoschedule.plan.plan import FUSED, SHARED, STAGED, STORED, Bind, StagePlan
from autoschedule.rules.sketcher import Sketcher, unrolled

RANK = 46
# Each has the threads along a row and down a column, a thread's points likewise, and its registers.
_TILES = (
    (32, 8, 4, 16, 128),
    (16, 16, 8, 8, 128),
    (16, 8, 4, 8, 128),
    (16, 8, 8, 16, 255),
    (16, 8, 4, 16, 255),
    (8, 8, 4, 4, 128),
)
_SIDE, _RUNS = 16, (10, 8, 9, 7)
_UNROLLED_STEPS = 16
_SHORT_SUM = 128


def moves(draft: Draft, node: Node, refining: bool) -> Iterator[Move]:
    dag, own = draft.dag, node.wrapped
    if not (refining and node.is_wrapper and may_hold(own) and FUSED in own.placements):
        return
    operands = [dag.nodes[func] for func in operands_of(own, 1)]
    if not operands or any(SHARED not in n.placements or not n.is_pure for n in operands):
        return
    staged = ((own.index, FUSED), *((operand.index, STAGED) for operand in operands))
    # An operand that lies along the sum is loaded several steps at a time, and then spills. Only a
    # filter's taps, which use such a load again, repay that.
    has_taps = sum(extent > 1 for extent in own.loop_extents[1][len(own.extents) :]) > 1
    for outer in (FUSED, STORED):
        for is_across in (True, False) if has_taps else (True,):
            layouts = tuple((n.index, _innermost(own, n) if is_across else 0) for n in operands)
            yield Move(((node.index, outer), *staged), layouts)


def _innermost(own: Node, operand: Node) -> int:
    """Returns the dimension along which a thread's tile reads neighbours, if there is one."""
    access = next(access for source, access in own.reads[1] if source == operand.index)
    tiled = {loop for loop, extent in enumerate(own.extents) if extent > 1}
    return next((d for d, at in enumerate(access.indices) if tiled & {*at.loops}), 0)


def sketches(k: Sketcher) -> Iterator[Tiling]:
    try:
        held = sum_of(k.dag, k.group) if k.group.staged else None
    except IllegalError:
        return
    if not (held and k.device.raises_registers and len(k.loops) > 1):
        return
    own, row = k.dag.nodes[held.func], k.loops[0]
    # The columns go along a loop that reuses what the rows load.
    moving = [a.loops for _, a in own.reads[1] if a.loops >> held.dims[row] & 1]
    others = sorted(k.loops[1:], key=lambda loop: -k.extents[loop])
    reusing = [n for n in others if any(not loops >> held.dims[n] & 1 for loops in moving)]
    column = (reusing or others)[0]
    # Vector stores cost registers and narrow the fast path, which only a short sum repays.
    is_short = math.prod(own.loop_extents[1]) <= _SHORT_SUM * math.prod(own.extents)
    for across, down, width, height, cap in _TILES:
        plan = StagePlan(registers=cap)
        for loop, threads, points in (row, across, width), (column, down, height):
            points = min(points, k.extents[loop])
            plan = unrolled(plan, loop, points, aligned=is_short and loop == row)
            plan = plan.split(loop, min(threads, k.extents[loop] // points), Bind.THREAD)
        if rows := [loop for loop in k.loops[1:] if loop != column]:  # Short rows go side by side.
            spare = across // plan.size(row, Bind.THREAD)
            plan = plan.split(rows[0], min(spare, k.extents[rows[0]]), Bind.THREAD)
        plan = plan.vectorize(row if k.device.vector_loads and is_short else None)
        fills = {(func, 0): StagePlan(unrolls_rounds=True) for func in k.group.staged}
        yield fills | {(held.func, 1): _windowed(own), k.root: plan}
        if len(own.loop_extents[1]) > len(own.extents) + 1:  # A filter's taps take many addresses.
            yield _in_columns(k) | {(held.func, 1): _windowed(own), k.root: plan}
    yield from _along_taps(k, held)


def _along_taps(k: Sketcher, held: Sum) -> Iterator[Tiling]:
    """Where a filter's taps are outside the staged steps, they move inside. A thread then takes a
    run of points along them, which share what they load."""
    own, row = k.dag.nodes[held.func], k.loops[0]
    rvar, indices = staged_steps(own, 1)[0], [at for _, a in own.reads[1] for at in a.indices]
    taps = (n for n in range(rvar + 1, len(own.loop_extents[1])) if k.dag.may_lift(own, 1, n))
    pairs = ((tap, loop) for tap in taps for loop in k.loops[1:])
    moving = (p for p in pairs if any({*at.loops} == {p[0], held.dims[p[1]]} for at in indices))
    for tap, along in islice(moving, 1):
        run = min(_RUNS, key=lambda n: -k.extents[along] % n)
        plan = unrolled(unrolled(StagePlan(registers=_TILES[0][-1]), row, 4), along, run)
        plan = plan.split(row, min(_SIDE, k.extents[row] // 4), Bind.THREAD)
        down = max((n for n in k.loops[1:] if n != along), key=k.extents.__getitem__, default=along)
        plan = plan.split(down, min(_SIDE, k.extents[down]), Bind.THREAD)
        size = math.gcd(_SIDE, own.loop_extents[1][rvar])
        steps = _windowed(own).split(rvar, size, Bind.SERIAL).split(rvar, min(size, 4), Bind.UNROLL)
        fills = {(func, 0): StagePlan(unrolls_rounds=True) for func in k.group.staged}
        steps = steps.split(tap, own.loop_extents[1][tap], Bind.UNROLL)
        yield fills | {(held.func, 1): steps, k.root: plan}


def _in_columns(k: Sketcher) -> Tiling:
    """Each thread fills a few neighbours along a short dimension, which share their addresses."""
    fills = {}
    for func in k.group.staged:
        (*_, last), plan = filling_order(k.dag, (func, 0))[:3], StagePlan(unrolls_rounds=True)
        fills[func, 0] = plan.split(last, 4, Bind.UNROLL)
    return fills


def _windowed(node: Node) -> StagePlan:
    (rvar, size), extents = staged_steps(node, 1), node.loop_extents[1]
    size = math.gcd(size, extents[rvar] if rvar in node.fixed_loops[1] else 1)
    plan = StagePlan(ahead=True).with_rest(rvar, Bind.SERIAL).split(rvar, size, Bind.SERIAL)
    room = _UNROLLED_STEPS
    for loop, extent in [*enumerate(extents[:rvar]), (rvar, size)][len(node.extents) :]:
        factor = extent if extent <= room else math.gcd(extent, room)
        plan, room = plan.split(loop, factor, Bind.UNROLL), max(room // extent, 1)
    return plan


def steps(draft: Draft, kernel: Kernel, device: Device, thorough: bool) -> Iterator[Tiling]:
    if not (staging := kernel.staging):
        return
    plan, rvar = draft.stage(staging.stage), staging.loops[-1].pieces[0].loop
    yield {staging.stage: plan._replace(ahead=not plan.ahead)}
    for size in (max(staging.size // 2, 1), 2 * staging.size):
        unroll = size if staging.size == plan.size(rvar, Bind.UNROLL) > 1 else 1
        unroll = min(unroll, _UNROLLED_STEPS)
        yield {staging.stage: plan.split(rvar, size, Bind.SERIAL).split(rvar, unroll, Bind.UNROLL)}
