"""Proves that a system of linear constraints has no solution in integers.

Equations are solved exactly. Inequalities are projected by Fourier and Motzkin's method, with each
result rounded to integers. That can miss a contradiction, but never makes one up.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from typing import TypeAlias

# A Form gives the factor of each numbered unknown. The unknown ONE stands for the number 1.
Form: TypeAlias = dict[int, int]
ONE = 0
_MOST_INEQUALITIES = 200


def plus(a: Form, b: Form, factor: int = 1) -> Form:
    """Returns `a + factor * b`."""
    sums = {name: a.get(name, 0) + factor * b.get(name, 0) for name in a | b}
    return {name: total for name, total in sums.items() if total}


def is_impossible(zeros: Iterable[Form], naturals: Iterable[Form]) -> bool:
    """Tests that no integers make each of `zeros` zero, and each of `naturals` zero or more."""
    equations, rest = list(zeros), list(naturals)
    while len(rest) <= _MOST_INEQUALITIES:
        while equations:
            equation, common = equations[-1], _divisor(equations[-1])
            if equation.get(ONE, 0) % common if common else equation:
                return True
            if not common:
                equations.pop()
                continue
            equations[-1] = {name: factor // common for name, factor in equation.items()}
            name, change = _simplifying(equations[-1])
            equations = [plus(form, change, form.get(name, 0)) for form in equations]
            rest = [plus(form, change, form.get(name, 0)) for form in rest]
        slacks = _tightest(rest)
        if slacks.pop((), 0) < 0:
            return True
        rest = [plus(dict(terms), {ONE: slack}) for terms, slack in slacks.items()]
        for (terms, slack), form in zip(slacks.items(), rest, strict=True):
            room = slack + slacks.get(tuple((n, -factor) for n, factor in terms), math.inf)
            if room < 0:
                return True
            equations += [form] * (room == 0)
        if not rest:
            break
        rest = rest if equations else _projected(rest)
    return False


def _divisor(form: Form) -> int:
    return math.gcd(*(factor for name, factor in form.items() if name != ONE))


def _simplifying(equation: Form) -> tuple[int, Form]:
    """Returns an unknown, and what to add to it so that it vanishes from the equation, or else
    leaves smaller factors there, as a step of Euclid's algorithm does."""
    name = min((name for name in equation if name != ONE), key=lambda name: abs(equation[name]))
    least = equation[name]
    change = {other: -(factor // least) for other, factor in equation.items()}
    return name, change if abs(least) == 1 else change | {name: 0}


def _tightest(naturals: Iterable[Form]) -> dict[tuple[tuple[int, int], ...], int]:
    """Gives the least constant that goes with each sum of unknowns, in its lowest terms."""
    slacks: dict[tuple[tuple[int, int], ...], int] = {}
    for form in naturals:
        common = _divisor(form) or 1
        terms = tuple(sorted((n, factor // common) for n, factor in form.items() if n != ONE))
        slack = form.get(ONE, 0) // common
        slacks[terms] = min(slack, slacks.get(terms, slack))
    return slacks


def _projected(naturals: list[Form]) -> list[Form]:
    """Removes one unknown. One whose factors on either side are all 1 loses nothing."""
    pairs = [(name, factor) for form in naturals for name, factor in form.items() if name != ONE]
    counts = Counter((name, factor > 0) for name, factor in pairs)
    coarse = {(name, factor > 0) for name, factor in pairs if abs(factor) > 1}

    def harm(name: int) -> tuple[bool, int]:
        return {(name, True), (name, False)} <= coarse, counts[name, True] * counts[name, False]

    name = min((name for name, _ in counts), key=harm)
    lows = [form for form in naturals if form.get(name, 0) > 0]
    highs = [form for form in naturals if form.get(name, 0) < 0]
    met = [plus(plus({}, low, -high[name]), high, low[name]) for low in lows for high in highs]
    return [form for form in naturals if name not in form] + met
