"""Builds expressions, folding constants on the way, so that equal ones are one object."""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from autoschedule.frontend.evaluate import evaluate
from autoschedule.gradients.program import Field, Loop, Step
from autoschedule.ir.expr import BOOL, COMPARISONS, INT32, Expr, Type, postorder

FLOAT32, FLOAT64 = Type("float", 32), Type("float", 64)


class _Node(Expr):
    __slots__ = ("__weakref__",)


# The keys hold only the ids of other objects, so the table keeps no pipeline alive.
_nodes: weakref.WeakValueDictionary[tuple[Any, ...], Expr] = weakref.WeakValueDictionary()


def node(op: str, type: Type, args: Sequence[Expr] = (), value: Any = None) -> Expr:
    tag = (id(value[0]), value[1]) if op == "read" else repr(value) if op == "const" else value
    key = (op, type, tag, *map(id, args))
    return _nodes.setdefault(key, _Node(op, type, tuple(args), value))


def const(value: float, type: Type = INT32) -> Expr:
    return node("const", type, (), float(value) if type.is_float else int(value))


ZERO, ONE, TRUE, FALSE = const(0), const(1), const(1, BOOL), const(0, BOOL)


def is_const(expr: Expr, value: float) -> bool:
    return expr.op == "const" and expr.value == value


@functools.cache
def pure(dim: int) -> Expr:
    return node("var", INT32, (), Loop(dim))


def pures(rank: int) -> tuple[Expr, ...]:
    return tuple(map(pure, range(rank)))


def new_rvar() -> Expr:
    return node("var", INT32, (), Loop())


def read(field: Field, args: Sequence[Expr], element: int = 0) -> Expr:
    return node("read", field.types[element], args, (field, element))


def defined(name: str, rank: int, values: Sequence[Expr]) -> Field:
    types = tuple(value.type for value in values)
    return Field(name, types, rank, [Step(pures(rank), tuple(values))])


def make(op: str, type: Type, args: Sequence[Expr], value: Any = None) -> Expr:
    """Builds any node, in the simplest form that keeps its value."""
    if op == "select" and (args[0].op == "const" or args[1] is args[2]):
        return args[1] if args[0].value else args[2]
    if op == "mux" and args[0].op == "const" and 0 <= args[0].value < len(args) - 1:
        return args[1 + int(args[0].value)]
    if op == "mul" and is_const(args[0], 0):
        return args[0]
    if op == "cast" and args[0].type == type:
        return args[0]
    if op in ("add", "mul", "and", "or") and args[0].op == "const":
        args = args[::-1]
    if op in ("and", "or") and args[1].op == "const":
        return args[0] if bool(args[1].value) == (op == "and") else args[1]
    if op in ("add", "sub", "mul", "div") and is_const(args[1], op in ("mul", "div")):
        return args[0]
    made = node(op, type, args, value)
    if op != "read" and args and all(arg.op == "const" for arg in args):
        is_exact = not type.is_float or type.bits > 16
        if is_exact and (result := evaluate(made, lambda symbol: None)) is not None:
            return const(result, type)
    return made


def _binary(op: str) -> Callable[[Expr, Expr | float], Expr]:
    def build(a: Expr, b: Expr | float) -> Expr:
        other = b if isinstance(b, Expr) else const(b, a.type)
        return make(op, BOOL if op in COMPARISONS else a.type, (a, other))

    return build


add, sub, mul, div, mod = map(_binary, ("add", "sub", "mul", "div", "mod"))
eq, ne, lt, le, gt, ge = map(_binary, COMPARISONS)
lesser, greater = map(_binary, ("min", "max"))


def negated(value: Expr) -> Expr:
    return mul(value, -1)


def cast(type: Type, value: Expr) -> Expr:
    return make("cast", type, (value,))


def select(condition: Expr, if_true: Expr, if_false: Expr | None = None) -> Expr:
    return make("select", if_true.type, (condition, if_true, if_false or const(0, if_true.type)))


def call(name: str, *args: Expr) -> Expr:
    """Calls a function of floats, whose name Halide ends with the type."""
    return make("call", args[0].type, args, f"{name}_f{args[0].type.bits}")


def all_of(conditions: Iterable[Expr]) -> Expr:
    return functools.reduce(_binary("and"), dict.fromkeys(conditions), TRUE)


def opposite(condition: Expr) -> Expr:
    return condition.args[0] if condition.op == "not" else make("not", BOOL, (condition,))


def total(values: Iterable[Expr], type: Type) -> Expr:
    return functools.reduce(add, values, const(0, type))


def name_of(expr: Expr) -> str:
    """Returns the operation, without the type that ends a float function's name."""
    name, _, bits = expr.operation.rpartition("_f")
    return name if bits.isdigit() else expr.operation


def working(type: Type) -> Type:
    """Returns the type of a value's adjoint. Sums of 16-bit floats would lose too much."""
    return FLOAT64 if type == FLOAT64 else FLOAT32


def rewritten(roots: Sequence[Expr], change: Callable[[Expr], Expr | None]) -> tuple[Expr, ...]:
    """Rebuilds from the leaves up. `change` sees each node with its new operands."""
    new: dict[Expr, Expr] = {}
    for old in postorder(roots):
        args = tuple(new[arg] for arg in old.args)
        made = old if args == old.args else make(old.op, old.type, args, old.value)
        # A node that folded into one of its operands has been changed already.
        new[old] = made if made in args else change(made) or made
    return tuple(new[root] for root in roots)


def substituted(roots: Sequence[Expr], replacements: Mapping[Expr, Expr]) -> tuple[Expr, ...]:
    new = dict(replacements)
    for old in postorder(roots):
        if old not in new:
            args = tuple(new[arg] for arg in old.args)
            new[old] = old if args == old.args else make(old.op, old.type, args, old.value)
    return tuple(new[root] for root in roots)


def with_roots(step: Step, roots: Sequence[Expr]) -> Step:
    args, end = len(step.args), len(step.args) + len(step.values)
    predicate = roots[end] if step.predicate else None
    return Step(tuple(roots[:args]), tuple(roots[args:end]), step.rvars, predicate)


def inlined(access: Expr) -> Expr:
    """Returns the value of a read of a Func that has only a pure definition."""
    field, element = access.value
    places = dict(zip(pures(field.rank), access.args, strict=True))
    return substituted([field.steps[0].values[element]], places)[0]


def vars_in(*roots: Expr) -> list[Expr]:
    return [each for each in postorder(roots) if each.op == "var"]


def reads_in(*roots: Expr) -> list[Expr]:
    return [each for each in postorder(roots) if each.op == "read"]


def is_fixed(expr: Expr) -> bool:
    """Returns whether it has one value for a whole run, which is known before the run."""
    return not any(each.op in ("var", "read") for each in postorder([expr]))


def limits_of(type: Type) -> tuple[float, float]:
    if type.is_float:
        return -math.inf, math.inf
    low = -(1 << type.bits - 1) if type.code == "int" else 0
    return low, low + (1 << type.bits) - 1
