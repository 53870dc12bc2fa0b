"""Runs in the Runner's worker process, and keeps the latest dataset on the device."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeAlias

from autoschedule.runtime.run.dataset import Dataset
from autoschedule.runtime.run.halide_runtime import RunError, load_runtime
from autoschedule.runtime.run.library import Library
from autoschedule.runtime.run.resident import Resident
from autoschedule.runtime.run.timing import Effort, Measurement

# A candidate is a library, a plain copy of as many bytes, or a module's function that does its own
# measuring.
Candidate: TypeAlias = Path | Literal["copy"] | Callable[[Dataset, Effort], Measurement]

_resident: list[Resident] = []  # This holds at most one.


def load_kernels(runtime: Path, library: Path) -> float:
    start = time.perf_counter()
    Library(load_runtime(runtime), library).load_kernels()
    return time.perf_counter() - start


def make_resident(runtime: Path, dataset: Dataset) -> None:
    if not _resident or _resident[0].dataset != dataset:
        _evict()
        _resident.append(Resident(load_runtime(runtime), dataset))


def measure_copy(effort: Effort) -> Measurement:
    return _resident[0].measure_copy(effort)


def measure_library(runtime: Path, library: Path, effort: Effort) -> Measurement:
    (resident,) = _resident
    try:
        result = resident.measure(library, effort)
    except RunError as error:
        try:
            resident.wait()
        except RunError:  # After a fault in a kernel, CUDA refuses this process for good.
            return Measurement("crashed", str(error))
        result = Measurement("failed", str(error))
    load_runtime(runtime).release_spare_memory()
    if result.status == "wrong":  # A stray write may have reached the inputs.
        _evict()
    return result


def _evict() -> None:
    if _resident:
        _resident.pop().free()
