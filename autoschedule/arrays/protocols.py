"""Reads another library's array through DLPack or the CUDA array interface.

CuPy's and PyTorch's own readers fall short. Both drop DLPack's read-only flag. PyTorch's ignore
the interface's stream, and refuse a read-only input, managed memory and a negative stride.
"""

from __future__ import annotations

import ctypes as c
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from autoschedule.arrays import cuda

# These are values of DLDeviceType.
_CPU, _CUDA, _CUDA_HOST, _ROCM_HOST, _CUDA_MANAGED = 1, 2, 3, 11, 13
_OTHER_DEVICES = {4: "OpenCL", 7: "Vulkan", 8: "Metal", 10: "ROCm", 14: "oneAPI", 15: "WebGPU"}
# The keys are values of DLDataTypeCode.
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_READ_ONLY, _COPIED = 1, 2  # These are flags of a versioned tensor.
_VERSION = (1, 0)


class _Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_size_t),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class _VersionedTensor(c.Structure):
    _fields_ = (
        ("major", c.c_uint32),
        ("minor", c.c_uint32),
        ("manager", c.c_void_p),
        ("deleter", c.c_void_p),
        ("flags", c.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = c.PYFUNCTYPE(c.c_char_p, c.py_object)(("PyCapsule_GetName", c.pythonapi))
_capsule_pointer = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(
    ("PyCapsule_GetPointer", c.pythonapi)
)


@dataclass(frozen=True)
class Export:
    """Describes an array on a CUDA GPU, through an interface that CuPy and PyTorch both read."""

    owner: object  # This keeps the memory alive.
    address: int
    shape: tuple[int, ...]
    byte_strides: tuple[int, ...] | None  # This is None if the array is dense.
    dtype: str
    device: int
    is_writable: bool
    stream: int | None  # Its library uses it on this stream, if the protocol says.

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        # The interface has no name for bfloat16.
        typestr = np.dtype("int16" if self.dtype == "bfloat16" else self.dtype).str
        where = {"data": (self.address, False), "shape": self.shape, "strides": self.byte_strides}
        return {"version": 2, "typestr": typestr, **where}

    @property
    def reversed_axes(self) -> list[int]:
        return [axis for axis, stride in enumerate(self.byte_strides or ()) if stride < 0]

    def forwards(self) -> Export:
        """Returns a view of the same memory in which every stride is positive."""
        if not (strides := self.byte_strides):
            return self
        back = sum(strides[axis] * (self.shape[axis] - 1) for axis in self.reversed_axes)
        return replace(self, address=self.address + back, byte_strides=tuple(map(abs, strides)))


def is_on_gpu(name: str, array: Any) -> bool:
    """Returns False for host memory, pinned or not. Memory that is not CUDA's is refused."""
    if not hasattr(array, "__dlpack__") and not hasattr(array, "__cuda_array_interface__"):
        raise TypeError(
            f"{name} is of type {type(array).__name__}; give a NumPy, CuPy or PyTorch array"
        )
    if not hasattr(array, "__dlpack_device__"):
        return hasattr(array, "__cuda_array_interface__")
    kind = int(array.__dlpack_device__()[0])
    if kind not in (_CPU, _CUDA, _CUDA_HOST, _ROCM_HOST, _CUDA_MANAGED):
        raise TypeError(f"{name} {unreachable(_OTHER_DEVICES.get(kind, f'DLPack type {kind}'))}")
    return kind in (_CUDA, _CUDA_MANAGED)


def unreachable(api: str) -> str:
    return f"is in {api} memory, which the call cannot reach; copy it to a NumPy array"


def export(array: Any, stream_of: Callable[[int], int]) -> Export:
    """Exports a GPU array, whose values are then ready for use on `stream_of` that GPU."""
    if hasattr(array, "__dlpack__") and hasattr(array, "__dlpack_device__"):
        return _from_dlpack(array, stream_of)
    found = _from_interface(array)
    if found.stream is not None and found.stream != stream_of(found.device):
        cuda.wait(found.device, found.stream)
    return found


def is_marked_read_only(array: Any) -> bool:
    """Reads the interface's flag. An immutable array, such as JAX's, may omit it from DLPack."""
    return bool(getattr(array, "__cuda_array_interface__", {"data": (0, False)})["data"][1])


def _from_interface(array: Any) -> Export:
    interface = array.__cuda_array_interface__
    (address, is_read_only), strides = interface["data"], interface.get("strides")
    dtype, stream = np.dtype(interface["typestr"]), interface.get("stream")
    if interface.get("mask") is not None:
        raise ValueError("it has a mask")
    if not dtype.isnative:
        raise ValueError("its byte order is not this machine's")
    return Export(
        owner=array,
        address=address,
        shape=tuple(interface["shape"]),
        byte_strides=None if strides is None else tuple(strides),
        dtype=str(dtype),
        device=cuda.gpu_at(address) if address else 0,  # An empty array has no address.
        is_writable=not is_read_only,
        stream=cuda.LEGACY_STREAM if stream == 0 else stream,
    )


def _from_dlpack(array: Any, stream_of: Callable[[int], int]) -> Export:
    kind, device = map(int, array.__dlpack_device__())
    with cuda.current(device):
        try:
            capsule = array.__dlpack__(stream=stream_of(device), max_version=_VERSION)
        except TypeError:  # The protocol detects a library that predates versions in this way.
            capsule = array.__dlpack__(stream=stream_of(device))
    tensor, flags = _contents(capsule)
    if tensor.code not in _KINDS or tensor.lanes != 1:
        raise ValueError("its type is none of Halide's")
    address, code = tensor.data + tensor.byte_offset, _KINDS[tensor.code]
    if kind == _CUDA_MANAGED and address and (home := cuda.gpu_at(address)) != device:
        cuda.wait(device, stream_of(device))  # DLPack may report device 0 for any managed memory.
        device = home
    # CuPy may divide a negative stride as if it were unsigned, and wrapping to 64 bits undoes that.
    strides = tensor.strides[: tensor.ndim] if tensor.strides else ()
    byte_strides = tuple(c.c_int64(each * (tensor.bits // 8)).value for each in strides)
    return Export(
        owner=capsule,  # A capsule that is never marked as used calls the deleter itself.
        address=address,
        shape=tuple(tensor.shape[: tensor.ndim]),
        byte_strides=byte_strides or None,
        dtype=code if code == "bool" else f"{code}{tensor.bits}",
        device=device,
        is_writable=not flags & (_READ_ONLY | _COPIED),
        stream=None,
    )


def _contents(capsule: object) -> tuple[_Tensor, int]:
    """Returns the tensor in a capsule, and its flags."""
    if _capsule_name(capsule) != b"dltensor_versioned":
        return _Tensor.from_address(_capsule_pointer(capsule, b"dltensor")), 0
    versioned = _VersionedTensor.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
    if versioned.major > _VERSION[0]:
        raise ValueError(f"it is of DLPack version {versioned.major}")
    return versioned.tensor, versioned.flags
