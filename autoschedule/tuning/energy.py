"""Reads a CUDA GPU's energy counter, through NVML."""

from __future__ import annotations

import ctypes as c
import threading
import time
from collections.abc import Callable
from typing import TypeAlias, TypeVar

from autoschedule.devices.drivers import load_driver
from autoschedule.errors import ScheduleError
from autoschedule.runtime.probe import find_backend

T = TypeVar("T")
Counter: TypeAlias = Callable[[], float]  # A Counter returns the joules used so far.

WINDOW_SECONDS = 1.0  # The counter moves about ten times a second.
_POLL_SECONDS = 0.002


def open_counter(api: str) -> Counter:
    """Returns the energy counter of the GPU that a Runner uses."""
    missing = ScheduleError(
        "this device has no energy sensor (NVML's, on CUDA since Volta): tune for time or memory"
    )
    backend = find_backend(api) if api == "cuda" else None
    if (nvml := load_driver("nvml")) is None:
        raise missing
    handle = c.c_void_p()
    # NVML numbers the GPUs in its own order, and ignores CUDA_VISIBLE_DEVICES.
    if (
        not backend
        or nvml.nvmlInit_v2()
        or nvml.nvmlDeviceGetHandleByPciBusId_v2(backend.address.encode(), c.byref(handle))
    ):
        raise missing

    def joules() -> float:
        millijoules = c.c_ulonglong()
        if nvml.nvmlDeviceGetTotalEnergyConsumption(handle, c.byref(millijoules)):
            raise missing
        return millijoules.value / 1e3

    joules()
    return joules


def metered(counter: Counter, work: Callable[[], T]) -> tuple[T, list[tuple[float, float]]]:
    """Returns the result of `work`, and the ticks of the counter while it ran.

    A tick is a time in seconds relative to the end, and the counter's new value.
    """
    ticks: list[tuple[float, float]] = []
    done = threading.Event()

    def watch() -> None:
        last = counter()
        while not done.wait(_POLL_SECONDS):
            if (joules := counter()) != last:
                ticks.append((time.perf_counter(), last := joules))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = work()
        end = time.perf_counter()
    finally:
        done.set()
        watcher.join()
    return result, [(moment - end, joules) for moment, joules in ticks]


def mean_watts(ticks: list[tuple[float, float]]) -> float | None:
    """Returns the mean power over the last WINDOW_SECONDS, or None if too few ticks fall there."""
    inside = [tick for tick in ticks if -WINDOW_SECONDS <= tick[0] <= 0]
    if not inside or inside[-1][0] - inside[0][0] < WINDOW_SECONDS / 2:
        return None
    return (inside[-1][1] - inside[0][1]) / (inside[-1][0] - inside[0][0])
