"""Expressions as an immutable DAG, with every Let substituted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple


class Type(NamedTuple):
    code: Literal["int", "uint", "float", "bfloat", "handle"]
    bits: int  # a bool is a uint of 1 bit

    @property
    def bytes(self) -> int:
        return (self.bits + 7) // 8

    @property
    def is_float(self) -> bool:
        return self.code in ("float", "bfloat")


INT32 = Type("int", 32)
BOOL = Type("uint", 1)
EXTREMUM_MARK = "compile_the_pipeline_that_was_scheduled"  # rewrite/extrema.h makes this call.
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


class Symbol(NamedTuple):
    """A scalar that is fixed for one run: a Param, or a field of an input or output buffer.

    A buffer's address is that of its first element on the device.
    """

    kind: Literal["param", "min", "extent", "stride", "address"]
    owner: int  # an index into Graph.params for a Param, else into Graph.funcs
    dim: int = 0


@dataclass(frozen=True, eq=False, slots=True)
class Expr:
    """One node. Within a stage equal expressions are one object, so identity is equality.

    op          value                        args
    const       the number, or a string
    var         index into Stage.loops
    symbol      a Symbol
    read        (index into Graph.funcs,     the coordinates
                 tuple element)
    call        the intrinsic's or the       its arguments
                extern function's name
    cast reinterpret not                     one
    add sub mul div mod min max              two
    eq ne lt le gt ge and or                 two
    select                                   condition, if true, if false
    """

    op: str
    type: Type
    args: tuple[Expr, ...] = ()
    value: Any = None

    @property
    def operation(self) -> str:
        """The op, or a call's name. What strict_float has marked goes by its ordinary name."""
        return self.value.removeprefix("strict_") if self.op == "call" else self.op


def postorder(roots: Iterable[Expr]) -> Iterator[Expr]:
    """Each node once, operands first. Iterative, since expressions can be thousands deep."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack += [(arg, False) for arg in node.args[::-1] if arg not in seen]
