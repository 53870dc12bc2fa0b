"""Splits the adjoint of an upsampling into one pass for each dimension.

A cell that covers 32 by 32 pixels would otherwise be summed by one thread, far from its neighbours.
"""

from __future__ import annotations

from typing import NamedTuple

from autoschedule.gradients import terms
from autoschedule.gradients.inversion import Flow, window_length
from autoschedule.ir.expr import Expr, postorder

_LONG_WINDOW = 4


class Outer(NamedTuple):
    """Is the second pass, along `dim`. Both expressions are in that dimension's pure Var."""

    dim: int
    place: Expr
    factor: Expr


def separated(flow: Flow) -> tuple[Flow, Outer] | None:
    """Returns a first pass that keeps one dimension at its full length, and the second pass."""
    coarse = [dim for dim, at in enumerate(flow.place) if window_length(at) >= _LONG_WINDOW]
    if len(coarse) < 2:
        return None
    dim = coarse[0]
    (loop,) = terms.vars_in(flow.place[dim])
    inner, outer = _factored(flow.weight, loop)
    place, factor = terms.substituted([flow.place[dim], outer], {loop: terms.pure(dim)})
    index = (*flow.place[:dim], loop, *flow.place[dim + 1 :])
    return flow._replace(place=index, weight=inner), Outer(dim, place, factor)


def _factored(weight: Expr, loop: Expr) -> tuple[Expr, Expr]:
    """Takes out the factors that depend on that loop alone, so that taps may share the rest."""
    if weight.op == "select" and terms.is_const(weight.args[2], 0):
        inner, outer = _factored(weight.args[1], loop)
        return terms.select(weight.args[0], inner), outer
    one = terms.const(1, weight.type)
    if weight.op == "mul":
        (a, b), (c, d) = (_factored(arg, loop) for arg in weight.args)
        return terms.mul(a, c), terms.mul(b, d)
    # The second pass also runs where the first gave zero, so its factor must be finite anywhere.
    is_finite = all(
        terms.name_of(each) in ("floor", "cast", "add", "sub", "mul", "min", "max")
        or not each.args
        or (each.op == "div" and each.args[1].op == "const")
        for each in postorder([weight])
    )
    is_outer = is_finite and set(terms.vars_in(weight)) <= {loop} and not terms.reads_in(weight)
    return (one, weight) if is_outer else (weight, one)
