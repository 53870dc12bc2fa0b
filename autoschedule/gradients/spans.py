"""Bounds an expression by expressions of the sizes and Params, given the ranges of its loops."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from autoschedule.gradients import linear, terms
from autoschedule.gradients.linear import is_at_most, least, most, tidy
from autoschedule.gradients.program import Domain, Span
from autoschedule.ir.expr import INT32, Expr, Type

_ROUNDINGS = ("floor", "ceil", "round", "trunc")
_Pick = Callable[[Expr, Expr], Expr]


class Spans:
    """Gives the ends of integers as int32, and those of floats as float32."""

    def __init__(self, domain: Domain) -> None:
        self._known = dict(domain)

    def of(self, expr: Expr) -> Span:
        if expr not in self._known:
            self._known[expr] = self._find(expr)
        return self._known[expr]

    def _find(self, expr: Expr) -> Span:
        if expr.op == "const" and not math.isfinite(expr.value):
            return Span()
        if (expr.type == INT32 or expr.type.is_float) and terms.is_fixed(expr):
            point = terms.cast(_end_type(expr.type), expr)
            return Span(point, point)
        span = self._read(expr) if expr.op == "read" else self._combined(expr)
        if expr.type.is_float or expr.type == INT32:
            return span
        low, high = terms.limits_of(expr.type)
        floor = linear.limits(span.low)[0] if span.low else -math.inf
        ceiling = linear.limits(span.high)[1] if span.high else math.inf
        if expr.type.bits > 16:
            return span if low < 0 or floor >= 0 else Span(terms.ZERO)
        # A narrow integer that may have wrapped round can be anything of its type.
        is_inside = low <= floor and ceiling <= high
        return span if is_inside else Span(terms.const(low), terms.const(high))

    def _read(self, access: Expr) -> Span:
        field, element = access.value
        if len(field.steps) != 1:
            return Span()
        places = zip(terms.pures(field.rank), map(self.of, access.args), strict=True)
        return Spans(dict(places)).of(field.steps[0].values[element])

    def _combined(self, expr: Expr) -> Span:
        op, kind = terms.name_of(expr), _end_type(expr.type)
        if op == "const" and abs(expr.value) < 2**31:
            return Span(terms.const(expr.value), terms.const(expr.value))
        if op in ("select", "mux"):
            return functools.reduce(union, map(self.of, expr.args[1:]))
        if op in ("cast", "saturating_cast"):
            span = self.of(expr.args[0])
            # The host, which works out the ends, may round a float otherwise than the device.
            slack = int(expr.args[0].type.is_float and not expr.type.is_float)
            low, high = (end and terms.cast(kind, end) for end in span)
            return Span(low and linear.minus(low, slack), high and linear.plus(high, slack))
        if op in _ROUNDINGS:
            low, high = self.of(expr.args[0])
            return Span(low and terms.call("floor", low), high and terms.call("ceil", high))
        if op == "abs":
            low, high = self.of(expr.args[0])
            return Span(terms.const(0, kind), _both(most, low and terms.negated(low), high))
        if op in ("sin", "cos", "tanh"):
            return Span(terms.const(-1, kind), terms.const(1, kind))
        if op in ("sqrt", "exp"):
            high = self.of(expr.args[0]).high
            return Span(terms.const(0, kind), high and terms.call(op, high))
        if op == "lerp":
            a, b, weight = map(self.of, expr.args)
            if not expr.args[2].type.is_float:
                return union(a, b)
            is_between = is_at_most(terms.const(0, terms.FLOAT32), weight.low)
            is_between &= is_at_most(weight.high, terms.const(1, terms.FLOAT32))
            return union(a, b) if is_between else Span()
        return _binary(op, kind, *map(self.of, expr.args)) if len(expr.args) == 2 else Span()


def union(a: Span, b: Span) -> Span:
    return Span(_both(least, a.low, b.low), _both(most, a.high, b.high))


def intersection(a: Span, b: Span) -> Span:
    return Span(_either(most, a.low, b.low), _either(least, a.high, b.high))


def narrowed(domain: Domain, condition: Expr) -> Domain:
    """Returns the domain less the ends of its loops at which the condition is plainly false."""
    domain, pending = dict(domain), [(condition, True)]
    while pending:
        each, holds = pending.pop()
        if each.op == "not":
            pending.append((each.args[0], not holds))
        elif each.op == ("and" if holds else "or"):
            pending += [(arg, holds) for arg in each.args]
        elif each.op in ("lt", "le", "gt", "ge") and each.args[0].type == INT32:
            small, large = each.args if (each.op[0] == "l") == holds else each.args[::-1]
            factors, constant = linear.parts(terms.sub(large, small))
            moving = [term for term in factors if not terms.is_fixed(term)]
            if len(moving) == 1 and moving[0] in domain and abs(factors[moving[0]]) == 1:
                sign = factors.pop(moving[0])
                room = linear.joined(factors, constant - ((each.op[1] == "t") == holds))
                limit = Span(tidy(terms.negated(room))) if sign > 0 else Span(None, room)
                domain[moving[0]] = intersection(domain[moving[0]], limit)
    return domain


def _binary(op: str, kind: Type, a: Span, b: Span) -> Span:
    if op == "add":
        return Span(_both(linear.plus, a.low, b.low), _both(linear.plus, a.high, b.high))
    if op == "sub":
        return Span(_both(linear.minus, a.low, b.high), _both(linear.minus, a.high, b.low))
    if op == "min":
        return Span(_both(least, a.low, b.low), _either(least, a.high, b.high))
    if op == "max":
        return Span(_either(most, a.low, b.low), _both(most, a.high, b.high))
    if op in ("shift_left", "shift_right") and b.low and b.low is b.high and b.low.op == "const":
        if not 0 <= b.low.value < 31:
            return Span()
        op, b = "mul" if op == "shift_left" else "div", Span(*[terms.const(1 << b.low.value)] * 2)
    zero = terms.const(0, kind)
    if op == "mod" and b.low and b.high:
        return Span(zero, linear.minus(most(b.high, terms.negated(b.low)), int(kind == INT32)))
    if op == "bitwise_and":
        return next((Span(zero, s.high) for s in (b, a) if is_at_most(zero, s.low)), Span())
    if op not in ("mul", "div") or not (b.low and b.high):
        return Span()
    combine = terms.mul if op == "mul" else terms.div
    if b.low is b.high and is_at_most(zero, b.low):
        return Span(*(end and tidy(combine(end, b.low)) for end in a))
    if op == "div" and b.low is not b.high and linear.limits(b.low)[0] <= 0:
        return Span()
    if not (a.low and a.high):
        return Span()
    corners = [tidy(combine(x, y)) for x in (a.low, a.high) for y in (b.low, b.high)]
    return Span(_extreme(least, corners), _extreme(most, corners))


def _extreme(pick: _Pick, values: Sequence[Expr]) -> Expr:
    return functools.reduce(pick, dict.fromkeys(values))


def _both(pick: _Pick, a: Expr | None, b: Expr | None) -> Expr | None:
    return pick(a, b) if a and b else None


def _either(pick: _Pick, a: Expr | None, b: Expr | None) -> Expr | None:
    return pick(a, b) if a and b else a or b


def _end_type(type: Type) -> Type:
    return terms.FLOAT32 if type.is_float else INT32
