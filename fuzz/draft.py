"""A random pipeline while it is being written.

Every value, floats included, is a whole number that its type holds exactly. So no reordering,
fused multiply-add or fast-math can change a result, and results are compared bit for bit.
"""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod

import halide as hl

# Each pipeline is compiled once and run at all of these. Sizes and Params are tuples in this order.
SCENARIOS = ("estimate", "odd", "medium", "below a tile", "one")
MAX_RANK = 6
ANY_WORD = 2**32  # as a peak: the values may be any 32-bit integers, negative ones too
# Types, the largest whole number that we put in each, and how often each is drawn.
_TYPES = (
    (hl.Float(32), 2**24, 40),
    (hl.Int(32), 2**24, 18),
    (hl.UInt(8), 255, 8),
    (hl.UInt(16), 65535, 8),
    (hl.Int(16), 32767, 5),
    (hl.UInt(32), 2**24, 5),
    (hl.Int(8), 127, 3),
    (hl.Int(64), 2**24, 3),
    (hl.UInt(64), 2**24, 2),
    (hl.Float(64), 2**24, 3),
    (hl.Float(16), 2048, 1),
    (hl.BFloat(16), 256, 1),
)


@dataclass(frozen=True, eq=False)
class Axis:
    """How long one dimension is: in the pipeline, and in each scenario."""

    extent: hl.Expr
    sizes: tuple[int, ...]
    stretch: int = 1  # the scheduler is told of so many times the first scenario's size

    @classmethod
    def constant(cls, size: int) -> Axis:
        return cls(hl.i32(size), (size,) * len(SCENARIOS))

    @property
    def estimate(self) -> int:
        return self.sizes[0] * self.stretch

    @property
    def fixed(self) -> bool:
        return len(set(self.sizes)) == 1


def volume(axes: Iterable[Axis]) -> int:
    """The most points that any scenario has."""
    return max(map(prod, zip(*(axis.sizes for axis in axes), strict=True)), default=1)


@dataclass(frozen=True, eq=False)
class Node:
    func: hl.Func
    axes: tuple[Axis, ...]
    peak: int  # no value is above this, or below zero
    anchored: bool = False  # its updates write fixed places, so as an output it must start at 0

    @property
    def rank(self) -> int:
        return len(self.axes)


@dataclass(frozen=True, eq=False)
class Input:
    image: hl.ImageParam
    peak: int
    axes: tuple[Axis, ...] | None  # None: exactly the region that the unscheduled pipeline reads
    interleaved: bool = False


class Draft:
    def __init__(
        self, rng: random.Random, budget: int, *, is_strict: bool = False, is_eager: bool = False
    ) -> None:
        self.rng = rng
        self.budget = budget  # about how many points a Func may have
        self.is_strict = is_strict  # its target has strict_float
        self.is_eager, self.has_guards = is_eager, False  # See `guarded`.
        self.nodes: list[Node] = []
        self.exports: list[Node] = []  # further outputs
        self.private: list[Node] = []  # whose bounds cover only the readers that they have
        self.wraps_from = 2**16  # A float this large is reduced before it is cast to a byte.
        self.is_warped = False  # some index is not linear in its Vars
        self.inputs: list[Input] = []
        self.domains: list[hl.RDom] = []
        self.params: dict[str, tuple[int, ...]] = {}
        self.handles: dict[str, hl.Param] = {}  # of those
        self.work = [0] * len(SCENARIOS)  # about how many terms each scenario evaluates
        self._vars = [hl.Var(name) for name in "xyzuvw"]

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def guarded(self, wanted: hl.Expr, term: hl.Expr) -> hl.Expr:
        """Halide narrows a stored producer to where a select() wants it, but not an inlined one.
        So the inputs must cover what an eager draft asks, which multiplies instead."""
        self.has_guards = True
        if self.is_eager:
            return hl.cast(term.type(), wanted) * term
        return hl.select(wanted, term, hl.cast(term.type(), 0))

    def vars(self, rank: int) -> list[hl.Var]:
        return self._vars[:rank]

    def some_dims(self, node: Node, most: int) -> list[int]:
        count = self.rng.randint(1, min(most, node.rank))
        if self.chance(0.5):
            return list(range(count))
        return sorted(self.rng.sample(range(node.rank), count))

    def earlier(self, *, but_last: bool = False) -> Node:
        """Any Func so far that another may read."""
        nodes = self.nodes[:-1] if but_last else self.nodes
        return self.rng.choice([node for node in nodes if node not in self.private])

    def func(self, kind: str) -> hl.Func:
        return hl.Func(f"{kind}_{len(self.nodes)}")

    def add(self, node: Node, terms: Sequence[Axis] = ()) -> Node:
        """Record a finished Func, each point of which takes a loop over `terms`."""
        self.nodes.append(node)
        for scenario in range(len(SCENARIOS)):
            self.work[scenario] += prod(axis.sizes[scenario] for axis in (*node.axes, *terms))
        return node

    def key_order(self, elements: Sequence[hl.Expr]) -> tuple[hl.Expr, ...]:
        """An argmax's elements, from key first to their order in its Tuple, or back.

        Under strict_float, Halide 21's CPU code stores a key that comes first before the other
        elements have read the old one.
        """
        return tuple(reversed(elements) if self.is_strict else elements)

    def export(self, node: Node) -> None:
        self.exports.append(node)
        self.private.append(node)

    def param(
        self, values: Sequence[int], type_: hl.Type | None = None, stretch: int = 1
    ) -> hl.Expr:
        name, estimate = f"param_{len(self.params)}", values[0] * stretch
        param = self.handles[name] = hl.Param(type_ or hl.Int(32), name)
        param.set_estimate(estimate)
        if self.chance(0.4):
            ends = min(values), max(*values, estimate)
            param.set_range(*(hl.cast(param.type(), end) for end in ends))
        self.params[name] = tuple(values)
        return hl.Expr(param)

    def domain(self, *bounds: tuple[int | hl.Expr, hl.Expr]) -> hl.RDom:
        self.domains.append(hl.RDom(list(bounds)))
        return self.domains[-1]

    def small_param(self, estimate: int, low: int, high: int) -> Axis:
        others = (self.rng.randint(low, high) for _ in SCENARIOS[1:])
        values = (estimate, *others)
        return Axis(self.param(values), values)

    def pick_type(self, terms: int = 1) -> hl.Type:
        """A type with room for a sum of so many terms."""
        roomy = [(type_, weight) for type_, capacity, weight in _TYPES if capacity >= 3 * terms]
        types, weights = zip(*roomy, strict=True)
        return self.rng.choices(types, weights)[0]

    @staticmethod
    def room(node: Node, type_: hl.Type, terms: int) -> int:
        """The largest value that `read` gives."""
        limit = next(capacity for known, capacity, _ in _TYPES if known == type_) // terms
        return node.peak if node.peak <= limit else min(limit, 250)

    def read(self, node: Node, at: Sequence[hl.Expr], type_: hl.Type, terms: int = 1) -> hl.Expr:
        """A value of `node`, wrapped round if a sum of `terms` of them would not fit `type_`."""
        value = node.func[tuple(at)]
        if node.func.outputs() > 1:
            value = value[self.rng.randrange(node.func.outputs())]
        if type_.is_float() and type_.bits() == 16:
            value = hl.i32(value)  # Halide's JIT cannot link a cast from float64
        room = self.room(node, type_, terms)
        return hl.cast(type_, value if room == node.peak else hl.i32(value) % (room + 1))
