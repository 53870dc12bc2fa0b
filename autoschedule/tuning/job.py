"""Describes one pipeline at one size, and how it is to be tuned."""

from __future__ import annotations

import dataclasses
import math
import os
from dataclasses import dataclass, field
from pathlib import Path

import halide as hl

from autoschedule.devices.device import Device
from autoschedule.devices.local import local_device
from autoschedule.errors import ScheduleError
from autoschedule.frontend.targets import resolve
from autoschedule.plan.options import Options
from autoschedule.runtime.build.jobs import Dumped, Generator
from autoschedule.runtime.build.targets import api_of
from autoschedule.runtime.check.case import Case
from autoschedule.runtime.probe import PROBE_SECONDS, find_backend
from autoschedule.runtime.workers import TaskError, Worker
from autoschedule.tuning.goal import Goal
from autoschedule.tuning.rules import Rules

STRATEGY_NAMES = ("grid", "random", "bayesian", "evolutionary")
TRIALS = 100


@dataclass(frozen=True)
class Job:
    name: str
    source: Dumped
    target: hl.Target
    device: Device
    options: Options
    case: Case = field(default_factory=Case)
    settings: dict[str, str] = field(default_factory=dict)  # The pipeline was built with these.
    generator: Generator | None = None  # If there is one, its own CPU schedule gives the reference.


@dataclass(frozen=True)
class Request:
    database: Path
    goal: Goal = field(default_factory=Goal)
    rules: Rules = field(default_factory=Rules)
    strategy: str | None = None
    trials: int = TRIALS
    seconds: float = math.inf
    seed: int = 0
    top: int = 1
    retune: bool = False

    def __post_init__(self) -> None:
        if self.strategy not in (None, *STRATEGY_NAMES):
            known = ", ".join(STRATEGY_NAMES)
            raise ScheduleError(f"{self.strategy!r} is not a strategy: use {known}")
        for name in ("trials", "top"):
            if not (isinstance(count := getattr(self, name), int) and count > 0):
                raise ScheduleError(f"{name} is {count!r}: give a whole number above 0")
        if not (isinstance(self.seconds, int | float) and self.seconds > 0):
            raise ScheduleError(f"seconds is {self.seconds!r}: give a number above 0")


def local_machine(
    target: str | hl.Target | None, device: str | os.PathLike[str] | None
) -> tuple[hl.Target, Device]:
    """Returns the target and the Device to tune with on this machine.

    If no device is given, results go under the GPU's own name, and keep to the limits that every
    GPU of the target has.
    """
    is_local = device == "local"
    api = api_of(resolve(target, None if is_local else device)[0]) if target is not None else None
    backend = find_backend(api)
    if backend is None:
        raise ScheduleError(
            f"there is no {api or 'CUDA, Metal or OpenCL'} device here to time on: install its "
            "driver, or use `autoschedule tune --batch` to time on another machine"
        )
    is_full = str(target) not in (backend.api, f"host-{backend.api}")
    full = target if target is not None and is_full else backend.target
    resolved, found = resolve(full, _runners_gpu(backend.api) if is_local else device)
    host = hl.get_host_target()
    if (resolved.os, resolved.arch) != (host.os, host.arch):
        raise ScheduleError(
            f"{resolved} cannot run here: use `autoschedule tune --batch` to time it elsewhere"
        )
    if device:
        return resolved, found
    # A later build for the same target does not ask the GPU, and must still take the result.
    safe = resolve(target or backend.api)[1]
    return resolved, dataclasses.replace(
        found, name=backend.device, max_threads=safe.max_threads, memory_bytes=safe.memory_bytes
    )


def _runners_gpu(api: str) -> Device:
    """Describes the GPU from a child process, which sees the present CUDA_VISIBLE_DEVICES."""
    try:
        with Worker({}) as worker:
            return worker.call(local_device, api, seconds=PROBE_SECONDS)
    except TaskError as error:
        raise ScheduleError(error.message) from None
