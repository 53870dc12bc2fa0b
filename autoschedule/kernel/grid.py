"""Shares the three axes of a grid among a kernel's loops over blocks.

Only the first axis is long enough for any size, and no axis may be empty. A loop that is not sure
to suit its axis gets a constant number of blocks, a chunk, and each of those strides through the
rest. Fusing it with another would be simpler, but under a guard Halide no longer takes a variable
divisor for one value, and loses track of the bounds.

A stride is a loop round the kernel's whole body, which costs registers and can double its time. So
the fast path of a large kernel has a launch for each chunk instead, while those are few.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Collection, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

from autoschedule.analysis.conditions import Conditions, at_most, holds
from autoschedule.analysis.dag import StageDag, StageId
from autoschedule.analysis.envelopes import enclosed
from autoschedule.analysis.summary import loops_of
from autoschedule.analysis.wavefronts import wavefront_of
from autoschedule.devices.device import Device
from autoschedule.errors import IllegalError
from autoschedule.ir.graph import Stage
from autoschedule.kernel.tree import Axis, Body, Nest

# A small grid's chunks are widened to so many blocks, for the sake of runs that are far larger.
_FAST_BLOCKS, _GENERAL_BLOCKS = 256, 2048
_SMALL_GRID = 4  # With fewer blocks for each multiprocessor, a launch takes longer than they do.
_REREADING_BLOCKS = 64
_MOST_GROWTH = 4
_SLACK = 40
_MOST_LAUNCHES = 64  # This limit is for one loop.
_LONG_CHUNK = 256  # Chunks of this many steps need no limit on their launches.
# Those of so many go without one if no condition on a run can state it. The first two loops are
# usually an image's columns and rows, which grow far more than the others do.
_SHORT_CHUNK, _FEW_ROWS = 4, 16


class Grid(NamedTuple):
    groups: tuple[tuple[int, ...], ...]  # Each of these groups of loops is fused into one axis.
    chunks: dict[int, int]  # Each loop gets so many blocks, or 1 if it is in no group.
    conditions: Conditions = ()
    launched: frozenset[int] = frozenset()  # A chunk of these is a launch; the others stride.


def block_order(dag: StageDag, root: Nest, device: Device) -> tuple[Axis, ...]:
    """Blocks that read the same data should run together, while it is in the cache."""
    rereading = _rereading_loops(dag, root.body, device.l2_bytes)

    def position(axis: Axis) -> int:
        rereads = rereading >> axis.loop & 1 and axis.blocks <= _REREADING_BLOCKS
        return 2 if axis.blocks == 1 else 0 if rereads else 1

    return tuple(sorted([axis for axis in root.axes if not axis.whole], key=position))


@lru_cache(maxsize=1 << 12)
def _rereading_loops(dag: StageDag, body: Body, l2_bytes: int) -> int:
    """Returns a bit for each loop whose every step reads the same part of some large buffer."""
    large = (access for access in body.loads if dag.nodes[access.func].bytes > l2_bytes / 4)
    moving = (reduce(operator.or_, (at.loops for at in access.indices), 0) for access in large)
    return reduce(operator.or_, (~loops for loops in moving), 0)


def fast_grid(
    dag: StageDag, root: Nest, axes: Sequence[Axis], device: Device, is_special: bool
) -> Grid:
    """`is_special` says that the kernel needs a general path whatever its grid is."""
    if root.in_block:
        return _one_block_a_line(dag, root.stage, axes, device.max_grid_yz)
    if root.wavefront:
        return wavefront_grid(dag, root.stage, axes, device.max_grid_yz, True)
    is_large = math.prod([axis.blocks for axis in axes]) > _SMALL_GRID * device.multiprocessors
    # A second path takes time to compile, which a small level of a pyramid is not worth.
    may_grow = dag.nodes[root.stage[0]].is_buffer or any(axis.extent == 1 for axis in axes)
    may_assume = is_special or is_large or root.flat or may_grow
    # Halide would size shared memory for an idle block too, from its negative extents.
    limit = device.max_grid_yz
    return grid_of(dag, root.stage, axes, limit, True, may_assume, not root.flat, is_large)


def grid_of(
    dag: StageDag,
    stage: StageId,
    axes: Sequence[Axis],
    limit: int,
    fast: bool = True,
    may_assume: bool = False,
    may_idle: bool = True,
    may_launch: bool = False,
    filled: Collection[int] = (),
) -> Grid:
    """`axes` are innermost first. With `may_assume`, Conditions may stand in for chunks.

    Without `may_idle`, no block may fall outside the region, so each chunk is one block long.
    With `may_launch`, the kernel is large enough to be worth a launch for each chunk.
    The caller has made sure that the `filled` loops are not empty.
    """
    node = dag.nodes[stage[0]]
    fixed = {*node.fixed_loops[stage[1]]} - node.unselected_loops(stage[1])
    definition = node.func.stages[stage[1]]
    sizes = {axis.loop: axis.size if fast else axis.threads for axis in axes}
    counts = {axis.loop: -(-axis.extent // sizes[axis.loop]) for axis in axes}
    # Where a chunk is one block long, the three loops with the most blocks keep the grid's axes.
    surplus: list[Axis] = []
    if may_assume and not may_idle and not fixed.issuperset(axis.loop for axis in axes[2:]):
        surplus = sorted(reversed(axes), key=lambda axis: counts[axis.loop])[:-3]
    axes = [*(axis for axis in axes if axis not in surplus), *surplus]
    blocks = {axis.loop: counts[axis.loop] for axis in axes}

    # An intermediate may be a little larger than we expect, and one more point takes another chunk.
    slack = {a.loop: 0 if node.is_buffer or a.loop in fixed else a.extent // _SLACK for a in axes}
    roomy = {a.loop: -(-(a.extent + slack[a.loop]) // sizes[a.loop]) for a in axes}

    def needs(position: int, axis: Axis) -> Conditions | None:
        may_be_empty = node.may_be_empty(stage[1], axis.loop) and axis.loop not in filled
        if axis in surplus:
            return None
        if may_be_empty or (position > 1 and len(axes) - len(surplus) > 3):
            return () if axis.loop in fixed else None
        if position == 0 or (fast and axis.alignment == 0):
            return ()
        found = _within(dag, stage, axis.loop, steps := limit * sizes[axis.loop], may_assume)
        # Those many conditions are worth having only where one block would take the whole loop.
        is_stuck = found is None and may_assume and not may_idle and blocks[axis.loop] > 1
        return enclosed(dag, stage, axis.loop, steps) if is_stuck else found

    def chunked(loops: Sequence[int], least: int) -> tuple[list[int], dict[int, int]]:
        """Returns the loops that stay in the grid, and the chunks of `loops`."""
        spare = max(least / math.prod(blocks.values()), 1) ** (1 / max(len(loops), 1))
        chunks = {loop: roomy[loop] * int(spare) if may_idle else 1 for loop in loops}
        return [n for n in blocks if chunks.get(n) != 1 or n == axes[0].loop], chunks

    def arranged(least: int, *, launches: bool) -> Grid:
        loops, chunks = chunked([loop for loop, each in needed.items() if each is None], least)
        groups = tuple(tuple(group) for group in (loops[:1], loops[1:2], loops[2:]) if group)
        # Halide copes with just one guard between the loops over blocks.
        guards = sum(loop in chunks for loop in loops[1:]) * launches
        guards += 2 * _steers(definition, loops[1:])
        lengths = (math.prod(chunks.get(n, blocks[n]) for n in group) for group in groups[1:])
        if guards <= 1 and all(length <= limit for length in lengths):
            return Grid(groups, chunks, tuple(c for each in needed.values() for c in each or ()))
        loops, chunks = chunked([loop for loop in blocks if loop not in fixed], least)
        return Grid((tuple(loops),), chunks)

    needed = {axis.loop: needs(position, axis) for position, axis in enumerate(axes)}
    if may_launch:
        grid = arranged(1, launches=True)
        whole = {axis.loop for axis in axes if axis.alignment == 0}
        steps = {n: chunk * sizes[n] for n, chunk in grid.chunks.items() if n not in whole}
        short = {loop: count for loop, count in steps.items() if count < _LONG_CHUNK}
        few = {n: _within(dag, stage, n, _MOST_LAUNCHES * short[n], True) for n in short}
        unlimited = (loop for loop, each in few.items() if each is None)
        if all(steps[n] >= (_FEW_ROWS if n < 2 else _SHORT_CHUNK) for n in unlimited):
            limits = tuple(condition for each in few.values() for condition in each or ())
            return Grid(grid.groups, grid.chunks, grid.conditions + limits, frozenset(grid.chunks))
    return arranged(_FAST_BLOCKS if fast else _GENERAL_BLOCKS, launches=False)


def wavefront_grid(
    dag: StageDag, stage: StageId, axes: Sequence[Axis], limit: int, fast: bool
) -> Grid:
    """Halide keeps such RVars in order, so those outside one that runs in chunks are the host's."""
    node, by_loop = dag.nodes[stage[0]], {axis.loop: axis for axis in axes}
    wavefront = wavefront_of(node, stage[1])
    assert wavefront is not None
    others = [axis for axis in axes if axis.loop not in (*wavefront.inner, *wavefront.steps)]

    def over(inner: tuple[int, ...], conditions: Conditions = ()) -> Grid:
        ordered, filled = [*map(by_loop.__getitem__, inner), *others], inner if conditions else ()
        grid = grid_of(dag, stage, ordered, limit, fast, fast, may_launch=fast, filled=filled)
        around = {n: 1 for n in (*wavefront.inner, *wavefront.steps) if n not in inner}
        chunks = grid.chunks | around
        hosts = {n for n in chunks if n in inner or (n in around and n > inner[0])}
        launched = grid.launched | hosts
        return Grid(grid.groups, chunks, grid.conditions + conditions, launched)

    if len(wavefront.inner) == 1:
        return over(wavefront.inner)
    inner = sum(1 << n for n in wavefront.inner)
    empty_cases = [case for case in node.empty_cases[stage[1]] if case.loops & inner]
    conditions = tuple(case.unless for case in empty_cases if case.unless)
    if fast and len(conditions) == len(empty_cases):
        grid = over(wavefront.inner, conditions)
        if grid.chunks.keys().isdisjoint(wavefront.inner[:-1]) and holds(dag, conditions):
            return grid
    return over(wavefront.inner[1:2])  # A block strides through a row.


def _one_block_a_line(dag: StageDag, stage: StageId, axes: Sequence[Axis], limit: int) -> Grid:
    """The host's loops walk a wavefront's steps and the tiles of each, until a pass moves them."""
    wavefront = wavefront_of(dag.nodes[stage[0]], stage[1])
    assert wavefront is not None
    (inner,), (step,) = wavefront.inner, wavefront.steps
    ordered = sorted((a for a in axes if a.loop != step), key=lambda axis: axis.loop != inner)
    grid = grid_of(dag, stage, ordered, limit, True, True, filled=[inner])
    if grid.groups[0] != (inner,):
        raise IllegalError("its lines would have no blocks of their own")
    # A run with far more points in a step is better off with a launch for each.
    few = _within(dag, stage, inner, _MOST_GROWTH * max(ordered[0].extent, ordered[0].size), True)
    chunks = grid.chunks | {inner: 1, step: 1}
    return Grid(grid.groups, chunks, grid.conditions + (few or ()), frozenset((inner, step)))


@lru_cache(maxsize=1 << 12)
def _within(
    dag: StageDag, stage: StageId, loop: int, steps: int, may_assume: bool
) -> Conditions | None:
    found = at_most(dag.nodes[stage[0]].region.loops[stage[1]][loop], steps)
    return found if not found or (may_assume and holds(dag, found)) else None


def _steers(stage: Stage, loops: Sequence[int]) -> bool:
    """Says whether the stage's predicate depends on any of these loops."""
    return stage.predicate is not None and bool(set(loops_of(stage.predicate)) & set(loops))
