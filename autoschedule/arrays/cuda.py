"""Makes the CUDA driver calls that arrays need, in the contexts that CuPy and PyTorch use."""

from __future__ import annotations

import contextlib
import ctypes as c
from collections.abc import Iterator

from autoschedule.devices.drivers import cuda_driver, primary_context
from autoschedule.errors import ScheduleError

# These are the handles of the two default streams. The driver also takes 0 for the legacy one.
LEGACY_STREAM, PER_THREAD_STREAM = 1, 2
_DEVICE_ORDINAL = 9  # This is a value of CUpointer_attribute.


@contextlib.contextmanager
def current(ordinal: int) -> Iterator[None]:
    """Makes that GPU the current one of every library, on this thread."""
    cuda_driver().cuCtxPushCurrent_v2(primary_context(ordinal))
    try:
        yield
    finally:
        cuda_driver().cuCtxPopCurrent_v2(c.byref(c.c_void_p()))


def wait(ordinal: int, stream: int) -> None:
    with current(ordinal):
        status = cuda_driver().cuStreamSynchronize(c.c_void_p(stream))
    if status:
        raise ScheduleError(
            f"CUDA error {status} on stream {stream:#x}; see that the GPU works, and that an "
            "array's stream is not destroyed before the array"
        )


def gpu_at(address: int) -> int:
    """Returns the ordinal of the GPU that this memory belongs to."""
    ordinal = c.c_int()
    if cuda_driver().cuPointerGetAttribute(c.byref(ordinal), _DEVICE_ORDINAL, c.c_uint64(address)):
        raise ValueError(f"CUDA has no memory at its address, {address:#x}")
    return ordinal.value
