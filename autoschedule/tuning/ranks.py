"""Shares the jobs and the GPUs among the processes of an MPI run."""

from __future__ import annotations

import importlib
import os
from collections.abc import Sequence
from typing import Any, TypeVar

from autoschedule.devices import installed
from autoschedule.errors import ScheduleError
from autoschedule.frontend.targets import resolve
from autoschedule.runtime.build.targets import api_of
from autoschedule.runtime.probe import find_backend
from autoschedule.runtime.workers import cores

T = TypeVar("T")

_LAUNCHERS = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK")  # MPI launchers set these variables.


class Ranks:
    """Stands for this process's place in an MPI run. Outside MPI there is a single rank."""

    def __init__(self) -> None:
        self.rank, self._size, self.cores = 0, 1, cores()
        self._world: Any = None
        self._local_rank = 0
        if any(name in os.environ for name in _LAUNCHERS):
            try:
                mpi = importlib.import_module("mpi4py.MPI")
            except (ImportError, RuntimeError):
                raise ScheduleError(
                    "under MPI, tuning needs mpi4py and an MPI library: pip install mpi4py"
                ) from None
            self._world = mpi.COMM_WORLD
            self.rank, self._size = self._world.rank, self._world.size
            machine = self._world.Split_type(mpi.COMM_TYPE_SHARED)
            self.cores = max(min(self.cores, (os.cpu_count() or 1) // machine.size), 1)
            self._local_rank = machine.rank

    def take_gpu(self, target: str | None) -> None:
        """Takes this rank's GPU, unless the user named one. Ranks may share one and take turns."""
        if self._world is None or installed.named_ordinal() is not None:
            return
        if backend := find_backend(api_of(resolve(target)[0]) if target else None):
            os.environ[installed.VARIABLE] = str(self._local_rank % backend.gpus)

    def share(self, jobs: Sequence[T]) -> Sequence[T]:
        """Returns this rank's share of the jobs that rank 0 lists."""
        if self._world is not None:
            jobs = self._world.bcast(jobs)
        return jobs[self.rank :: self._size]

    def gather(self, items: list[T]) -> list[T]:
        """Returns the other ranks' items on rank 0, and nothing on the others."""
        lists = self._world.gather(items) if self._world is not None else None
        return [item for each in (lists or [])[1:] for item in each]
