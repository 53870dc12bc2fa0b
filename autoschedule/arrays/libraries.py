"""Adapts NumPy, CuPy and PyTorch to what a call needs of an array library.

Their own attributes are read directly, because an export through DLPack or the CUDA array interface
takes longer than the launch. Arrays of any other library come in through those protocols.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import operator
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from autoschedule.arrays.lending import Lender
from autoschedule.arrays.protocols import Export, unreachable
from autoschedule.runtime.run.layout import Layout, type_name


class Form(NamedTuple):
    """Describes an array without its data. The axes are in array order."""

    shape: tuple[int, ...]
    byte_strides: tuple[int, ...]
    dtype: str
    device: int = 0
    objection: str = ""  # This says why the array cannot be an argument, and gives the cure.
    is_writable: bool = True


class ArrayLibrary(ABC):
    is_on_device = True
    # These three run on every call, so they must be quick.
    address: Callable[[Any], int]
    key: Callable[[Any], Hashable]  # Two keys are equal only if the arrays have one Form.
    stream: Callable[[int], int]  # This returns the current stream of a device.

    @abstractmethod
    def owns(self, kind: type) -> bool: ...

    @abstractmethod
    def form(self, array: Any) -> Form: ...

    @abstractmethod
    def allocator(self, layout: Layout, device: int, alignment: int) -> Callable[[], Any]: ...

    @abstractmethod
    def copy(self, to: Any, source: Any) -> None: ...

    def lender(self, device: int) -> Lender | None:
        """Returns where intermediates get their memory, if not from the pipeline's own pool."""
        return None

    def is_capturing(self) -> bool:
        """Returns whether the current stream is recording a CUDA graph."""
        return False


class GpuLibrary(ArrayLibrary):
    @abstractmethod
    def upload(self, array: Any, device: int) -> Any:
        """Copies a NumPy array to that GPU."""

    @abstractmethod
    def view(self, export: Export) -> Any:
        """Views another library's array, or copies it if this library cannot make such a view."""

    def write_back(self, export: Export, view: Any) -> None:
        """Brings what was written to `view` into the exported array, if the view was a copy."""


class _NumPy(ArrayLibrary):
    is_on_device = False

    def __init__(self) -> None:
        self.address = operator.attrgetter("ctypes.data")
        self.key = operator.attrgetter("shape", "strides", "dtype", "flags.writeable")
        self.stream = lambda _: 0

    def owns(self, kind: type) -> bool:
        return issubclass(kind, np.ndarray)

    def form(self, array: Any) -> Form:
        return Form(array.shape, array.strides, str(array.dtype), is_writable=array.flags.writeable)

    def allocator(self, layout: Layout, device: int, alignment: int) -> Callable[[], Any]:
        dtype, size = np.dtype(type_name(layout.type)), layout.span_bytes + alignment

        def allocate() -> Any:
            block = np.empty(size, np.uint8)
            offset = -block.ctypes.data % alignment
            return np.ndarray(layout.shape, dtype, block, offset, layout.byte_strides)

        return allocate

    def copy(self, to: Any, source: Any) -> None:
        np.copyto(to, source)


class _CuPy(GpuLibrary):
    def __init__(self) -> None:
        cupy = self._cupy = importlib.import_module("cupy")
        current_stream = cupy.cuda.get_current_stream
        self.address = operator.attrgetter("data.ptr")
        self.key = operator.attrgetter("shape", "strides", "dtype", "data.device_id")
        self.stream = lambda device: current_stream(device).ptr

    def owns(self, kind: type) -> bool:
        return issubclass(kind, self._cupy.ndarray)

    def form(self, array: Any) -> Form:
        objection = unreachable("ROCm") if self._cupy.cuda.runtime.is_hip else ""
        return Form(array.shape, array.strides, str(array.dtype), array.data.device_id, objection)

    def allocator(self, layout: Layout, device: int, alignment: int) -> Callable[[], Any]:
        cupy, shape, dtype = self._cupy, layout.shape, np.dtype(type_name(layout.type))
        current_device = cupy.cuda.runtime.getDevice
        is_dense = layout == Layout.dense(layout.type, layout.bounds)

        def allocate() -> Any:
            if current_device() != device:
                with cupy.cuda.Device(device):
                    return allocate()
            if is_dense:
                return cupy.ndarray(shape, dtype)
            memory = cupy.cuda.alloc(layout.span_bytes)
            return cupy.ndarray(shape, dtype, memory, layout.byte_strides)

        return allocate

    def copy(self, to: Any, source: Any) -> None:
        with self._cupy.cuda.Device(to.data.device_id):
            self._cupy.copyto(to, source)

    def upload(self, array: Any, device: int) -> Any:
        with self._cupy.cuda.Device(device):
            return self._cupy.asarray(array)

    def view(self, export: Export) -> Any:
        with self._cupy.cuda.Device(export.device):  # On any other device, CuPy would make a copy.
            array = self._cupy.asarray(export)
        return array.view("bfloat16") if export.dtype == "bfloat16" else array


class _PyTorch(GpuLibrary):
    def __init__(self) -> None:
        torch = self._torch = importlib.import_module("torch")
        is_recording = torch.is_grad_enabled
        self.address = torch.Tensor.data_ptr
        self.key = lambda tensor: (
            tensor.shape,
            tensor.stride(),
            tensor.dtype,
            tensor.device,
            tensor.requires_grad and is_recording(),
        )
        # torch.compile's own code calls this. The public way builds a Stream object each time.
        self.stream = getattr(torch._C, "_cuda_getCurrentRawStream", self._public_stream)

    def owns(self, kind: type) -> bool:
        return issubclass(kind, self._torch.Tensor)

    def form(self, array: Any) -> Form:
        objection = ""
        if array.device.type != ("cuda" if self.is_on_device else "cpu"):
            objection = f"is on the device {array.device}; put all on the CPU or on one CUDA GPU"
        elif (
            array.is_cuda and self._torch.version.hip
        ):  # Under ROCm, is_cuda is true of an AMD GPU.
            objection = unreachable("ROCm")
        elif array.requires_grad and self._torch.is_grad_enabled():
            objection = (
                "requires a gradient, which a call with out= or with another library's arrays "
                "would lose; leave those out, or give its .detach()"
            )
        strides = tuple(stride * array.element_size() for stride in array.stride())
        dtype = str(array.dtype).removeprefix("torch.")
        return Form(tuple(array.shape), strides, dtype, array.get_device(), objection)

    def allocator(self, layout: Layout, device: int, alignment: int) -> Callable[[], Any]:
        torch, strides = self._torch, [axis.stride for axis in reversed(layout.axes)]
        dtype, place = getattr(torch, type_name(layout.type)), torch.device("cuda", device)
        return functools.partial(
            torch.empty_strided, layout.shape, strides, dtype=dtype, device=place
        )

    def copy(self, to: Any, source: Any) -> None:
        to.copy_(source)

    def lender(self, device: int) -> Lender | None:
        cuda = self._torch.cuda
        return Lender(
            lambda size, stream: cuda.caching_allocator_alloc(size, device, stream),
            cuda.caching_allocator_delete,
        )

    def is_capturing(self) -> bool:
        return bool(self._torch.cuda.is_current_stream_capturing())

    def upload(self, array: Any, device: int) -> Any:
        # The array is copied first, since PyTorch refuses some views and warns about others.
        return self._torch.from_numpy(array.copy()).cuda(device)

    def view(self, export: Export) -> Any:
        forwards, axes = self._forwards(export), export.reversed_axes
        return forwards.flip(axes) if axes else forwards

    def write_back(self, export: Export, view: Any) -> None:
        if axes := export.reversed_axes:
            self._forwards(export).copy_(view.flip(axes))

    def _forwards(self, export: Export) -> Any:
        """Views the array with its reversed axes flipped, as a tensor has no negative strides."""
        torch = self._torch
        tensor = torch.as_tensor(export.forwards(), device=torch.device("cuda", export.device))
        return tensor.view(torch.bfloat16) if export.dtype == "bfloat16" else tensor

    def _public_stream(self, device: int) -> int:
        return int(self._torch.cuda.current_stream(device).cuda_stream)


class _PyTorchOnHost(_PyTorch):
    is_on_device = False

    def __init__(self) -> None:
        super().__init__()
        self.stream = lambda _: 0

    def allocator(self, layout: Layout, device: int, alignment: int) -> Callable[[], Any]:
        torch, strides = self._torch, [axis.stride for axis in reversed(layout.axes)]
        dtype, size = getattr(torch, type_name(layout.type)), layout.type.bytes

        def allocate() -> Any:
            block = torch.empty((layout.span_bytes + alignment) // size, dtype=dtype, device="cpu")
            return block.as_strided(layout.shape, strides, -block.data_ptr() % alignment // size)

        return allocate

    def lender(self, device: int) -> Lender | None:
        return None

    def is_capturing(self) -> bool:
        return False


NUMPY = _NumPy()
_TENSORS_ON_HOST = functools.cache(_PyTorchOnHost)
_ON_DEVICE: dict[str, Callable[[], GpuLibrary]] = {
    "cupy": functools.cache(_CuPy),
    "torch": functools.cache(_PyTorch),
}


@functools.lru_cache(maxsize=256)
def sole_library(kinds: tuple[type, ...]) -> ArrayLibrary | None:
    """Returns the one library that all of these array types belong to, if there is one."""
    return next((each for each in (NUMPY, *_imported()) if all(map(each.owns, kinds))), None)


def library_of_tensor(tensor: Any) -> ArrayLibrary:
    return _ON_DEVICE["torch"]() if tensor.is_cuda else _TENSORS_ON_HOST()


def gpu_library_of(array: Any) -> GpuLibrary | None:
    return next((library for library in _imported() if library.owns(type(array))), None)


def any_gpu_library() -> GpuLibrary | None:
    for name, make in _ON_DEVICE.items():
        if sys.modules.get(name) or importlib.util.find_spec(name):
            return make()
    return None


def _imported() -> list[GpuLibrary]:
    """Lists the GPU libraries that are already imported, since no array can be of another."""
    return [make() for name, make in _ON_DEVICE.items() if sys.modules.get(name)]
