"""Finds which points of a loop nest read a given place, so that an adjoint can be a gather."""

from __future__ import annotations

import itertools
import math
from fractions import Fraction
from typing import NamedTuple

from autoschedule.gradients import linear, terms
from autoschedule.gradients.program import Domain, Span
from autoschedule.gradients.spans import Spans
from autoschedule.ir.expr import INT32, Expr, postorder

_LARGEST_FACTOR = 1024  # This keeps the inverse index within 32 bits.
_MOST_UNROLLED = 4
_MOST_MISSES = 4  # A window may be this many times as long as the part of it that matches.


class Flow(NamedTuple):
    """Adds `weight` to its `place`, at every point of the domain."""

    place: tuple[Expr, ...]
    weight: Expr
    domain: Domain  # The innermost loop is first.
    limited: frozenset[Expr]  # Past the ends of any other loop, the weight is zero by itself.


class _Line(NamedTuple):
    """Says that a value lies between slope * v + low and slope * v + high."""

    slope: Fraction
    low: Fraction
    high: Fraction

    def scaled(self, factor: Fraction) -> _Line:
        return _Line(self.slope * factor, *sorted((self.low * factor, self.high * factor)))

    def plus(self, other: _Line) -> _Line:
        return _Line(*(a + b for a, b in zip(self, other, strict=True)))

    def widened(self, below: Fraction | int, above: Fraction | int) -> _Line:
        return _Line(self.slope, self.low - below, self.high + above)


def gathered(flow: Flow) -> Flow:
    """Returns the same sum, with the target's own Var for each index that can be inverted."""
    fresh = {loop: terms.new_rvar() for loop in flow.domain}
    *index, weight = terms.substituted([*flow.place, flow.weight], fresh)
    domain = {fresh[loop]: span for loop, span in flow.domain.items()}
    limited = {fresh[loop] for loop in flow.limited}
    windows: Domain = {}
    # An index of one loop goes first, since another may have a choice of loops.
    for dim in sorted(range(len(index)), key=lambda dim: len(terms.vars_in(index[dim]))):
        loops = [loop for loop in terms.vars_in(index[dim]) if loop in domain]
        # The longest loop is solved for, so that the short ones are left to be summed.
        for loop in sorted(loops, key=lambda loop: (-_length(domain[loop]), loop in limited)):
            if solution := _solved(index[dim], loop, terms.pure(dim)):
                value, window, is_sure = solution
                (reached,) = terms.substituted([index[dim]], {loop: value})
                tests = [] if is_sure else [linear.same(reached, terms.pure(dim))]
                tests += [linear.within(loop, domain[loop])] if loop in limited else []
                weight, index[dim] = terms.select(terms.all_of(tests), weight), terms.pure(dim)
                *index, weight = terms.substituted([*index, weight], {loop: value})
                del domain[loop]
                windows |= window
                break
    index = [linear.tidy(each) for each in index]
    (weight,) = terms.rewritten([weight], _with_tidy_index)
    return Flow(tuple(index), weight, windows | domain, frozenset(windows | domain))


def unrolled(flow: Flow) -> list[Flow]:
    """Spells out a gather's few steps, so that it needs no update and its tests may fold."""
    lengths = [linear.extent(span) if all(span) else None for span in flow.domain.values()]
    counts = [each.value if each and each.op == "const" else math.inf for each in lengths]
    is_gather = flow.domain.keys().isdisjoint(terms.vars_in(*flow.place))
    if not is_gather or math.prod(counts) > _MOST_UNROLLED or min(counts, default=0) < 1:
        return [flow]
    flows = []
    for offsets in itertools.product(*(range(int(count)) for count in counts)):
        pairs = zip(flow.domain.items(), offsets, strict=True)
        point = {loop: linear.plus(linear.ends(span)[0], n) for (loop, span), n in pairs}
        (weight,) = terms.rewritten(terms.substituted([flow.weight], point), _with_tidy_index)
        flows.append(Flow(flow.place, weight, {}, frozenset()))
    return flows


def is_invertible(index: Expr) -> bool:
    return any(_solved(index, loop, terms.ZERO) for loop in terms.vars_in(index))


def window_length(index: Expr) -> float:
    """Returns how many steps of its loop share each place, or 0 unless it has just one loop."""
    loops = terms.vars_in(index)
    solution = _solved(index, loops[0], terms.ZERO) if len(loops) == 1 else None
    return max(map(_length, solution[1].values()), default=1) if solution else 0


def support(flow: Flow) -> tuple[Span, ...]:
    return tuple(map(Spans(flow.domain).of, flow.place))


def _with_tidy_index(node: Expr) -> Expr | None:
    if node.op != "read":
        return None
    return terms.read(node.value[0], [linear.tidy(arg) for arg in node.args], node.value[1])


def _length(span: Span) -> float:
    return linear.limits(linear.extent(span))[1] if all(span) else math.inf


def _solved(index: Expr, loop: Expr, place: Expr) -> tuple[Expr, Domain, bool] | None:
    """Returns the loop's value, the loop that it may need, and whether every value matches."""
    if terms.reads_in(index):
        return None
    factors, constant = linear.parts(index)
    own = {term: factors.pop(term) for term in list(factors) if loop in terms.vars_in(term)}
    line = _line(linear.joined(own), loop)
    if line is None or not line.slope:
        return None
    target = linear.minus(place, linear.joined(factors, constant))
    if line.slope < 0:
        line, target = line.scaled(Fraction(-1)), terms.negated(target)
    rise, run = line.slope.as_integer_ratio()
    if any(each.type.is_float for each in postorder(own)):
        line = line.widened(line.slope, line.slope)  # Rounding may move a point across an edge.
    top, bottom = math.floor(line.high * run), math.ceil(line.low * run)
    width = (top - bottom) // rise + 1
    if max(rise, run) > _LARGEST_FACTOR or width > _MOST_MISSES * max(run / rise, 1):
        return None
    first = terms.div(linear.plus(terms.mul(target, run), rise - 1 - top), rise)
    (term, factor), *others = own.items()
    is_simple = term is loop or (term.op == "div" and set(linear.parts(term.args[0])[0]) == {loop})
    is_sure = is_simple and not others and abs(factor) == rise == 1 and width == run
    is_sure = is_sure and (term is loop or term.args[1].value == run)
    if width <= 1:
        return first, {}, is_sure
    step = terms.new_rvar()
    return terms.add(first, step), {step: Span(terms.ZERO, terms.const(width - 1))}, is_sure


def _line(expr: Expr, loop: Expr) -> _Line | None:
    op, none = terms.name_of(expr), Fraction(0)
    if expr is loop:
        return _Line(Fraction(1), none, none)
    if expr.type != INT32 and not (expr.type.is_float and expr.type.bits > 16):
        return None
    if op == "const":
        is_finite = math.isfinite(expr.value)
        return _Line(none, Fraction(expr.value), Fraction(expr.value)) if is_finite else None
    lines = [line for arg in expr.args if (line := _line(arg, loop))]
    if not lines or len(lines) != len(expr.args):
        return None
    a, b = lines[0], lines[-1]
    if op in ("add", "sub"):
        return a.plus(b.scaled(Fraction(1 if op == "add" else -1)))
    if op in ("floor", "ceil", "round", "trunc"):
        return a.widened(int(op != "ceil"), int(op != "floor"))
    if op == "cast":
        is_whole = terms.name_of(expr.args[0]) in ("floor", "ceil", "round", "trunc")
        return a if expr.type.is_float or is_whole else a.widened(1, 1)
    if len(lines) != 2 or expr.args[1].op != "const" or not b.low:
        return None
    if op == "mul":
        return a.scaled(b.low)
    if op == "div" and expr.type.is_float:
        return a.scaled(1 / b.low)
    if op == "div" and b.low > 0:
        return a.scaled(1 / b.low).widened(1 - 1 / b.low, 0)
    return (
        _Line(none, none, b.low - 1) if op == "mod" and expr.type == INT32 and b.low > 0 else None
    )
