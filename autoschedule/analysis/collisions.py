"""Proves that two steps of an update never touch one point, where Halide's own test cannot.

It reads the RDom, the predicate and the indices as constraints on integers. Whatever is not linear,
such as a loaded index, may have any value. A kept schedule lets data that is only compared or
clamped change, so no proof may use that.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from autoschedule.analysis.integer_systems import ONE, Form, is_impossible, plus
from autoschedule.analysis.summary import PASS_THROUGH, is_data, loops_of
from autoschedule.ir.expr import COMPARISONS, INT32, Expr, postorder
from autoschedule.ir.graph import Stage

_MOST_CASES = 64
_MOST_NODES = 200  # Longer indices are not looked into, which also bounds the recursion.
_MOST_READS = 128
_NEGATED = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "le": "gt", "gt": "le"}


class _Fact(NamedTuple):
    form: Form
    is_zero: bool = False  # Otherwise it is zero or more.


class _Either(NamedTuple):
    cases: list[list[_Fact | _Either]]


_Facts: TypeAlias = list[_Fact | _Either]


@lru_cache(maxsize=1 << 10)
def may_collide(stage: Stage, func: int, loop: int, alike: tuple[int, ...] = ()) -> bool:
    """Tests if a step may store what another one loads or stores, where the two differ in the RVar
    `loop` and have the same values of the RVars in `alike`."""
    reads = [n for n in postorder(stage.roots) if n.op == "read" and n.value[0] == func]
    points = dict.fromkeys([stage.args, *(read.args for read in reads)])
    guards = [stage.predicate] if stage.predicate else []
    for roots in (*points, guards):
        nodes = list(postorder(roots))
        is_circular = not {*reads}.isdisjoint(nodes)
        if is_circular or len(nodes) > _MOST_NODES or len(points) > _MOST_READS:
            return True
    return not all(_Pair(stage, alike).never_meets(point, loop) for point in reversed(points))


def _less(a: Form, b: Form, by: int = 1) -> _Fact:
    return _Fact(plus(plus(b, a, -1), {ONE: -by}))


def _equal(a: Form, b: Form) -> _Fact:
    return _Fact(plus(a, b, -1), is_zero=True)


def _has_gathers(node: Expr) -> bool:
    return any(part.operation == "scatter_gather" for part in postorder([node]))


def _constant(form: Form) -> int | None:
    return form.get(ONE, 0) if form.keys() <= {ONE} else None


class _Pair:
    """Holds what is known of two steps of one update, which are numbered 0 and 1."""

    def __init__(self, stage: Stage, alike: tuple[int, ...]) -> None:
        self._stage, self._cases = stage, 0
        self._alike = {*alike, *(n for n, loop in enumerate(stage.loops) if loop.dim is not None)}
        self._numbers: dict[object, int] = {}
        self._forms: dict[tuple[Expr, int], Form] = {}
        self._products: list[tuple[Form, Form, Form]] = []
        self._known: _Facts = []

    def never_meets(self, point: tuple[Expr, ...], loop: int) -> bool:
        """Tests that step 0 never stores the `point` of step 1, if they differ in `loop`."""
        stage, facts = self._stage, _Facts()
        for stored, other in zip(stage.args, point, strict=True):
            facts.append(_equal(self._form(stored, 0), self._form(other, 1)))
        for step in (0, 1):
            facts += self._holding(stage.predicate, step, True) if stage.predicate else []
            for n, each in enumerate(stage.loops):
                if each.min and each.extent:
                    count = plus(self._loop(n, step), self._form(each.min, step), -1)
                    facts += [_Fact(count), _less(count, self._form(each.extent, step))]
        first, second = self._loop(loop, 0), self._loop(loop, 1)
        apart = _Either([[_less(first, second)], [_less(second, first)]])
        return self._refutes([apart, *facts, *self._known])

    def _refutes(self, facts: _Facts) -> bool:
        plain = [fact for fact in facts if isinstance(fact, _Fact)]
        choices = [fact for fact in facts if isinstance(fact, _Either)]
        zeros = (fact.form for fact in plain if fact.is_zero)
        if is_impossible(zeros, (fact.form for fact in plain if not fact.is_zero)):
            return True
        self._cases += 1
        if not choices or self._cases > _MOST_CASES:
            return False
        return all(self._refutes([*plain, *case, *choices[1:]]) for case in choices[0].cases)

    def _unknown(self, *key: object) -> Form:
        return {self._numbers.setdefault(key, len(self._numbers) + 1): 1}

    def _loop(self, loop: int, step: int) -> Form:
        return self._unknown("loop", loop, 0 if loop in self._alike else step)

    def _form(self, node: Expr, step: int) -> Form:
        is_alike = self._alike.issuperset(loops_of(node)) and not _has_gathers(node)
        key = node, 0 if is_alike else step
        if key not in self._forms:
            found = self._opened(*key) if node.type == INT32 else None
            self._forms[key] = self._unknown(*key) if found is None else found
        return self._forms[key]

    def _opened(self, node: Expr, step: int) -> Form | None:
        """Only 32-bit signed arithmetic is opened up, since Halide takes it never to wrap round."""
        op, own = node.operation, self._unknown(node, step)
        if op == "const":
            return plus({}, {ONE: node.value})
        if op == "var":
            return self._loop(node.value, step)
        if op in PASS_THROUGH:
            return self._form(node.args[0], step)
        if op == "select":
            cases = (
                [*self._holding(node.args[0], step, truth), _equal(own, self._form(value, step))]
                for truth, value in zip((True, False), node.args[1:], strict=True)
            )
            self._known.append(_Either([*cases]))
            return own
        if op == "scatter_gather":
            self._known.append(_Either([[_equal(own, self._form(at, step))] for at in node.args]))
            return own
        if op == "read" or len(node.args) != 2:
            return None
        a, b = (self._form(arg, step) for arg in node.args)
        if op in ("add", "sub"):
            return plus(a, b, 1 if op == "add" else -1)
        if op == "mul":
            return self._product(a, b, own)
        if op == "min" and is_data(node):
            pairs = zip(node.args, (a, b), strict=True)
            self._known += (_less(own, limit, 0) for arg, limit in pairs if not is_data(arg))
            return own
        if op in ("min", "max"):
            self._known += (_less(own, x, 0) if op == "min" else _less(x, own, 0) for x in (a, b))
            self._known.append(_Either([[_equal(own, a)], [_equal(own, b)]]))
            return own
        return self._by_constant(op, a, _constant(b) or 0)

    def _by_constant(self, op: str, a: Form, number: int) -> Form | None:
        if number <= 0 or (op.startswith("shift") and number >= INT32.bits - 1):
            return None
        if op == "shift_left":
            return plus({}, a, 1 << number)
        if op in ("div", "shift_right"):
            return self._divided(a, number if op == "div" else 1 << number)[0]
        if op == "mod" or (op == "bitwise_and" and number & (number + 1) == 0):
            return self._divided(a, number if op == "mod" else number + 1)[1]
        if op == "bitwise_xor" and number == 1:
            return plus(plus(a, {ONE: 1}), self._divided(a, 2)[1], -2)
        return None

    def _divided(self, a: Form, divisor: int) -> tuple[Form, Form]:
        quotient = self._unknown("quotient", divisor, *sorted(a.items()))
        remainder = plus(a, quotient, -divisor)
        self._known += [_Fact(remainder), _less(remainder, {ONE: divisor})]
        return quotient, remainder

    def _product(self, a: Form, b: Form, own: Form) -> Form:
        """Two multiples of one stride are equal, or at least that stride apart."""
        for factor, other in ((a, b), (b, a)):
            if (number := _constant(factor)) is not None:
                return plus({}, other, number)
        for count, stride in ((a, b), (b, a)):
            for earlier, same, product in self._products:
                if same == stride:
                    self._known.append(_Either([*_spaced(count, own, earlier, product, stride)]))
        self._products += [(a, b, own), (b, a, own)]
        return own

    def _holding(self, node: Expr, step: int, truth: bool) -> _Facts:
        """Returns facts that follow if the condition has that truth."""
        op = node.operation
        if op == "not" or op in PASS_THROUGH:
            return self._holding(node.args[0], step, truth != (op == "not"))
        if op in ("and", "or"):
            parts = [self._holding(arg, step, truth) for arg in node.args]
            return [*parts[0], *parts[1]] if truth == (op == "and") else [_Either(parts)]
        if op not in COMPARISONS or node.args[0].type != INT32 or is_data(node):
            return []
        a, b = (self._form(arg, step) for arg in node.args)
        op = op if truth else _NEGATED[op]
        if op in ("eq", "ne"):
            return [_equal(a, b) if op == "eq" else _Either([[_less(a, b)], [_less(b, a)]])]
        return [_less(*((a, b) if op[0] == "l" else (b, a)), by=int(op[1] == "t"))]


def _spaced(a: Form, product: Form, b: Form, other: Form, stride: Form) -> Iterator[_Facts]:
    yield [_less(stride, {})]
    yield [_equal(a, b), _equal(product, other)]
    yield [_less(a, b), _less(plus(product, stride), other, 0)]
    yield [_less(b, a), _less(plus(other, stride), product, 0)]
