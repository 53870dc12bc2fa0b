"""How a kernel's loops over blocks share the three axes of a grid.

Only the first axis is long enough for any size, and no axis may be empty. A loop that is not sure
to suit its axis gets a constant number of blocks, a chunk, and each of those strides through the
rest. Fusing it with another would be simpler, but under a guard Halide no longer takes a variable
divisor for one value, and loses track of the bounds.

A stride is a loop round the kernel's whole body, which costs registers and can double its time. So
the fast path of a large kernel has a launch for each chunk instead, while those are few.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from autoschedule.ir.graph import Stage
from autoschedule.model import facts as conditions
from autoschedule.model.axes import Axis
from autoschedule.model.digest import loops_of
from autoschedule.model.facts import Facts
from autoschedule.model.program import Program, StageId
from autoschedule.model.sweeps import sweep_of

# A small grid's chunks are widened to so many blocks, for the sake of runs that are far larger.
_FAST_BLOCKS, _GENERAL_BLOCKS = 256, 2048
_MOST_LAUNCHES = 64  # for one loop
_LONG_CHUNK = 256  # Chunks of this many steps need no limit on their launches.
_SHORT_CHUNK = 4  # Those of this many go without one if no condition on a run can state it.


class Grid(NamedTuple):
    groups: tuple[tuple[int, ...], ...]  # the loops that are fused into each axis
    chunks: dict[int, int]  # the blocks that a loop gets, which is 1 if it is in no group
    facts: Facts = ()
    launched: frozenset[int] = frozenset()  # each chunk of these is a launch; the others stride


def grid_of(
    program: Program,
    stage: StageId,
    axes: Sequence[Axis],
    limit: int,
    *,
    fast: bool = True,
    may_assume: bool = False,
    may_idle: bool = True,
    may_launch: bool = False,
    filled: Collection[int] = (),
) -> Grid:
    """`axes` are innermost first. With `may_assume`, Facts may stand in for chunks.

    Without `may_idle`, no block may fall outside the region, so each chunk is one block long.
    With `may_launch`, the kernel is large enough to be worth a launch for each chunk.
    The caller has made sure that the `filled` loops are not empty.
    """
    node = program.nodes[stage[0]]
    fixed, definition = node.fixed_loops[stage[1]], node.func.stages[stage[1]]
    sizes = {axis.loop: axis.size if fast else axis.threads for axis in axes}
    blocks = {axis.loop: -(-axis.extent // sizes[axis.loop]) for axis in axes}

    def needs(position: int, axis: Axis) -> Facts | None:
        may_be_empty = node.may_be_empty(stage[1], axis.loop) and axis.loop not in filled
        if may_be_empty or (position > 1 and len(axes) > 3):
            return () if axis.loop in fixed else None
        if position == 0 or (fast and axis.alignment == 0):
            return ()
        return _within(program, stage, axis.loop, limit * sizes[axis.loop], may_assume)

    def chunked(loops: Sequence[int], least: int) -> tuple[list[int], dict[int, int]]:
        """The loops that stay in the grid, and the chunks of `loops`."""
        spare = max(least / math.prod(blocks.values()), 1) ** (1 / max(len(loops), 1))
        chunks = {loop: blocks[loop] * int(spare) if may_idle else 1 for loop in loops}
        return [n for n in blocks if chunks.get(n) != 1 or n == axes[0].loop], chunks

    def arranged(least: int, *, launches: bool) -> Grid:
        loops, chunks = chunked([loop for loop, facts in needed.items() if facts is None], least)
        groups = tuple(tuple(group) for group in (loops[:1], loops[1:2], loops[2:]) if group)
        # Halide copes with just one guard between the loops over blocks.
        guards = sum(loop in chunks for loop in loops[1:]) * launches
        guards += 2 * _steers(definition, loops[1:])
        lengths = (math.prod(chunks.get(n, blocks[n]) for n in group) for group in groups[1:])
        if guards <= 1 and all(length <= limit for length in lengths):
            return Grid(groups, chunks, tuple(f for facts in needed.values() for f in facts or ()))
        loops, chunks = chunked([loop for loop in blocks if loop not in fixed], least)
        return Grid((tuple(loops),), chunks)

    needed = {axis.loop: needs(position, axis) for position, axis in enumerate(axes)}
    if may_launch:
        grid = arranged(1, launches=True)
        whole = {axis.loop for axis in axes if axis.alignment == 0}
        steps = {n: chunk * sizes[n] for n, chunk in grid.chunks.items() if n not in whole}
        few = {
            loop: _within(program, stage, loop, _MOST_LAUNCHES * count, True)
            for loop, count in steps.items()
            if count < _LONG_CHUNK
        }
        if all(facts is not None or steps[loop] >= _SHORT_CHUNK for loop, facts in few.items()):
            limits = tuple(fact for facts in few.values() for fact in facts or ())
            return Grid(grid.groups, grid.chunks, grid.facts + limits, frozenset(grid.chunks))
    return arranged(_FAST_BLOCKS if fast else _GENERAL_BLOCKS, launches=False)


def swept_grid(
    program: Program, stage: StageId, axes: Sequence[Axis], limit: int, *, fast: bool
) -> Grid:
    """Halide keeps such RVars in order, so those outside one that runs in chunks are the host's."""
    node, by_loop = program.nodes[stage[0]], {axis.loop: axis for axis in axes}
    sweep = sweep_of(node, stage[1])
    assert sweep is not None
    others = [axis for axis in axes if axis.loop not in (*sweep.inner, *sweep.steps)]

    def over(inner: tuple[int, ...], facts: Facts = ()) -> Grid:
        ordered, filled = [*map(by_loop.__getitem__, inner), *others], inner if facts else ()
        grid = grid_of(
            program,
            stage,
            ordered,
            limit,
            fast=fast,
            may_assume=fast,
            may_launch=fast,
            filled=filled,
        )
        around = dict.fromkeys((n for n in (*sweep.inner, *sweep.steps) if n not in inner), 1)
        chunks = grid.chunks | around
        launched = grid.launched | {
            n for n in chunks if n in inner or (n in around and n > inner[0])
        }
        return Grid(grid.groups, chunks, grid.facts + facts, launched)

    if len(sweep.inner) == 1:
        return over(sweep.inner)
    gaps = [gap for gap in node.gaps[stage[1]] if any(gap.loops >> n & 1 for n in sweep.inner)]
    facts = tuple(gap.unless for gap in gaps if gap.unless)
    if fast and len(facts) == len(gaps):
        grid = over(sweep.inner, facts)
        if grid.chunks.keys().isdisjoint(sweep.inner[:-1]) and conditions.holds(program, facts):
            return grid
    return over(sweep.inner[1:2])  # a block strides through a row


@lru_cache(maxsize=1 << 12)
def _within(
    program: Program, stage: StageId, loop: int, steps: int, may_assume: bool
) -> Facts | None:
    found = conditions.at_most(program.nodes[stage[0]].region.loops[stage[1]][loop], steps)
    return found if not found or (may_assume and conditions.holds(program, found)) else None


def _steers(stage: Stage, loops: Sequence[int]) -> bool:
    """Whether the predicate depends on any of these loops."""
    return stage.predicate is not None and bool(set(loops_of(stage.predicate)) & set(loops))
