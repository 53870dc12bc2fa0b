"""Describes what a compiled pipeline takes and returns, and sorts a call's arguments to match."""

from __future__ import annotations

import numbers
import operator
import re
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import halide as hl
import numpy as np

from autoschedule.errors import ScheduleError
from autoschedule.frontend.labels import without_counter
from autoschedule.frontend.serialized import TYPE_CODES, serialize
from autoschedule.frontend.settings import gather_settings
from autoschedule.ir.expr import Type
from autoschedule.runtime.run.layout import type_name

Shape: TypeAlias = tuple[int, ...]

# These are format codes of the struct module.
_CODES = {"bool": "?", "float16": "e", "float32": "f", "float64": "d"}
_CODES |= {f"int{8 << n}": code for n, code in enumerate("bhiq")}
_CODES |= {f"uint{8 << n}": code for n, code in enumerate("BHIQ")}


class Slot(NamedTuple):
    name: str  # This appears in messages, and is an argument's keyword.
    owner: str  # This is Halide's name for the ImageParam, Param or Func.
    type: Type
    dimensions: int


class Signature:
    """Orders the arguments: the inputs by name, the scalars by name, and then the outputs."""

    def __init__(self, pipeline: hl.Pipeline) -> None:
        self.arguments = sorted(pipeline.infer_arguments(), key=_rank)
        slots = [Slot(a.name, a.name, _type(a.type), a.dimensions) for a in self.arguments]
        count = sum(map(_is_buffer, self.arguments))
        self.inputs, self.scalars = slots[:count], slots[count:]
        self.outputs = [slot for func in pipeline.outputs() for slot in _outputs(func)]
        self.buffers = [*self.inputs, *self.outputs]
        self.scalar_format = "".join(map(_format, self.scalars))
        self._names = [slot.name for slot in slots]
        settings = gather_settings(serialize(pipeline).parameters).decoded()
        self.defaults = {k.parameter: e.value for k, e in settings.items() if k.name == "value"}

    def __str__(self) -> str:
        parts = (f"{n}={self.defaults[n]:g}" if n in self.defaults else n for n in self._names)
        return f"({', '.join(parts)})"

    def in_order(self, args: tuple[Any, ...], named: Mapping[str, Any]) -> tuple[Any, ...]:
        """Returns a value for each input and scalar, in the signature's order."""
        if len(args) > len(self._names):
            raise TypeError(f"{len(args)} arguments are too many; the pipeline takes {self}")
        rest = self._names[len(args) :]
        for name in named:
            if name not in rest:
                fault = "is given twice" if name in self._names else "is not an argument"
                raise TypeError(f"{name} {fault}; the pipeline takes {self}")
        try:
            return (*args, *[named[n] if n in named else self.defaults[n] for n in rest])
        except KeyError as error:
            raise TypeError(f"{error.args[0]} is missing; the pipeline takes {self}") from None

    def given_outputs(self, out: Any) -> Sequence[Any]:
        arrays = out if isinstance(out, tuple | list) else (out,)
        if len(arrays) != len(self.outputs):
            raise TypeError(f"out must hold one array for each of: {self._output_names}")
        return arrays

    def shapes(self, shape: Any) -> tuple[Shape | None, ...]:
        """Turns the argument `shape` into one shape for each output."""
        is_each = isinstance(shape, tuple | list) and any(
            each is None or isinstance(each, tuple | list) for each in shape
        )
        if is_each and len(shape) != len(self.outputs):
            raise TypeError(f"shape must be one shape, or one for each of: {self._output_names}")
        return tuple(map(_shape, shape)) if is_each else (_shape(shape),) * len(self.outputs)

    def check_scalars(self, values: Sequence[Any]) -> None:
        for slot, value in zip(self.scalars, values, strict=True):
            kind = type_name(slot.type)
            wanted = numbers.Real if slot.type.is_float else numbers.Integral
            if not isinstance(value, (wanted, np.bool_) if kind == "bool" else wanted):
                raise TypeError(f"{slot.name} is of type {type(value).__name__}; give one {kind}")
            try:
                struct.pack(f"<{_format(slot)}", value)
            except (struct.error, OverflowError):
                raise ValueError(f"{slot.name} is {value}; give what fits in {kind}") from None

    @property
    def _output_names(self) -> str:
        return ", ".join(slot.name for slot in self.outputs)


def _is_buffer(argument: hl.Argument) -> bool:
    return bool(argument.kind != hl.ArgumentKind.InputScalar)


def _rank(argument: hl.Argument) -> tuple[bool, list[str | int]]:
    """Sorts digits as numbers, so the unnamed p9 and p10 keep the order that they were made in."""
    parts = re.split(r"(\d+)", argument.name)
    return not _is_buffer(argument), [int(p) if n % 2 else p for n, p in enumerate(parts)]


def _type(kind: hl.Type) -> Type:
    return Type(TYPE_CODES[int(kind.code())], kind.bits())


def _outputs(func: hl.Func) -> list[Slot]:
    name, kinds = without_counter(func.name()), func.types()
    names = [f"{name}[{n}]" for n in range(len(kinds))] if len(kinds) > 1 else [name]
    return [
        Slot(each, func.name(), _type(kind), func.dimensions())
        for each, kind in zip(names, kinds, strict=True)
    ]


def _format(scalar: Slot) -> str:
    """Returns a scalar's struct format, padded so that each scalar takes eight bytes."""
    if (kind := type_name(scalar.type)) not in _CODES:
        raise ScheduleError(f"Param {scalar.name} is a {kind}; make it a float32, and cast it")
    return f"{_CODES[kind]}{8 - scalar.type.bytes}x"


def _shape(shape: Any) -> Shape | None:
    if shape is None:
        return None
    try:
        return tuple(map(operator.index, shape if hasattr(shape, "__len__") else [shape]))
    except TypeError:
        raise TypeError(f"shape is {shape!r}; give whole numbers, as in (480, 640)") from None
