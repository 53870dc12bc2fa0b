"""Decodes serialized expression trees into one DAG, in which things still go by Halide's names.

Besides the operations of ir.expr, a decoded Expr may be one of these, which linking replaces:

    name    value: a Var's or RVar's name
    field   value: (a Param's or buffer's name, the full name, such as "input.extent.0")
    func    value: (a Func's name, tuple element); args: the coordinates
    image   value: an ImageParam's or Buffer's name; args: the coordinates
"""

from __future__ import annotations

import struct
from typing import Any

from autoschedule.errors import ScheduleError
from autoschedule.frontend.flatbuffer import Flatbuffer, Member
from autoschedule.frontend.serialized import TYPE_CODES
from autoschedule.ir.expr import BOOL, Expr, Type

MAX_NODES = 1_000_000
HANDLE = Type("handle", 64)

# The keys are tags of Halide's Expr union.
_NUMBERS = {1: "<q", 2: "<Q", 3: "<d"}
_STRING, _LET, _CALL, _VARIABLE, _UNDEFINED = 4, 27, 28, 29, 32
_CASTS = {5: "cast", 6: "reinterpret"}
_ARITHMETIC = dict(enumerate(("add", "sub", "mul", "div", "mod", "min", "max"), start=7))
_LOGIC = dict(enumerate(("eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not"), start=14))
_NOT, _SELECT = 22, 23
_OPERANDS = {
    **dict.fromkeys(_CASTS, 1),
    **dict.fromkeys((*_ARITHMETIC, *_LOGIC), 2),
    _NOT: 1,
    _SELECT: 3,
}
# Some steps of the walk are not tags. A tag's negative finishes that node.
_BIND = 0
# These are two of Halide's kinds of Call.
_IMAGE, _FUNC = 0, 4
_EXTERN = (1, 2, 3)


class Interner:
    """Makes equal expressions one object."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[Any, ...], Expr] = {}

    def __call__(self, op: str, type: Type, args: tuple[Expr, ...] = (), value: Any = None) -> Expr:
        # As numbers, 0.0 equals -0.0 and a NaN differs from itself.
        key = (op, type, args, value.hex() if isinstance(value, float) else value)
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = Expr(op, type, args, value)
        return node


class Decoder:
    def __init__(self, buffer: Flatbuffer) -> None:
        self._buffer = buffer
        self._node = Interner()
        self._nodes_left = MAX_NODES
        self.extern_calls: set[str] = set()  # These name the calls that are not intrinsics.

    def optional(
        self, member: Member | None, callees: dict[str, None] | None = None
    ) -> Expr | None:
        return self.expr(member, callees) if is_defined(member) and member else None

    def expr(self, member: Member, callees: dict[str, None] | None = None) -> Expr:
        """Decodes a tree, adding the Funcs it calls to `callees` in the order Halide meets them."""
        buffer, data, node = self._buffer, self._buffer.data, self._node
        lets: dict[str, list[Expr]] = {}
        done: list[Expr] = []
        todo: list[tuple[int, int]] = [member]
        while todo:
            tag, at = todo.pop()
            slots = buffer.slots(at)
            if tag > 0:
                self._nodes_left -= 1
                if self._nodes_left < 0:
                    raise ScheduleError(
                        f"the pipeline has over {MAX_NODES:,} expression nodes: write long sums "
                        "with an RDom, or split it into several pipelines"
                    )
            if tag in _OPERANDS:
                todo.append((-tag, at))
                for slot in range(2 * _OPERANDS[tag] - 2, -1, -2):
                    todo.append((data[at + slots[slot]], buffer.follow(at + slots[slot + 1])))
            elif -tag in _ARITHMETIC:
                right = done.pop()
                done[-1] = node(_ARITHMETIC[-tag], right.type, (done[-1], right))
            elif tag == _VARIABLE:
                name = buffer.string(at + slots[0])
                bound = lets.get(name)
                done.append(bound[-1] if bound else self._variable(name, at, slots))
            elif tag in _NUMBERS:
                # A zero is left out of its table, and so is a negative zero.
                raw = data[at + slots[0] : at + slots[0] + 8] if slots[0] else bytes(8)
                (number,) = struct.unpack(_NUMBERS[tag], raw)
                done.append(node("const", self._type(at + slots[1]), (), number))
            elif tag == _CALL:
                todo.append((-tag, at))
                todo.extend(reversed(buffer.members(at + slots[1], at + slots[2])))
            elif -tag == _CALL:
                args = _take(done, buffer.span(at + slots[1])[1])
                done.append(self._call(args, at, slots, callees))
            elif -tag in _CASTS:
                done[-1] = node(_CASTS[-tag], self._type(at + slots[2]), (done[-1],))
            elif -tag in _LOGIC:
                done.append(node(_LOGIC[-tag], BOOL, _take(done, _OPERANDS[-tag])))
            elif -tag == _SELECT:
                done.append(node("select", done[-1].type, _take(done, 3)))
            elif tag == _LET:
                value = (data[at + slots[1]], buffer.follow(at + slots[2]))
                body = (data[at + slots[3]], buffer.follow(at + slots[4]))
                todo += [(-tag, at), body, (_BIND, at), value]
            elif tag == _BIND:
                lets.setdefault(buffer.string(at + slots[0]), []).append(done.pop())
            elif -tag == _LET:
                lets[buffer.string(at + slots[0])].pop()
            elif tag == _STRING:
                done.append(node("const", HANDLE, (), buffer.string(at + slots[0])))
            else:
                raise ScheduleError(
                    "a definition holds a vector or a Load, from Halide::Internal: "
                    "write it with scalar Exprs and calls to Funcs"
                )
        return done[0]

    def _type(self, pointer: int) -> Type:
        at, data = self._buffer.follow(pointer), self._buffer.data
        code, bits = self._buffer.slots(at)[:2]
        return Type(TYPE_CODES[data[at + code] if code else 0], data[at + bits])

    def _variable(self, name: str, at: int, slots: tuple[int, ...]) -> Expr:
        type = self._type(at + slots[1])
        owner = self._buffer.string(at + slots[2]) or self._buffer.string(at + slots[3])
        if owner:
            return self._node("field", type, (), (owner, name))
        return self._node("name", type, (), name)

    def _call(
        self,
        args: tuple[Expr, ...],
        at: int,
        slots: tuple[int, ...],
        callees: dict[str, None] | None,
    ) -> Expr:
        data = self._buffer.data
        name, type = self._buffer.string(at + slots[0]), self._type(at + slots[8])
        kind = data[at + slots[3]] if slots[3] else _IMAGE
        if kind == _IMAGE:
            return self._node("image", type, args, name)
        if kind == _FUNC:
            if callees is not None:
                callees[name] = None
            element = struct.unpack_from("<i", data, at + slots[5])[0] if slots[5] else 0
            return self._node("func", type, args, (name, element))
        if kind in _EXTERN:
            self.extern_calls.add(name)
        return self._node("call", type, args, name)


def is_defined(member: Member | None) -> bool:
    return member is not None and member.tag != _UNDEFINED


def _take(stack: list[Expr], count: int) -> tuple[Expr, ...]:
    start = len(stack) - count
    top = tuple(stack[start:])
    del stack[start:]
    return top
