"""Does interval arithmetic on affine expressions, to foresee the bounds that Halide will infer.

Symbols cancel between an interval's two ends, so a tile's footprint comes out as a number.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from autoschedule.ir.expr import Type

INF = math.inf
_EPSILON = 1e-6
_NO_TERMS: frozenset[tuple[Hashable, float]] = frozenset()


class Affine(NamedTuple):
    """Its value lies between terms + low and terms + high. A term is (unknown, factor)."""

    terms: frozenset[tuple[Hashable, float]]
    low: float
    high: float

    def plus(self, other: Affine) -> Affine:
        terms = self.terms or other.terms
        if self.terms and other.terms:
            sums = dict(self.terms)
            for unknown, factor in other.terms:
                sums[unknown] = sums.get(unknown, 0) + factor
            terms = frozenset(term for term in sums.items() if abs(term[1]) > 1e-12)
        return Affine(terms, self.low + other.low, self.high + other.high)

    def times(self, factor: float) -> Affine:
        if not factor:
            return Affine(_NO_TERMS, 0, 0)
        low, high = (self.low, self.high) if factor > 0 else (self.high, self.low)
        terms = frozenset([(unknown, f * factor) for unknown, f in self.terms])
        return Affine(terms, low * factor, high * factor)

    def floor_divided(self, divisor: int) -> Affine:
        terms = frozenset((unknown, factor / divisor) for unknown, factor in self.terms)
        if all(factor % 1 == 0 for _, factor in terms):
            return Affine(terms, _floor(self.low / divisor), _floor(self.high / divisor))
        return Affine(terms, (self.low - divisor + 1) / divisor, self.high / divisor)

    @property
    def exact(self) -> bool:
        return self.low == self.high

    @property
    def is_plain(self) -> bool:
        """Tests for a constant, or a multiple of one unknown plus a constant."""
        return self.exact and len(self.terms) <= 1

    @property
    def alignment(self) -> int:
        """Gives what the terms are sure to be a multiple of, or 0 for a constant."""
        if not self.exact or any(factor % 1 for _, factor in self.terms):
            return 1
        return math.gcd(*(int(factor) for _, factor in self.terms))


class Interval(NamedTuple):
    """Whatever the unknowns in its ends are, an Interval lies between `floor` and `ceiling`."""

    min: Affine
    max: Affine
    floor: float = -INF
    ceiling: float = INF

    @property
    def constant(self) -> float | None:
        return self.floor if self.floor == self.ceiling else None

    @property
    def is_point(self) -> bool:
        return self.min == self.max and self.min.exact

    @property
    def extent(self) -> Affine:
        return _extent(self.min, self.max)

    @property
    def widths(self) -> tuple[float, float]:
        """Gives the fewest and the most integers that the interval can hold."""
        return _widths(self)

    def shifted(self, low: float, high: float) -> Interval:
        if not low and not high:
            return self
        start, end = self.min, self.max
        return Interval(
            Affine(start.terms, start.low + low, start.high + low),
            Affine(end.terms, end.low + high, end.high + high),
            self.floor + low,
            self.ceiling + high,
        )

    def loosened(self) -> Interval:
        """Returns an unknown part of this interval."""
        return self._replace(min=self.min._replace(high=INF), max=self.max._replace(low=-INF))


@lru_cache(maxsize=1 << 12)
def _extent(first: Affine, last: Affine) -> Affine:
    difference = last.plus(first.times(-1))
    return Affine(difference.terms, difference.low + 1, difference.high + 1)


@lru_cache(maxsize=1 << 14)
def _widths(span: Interval) -> tuple[float, float]:
    room = _floor(span.ceiling) + _floor(-span.floor) + 1
    if span.min.terms != span.max.terms:
        return 0, room
    most = min(_floor(span.max.high - span.min.low + 1), room)
    return min(max(-_floor(span.min.high - span.max.low - 1), 0), most), most


def _floor(value: float) -> float:
    return math.floor(value + _EPSILON) if math.isfinite(value) else value


def between(low: float, high: float) -> Interval:
    if not (math.isfinite(low) and math.isfinite(high)):
        return somewhere(low, high)
    return Interval(Affine(_NO_TERMS, low, low), Affine(_NO_TERMS, high, high), low, high)


def somewhere(floor: float = -INF, ceiling: float = INF) -> Interval:
    """Returns an interval of which only the limits are known."""
    floor = floor if math.isfinite(floor) else -INF
    ceiling = ceiling if math.isfinite(ceiling) else INF
    end = Affine(_NO_TERMS, floor, ceiling)
    return Interval(end, end, floor, ceiling)


def unknown(name: Hashable, floor: float = -INF, ceiling: float = INF) -> Interval:
    """Returns the interval of a single unknown value."""
    if floor == ceiling:
        return between(floor, ceiling)
    form = Affine(frozenset({(name, 1.0)}), 0, 0)
    return Interval(form, form, floor, ceiling)


def of_type(kind: Type) -> Interval:
    """Halide bounds a value by its type up to 16 bits."""
    if kind.is_float or kind.bits > 16:
        return somewhere(0 if kind.code == "uint" else -INF)
    low = 0 if kind.code == "uint" else -(2 ** (kind.bits - 1))
    return between(low, low + 2**kind.bits - 1)


def add(a: Interval, b: Interval) -> Interval:
    start, end = a.min.plus(b.min), a.max.plus(b.max)
    floor, ceiling = a.floor + b.floor, a.ceiling + b.ceiling
    # Where the unknowns cancel, as in a backward scan, the ends are tighter than the limits' sums.
    floor = floor if start.terms else max(floor, start.low)
    return Interval(start, end, floor, ceiling if end.terms else min(ceiling, end.high))


def scale(a: Interval, factor: float) -> Interval:
    if not factor or not math.isfinite(factor):
        return somewhere() if factor else between(0, 0)
    start, end = a.min.times(factor), a.max.times(factor)
    if factor < 0:
        return Interval(end, start, a.ceiling * factor, a.floor * factor)
    return Interval(start, end, a.floor * factor, a.ceiling * factor)


def floor_divide(a: Interval, divisor: int) -> Interval:
    floor, ceiling = _floor(a.floor / divisor), _floor(a.ceiling / divisor)
    return Interval(a.min.floor_divided(divisor), a.max.floor_divided(divisor), floor, ceiling)


def rounded(a: Interval, *, down: bool, up: bool) -> Interval:
    """Returns what a real interval covers once each value moves to an integer next to it."""
    floor = _floor(a.floor) if down else -_floor(-a.floor)
    ceiling = -_floor(-a.ceiling) if up else _floor(a.ceiling)
    if a.min.exact and a.max.exact and not (a.min.terms or a.max.terms):
        return between(floor, ceiling)
    start, end = (Affine(f.terms, f.low - down, f.high + up) for f in (a.min, a.max))
    return Interval(start, end, floor, ceiling)


def _lesser(a: Affine, b: Affine) -> Affine:
    if a.terms == b.terms:
        return Affine(a.terms, min(a.low, b.low), min(a.high, b.high))
    if a.high == INF or (not a.terms and b.high < INF):
        a, b = b, a
    return Affine(a.terms, -INF, a.high)


def _greater(a: Affine, b: Affine) -> Affine:
    if a.terms == b.terms:
        return Affine(a.terms, max(a.low, b.low), max(a.high, b.high))
    return _lesser(a.times(-1), b.times(-1)).times(-1)


def union(a: Interval, b: Interval) -> Interval:
    if a == b:
        return a
    floor, ceiling = min(a.floor, b.floor), max(a.ceiling, b.ceiling)
    return Interval(_lesser(a.min, b.min), _greater(a.max, b.max), floor, ceiling)


def minimum(a: Interval, b: Interval) -> Interval:
    if a.ceiling <= b.floor or b.ceiling <= a.floor:
        return a if a.ceiling <= b.floor else b
    floor, ceiling = min(a.floor, b.floor), min(a.ceiling, b.ceiling)
    if a.is_point and (not b.is_point or not a.min.terms):
        a, b = b, a

    def capped(form: Affine, cap: Affine) -> Affine:
        if form.terms == cap.terms or not (b.is_point and form.terms):
            return _lesser(form, cap)
        # Capping moves a value by no more than its offset, so nearby values still cancel.
        name = ("min", form.terms, cap)
        return Affine(frozenset({(name, 1.0)}), min(form.low, 0), max(form.high, 0))

    return Interval(capped(a.min, b.min), capped(a.max, b.max), floor, ceiling)


def maximum(a: Interval, b: Interval) -> Interval:
    return scale(minimum(scale(a, -1), scale(b, -1)), -1)
