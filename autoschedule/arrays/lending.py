"""Lets a pipeline take the memory for its intermediates from an array library's allocator.

The library can then reuse that memory between calls, count it, and keep it for a CUDA graph.
"""

from __future__ import annotations

import ctypes as c
import threading
from collections.abc import Callable

_Allocate = c.CFUNCTYPE(c.c_uint64, c.c_size_t, c.c_uint64)
_Free = c.CFUNCTYPE(None, c.c_uint64)


class _Table(c.Structure):
    """Is the `struct lender` of call.c."""

    _fields_ = (("allocate", _Allocate), ("free", _Free))


class Lender:
    """`allocate` takes a size and a stream, and `free` takes the address that it gave."""

    def __init__(self, allocate: Callable[[int, int], int], free: Callable[[int], None]) -> None:
        thread = self._thread = threading.local()

        def guarded(size: int, stream: int) -> int:
            thread.error = None
            try:
                return allocate(size, stream)
            except BaseException as error:  # It cannot pass through C, so it is raised afterwards.
                thread.error = error
                return 0

        self._table = _Table(_Allocate(guarded), _Free(free))
        self.address = c.addressof(self._table)

    def failure(self) -> BaseException | None:
        """Returns what the last allocation on this thread raised, and forgets it."""
        error: BaseException | None = vars(self._thread).pop("error", None)
        return error
