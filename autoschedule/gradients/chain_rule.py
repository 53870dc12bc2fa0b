"""Carries an adjoint from the root of an expression down to the reads and Params in it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from autoschedule.gradients import terms
from autoschedule.gradients.program import Field, refusal
from autoschedule.gradients.terms import add, call, cast, div, mul, negated, sub
from autoschedule.ir.expr import Expr, Type, postorder

_HUGE = 1e30  # A constant this large stands for infinity, as at the start of a minimum.
_STEPWISE = ("floor", "ceil", "round", "trunc")
_FINITE = {"const", "symbol", "var", "add", "sub", "mul", "min", "max", "select", "cast", "abs"}
_FINITE |= {"mux", "lerp", "sin", "cos", "tanh", *_STEPWISE}


def _inverse(x: Expr) -> Expr:
    return div(terms.const(1, x.type), x)


def _one_less_square(x: Expr) -> Expr:
    return sub(terms.const(1, x.type), mul(x, x))


# Each gives the derivative from the argument and the result.
_SLOPES: dict[str, Callable[[Expr, Expr], Expr]] = {
    "sqrt": lambda x, y: div(terms.const(0.5, y.type), y),
    "exp": lambda x, y: y,
    "log": lambda x, y: _inverse(x),
    "sin": lambda x, y: call("cos", x),
    "cos": lambda x, y: negated(call("sin", x)),
    "tan": lambda x, y: add(mul(y, y), 1),
    "asin": lambda x, y: _inverse(call("sqrt", _one_less_square(x))),
    "acos": lambda x, y: negated(_inverse(call("sqrt", _one_less_square(x)))),
    "atan": lambda x, y: _inverse(add(mul(x, x), 1)),
    "sinh": lambda x, y: call("cosh", x),
    "cosh": lambda x, y: call("sinh", x),
    "tanh": lambda x, y: _one_less_square(y),
    "asinh": lambda x, y: _inverse(call("sqrt", add(mul(x, x), 1))),
    "acosh": lambda x, y: _inverse(call("sqrt", sub(mul(x, x), 1))),
    "atanh": lambda x, y: _inverse(_one_less_square(x)),
    "fast_inverse": lambda x, y: negated(mul(y, y)),
    "fast_inverse_sqrt": lambda x, y: mul(mul(mul(y, y), y), -0.5),
    "abs": lambda x, y: _sign(x),
}


class Share(NamedTuple):
    """Is `value` where `condition` holds, and else zero even if `value` is not a number there."""

    value: Expr
    condition: Expr = terms.TRUE

    @property
    def expr(self) -> Expr:
        return terms.select(self.condition, self.value)

    def where(self, condition: Expr) -> Share:
        return Share(self.value, terms.all_of([self.condition, condition]))

    def times(self, factor: Expr) -> Share:
        return Share(mul(self.value, factor), self.condition)

    def plus(self, other: Share) -> Share:
        if self.condition is other.condition:
            return Share(add(self.value, other.value), self.condition)
        either = terms.make("or", self.condition.type, (self.condition, other.condition))
        return Share(add(self.expr, other.expr), either)


class ChainRule:
    """Knows which values depend on the `wanted` buffers and Params."""

    def __init__(self, wanted: Collection[Field | Expr]) -> None:
        self.active = set(wanted)
        self._finite: dict[Field, bool] = {}

    def note(self, field: Field) -> None:
        """Must see each Func after its producers."""
        values = [value for step in field.steps for value in step.values]
        self._holds_finite(field)  # Asking in this order keeps the recursion shallow.
        if self._varying(values) & {*values} or self.active & {*field.opaque_reads}:
            self.active.add(field)

    def shares(self, name: str, seeds: Sequence[tuple[Expr, Share]]) -> dict[Expr, Share]:
        """Returns the adjoint of each read and Param, given those of the roots."""
        roots = [root for root, _ in seeds]
        varying, found = self._varying(roots), dict[Expr, Share]()

        def give(shares: Iterable[tuple[Expr, Share]]) -> None:
            for node, share in shares:
                if node in varying:
                    found[node] = found[node].plus(share) if node in found else share

        give(seeds)
        for node in reversed(list(postorder(roots))):
            if node in found and node.op not in ("read", "symbol"):
                give(_operand_shares(name, node, found.pop(node)))
        return found

    def is_finite(self, expr: Expr) -> bool:
        """Returns whether finite inputs are sure to give no infinity, short of an overflow."""
        return all(self._keeps_finite(node) for node in postorder([expr]) if node.type.is_float)

    def trust(self, field: Field) -> None:
        """Takes an adjoint for finite, since it is zero wherever it does not matter."""
        self._finite[field] = True

    def _keeps_finite(self, node: Expr) -> bool:
        if node.op == "read":
            return self._holds_finite(node.value[0])
        if node.op == "const":
            return bool(abs(node.value) < _HUGE)
        return terms.name_of(node) in _FINITE or (node.op == "div" and terms.is_fixed(node.args[1]))

    def _holds_finite(self, field: Field) -> bool:
        if field not in self._finite:
            self._finite[field] = True
            values = (value for step in field.steps for value in step.values)
            self._finite[field] = all(map(self.is_finite, values))
        return self._finite[field]

    def _varying(self, roots: Sequence[Expr]) -> set[Expr]:
        found: set[Expr] = set()
        for node in postorder(roots):
            op = terms.name_of(node)
            if op in ("read", "symbol"):
                varies = (node.value[0] if op == "read" else node) in self.active
                varies &= node.type.is_float
            elif node.type.bits == 1 or op in _STEPWISE or _truncates(node):
                varies = False
            else:
                varies = not found.isdisjoint(node.args)
            if varies:
                found.add(node)
        return found


def is_nonzero(value: Expr) -> Expr:
    """Tests the bits, since fast math may fold a comparison of floats or lose a NaN in it."""
    return terms.ne(mul(terms.make("reinterpret", Type("uint", value.type.bits), [value]), 2), 0)


def _truncates(node: Expr) -> bool:
    return node.operation.endswith("cast") and node.args[0].type.is_float and not node.type.is_float


def _sign(x: Expr) -> Expr:
    return sub(cast(x.type, terms.gt(x, 0)), cast(x.type, terms.lt(x, 0)))


def _operand_shares(name: str, node: Expr, share: Share) -> Iterator[tuple[Expr, Share]]:
    op, args, kind = terms.name_of(node), node.args, share.value.type
    if op == "reinterpret" or not node.type.is_float:
        cure = "use log() and pow(), and not their fast forms or reinterpret()"
        raise refusal(name, "it takes a float apart into bits", cure)
    if op in ("cast", "saturating_cast"):
        yield args[0], Share(cast(terms.working(args[0].type), share.value), share.condition)
    elif op in ("select", "min", "max"):
        first = args[0] if op == "select" else (terms.le if op == "min" else terms.ge)(*args)
        yield args[-2], share.where(first)
        yield args[-1], share.where(terms.opposite(first))
    elif op == "mux":
        tests = [terms.eq(args[0], n) for n in range(len(args) - 2)]
        tests.append(terms.all_of(map(terms.opposite, tests)))
        yield from zip(args[1:], map(share.where, tests), strict=True)
    else:
        slopes = _slopes(op, [cast(kind, arg) for arg in args], cast(kind, node))
        if slopes is None:
            raise refusal(name, f"it calls {node.operation}", "write that with Halide's arithmetic")
        yield from zip(args, map(share.times, slopes), strict=True)


def _slopes(op: str, args: Sequence[Expr], result: Expr) -> Sequence[Expr] | None:
    one, a, b = terms.const(1, result.type), args[0], args[-1]
    if op in _SLOPES:
        return [_SLOPES[op](a, result)]
    if op in ("add", "sub"):
        return one, one if op == "add" else negated(one)
    if op == "mul":
        return b, a
    if op == "div":
        return _inverse(b), negated(mul(result, _inverse(b)))
    if op == "mod":
        return one, negated(call("floor", div(a, b)))
    if op == "absd":
        return _sign(sub(a, b)), _sign(sub(b, a))
    if op == "lerp":
        return sub(one, b), b, sub(args[1], a)
    if op == "atan2":
        norm = add(mul(a, a), mul(b, b))
        return div(b, norm), negated(div(a, norm))
    if op == "pow":
        by_base = terms.select(terms.ne(b, 0), mul(b, call("pow", a, sub(b, 1))))
        return by_base, terms.select(terms.ne(a, 0), mul(result, call("log", a)))
    return None
