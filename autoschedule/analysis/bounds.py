"""Works out the interval that an expression covers, given the intervals of its loops."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Collection, Hashable, Sequence
from enum import IntEnum
from functools import reduce

from autoschedule.analysis import intervals
from autoschedule.analysis.intervals import INF, Interval
from autoschedule.analysis.size_params import Ranges
from autoschedule.analysis.summary import PASS_THROUGH, PROMISES, evaluation_order, loops_of
from autoschedule.ir.expr import INT32, Expr, Symbol
from autoschedule.ir.graph import Graph

_ROUNDING = {"floor": (True, False), "ceil": (False, True), "round": (True, True)}
_ROUNDING["trunc"] = _ROUNDING["round"]
_INCREASING: dict[str, Callable[[float], float]] = {
    "sqrt": lambda value: math.sqrt(max(value, 0)),
    "exp": lambda value: math.exp(min(value, 700)),
    "log": lambda value: math.log(value) if value > 0 else -INF,
}
_HALVING = ("halving_add", "rounding_halving_add", "halving_sub")
_MULTIPLY_AND_SHIFT = ("mul_shift_right", "rounding_mul_shift_right")
_TYPICAL_EXTENT = 1024
_TYPICAL_PARAM = 8


class Blindness(IntEnum):
    """Says what is taken to be unknown, so that the bounds outlast an edit of it."""

    NONE = 0
    CLAMPS = 1  # Data within a clamp is unknown, so only the clamp's limits count.
    FUNCS = 2  # Every Func's values are unknown as well, so only their types count.


class Bounds:
    """Evaluates intervals with the Symbols left open, or, if `estimated`, at their estimates.

    `limits` narrow some Symbols, as a specialization would. A Func that is sure to be `inlined`
    is bounded at the place where it is read, and any other by all that it holds.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        estimated: bool,
        limits: Ranges = (),
        inlined: Collection[int] = (),
        blind: Blindness = Blindness.NONE,
    ) -> None:
        self._inlined, self._blind = inlined, blind
        self._limits = {symbol: (low, high) for symbol, low, high in limits}
        self._graph = graph
        self.estimated = estimated
        self._results: dict[Hashable, Interval] = {}
        self._values: dict[tuple[int, int], Interval] = {}

    def of(self, expr: Expr, loops: Sequence[Interval] = ()) -> Interval:
        if expr.op == "var":
            return loops[int(expr.value)]
        key = (expr, *[loops[loop] for loop in loops_of(expr)])
        if (found := self._results.get(key)) is None:
            known: dict[Expr, Interval] = {}
            for node in evaluation_order(expr):
                if node.op == "var":
                    known[node] = loops[node.value]
                elif node.op == "read":
                    known[node] = self._read(node, loops)
                elif self._blind and _caps_data(node):
                    floor = intervals.of_type(node.type).floor
                    known[node] = intervals.somewhere(floor, known[node.args[1]].ceiling)
                else:
                    known[node] = self._combine(node, [known[arg] for arg in node.args])
            found = self._results[key] = known[expr]
        return found

    def range(self, first: Expr, extent: Expr) -> Interval:
        if (key := ("range", first, extent)) not in self._results:
            self._results[key] = self.covering(self.of(first), self.of(extent))
        return self._results[key]

    @staticmethod
    def covering(first: Interval, extent: Interval) -> Interval:
        last = intervals.add(first, extent).shifted(-1, -1)
        return Interval(first.min, last.max, first.floor, last.ceiling)

    def symbol(self, symbol: Symbol) -> Interval:
        low, high = -INF, INF
        if symbol.kind == "param":
            param = self._graph.params[symbol.owner]
            _, _, low, high = intervals.of_type(param.type)
            low = low if param.min is None else param.min
            high = high if param.max is None else param.max
            typical = min(max(1 if param.type.is_float else _TYPICAL_PARAM, low), high)
        else:
            condition = getattr(self._graph.funcs[symbol.owner].dims[symbol.dim], symbol.kind)
            if condition is not None and condition.op == "const":
                return intervals.between(condition.value, condition.value)
            low = 1 if symbol.kind == "extent" else low
            typical = 0 if symbol.kind == "min" else _TYPICAL_EXTENT
        if self.estimated:
            low = high = self._graph.estimates.get(symbol, typical)
        return intervals.unknown(symbol, *self._limits.get(symbol, (low, high)))

    def estimate(self, symbol: Symbol) -> float:
        return self._graph.estimates.get(symbol, INF)

    def is_integer(self, symbol: Symbol) -> bool:
        kind = self._graph.params[symbol.owner].type if symbol.kind == "param" else INT32
        return not kind.is_float and kind.bits > 1

    def _read(self, read: Expr, loops: Sequence[Interval]) -> Interval:
        if read.value[0] not in self._inlined:
            is_blind = self._blind is Blindness.FUNCS
            return intervals.of_type(read.type) if is_blind else self._value(read)
        place = [self.of(arg, loops) for arg in read.args]
        if (value := self._definition(read.value)) is not None:
            return self.of(value, place)
        # Halide has the host load one value of an input, and then treats it like a Param.
        limits = intervals.of_type(read.type)
        if all(at.is_point for at in place):
            return intervals.unknown((read.value, *place), limits.floor, limits.ceiling)
        return limits

    def _value(self, read: Expr) -> Interval:
        """Bounds what a Func holds. Producers come first, which keeps the recursion shallow."""
        if read.value not in self._values:
            pending, needed = [read], {}
            while pending:
                node = pending.pop()
                if node.value not in self._values and node.value not in needed:
                    needed[node.value] = node.type
                    if (value := self._definition(node.value)) is not None:
                        pending += (n for n in evaluation_order(value) if n.op == "read")
            for key in sorted(needed):
                value, anywhere = self._definition(key), [intervals.somewhere()]
                loops = anywhere * len(self._graph.funcs[key[0]].dims)
                found = intervals.of_type(needed[key]) if value is None else self.of(value, loops)
                self._values[key] = found
        return self._values[read.value]

    def _definition(self, key: tuple[int, int]) -> Expr | None:
        stages = self._graph.funcs[key[0]].stages
        return stages[0].values[key[1]] if len(stages) == 1 else None

    def _combine(self, node: Expr, args: list[Interval]) -> Interval:
        if node.op == "const":
            is_number = isinstance(node.value, int | float)
            return intervals.between(node.value, node.value) if is_number else intervals.somewhere()
        if node.op == "symbol":
            return self.symbol(node.value)
        found = _linear(node, args)
        if found is None:
            floor, ceiling = _limits(node, args)
            if args and all(arg.is_point for arg in args) and _keeps_a_point(node):
                found = intervals.unknown((node.op, node.value, *args), floor, ceiling)
            elif all(_is_fixed(arg) for arg in args):
                found = intervals.between(floor, ceiling)
            else:
                found = intervals.somewhere(floor, ceiling)
        return _wrapped(found, node)


def _caps_data(node: Expr) -> bool:
    """Tests for the inner half of a clamp() round something that was read."""
    return node.op == "min" and any(part.op == "read" for part in evaluation_order(node.args[0]))


def _keeps_a_point(node: Expr) -> bool:
    """Halide bounds an operation before it learns that a loop has one step.

    Its bounds meet later only if they follow the operands' ends, as those of a remainder do not.
    """
    return _operation(node).split("_f")[0] in ("mul", "div", *_INCREASING) or not loops_of(node)


def _is_fixed(span: Interval) -> bool:
    return not span.min.terms and not span.max.terms and span.min.exact and span.max.exact


def _wrapped(span: Interval, node: Expr) -> Interval:
    """A narrow integer that may overflow can be anything of its type."""
    if node.type.is_float or node.type.bits > 16:
        return span
    limits = intervals.of_type(node.type)
    return span if limits.floor <= span.floor and span.ceiling <= limits.ceiling else limits


def _linear(node: Expr, args: list[Interval]) -> Interval | None:
    """Bounds an operation through which the unknowns can be tracked, or else returns None."""
    op = _operation(node)
    constant = args[-1].constant if args else None
    if op == "bitwise_not" and node.type.code == "int":
        return intervals.scale(args[0], -1).shifted(-1, -1)
    if op in _HALVING:
        total = intervals.add(args[0], intervals.scale(args[1], -1 if op == "halving_sub" else 1))
        return intervals.floor_divide(total.shifted(*[op.startswith("rounding")] * 2), 2)
    if op == "rounding_shift_right" and constant is not None and 0 < constant < 63:
        power = 1 << int(constant)
        return intervals.floor_divide(args[0].shifted(power // 2, power // 2), power)
    if op in _MULTIPLY_AND_SHIFT and constant is not None and 0 <= constant < 63:
        product = intervals.somewhere(*_products(args[0], args[1]))
        return intervals.floor_divide(product, 1 << int(constant)).shifted(
            0, op != "mul_shift_right"
        )
    if op == "scatter_gather":
        return reduce(intervals.union, args)
    if op == "add":
        return intervals.add(*args)
    if op == "sub":
        return intervals.add(args[0], intervals.scale(args[1], -1))
    if op == "mul" and constant is not None:
        return intervals.scale(args[0], constant)
    if op == "mul" and args[0].constant is not None:
        return intervals.scale(args[1], args[0].constant)
    if op == "div" and constant and node.type.is_float:
        return intervals.scale(args[0], 1 / constant)
    if op == "div" and constant:
        return intervals.scale(intervals.floor_divide(args[0], abs(int(constant))), _sign(constant))
    if op in ("shift_left", "shift_right") and constant is not None and 0 <= constant < 63:
        power = 1 << int(constant)
        left = op == "shift_left"
        return intervals.scale(args[0], power) if left else intervals.floor_divide(args[0], power)
    if op == "min":
        return intervals.minimum(*args)
    if op == "max":
        return intervals.maximum(*args)
    if op in ("select", "mux", "if_then_else"):
        # A condition that is fixed for the run picks one branch, so only the limits are sure.
        return reduce(intervals.union, args[1:]).loosened()
    if op == "cast":
        if node.args[0].type.is_float and not node.type.is_float:
            return intervals.rounded(args[0], down=True, up=args[0].floor < 0)
        return args[0]
    if op in (*PASS_THROUGH, "memoize_expr"):
        return args[0]
    if op in ("require", "return_second"):
        return args[1]
    if op in PROMISES:
        promised = Interval(args[1].min, args[2].max, args[1].floor, args[2].ceiling)
        return args[0] if args[0].widths[1] < promised.widths[1] else promised
    if node.op == "call" and (name := op.split("_f")[0]) in _ROUNDING:
        return intervals.rounded(args[0], down=_ROUNDING[name][0], up=_ROUNDING[name][1])
    return None


def _sign(value: float) -> int:
    return 1 if value > 0 else -1


def _limits(node: Expr, args: list[Interval]) -> tuple[float, float]:
    """Returns the least and the greatest result of an operation that is not linear."""
    op = _operation(node).split("_f")[0]
    ends = [(arg.floor, arg.ceiling) for arg in args]
    largest = [max(abs(low), abs(high)) for low, high in ends]
    if op == "mul":
        return _products(*args)
    if op == "div" and node.type.code == "int" and loops_of(node.args[1]) and not args[1].is_point:
        return -largest[0], largest[0]  # Halide seldom knows the sign of such a divisor.
    if op == "div" and (ends[1][0] > 0 or ends[1][1] < 0) and math.isfinite(largest[0]):
        low, high = _extremes(operator.truediv, *ends)
        return (low, high) if node.type.is_float else (math.floor(low), math.floor(high))
    if op in ("div", "shift_right") and not node.type.is_float:
        return (0 if min(ends[0][0], ends[1][0]) >= 0 else -largest[0]), largest[0]
    if op == "mod":
        if args[0].constant is not None and args[1].constant and _keeps_a_point(node):
            return (args[0].constant % largest[1],) * 2
        return 0, max(largest[1] - (not node.type.is_float), 0)
    if op == "abs":
        return 0, largest[0]
    if op == "absd":
        return 0, max(ends[0][1] - ends[1][0], ends[1][1] - ends[0][0])
    if op == "bitwise_and" and any(low >= 0 for low, _ in ends):
        return 0, min(high for low, high in ends if low >= 0)
    if op in ("bitwise_or", "bitwise_xor") and all(low >= 0 for low, _ in ends):
        return 0, 2 * max(largest)
    if op == "shift_left" and largest[1] < 63:
        most = largest[0] * 2 ** largest[1]
        return (0 if ends[0][0] >= 0 else -most), most
    if op in ("popcount", "count_leading_zeros", "count_trailing_zeros"):
        return 0, node.type.bits
    if op in _INCREASING:
        return _INCREASING[op](ends[0][0]), _INCREASING[op](ends[0][1])
    return intervals.of_type(node.type)[2:]


def _operation(node: Expr) -> str:
    """Widening and saturating are bounded like the plain operation, which _wrapped then limits."""
    op = node.operation
    for prefix in ("widening_", "widen_right_", "saturating_"):
        op = op.removeprefix(prefix)
    return "shift_left" if op == "rounding_shift_left" else op


def _products(a: Interval, b: Interval) -> tuple[float, float]:
    return _extremes(lambda p, q: p * q if p and q else 0, a[2:], b[2:])


def _extremes(
    combine: Callable[[float, float], float], a: tuple[float, float], b: tuple[float, float]
) -> tuple[float, float]:
    results = [combine(left, right) for left in a for right in b]
    return min(results), max(results)
