"""How a kernel's loops over blocks share the three axes of a grid.

Only the first axis is long enough for any size, and no axis may be empty. A loop that is not sure
to suit its axis runs in chunks of a constant length, with a launch for each. Fusing it with
another would need no second launch, but Halide loses track of bounds under a variable divisor.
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

_GENERAL_BLOCKS = 4096  # a launch of the general path may be widened to this many
_HEADROOM = 4


class Grid(NamedTuple):
    groups: tuple[tuple[int, ...], ...]  # the loops that are fused into each axis
    chunks: dict[int, int]  # the blocks of one launch; a loop in no group is the host's
    facts: Facts = ()


def grid_of(
    program: Program,
    stage: StageId,
    axes: Sequence[Axis],
    limit: int,
    *,
    fast: bool = True,
    may_assume: bool = False,
    may_idle: bool = True,
    filled: Collection[int] = (),
) -> Grid:
    """`axes` are innermost first. With `may_assume`, Facts may stand in for chunks.

    Without `may_idle`, no block may fall outside the region, so each chunk is one block long.
    The caller has made sure that the `filled` loops are not empty.
    """
    node = program.nodes[stage[0]]
    fixed, definition = node.fixed_loops[stage[1]], node.func.stages[stage[1]]
    sizes = {axis.loop: axis.size if fast else axis.threads for axis in axes}
    blocks = {axis.loop: -(-axis.extent // sizes[axis.loop]) for axis in axes}
    headroom = 1 if fast or math.prod(blocks.values()) * _HEADROOM > _GENERAL_BLOCKS else _HEADROOM

    def needs(position: int, axis: Axis) -> Facts | None:
        may_be_empty = node.may_be_empty(stage[1], axis.loop) and axis.loop not in filled
        if may_be_empty or (position > 1 and len(axes) > 3):
            return () if axis.loop in fixed else None
        if position == 0 or (fast and axis.alignment == 0):
            return ()
        return _within(program, stage, axis.loop, limit * sizes[axis.loop], may_assume)

    def chunked(loops: Sequence[int]) -> tuple[list[int], dict[int, int]]:
        """The loops that stay in the grid, and the chunks of `loops`."""
        chunks = {loop: blocks[loop] * (headroom if loop == loops[-1] else 1) for loop in loops}
        chunks = chunks if may_idle else dict.fromkeys(loops, 1)
        return [n for n in blocks if chunks.get(n) != 1 or n == axes[0].loop], chunks

    needed = {axis.loop: needs(position, axis) for position, axis in enumerate(axes)}
    loops, chunks = chunked([loop for loop, facts in needed.items() if facts is None])
    groups = tuple(tuple(group) for group in (loops[:1], loops[1:2], loops[2:]) if group)
    # Halide copes with just one guard between the loops over blocks.
    guards = sum(loop in chunks for loop in loops[1:])
    guards += 2 * _steers(definition, loops[1:])
    if guards <= 1 and all(
        math.prod(chunks.get(n, blocks[n]) for n in g) <= limit for g in groups[1:]
    ):
        return Grid(
            groups, chunks, tuple(fact for facts in needed.values() for fact in facts or ())
        )
    loops, chunks = chunked([loop for loop in blocks if loop not in fixed])
    return Grid((tuple(loops),), chunks)


def swept_grid(
    program: Program, stage: StageId, axes: Sequence[Axis], limit: int, *, fast: bool
) -> Grid:
    """Halide keeps such RVars in order, so once one runs in chunks, the rest are the host's."""
    node, by_loop = program.nodes[stage[0]], {axis.loop: axis for axis in axes}
    sweep = sweep_of(node, stage[1])
    assert sweep is not None
    others = [axis for axis in axes if axis.loop not in (*sweep.inner, *sweep.steps)]

    def over(inner: tuple[int, ...], facts: Facts) -> Grid:
        ordered = [*map(by_loop.__getitem__, inner), *others]
        filled = inner if facts else ()
        grid = grid_of(program, stage, ordered, limit, fast=fast, may_assume=fast, filled=filled)
        on_host = dict.fromkeys((*sweep.inner[len(inner) :], *sweep.steps), 1)
        return Grid(grid.groups, grid.chunks | on_host, grid.facts + facts)

    gaps = [gap for gap in node.gaps[stage[1]] if any(gap.loops >> n & 1 for n in sweep.inner)]
    facts = tuple(gap.unless for gap in gaps if gap.unless)
    if fast and len(sweep.inner) > 1 and len(facts) == len(gaps):
        grid = over(sweep.inner, facts)
        if grid.chunks.keys().isdisjoint(sweep.inner[:-1]) and conditions.holds(program, facts):
            return grid
    return over(sweep.inner[:1], ())


@lru_cache(maxsize=1 << 12)
def _within(
    program: Program, stage: StageId, loop: int, steps: int, may_assume: bool
) -> Facts | None:
    found = conditions.at_most(program.nodes[stage[0]].region.loops[stage[1]][loop], steps)
    return found if not found or (may_assume and conditions.holds(program, found)) else None


def _steers(stage: Stage, loops: Sequence[int]) -> bool:
    """Whether the predicate depends on any of these loops."""
    return stage.predicate is not None and bool(set(loops_of(stage.predicate)) & set(loops))
