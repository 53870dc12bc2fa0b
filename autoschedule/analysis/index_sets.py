"""Works out the coordinates at which one thread evaluates a Func, a dimension at a time.

Unlike an Interval, an IndexSet keeps the distinct values, so that shared work is counted once.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from autoschedule.analysis.bounds import Bounds
from autoschedule.analysis.intervals import somewhere
from autoschedule.analysis.summary import (
    PASS_THROUGH,
    PROMISES,
    Access,
    Index,
    evaluation_order,
    loops_of,
)
from autoschedule.ir.expr import Expr

_MOST_OFFSETS = 512
_WIDEST_SPREAD = 64
_ZERO = frozenset({0.0})


class Shape(IntEnum):
    AFFINE = 0
    CLAMPED = 1  # The index is affine away from the image's edge, or on the fast path.
    NONLINEAR = 2
    GATHERED = 3  # The index depends on loaded values.


class IndexSet(NamedTuple):
    """Its indices are the sum of slope times loop over `slopes`, plus each of `offsets`."""

    slopes: tuple[tuple[int, float], ...]
    offsets: frozenset[float]
    alignment: int  # The part before the offset is a multiple of this, or is absent if this is 0.
    loops: int = 0  # This has a bit for each loop that the index depends on.
    shape: Shape = Shape.AFFINE
    token: Hashable = None  # This tells apart the indices that have the same slopes.
    taps: frozenset[float] = _ZERO  # The algorithm spells out this part of the offsets.
    steps: int = 1  # The part of the offsets that comes of unrolling takes this many values.
    spread: int = 0  # Loaded values may move the index to this many places, or to any if it is 0.
    repeats: bool = False  # Each step evaluates every tap anew; see kernel/redundancy.py.

    @property
    def evaluations(self) -> int:
        distinct = len(self.offsets)
        return max(self.steps * len(self.taps), distinct) if self.repeats else distinct

    def filled(self) -> IndexSet:
        """Returns every point from the first to the last, as a loop of their own would."""
        offsets = _run(min(self.offsets), self.width)
        return self._replace(offsets=offsets, taps=_ZERO, steps=len(offsets), repeats=False)

    def joined(self, other: IndexSet) -> IndexSet:
        return self._replace(
            offsets=self.offsets | other.offsets,
            shape=max(self.shape, other.shape),
            taps=self.taps | other.taps,
            steps=max(self.steps, other.steps),
        )

    @property
    def width(self) -> int:
        return _width(self.offsets)


def constants(values: Iterable[float], shape: Shape = Shape.AFFINE) -> IndexSet:
    offsets = frozenset(values)
    return IndexSet((), offsets, 0, 0, shape, steps=len(offsets))


@lru_cache(maxsize=1 << 12)
def stepping(loop: int, unroll: int, alignment: int = 1, first: float = 0) -> IndexSet:
    """Returns the indices of a loop of which each step covers `unroll` neighbours."""
    return IndexSet(((loop, unroll),), _run(first, unroll), alignment, 1 << loop, steps=unroll)


def reach(access: Access, coordinates: Sequence[IndexSet]) -> float:
    """Counts the points that an access touches, which range from a star's to a whole box's."""
    sides = [len(at.offsets) for at in coordinates]
    if access.fullness == 1:
        return math.prod(sides)
    arms = [len(index.offsets) - 1 for index in access.indices]
    cores = [max(side - arm, 1) for side, arm in zip(sides, arms, strict=True)]
    star = math.prod(cores) * (1 + sum([a / c for a, c in zip(arms, cores, strict=True)]))
    return star + access.fullness * (math.prod(sides) - star)


@lru_cache(maxsize=1 << 12)
def are_whole_steps(offsets: frozenset[float]) -> bool:
    return len({offset % 1 for offset in offsets}) == 1


@lru_cache(maxsize=1 << 12)
def _run(first: float, count: int) -> frozenset[float]:
    return frozenset(first + step for step in range(count))


@lru_cache(maxsize=1 << 10)
def _unrelated(count: int) -> frozenset[float]:
    """Gives each of `count` loaded indices a fraction of its own, so that no two are merged."""
    return frozenset(step / _MOST_OFFSETS for step in range(min(count, _MOST_OFFSETS)))


@lru_cache(maxsize=1 << 12)
def _width(offsets: frozenset[float]) -> int:
    return int(max(offsets) - min(offsets)) + 1


@lru_cache(maxsize=1 << 14)
def _sums(a: frozenset[float], b: frozenset[float]) -> frozenset[float]:
    sums = frozenset(left + right for left in a for right in b)
    return sums if len(sums) <= _MOST_OFFSETS else frozenset(sorted(sums)[:_MOST_OFFSETS])


class Evaluator:
    def __init__(self, expected: Bounds) -> None:
        self._expected = expected
        self._known: dict[Hashable, IndexSet] = {}
        self._tokens: dict[Hashable, int] = {}

    def at(self, index: Index, loops: Sequence[IndexSet]) -> IndexSet:
        core = index.core
        if core is None:
            return constants(index.offsets)
        found = loops[core.value] if core.op == "var" else self._evaluate(core, loops)
        if index.low == index.high == 0:
            return found
        offsets, taps = _sums(found.offsets, index.offsets), _sums(found.taps, index.offsets)
        slopes, _, alignment, varying, shape, token, _, steps, spread, _ = found
        return IndexSet(slopes, offsets, alignment, varying, shape, token, taps, steps, spread)

    def _evaluate(self, core: Expr, loops: Sequence[IndexSet]) -> IndexSet:
        key = (core, *[loops[loop] for loop in loops_of(core)])
        if (found := self._known.get(key)) is None:
            known: dict[Expr, IndexSet] = {}
            for node in evaluation_order(core):
                if node.op == "var":
                    known[node] = loops[node.value]
                elif node.op == "read":
                    inputs = [loops[loop] for loop in loops_of(node)]
                    known[node] = self._opaque(node, inputs, Shape.GATHERED)._replace(slopes=())
                else:
                    known[node] = self._combine(node, [known[arg] for arg in node.args])
                if known[node].shape == Shape.GATHERED and not known[node].slopes:
                    known[node] = known[node]._replace(spread=self._spread(node, len(loops)))
            found = self._known[key] = known[core]
        return found

    def _spread(self, node: Expr, loops: int) -> int:
        span = self._expected.of(node, [somewhere()] * loops)
        placements = span.ceiling - span.floor + 1
        return int(placements) if placements <= _WIDEST_SPREAD else 0

    def _token(self, *parts: Hashable) -> int:
        return self._tokens.setdefault(parts, len(self._tokens))

    def _combine(self, node: Expr, args: list[IndexSet]) -> IndexSet:
        op = node.operation
        if op == "const":
            is_number = isinstance(node.value, int | float) and math.isfinite(node.value)
            return constants([node.value if is_number else 0])
        if op == "symbol":
            return IndexSet((), _ZERO, 1, token=node.value)
        if op == "scatter_gather":  # It stands for all of its operands, even constant ones.
            found = self._opaque(node, args, Shape.NONLINEAR)
            return found._replace(alignment=1, shape=Shape.NONLINEAR)
        if op in PASS_THROUGH:
            return args[0]._replace(token=self._token("likely", args[0].token))
        if op in PROMISES or (op == "cast" and not node.args[0].type.is_float):
            return args[0]
        if op in ("add", "sub"):
            return self._sum(args[0], args[1] if op == "add" else self._scaled(args[1], -1))
        if op == "mul" and not loops_of(node.args[0]) and loops_of(node.args[1]):
            return self._by_invariant(node, op, args[1], node.args[0])
        if op in ("mul", "div", "shift_left", "shift_right") and args[1].loops == 0:
            return self._by_invariant(node, op, args[0], node.args[1])
        if op == "mul" and args[0].loops == 0:
            return self._by_invariant(node, op, args[1], node.args[0])
        if op == "mod" and node.args[1].op == "const" and node.args[1].value > 0:
            divisor = node.args[1].value
            if args[0].alignment % divisor == 0:
                offsets = [offset % divisor for offset in args[0].offsets]
                return constants(offsets, max(args[0].shape, Shape.CLAMPED))
        edge = op in ("min", "max", "select") and _is_edge(node)
        return self._opaque(node, args[1:] if op == "select" else args, Shape(2 - edge))

    def _by_invariant(self, node: Expr, op: str, a: IndexSet, by: Expr) -> IndexSet:
        value = by.value if by.op == "const" else None
        if value is None and not loops_of(by):
            value = self._expected.of(by).constant
        if not value or not math.isfinite(value) or (op.startswith("shift") and abs(value) > 62):
            return self._opaque(node, [a], Shape.NONLINEAR)
        value = 2**value if op.startswith("shift") else value
        divides = op in ("div", "shift_right")
        found = self._scaled(a, 1 / value if divides else value)
        if by.op != "const" or node.type.is_float:
            shape = max(a.shape, Shape.NONLINEAR)
            if op == "mul" and not node.type.is_float:
                # The compiler cannot know that x * stride meets x + 1, so a fraction parts them.
                apart = self._scaled(a, value + 1 / (_MOST_OFFSETS + self._token(by)))
                found = found._replace(offsets=apart.offsets, taps=apart.taps)
            return found._replace(alignment=1, shape=shape, token=self._token(by, a.token))
        if not divides:
            # Fractions stand for a rounding that differs between threads, as in x / 8 * 8.
            rounded = not are_whole_steps(a.offsets)
            return found._replace(shape=max(a.shape, Shape.NONLINEAR)) if rounded else found
        token = self._token("div", value, a.token)
        if a.alignment % value:
            return found._replace(alignment=1, token=token)
        offsets = frozenset(offset // value for offset in a.offsets)
        alignment = a.alignment // abs(value)
        return IndexSet(found.slopes, offsets, alignment, a.loops, a.shape, token)

    @staticmethod
    def _scaled(a: IndexSet, factor: float) -> IndexSet:
        return a._replace(
            slopes=tuple((loop, slope * factor) for loop, slope in a.slopes),
            offsets=frozenset(offset * factor for offset in a.offsets),
            taps=frozenset(tap * factor for tap in a.taps),
            alignment=a.alignment * abs(int(factor)) if factor % 1 == 0 else min(a.alignment, 1),
            token=None if a.token is None else (a.token, factor),
        )

    def _sum(self, a: IndexSet, b: IndexSet) -> IndexSet:
        slopes = dict(a.slopes)
        for loop, slope in b.slopes:
            slopes[loop] = slopes.get(loop, 0) + slope
        token = b.token if a.token is None else a.token
        if a.token is not None and b.token is not None:
            token = self._token(a.token, b.token)
        offsets = _sums(a.offsets, b.offsets)
        if a.shape == b.shape == Shape.GATHERED:
            offsets = _unrelated(len(a.offsets) * len(b.offsets))
        return IndexSet(
            tuple(sorted(term for term in slopes.items() if term[1])),
            offsets,
            math.gcd(a.alignment, b.alignment),
            a.loops | b.loops,
            max(a.shape, b.shape),
            token,
            _sums(a.taps, b.taps),
            a.steps + b.steps - 1,
            spread=max(a.spread, b.spread),
        )

    def _opaque(self, node: Expr, args: Sequence[IndexSet], shape: Shape) -> IndexSet:
        """Models an unknown operation as one that moves as its first varying operand does."""
        token = self._token(node, *((arg.slopes, arg.token) for arg in args))
        if not args:
            return IndexSet((), _ZERO, 1, 0, shape, token)
        lead = max(args, key=lambda arg: (bool(arg.slopes), len(arg.offsets)))
        loops = 0
        for arg in args:
            loops |= arg.loops
            shape = max(shape, arg.shape)
        offsets = lead.offsets
        if shape == Shape.GATHERED and node.op in ("read", "mul"):
            offsets = _unrelated(math.prod(len(arg.offsets) for arg in args))
        elif not loops and len(offsets) == 1 and shape < Shape.GATHERED:
            offsets, shape = _ZERO, Shape.AFFINE
        known = all(arg.alignment == 0 for arg in args) and node.op != "read"
        alignment = 0 if known else 1
        found = IndexSet(lead.slopes, offsets, alignment, loops, shape, token, spread=lead.spread)
        is_led = offsets is lead.offsets
        return found._replace(taps=lead.taps, steps=lead.steps) if is_led else found


@lru_cache(maxsize=1 << 12)
def _is_edge(node: Expr) -> bool:
    """Tests for a boundary condition, which loop partitioning takes out of the interior."""
    return any(n.op == "call" and n.value == "likely" for n in evaluation_order(node))
