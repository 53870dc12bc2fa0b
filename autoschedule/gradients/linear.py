"""Treats integer expressions as sums of multiples, in which equal terms cancel."""

from __future__ import annotations

import math

from autoschedule.gradients import terms
from autoschedule.gradients.program import Span
from autoschedule.ir.expr import INT32, Expr


def parts(expr: Expr) -> tuple[dict[Expr, int], int]:
    """Returns the factor of each term, and the constant."""
    factors: dict[Expr, int] = {}
    constant, pending = 0, [(expr, 1)]
    while pending:
        each, factor = pending.pop()
        if each.op == "const":
            constant += factor * each.value
        elif each.op in ("add", "sub"):
            sign = 1 if each.op == "add" else -1
            pending += [(each.args[1], sign * factor), (each.args[0], factor)]
        elif each.op == "mul" and each.args[1].op == "const":
            pending.append((each.args[0], factor * each.args[1].value))
        else:
            factors[each] = factors.get(each, 0) + factor
    return {term: factor for term, factor in factors.items() if factor}, constant


def joined(factors: dict[Expr, int], constant: int = 0) -> Expr:
    result = terms.ZERO
    for term, factor in sorted(factors.items(), key=lambda pair: pair[1] < 0):
        result = (terms.add if factor > 0 else terms.sub)(result, terms.mul(term, abs(factor)))
    return terms.add(result, constant)


def tidy(expr: Expr) -> Expr:
    return joined(*parts(expr)) if expr.type == INT32 else expr


def plus(a: Expr, b: Expr | int) -> Expr:
    return tidy(terms.add(a, b))


def minus(a: Expr, b: Expr | int) -> Expr:
    return tidy(terms.sub(a, b))


def quotient(expr: Expr, divisor: int) -> Expr:
    factors, constant = parts(expr)
    if any(factor % divisor for factor in factors.values()):
        return terms.div(expr, divisor)
    return joined(
        {term: factor // divisor for term, factor in factors.items()}, constant // divisor
    )


def limits(expr: Expr) -> tuple[float, float]:
    """Returns numbers that it lies between, given only that no extent is below 1."""
    if expr.type != INT32:
        return (expr.value, expr.value) if expr.op == "const" else (-math.inf, math.inf)
    factors, constant = parts(expr)
    ends = [sorted(factor * end for end in _limits(term)) for term, factor in factors.items()]
    return constant + sum(end[0] for end in ends), constant + sum(end[1] for end in ends)


def _limits(term: Expr) -> tuple[float, float]:
    if term.op == "symbol" and term.value.kind == "extent":
        return 1, math.inf
    if term.op in ("min", "max"):
        pick, (a, b) = min if term.op == "min" else max, map(limits, term.args)
        return pick(a[0], b[0]), pick(a[1], b[1])
    if term.op == "div" and term.args[1].op == "const" and (divisor := term.args[1].value) > 0:
        low, high = (e // divisor if math.isfinite(e) else e for e in limits(term.args[0]))
        return low, high
    return -math.inf, math.inf


def is_at_most(a: Expr | None, b: Expr | None) -> bool:
    """Returns whether that can be proved."""
    if a is None or b is None:
        return False
    if a is b or limits(terms.sub(b, a))[0] >= 0:
        return True
    if a.op == b.op == "div" and a.args[1] is b.args[1] and limits(a.args[1])[0] > 0:
        return is_at_most(a.args[0], b.args[0])
    return False


def least(a: Expr, b: Expr) -> Expr:
    return a if is_at_most(a, b) else b if is_at_most(b, a) else terms.lesser(a, b)


def most(a: Expr, b: Expr) -> Expr:
    return b if is_at_most(a, b) else a if is_at_most(b, a) else terms.greater(a, b)


def spanning(first: Expr, extent: Expr) -> Span:
    return Span(first, minus(terms.add(first, extent), 1))


def ends(span: Span) -> tuple[Expr, Expr]:
    assert span.low and span.high
    return span.low, span.high


def extent(span: Span) -> Expr:
    low, high = ends(span)
    return plus(terms.sub(high, low), 1)


def same(a: Expr, b: Expr) -> Expr:
    """Tests two indices that may hold the same loop, as in `x / 2 * 2 == x`.

    Where that loop cancels, Halide 21 solves the equation wrongly, and cuts the loop to one step.
    It cannot see into a test of the bits.
    """
    if (difference := minus(a, b)).op == "const":
        return terms.eq(difference, 0)
    return terms.eq(terms.make("call", INT32, (a, b), "bitwise_xor"), 0)


def within(value: Expr, span: Span) -> Expr:
    low = [terms.ge(value, span.low)] if span.low else []
    return terms.all_of(low + ([terms.le(value, span.high)] if span.high else []))


def clamped(value: Expr, span: Span) -> Expr:
    low, high = ends(span)
    return terms.greater(terms.lesser(value, high), low)
