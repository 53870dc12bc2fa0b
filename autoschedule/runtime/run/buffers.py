"""Allocates memory on the host and the device, and makes Halide buffers that view it."""

from __future__ import annotations

import ctypes as c
import mmap

import numpy as np

from autoschedule.ir.expr import Type
from autoschedule.runtime.run import abi
from autoschedule.runtime.run.halide_runtime import Runtime
from autoschedule.runtime.run.layout import Array, Axis, Layout

WORD = Type("uint", 32)


def describe(layout: Layout, host: Array | None = None) -> abi.BufferT:
    """Makes a halide_buffer_t. One with no host memory asks a pipeline for a bounds query."""
    axes = (abi.DimensionT * len(layout.axes))(*(abi.DimensionT(*axis) for axis in layout.axes))
    return abi.BufferT(
        host=None if host is None else host.ctypes.data,
        type=abi.TypeT(abi.TYPE_CODES.index(layout.type.code), layout.type.bits, 1),
        dimensions=len(axes),
        dim=axes,
    )


def axes_of(buffer: abi.BufferT) -> tuple[Axis, ...]:
    return tuple(Axis(dim.min, dim.extent, dim.stride) for dim in buffer.dim[: buffer.dimensions])


class Block:
    """Holds bytes that live on the device, if the target has one.

    The host allocation serves stages that run on the CPU. Its pages cost nothing until touched.
    """

    def __init__(self, runtime: Runtime, size: int, contents: Array | None = None) -> None:
        self._runtime = runtime
        self._host = np.frombuffer(mmap.mmap(-1, size), np.uint8) if contents is None else contents
        self.words = describe(Layout.dense(WORD, ((0, size // 4),)), self._host)
        if runtime.interface:
            runtime.call("device_malloc", c.byref(self.words), runtime.interface)
            if contents is not None:
                self.words.flags = abi.HOST_DIRTY
                self.settle(self.words)

    def view(self, layout: Layout) -> abi.BufferT:
        view = describe(layout, self._host)
        if self._runtime.interface:
            view.device, view.device_interface = self.words.device, self.words.device_interface
            view.flags = abi.DEVICE_DIRTY
        return view

    def settle(self, view: abi.BufferT) -> None:
        """Copies to the device whatever was written through `view` on the host."""
        if self._runtime.interface:
            self._runtime.call("copy_to_device", c.byref(view), self._runtime.interface)

    def copy_from(self, other: Block) -> None:
        if interface := self._runtime.interface:
            self._runtime.call("buffer_copy", c.byref(other.words), interface, c.byref(self.words))
        else:
            self._host[:] = other._host

    def read(self) -> Array:
        if self._runtime.interface:
            self.words.flags = abi.DEVICE_DIRTY
            self._runtime.call("copy_to_host", c.byref(self.words))
        return self._host

    def wait(self) -> None:
        """Waits until the device has finished all of its work, not only the work on this block."""
        if self._runtime.interface:
            self._runtime.call("device_sync", c.byref(self.words))

    def free(self) -> None:
        self._runtime.call("device_free", c.byref(self.words))
