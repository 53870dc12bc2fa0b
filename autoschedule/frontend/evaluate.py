"""Works out the value of a size expression from those of its Symbols."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from autoschedule.ir.expr import Expr, Symbol, postorder

_OPERATIONS: dict[str, Callable[..., float]] = {
    **{op: getattr(operator, op) for op in ("add", "sub", "mul", "eq", "ne", "lt", "le", "gt")},
    "ge": operator.ge,
    "min": min,
    "max": max,
    "and": min,
    "or": max,
    "not": operator.not_,
    "cast": lambda value: value,
    "select": lambda condition, if_true, if_false: if_true if condition else if_false,
    "abs": abs,
    "ceil_f32": math.ceil,
    "floor_f32": math.floor,
    "shift_left": lambda value, bits: value * 2 ** min(bits, 64),
    "shift_right": lambda value, bits: value // 2 ** min(bits, 64),
}


def evaluate(expr: Expr, value_of: Callable[[Symbol], float | None]) -> float | None:
    """Returns None where a Symbol has no value, or the expression is more than arithmetic."""
    values: dict[Expr, float] = {}
    for node in postorder([expr]):
        if node.op == "symbol":
            value = value_of(node.value)
        elif node.op == "const":
            value = None if isinstance(node.value, str) else node.value
        else:
            value = _apply(node, [values[arg] for arg in node.args])
        if value is None or not math.isfinite(value):
            return None
        values[node] = float(value) if node.type.is_float else _wrapped(int(value), node)
    return values[expr]


def _apply(node: Expr, args: list[float]) -> float | None:
    op = node.operation
    if op in ("div", "mod"):
        a, b = args
        if node.type.is_float:
            return None if b == 0 else a / b if op == "div" else a % b
        # Halide's remainder is never negative, and its division by zero gives zero.
        return 0 if b == 0 else a % abs(b) if op == "mod" else (a - a % abs(b)) // b
    function = _OPERATIONS.get(op)
    return function(*args) if function else None


def _wrapped(value: int, node: Expr) -> int:
    if node.type.bits == 1:
        return int(value != 0)
    lowest = -(1 << node.type.bits - 1) if node.type.code == "int" else 0
    return (value - lowest) % (1 << node.type.bits) + lowest
