"""Measures the rates of the installed CUDA GPU, which its driver does not report."""

from __future__ import annotations

import importlib.util
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import halide as hl
import numpy as np

from autoschedule.devices import installed
from autoschedule.devices.device import Device
from autoschedule.devices.installed import cuda_ordinal
from autoschedule.errors import ScheduleError
from autoschedule.runtime.workers import TaskError, Worker, one_line

_REPEATS = 7
_THREADS = 256
_VECTOR = 16  # A thread moves this many bytes at once.
_LARGEST_COPY = 1 << 30


def measure_rates(device: Device, target: hl.Target) -> dict[str, float]:
    """Returns the measured rates, keyed by the names of Device's fields.

    `device` supplies the sizes of the GPU, and `target` must be able to run on it.
    """
    if not importlib.util.find_spec("cupy"):
        raise ScheduleError(
            "calibrating needs CuPy; pip install cupy-cuda12x or cupy-cuda13x, to suit your driver"
        )
    try:
        # Only the environment can give Halide's JIT a GPU, and only before its first use.
        with Worker({installed.VARIABLE: str(cuda_ordinal())}) as worker:
            rates = worker.call(_measure, device, target.to_string())
    except TaskError as error:
        raise ScheduleError(
            f"a measurement failed ({one_line(error.message, 200)}); see that the GPU has free "
            "memory, and that CuPy works on it"
        ) from None
    return {name: float(f"{rate:.4g}") for name, rate in rates.items()}


def _measure(device: Device, target: str) -> dict[str, float]:
    cupy = importlib.import_module("cupy")
    with cupy.cuda.Device(cuda_ordinal()):
        probes = _Probes(cupy, device)
        return {
            "dram_gb_per_s": probes.dram_gb_per_s(),
            "l2_gb_per_s": probes.l2_gb_per_s(),
            "float64_slowdown": probes.float64_slowdown(),
            # The clock is measured after other probes have brought the GPU out of its idle state.
            "clock_ghz": probes.clock_ghz(),
            "dram_latency_ns": probes.dram_latency_ns(),
            "launch_us": launch_us(hl.Target(target)),
        }


def launch_us(target: hl.Target, launches: int = 500) -> float:
    """Measures what one more small kernel adds to a pipeline, including Halide's host code."""
    count = hl.Param(hl.Int(32), "count")
    x, block, thread = hl.vars("x block thread")
    step, chain = hl.RDom([(0, count)]), hl.Func("chain")
    chain[x] = 0
    chain[x] += step.x
    chain.gpu_tile(x, block, thread, 64)
    # The outermost loop stays on the host, and launches a kernel in each iteration.
    chain.update().reorder(x, step.x).gpu_tile(x, block, thread, 64)
    run, output = chain.compile_to_callable([count], target), hl.Buffer(hl.Int(32), [4096])

    def seconds(kernels: int) -> float:
        start = time.perf_counter()
        run(kernels, output)
        output.copy_to_host()
        return time.perf_counter() - start

    seconds(launches)
    added = statistics.median(seconds(launches + 1) - seconds(1) for _ in range(_REPEATS))
    return 1e6 * added / launches


class _Probes:
    def __init__(self, cupy: Any, device: Device) -> None:
        self._cupy, self._device = cupy, device
        self._module = cupy.RawModule(code=Path(__file__).with_suffix(".cu").read_text())
        free, _ = cupy.cuda.runtime.memGetInfo()
        self._bytes = _power_of_two(min(free // 4, _LARGEST_COPY))
        self._source, self._target = (cupy.empty(self._bytes, np.uint8) for _ in range(2))
        self._sink = cupy.empty(1, np.uint32)
        self._filling = 2 * device.multiprocessors * device.threads_per_multiprocessor
        self._kernel("scramble", self._bytes // _VECTOR, self._source)()
        self._copy = self._kernel("copy", self._bytes // _VECTOR, self._source, self._target)

    def dram_gb_per_s(self) -> float:
        return 2 * self._bytes / self._nanoseconds(self._copy)

    def l2_gb_per_s(self) -> float:
        # A cache with two partitions may hold a line twice, so the probe fills only a third of it.
        count = _power_of_two(min(self._device.l2_bytes // 3, self._bytes) // _VECTOR)
        loads = 1024
        arguments = (self._source, np.uint32(count), np.int32(loads), self._sink)
        reread = self._kernel("reread", self._filling, *arguments)
        return self._filling * loads * _VECTOR / self._nanoseconds(reread)

    def dram_latency_ns(self) -> float:
        loads, words_apart = 4096, 288  # The loads are nine cache lines apart.
        chain = self._cupy.asarray(np.arange(words_apart, (loads + 1) * words_apart, dtype="u4"))
        chase = self._kernel("chase", 1, chain, np.int32(loads), self._sink)
        return self._nanoseconds(chase) / loads

    def clock_ghz(self) -> float:
        cycles = 10_000_000
        return cycles / self._nanoseconds(self._kernel("spin", 1, np.int64(cycles)))

    def float64_slowdown(self) -> float:
        singles, doubles = (
            self._nanoseconds(self._kernel(name, self._filling, half, np.int32(8192), self._sink))
            for name, half in (("singles", np.float32(0.5)), ("doubles", np.float64(0.5)))
        )
        return max(doubles / singles, 1)

    def _kernel(self, name: str, threads: int, *arguments: object) -> Callable[[], object]:
        function, block = self._module.get_function(name), min(threads, _THREADS)
        return lambda: function((threads // block,), (block,), arguments)

    def _nanoseconds(self, launch: Callable[[], object]) -> float:
        cuda, times = self._cupy.cuda, []
        for _ in range(_REPEATS):
            start, end = cuda.Event(), cuda.Event()
            # The copy evicts the L2 cache, and keeps the GPU busy while the rest is queued.
            self._copy()
            start.record()
            launch()
            end.record()
            end.synchronize()
            times.append(1e6 * float(cuda.get_elapsed_time(start, end)))
        return statistics.median(times)


def _power_of_two(limit: int) -> int:
    return 1 << (limit.bit_length() - 1)
