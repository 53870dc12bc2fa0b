"""Adds to a kernel the general paths, which serve the runs that miss its fast path.

A general path computes one guarded point a thread. Where only the fast path bounds the shared
memory, the general one has a loop on the host by the name of the loop over blocks, so that the same
compute_at makes the shared stages kernels of their own.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from autoschedule.analysis.atomics import is_native
from autoschedule.analysis.conditions import Conditions, strongest
from autoschedule.analysis.directions import parallel_loops
from autoschedule.backends.backend import WARP
from autoschedule.errors import IllegalError
from autoschedule.kernel.build import KernelBuilder
from autoschedule.kernel.draft import Draft
from autoschedule.kernel.grid import Grid, block_order, grid_of, wavefront_grid
from autoschedule.kernel.groups import nonempty_conditions
from autoschedule.kernel.loops import grid_loops, root_loops, shared_loops
from autoschedule.kernel.staging import with_root
from autoschedule.kernel.tangles import is_tangled
from autoschedule.kernel.tree import (
    Axis,
    Buffer,
    For,
    If,
    Kernel,
    Loop,
    Nest,
    Piece,
    Statement,
    loop_over,
)
from autoschedule.plan.plan import Bind

_CHANNELS = 16
_FALLBACK_THREADS = 128


def specialized(builder: KernelBuilder, draft: Draft, kernel: Kernel) -> Kernel:
    if not kernel.conditions:
        return kernel
    dag, root, limit = builder.dag, kernel.root, builder.device.max_grid_yz
    ordered, fixed = block_order(dag, root, builder.device), _fixed_loops(builder, draft, kernel)
    axes = tuple(a if a.loop in fixed else _one_point(a) for a in root.axes)
    loops = root_loops(root.axes, root.flat, general=axes, holds=bool(root.body.arrays))
    nest = replace(root, loops=loops, axes=axes)

    def launch(grid: Grid, *inside: Statement) -> For:
        loops = grid_loops(root, grid, axes, is_tangled(dag, kernel.group))
        return For(root.stage, loops, [*inside, nest])

    def branch(conditions: Conditions, grid: Grid) -> If:
        return If(conditions, (launch(grid, *shared),))

    def general(may_assume: bool = False) -> Grid:
        # Halide would size shared memory for an idle block too, from its negative extents.
        may_idle = kernel.falls_back or not kernel.shared
        return grid_of(dag, root.stage, ordered, limit, False, may_assume, may_idle)

    buffers = [_changed(b, [*map(_looped, _nests(b))]) for b in kernel.shared.values()]
    shared: list[Statement] = [b for b in buffers if b.func not in kernel.group.staged]
    if kernel.staging:
        staged = [buffer for buffer in buffers if buffer.func in kernel.group.staged]
        shared.append(with_root(kernel.staging, nest, staged))
    fast = If(kernel.conditions, kernel.branches[0].statements)
    if kernel.falls_back:
        stored = [
            builder.buffer(draft, func)._replace(
                statements=tuple(_own_kernel(builder, draft, each) for each in _nests(buffer))
            )
            for func, buffer in kernel.shared.items()
        ]
        host = For(root.stage, (Loop(Bind.HOST, 1, ()),), [*stored, launch(general())])
        return kernel.with_branches(fast, If((), (host,)))
    grid = wavefront_grid(dag, root.stage, ordered, limit, False) if root.wavefront else general()
    middle: list[If] = []
    # Large images miss such a fast path too, and one block should not take a whole column.
    is_picky = any(each.relation in ("==", "multiple of") for each in kernel.conditions)
    is_picky |= any(axis.conditions and axis.extent <= _CHANNELS for axis in ordered)
    if kernel.shared and is_picky and (roomy := general(may_assume=True)).conditions:
        needed = strongest({*roomy.conditions, *nonempty_conditions(dag, kernel.group)})
        middle = [branch(needed, roomy)]
        if kernel.staging or any(each.unrolls_only_if_fast for each in kernel.nests[:-1]):
            # No part of the fast path's condition may then be known on the middle path.
            tighter = (replace(each, value=each.value - 1) for each in roomy.conditions)
            fast = fast._replace(conditions=strongest({*fast.conditions, *tighter}))
    return kernel.with_branches(fast, *middle, branch((), grid))


def _one_point(a: Axis) -> Axis:
    return Axis(a.loop, a.extent, a.threads, whole=a.whole, plain_start=a.plain_start)


def _fixed_loops(builder: KernelBuilder, draft: Draft, kernel: Kernel) -> list[int]:
    """Returns the root's loops that stay unrolled on every path.

    A thread may hold its own channels in one array with a fixed one, such as alpha. Were the
    channels a loop on a general path, the size of that array would vary.
    """
    root, group = kernel.root, kernel.group
    fixed = [axis.loop for axis in root.axes if axis.is_fixed and axis.unroll > 1]
    if not (fixed and root.body.arrays):
        return []
    indices = {a.loop: a.as_loop if a.loop in fixed else a.indices for a in root.axes}
    plan = draft.stage(root.stage)
    with suppress(IllegalError):
        looped = builder.body(draft, group, group.nests[-1], plan, indices, True)
        if looped.arrays == root.body.arrays:
            return []
    return fixed


def _nests(buffer: Buffer) -> list[Nest]:
    return [each for each in buffer.statements if isinstance(each, Nest)]


def _changed(buffer: Buffer, nests: Sequence[Nest]) -> Buffer:
    by_stage = {nest.stage: nest for nest in nests}
    each = (by_stage[s.stage] if isinstance(s, Nest) else s for s in buffer.statements)
    return buffer._replace(statements=tuple(each))


def _looped(nest: Nest) -> Nest:
    """Returns the shared stage with only its RVars unrolled, if a general path needs that."""
    if not nest.unrolls_only_if_fast:
        return nest
    axes = [Axis(a.loop, a.extent, a.size, plain_start=a.plain_start) for a in nest.axes]
    lanes = [p.loop for loop in nest.loops if loop.bind is Bind.THREAD for p in loop.pieces]
    points = loop_over(Bind.SERIAL, *(Piece(a.loop, a.threads) for a in axes)).extent
    rounds = Loop(Bind.SERIAL, -(-points // nest.threads), ())
    return replace(nest, loops=shared_loops(axes, nest.threads, rounds, lanes), axes=tuple(axes))


def _own_kernel(builder: KernelBuilder, draft: Draft, nest: Nest) -> For:
    dag, device, stage = builder.dag, builder.device, nest.stage
    node = dag.nodes[stage[0]]
    atomic = nest.atomic and is_native(dag, node, stage[1])
    order = parallel_loops(dag, stage, draft.order(stage[0]), atomic)
    extents, found = node.loop_extents[stage[1]], []
    room = min(_FALLBACK_THREADS, device.max_threads)
    for n, loop in enumerate(order):
        found.append(Axis(loop, extents[loop], 1 if n > 2 else min(extents[loop], room, WARP)))
        room //= found[-1].threads
    axes, serial = tuple(found), sorted({a.loop for a in nest.axes} - {*order}, reverse=True)
    walked = [loop_over(Bind.SERIAL, Piece(loop, extents[loop])) for loop in serial]
    own = Nest(
        stage,
        (*root_loops(axes, False, holds=bool(nest.body.arrays)), *walked),
        [nest.body],
        axes,
        atomic,
    )
    return For(stage, grid_loops(own, grid_of(dag, stage, axes, device.max_grid_yz, False)), [own])
