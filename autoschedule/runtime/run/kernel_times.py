"""Times each kernel of a CUDA pipeline, by intercepting the runtime's calls to the driver."""

from __future__ import annotations

import contextlib
import ctypes as c
import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from autoschedule.devices.drivers import load_driver
from autoschedule.runtime.run.halide_runtime import RunError, Runtime
from autoschedule.runtime.run.timing import Launch

# This symbol is the pointer through which Halide's runtime calls cuLaunchKernel.
_POINTER = "_ZN6Halide7Runtime8Internal4Cuda14cuLaunchKernelE"
_Launcher = c.CFUNCTYPE(c.c_int, c.c_void_p, *[c.c_uint] * 7, *[c.c_void_p] * 3)
_LOCAL_BYTES, _REGISTERS = 3, 4  # These are values of CUfunction_attribute.
_DELAY_BYTES = 128 << 20
_REPEATS = 3


def time_launches(runtime: Runtime, calls: Sequence[Callable[[], object]]) -> tuple[Launch, ...]:
    """Returns the kernels of one call in launch order, or none if the back end is not CUDA."""
    cuda = load_driver("cuda")
    if cuda is None or not hasattr(runtime.code, _POINTER):
        return ()
    pointer = c.c_void_p.in_dll(runtime.code, _POINTER)
    original = pointer.value
    watch = _Watch(cuda, _Launcher(original or 0))
    stand_in = _Launcher(watch.launch)
    pointer.value = c.cast(stand_in, c.c_void_p).value
    try:
        # The first run only finds out how long a delay the others need.
        runs = [watch.run(calls[turn % len(calls)]) for turn in range(_REPEATS + 1)][1:]
    finally:
        pointer.value = original
        watch.close()
    return tuple(
        same[0]._replace(seconds=statistics.median(launch.seconds for launch in same))
        for same in zip(*runs, strict=True)
    )


def in_order(
    expected: Sequence[tuple[int, int]], launches: Sequence[Launch]
) -> list[Launch | None]:
    """Matches launches to kernels by their (blocks, threads), since Halide orders them itself."""
    pairs = sorted(
        (launch.threads != threads, abs(math.log(launch.blocks / blocks)), kernel, n)
        for kernel, (blocks, threads) in enumerate(expected)
        for n, launch in enumerate(launches)
    )
    found: dict[int, int] = {}
    for _, _, kernel, n in pairs:
        if kernel not in found and n not in found.values():
            found[kernel] = n
    return [launches[found[kernel]] if kernel in found else None for kernel in range(len(expected))]


def merged(launches: Iterable[tuple[int, Launch]]) -> list[Launch]:
    """Sums the launches of each function, since an oversized grid is launched in chunks."""
    found: dict[int, Launch] = {}
    for function, launch in launches:
        before = found.get(function, launch._replace(seconds=0, blocks=0))
        found[function] = before._replace(
            seconds=before.seconds + launch.seconds, blocks=before.blocks + launch.blocks
        )
    return list(found.values())


class _Watch:
    def __init__(self, cuda: c.CDLL, launcher: Any) -> None:
        self._cuda = cuda
        self._launcher = launcher
        self._scratch = c.c_uint64()
        self._context = c.c_void_p()
        self._events: list[c.c_void_p] = []
        self._launches: list[tuple[int, Launch]] = []
        self._delays = 1

    def launch(self, function: int, *args: Any) -> int:
        cuda, stream = self._cuda, c.c_void_p(args[7])
        if not self._launches:
            # Busy work lets the host queue every kernel before the first one starts.
            if not self._scratch:
                cuda.cuCtxGetCurrent(c.byref(self._context))
                cuda.cuMemAlloc_v2(c.byref(self._scratch), c.c_size_t(_DELAY_BYTES))
            for _ in range(self._delays):
                cuda.cuMemsetD8Async(self._scratch, 0, c.c_size_t(_DELAY_BYTES), stream)
            self._mark(0, stream)
        status = self._launcher(function, *args)
        registers, local = c.c_int(), c.c_int()
        cuda.cuFuncGetAttribute(c.byref(registers), _REGISTERS, c.c_void_p(function))
        cuda.cuFuncGetAttribute(c.byref(local), _LOCAL_BYTES, c.c_void_p(function))
        shape = math.prod(args[:3]), math.prod(args[3:6]), args[6]
        self._launches.append((function, Launch(0, *shape, registers.value, local.value)))
        self._mark(len(self._launches), stream)
        return int(status)

    def run(self, call: Callable[[], object]) -> list[Launch]:
        self._launches = []
        call()
        self._delays = 2 + len(self._launches)
        return merged(
            (function, launch._replace(seconds=self._seconds(*self._events[n : n + 2])))
            for n, (function, launch) in enumerate(self._launches)
        )

    def close(self) -> None:
        if self._context:
            with self._current():
                for event in self._events:
                    self._cuda.cuEventDestroy_v2(event)
                self._cuda.cuMemFree_v2(self._scratch)

    def _seconds(self, start: c.c_void_p, end: c.c_void_p) -> float:
        milliseconds = c.c_float()
        with self._current():
            status = self._cuda.cuEventSynchronize(end)
            if status := status or self._cuda.cuEventElapsedTime(c.byref(milliseconds), start, end):
                raise RunError(f"CUDA error {status} while timing a kernel")
        return milliseconds.value / 1e3

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        """Makes Halide's context current, which it otherwise is only during Halide's own calls."""
        self._cuda.cuCtxPushCurrent_v2(self._context)
        try:
            yield
        finally:
            self._cuda.cuCtxPopCurrent_v2(c.byref(c.c_void_p()))

    def _mark(self, index: int, stream: c.c_void_p) -> None:
        if index == len(self._events):
            self._events.append(c.c_void_p())
            self._cuda.cuEventCreate(c.byref(self._events[-1]), 0)
        self._cuda.cuEventRecord(self._events[index], stream)
