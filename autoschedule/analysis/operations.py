"""Counts the instructions that each operation becomes on a GPU."""

from __future__ import annotations

from typing import NamedTuple

from autoschedule.ir.expr import EXTREMUM_MARK, Expr


class Work(NamedTuple):
    """Counts instructions, and how many of them go to each of the narrower units."""

    all: float
    integer: float = 0
    special: float = 0  # These are conversions and transcendentals.
    double: float = 0
    avoidable: float = 0  # A streamlined kernel does without so many.
    at_edges: float = 0  # Its blocks away from the image's edges do without these.

    def plus(self, other: Work, times: float = 1) -> Work:
        return Work(
            self[0] + other[0] * times,
            self[1] + other[1] * times,
            self[2] + other[2] * times,
            self[3] + other[3] * times,
            self[4] + other[4] * times,
            self[5] + other[5] * times,
        )


FREE = Work(0)
SLOW_CALLS = "sin", "cos", "tan", "pow"  # These have a slow path even in a streamlined kernel.
_HINTS = {"likely", "likely_if_innermost", "undef", "return_second"}
_HINTS |= {"promise_clamped", "unsafe_promise_clamped", EXTREMUM_MARK}
_LIBRARY = {
    **dict.fromkeys(("floor", "ceil", "round", "trunc"), Work(1, 0, 1)),
    **dict.fromkeys(("fast_inverse", "fast_inverse_sqrt"), Work(2, 0, 1)),
    "sqrt": Work(10, 2, 1, avoidable=1),
    **dict.fromkeys(("sin", "cos", "tan", "asin", "acos", "atan", "atan2"), Work(35, 8, 2)),
    **dict.fromkeys(("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"), Work(20, 3, 2)),
    # Halide expands exp, log and pow into polynomials of its own.
    "exp": Work(20, 6, 2, avoidable=16),
    "log": Work(25, 11),
    "pow": Work(65, 25, 3),
    "random": Work(14, 14),
    "lerp": Work(3),
}


def branches(node: Expr) -> bool:
    """Tests for a slow path for unusual operands, across which the compiler moves no load."""
    name = node.operation.rsplit("_f", 1)[0]
    if name in ("div", "mod"):
        return node.type.is_float and node.args[1].op != "const"
    return name in ("sqrt", *SLOW_CALLS)


def work_of(node: Expr) -> Work:
    kind = node.type
    if node.op in ("read", "reinterpret") or node.value in _HINTS:
        return FREE
    if node.op == "cast":
        source = node.args[0].type
        if kind.is_float and not source.is_float and source.bits == 32:
            return Work(1, 1)
        if source.is_float or kind.is_float:
            return Work(1, 0, 1)
        return Work(0.5, 0.5) if kind.bits < source.bits else FREE
    if node.op == "call" and node.value == "mux":
        return Work(2, 2).plus(Work(2, 2), len(node.args) - 3)
    if node.op == "call" and node.value == "lerp" and not kind.is_float:
        return Work(7, 7)
    name = node.operation.rsplit("_f", 1)[0]
    if node.args[-1].type.is_float:
        work = _LIBRARY.get(name, Work(1))
        if name in ("div", "mod") and node.args[1].op != "const":
            work = Work(10, 1, 1, avoidable=1)
        elif node.op not in ("add", "sub", "mul", "div", "call"):
            work = Work(1, 1)  # Comparisons and selects share the integer unit.
        if kind.bits == 64:
            count = work.all * (4 if work.special else 1)
            return Work(count, 0, work.special, count)
        return work
    count = _LIBRARY.get(name, Work(1)).all
    if node.op in ("div", "mod"):
        divisor = node.args[1]
        count = 30 if divisor.op != "const" else 6 if divisor.value & (divisor.value - 1) else 1
    count *= 2 if kind.bits == 64 else 1
    return Work(count, count)
