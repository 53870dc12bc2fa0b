"""Finds the updates whose outer RVars count steps, in which no thread reads what another writes.

Halide cannot prove the inner RVars of such a sweep independent, since it lets the outer ones vary
too. With a launch for each step, they are.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from autoschedule.analysis.collisions import may_collide
from autoschedule.analysis.dag import Node
from autoschedule.analysis.linear import combined, terms_of
from autoschedule.analysis.summary import is_data, loops_of
from autoschedule.ir.expr import INT32, Expr, postorder
from autoschedule.ir.graph import Stage

_Point = tuple[Expr, ...]


class Wavefront(NamedTuple):
    """Sorts the RVars that Halide takes for serial into three groups, each innermost first."""

    folded: tuple[int, ...]  # Each thread still walks these, as in a sum or a short scan.
    inner: tuple[int, ...]  # Threads may share these out.
    steps: tuple[int, ...]


@lru_cache(maxsize=1 << 10)
def wavefront_of(node: Node, stage: int) -> Wavefront | None:
    definition = node.func.stages[stage]
    serial = tuple(n for n, loop in enumerate(definition.loops) if not loop.parallel)
    if len(serial) < 2 or not node.is_scan:
        return None
    if node.has_gathers(stage) or any(map(is_data, definition.args)):
        return None
    plain = None if node.narrowed[stage] else _plain(definition, node.id, serial)
    return plain or _proven(definition, node.id, serial)


def fits_a_block(node: Node, stage: int) -> bool:
    """Tests for a wavefront with one RVar of steps, and just one that threads share out."""
    wavefront = wavefront_of(node, stage)
    return wavefront is not None and len(wavefront.inner) == len(wavefront.steps) == 1


def _proven(definition: Stage, func: int, serial: tuple[int, ...]) -> Wavefront | None:
    """Finds those that rest on the predicate, the RDom's ends or the arithmetic of remainders."""
    for count in reversed(range(1, len(serial))):
        first, steps = count, serial[count:]
        while first and not may_collide(definition, func, serial[first - 1], steps):
            first -= 1
        if first < count:
            return Wavefront(serial[:first], serial[first:count], steps)
    return None


def _plain(definition: Stage, func: int, serial: tuple[int, ...]) -> Wavefront | None:
    """Finds those in which each index says by itself that two points differ."""
    reads = (part for part in postorder(definition.roots) if part.op == "read")
    elsewhere = {read.args for read in reads if read.value[0] == func} - {definition.args}
    for count in reversed(range(1, len(serial))):
        first, steps = count, serial[count:]
        while first and any(_walks(at, serial[first - 1], steps) for at in definition.args):
            first -= 1
        # What a step reads of its own points must be what the same thread stores.
        own = [args for args in elsewhere if not _is_of_another_step(definition.args, args, steps)]
        while first < count and not all(
            _stays_in_thread(definition.args, args, loop, steps)
            for args in own
            for loop in serial[first:count]
        ):
            first += 1
        if first < count:
            return Wavefront(serial[:first], serial[first:count], steps)
    return None


def steps_apart(stored: Expr, read: Expr) -> dict[int, int] | None:
    """Gives the loop that takes `stored` to `read` and in how many steps, if they are apart by a
    constant and `stored` moves by one at each."""
    terms = terms_of(stored)
    if terms == terms_of(read):
        return {}
    moving = [(term, factor) for term, factor in terms.items() if term and loops_of(term)]
    if [(term.op, abs(factor)) for term, factor in moving] != [("var", 1)]:
        return None
    count = _distance(read, stored) * moving[0][1]
    return {moving[0][0].value: count} if count else None


def _is_of_another_step(stored: _Point, read: _Point, steps: tuple[int, ...]) -> bool:
    return any(_differ(*pair, steps) for pair in zip(stored, read, strict=True))


def _stays_in_thread(stored: _Point, read: _Point, loop: int, steps: tuple[int, ...]) -> bool:
    """Tests that no value of the loop stores what another of its values reads."""
    pairs = zip(stored, read, strict=True)
    return any(_walks(at, loop, steps) and terms_of(at) == terms_of(other) for at, other in pairs)


def _walks(index: Expr, loop: int, steps: tuple[int, ...]) -> bool:
    """Tests that within a step each value of the loop gives another index."""
    moving = [term for term in terms_of(index) if term and not set(loops_of(term)) <= set(steps)]
    return [(term.op, term.value) for term in moving] == [("var", loop)]


def _differ(stored: Expr, read: Expr, steps: tuple[int, ...]) -> bool:
    """Tests that both indices are fixed within a step, and are never equal."""
    if not {*loops_of(stored), *loops_of(read)} <= set(steps):
        return False
    period = _period(stored)
    if period and period == _period(read):
        return _distance(stored.args[0], read.args[0]) % period != 0
    return _distance(stored, read) != 0


def _period(index: Expr) -> int:
    is_cyclic = index.op == "mod" and index.type == INT32 and index.args[1].op == "const"
    return index.args[1].value if is_cyclic else 0


def _distance(a: Expr, b: Expr) -> int:
    """Returns `a - b` if that is a constant, and otherwise 0."""
    difference = combined(terms_of(a), terms_of(b), -1)
    return difference[None] if difference.keys() == {None} else 0
