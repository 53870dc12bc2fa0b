"""Describes where a buffer's elements lie in a flat block of memory."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autoschedule.ir.expr import Type

Array: TypeAlias = NDArray[Any]
# Each pair is a min and an extent, in Halide's order.
Bounds: TypeAlias = tuple[tuple[int, int], ...]

FLOAT32 = Type("float", 32)

_GUARD_BYTES = 1024  # These follow the last element, to reveal a write past the end.
# This differs from an output's poison, or a value that is read past an input's end could be written
# out unnoticed.
_INPUT_POISON = 0x7F


class Axis(NamedTuple):
    min: int
    extent: int
    stride: int


def dtype_of(element: Type) -> np.dtype[Any]:
    """Returns the NumPy type. NumPy has no bfloat or handle, so those are held as their bits."""
    if element.bits == 1:
        return np.dtype(bool)
    code = "uint" if element.code in ("bfloat", "handle") else element.code
    return np.dtype(f"{code}{element.bits}")


def type_name(element: Type) -> str:
    """Returns the type's name as NumPy, CuPy and PyTorch all spell it."""
    return "bfloat16" if element.code == "bfloat" else dtype_of(element).name


def type_of(dtype: np.dtype[Any]) -> Type:
    if dtype.kind == "f":
        return Type("float", 8 * dtype.itemsize)
    bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize
    return Type("int" if dtype.kind == "i" else "uint", bits)


def to_stored(values: Array, element: Type) -> Array:
    if element.code == "bfloat":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(dtype_of(element), copy=False)


def to_numbers(stored: Array, element: Type) -> Array:
    if element.code == "bfloat":
        return (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.view(np.uint8) if element.bits == 1 else stored


@dataclass(frozen=True)
class Layout:
    type: Type
    axes: tuple[Axis, ...]  # These are in Halide's order.

    @classmethod
    def dense(cls, element: Type, bounds: Bounds) -> Layout:
        extents = [extent for _, extent in bounds]
        axes = (Axis(*bound, math.prod(extents[:dim])) for dim, bound in enumerate(bounds))
        return cls(element, tuple(axes))

    @property
    def bounds(self) -> Bounds:
        return tuple((axis.min, axis.extent) for axis in self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        """Returns the extents in array order, which is the reverse of Halide's."""
        return tuple(axis.extent for axis in reversed(self.axes))

    @property
    def data_bytes(self) -> int:
        return math.prod(self.shape) * self.type.bytes

    @property
    def byte_strides(self) -> tuple[int, ...]:
        """Returns the strides in bytes, in array order."""
        return tuple(axis.stride * self.type.bytes for axis in reversed(self.axes))

    @property
    def span_bytes(self) -> int:
        """Returns the bytes from the first element through the last, including any gaps."""
        last = sum(max(axis.extent - 1, 0) * axis.stride for axis in self.axes)
        return (last + 1) * self.type.bytes

    @property
    def block_bytes(self) -> int:
        """Returns the size to allocate: the span and a guard, in whole 64-bit words."""
        return (self.span_bytes + _GUARD_BYTES) // 8 * 8

    @property
    def poison(self) -> int:
        """Returns the byte that fills the unwritten parts of an output. It makes floats NaN."""
        return 0xFF if self.type.is_float else 0xA5

    def block(self, values: Array | None = None, *, is_input: bool = False) -> Array:
        """Returns a block of poisoned bytes, with the elements filled in if they are given."""
        block = np.full(self.block_bytes, _INPUT_POISON if is_input else self.poison, np.uint8)
        if values is not None:
            self.elements(block)[...] = values
        return block

    def elements(self, block: Array) -> Array:
        """Returns a view of the elements in a block of bytes, in array order."""
        return np.ndarray(self.shape, dtype_of(self.type), block, strides=self.byte_strides)

    def coordinates(self, offset: int) -> tuple[int, ...] | None:
        """Returns the coordinates of the element at that offset, or None in a gap or the guard."""
        found = [axis.min for axis in self.axes]
        for dim, axis in sorted(enumerate(self.axes), key=lambda pair: -pair[1].stride):
            step = min(offset // max(axis.stride, 1), axis.extent - 1)
            found[dim] += step
            offset -= step * axis.stride
        return None if offset else tuple(found)
