"""Holds an algorithm in a form that can be added to, which a Graph cannot be.

The expressions are those of `ir.expr`, but a `var` holds a Loop and a `read` holds a Field. A
Symbol's owner is a position among the signature's scalars or buffers.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from autoschedule.errors import ScheduleError
from autoschedule.ir.expr import Expr, Type, postorder


@dataclass(frozen=True, eq=False)
class Loop:
    """Stands for the pure Var of a dimension, or else for an RVar."""

    dim: int | None = None


class Span(NamedTuple):
    """Includes both of its ends. An end that is None is not known."""

    low: Expr | None = None
    high: Expr | None = None


Box: TypeAlias = tuple[Span, ...]
Domain: TypeAlias = dict[Expr, Span]


class Step(NamedTuple):
    """Is one definition: field[args] = values."""

    args: tuple[Expr, ...]
    values: tuple[Expr, ...]
    rvars: tuple[tuple[Expr, Span], ...] = ()  # The innermost is first.
    predicate: Expr | None = None

    @property
    def roots(self) -> tuple[Expr, ...]:
        return (*self.args, *self.values, *([self.predicate] if self.predicate else []))


class Port(NamedTuple):
    """Says which of a call's values a buffer holds."""

    kind: str  # This is "input", "scalar", "output", "seed" or "kept".
    position: int
    element: int = 0


@dataclass(eq=False)
class Field:
    """Is a Func, or a buffer if it has a port or data."""

    name: str
    types: tuple[Type, ...]
    rank: int
    steps: list[Step] = field(default_factory=list)
    box: Box = ()  # Only a buffer or an output has one.
    port: Port | None = None
    data: Any = None  # This is the NumPy array of an embedded Buffer.
    opaque_reads: tuple[Field, ...] = ()  # An extern stage takes these.

    @property
    def is_buffer(self) -> bool:
        return self.port is not None or self.data is not None

    def producers(self) -> Iterator[Field]:
        yield from self.opaque_reads
        for node in postorder(root for step in self.steps for root in step.roots):
            if node.op == "read" and node.value[0] is not self:
                yield node.value[0]


def producers_first(outputs: Iterable[Field]) -> list[Field]:
    order: list[Field] = []
    seen: set[Field] = set()
    stack = [(each, False) for each in reversed(list(outputs))]
    while stack:
        each, is_expanded = stack.pop()
        if is_expanded:
            order.append(each)
        elif each not in seen:
            seen.add(each)
            stack += [(each, True), *((producer, False) for producer in each.producers())]
    return order


def refusal(name: str, cause: str, cure: str) -> ScheduleError:
    return ScheduleError(f"{name} cannot be differentiated, since {cause}; {cure}")
