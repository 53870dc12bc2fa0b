"""Compiles jobs to shared libraries in parallel, and never the same job twice."""

from __future__ import annotations

import signal
from collections.abc import Iterable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Self

from autoschedule.cache import builds_folder, cached, make_folder, require_room, scratch_in
from autoschedule.errors import ScheduleError
from autoschedule.runtime.build.compilation import build_job, build_runtime
from autoschedule.runtime.build.jobs import Build, Job, Ours, Stock
from autoschedule.runtime.build.outcomes import Outcomes, job_key, runtime_key
from autoschedule.runtime.workers import Pool, TaskError, Worker, cores

# A stock cost model's idle threads spin, which would count against its CPU time.
_ENVIRONMENT = {"HL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Builder:
    """Builds jobs in worker processes. Use it in a `with` block.

    A failure, a crash or a time-out is returned as a Build. A cache that cannot be written says
    nothing about the job, so that raises ScheduleError.
    """

    def __init__(
        self, folder: Path | None = None, *, workers: int | None = None, cpu_seconds: float = 300
    ) -> None:
        self._outcomes = Outcomes((folder or builds_folder()).resolve())
        self._cpu_seconds = cpu_seconds
        make_folder(self._outcomes.folder)
        self._pool = Pool(workers or cores(), _ENVIRONMENT)
        self._pending: dict[str, Future[Build]] = {}

    def runtime(self, target: str) -> Path:
        """Returns Halide's runtime, which a Runner loads before any library built for `target`."""

        def build(draft: Path) -> None:
            try:
                self._pool.submit(lambda w: w.call(build_runtime, target, draft)).result()
            except TaskError as error:
                raise ScheduleError(error.message) from None

        return cached(self._outcomes.folder / f"{runtime_key(target)}.so", build)

    def cached(self, job: Job) -> Build | None:
        return self._outcomes.load(job_key(job), self._cpu_seconds)

    def submit(self, job: Job) -> Future[Build]:
        key = job_key(job)
        future = self._pending.get(key)
        if future is None:
            future = self._pending[key] = self._pool.submit(partial(self._build, job, key))
            future.add_done_callback(lambda _: self._pending.pop(key))
        return future

    def build(self, jobs: Iterable[Job]) -> list[Build]:
        return [future.result() for future in [self.submit(job) for job in jobs]]

    def _build(self, job: Job, key: str, worker: Worker) -> Build:
        if build := self._outcomes.load(key, self._cpu_seconds):
            return build
        # A scheduler's time and memory are measured in a process that has done nothing else.
        if isinstance(job.variant, Ours | Stock):
            worker.stop()
        with scratch_in(self._outcomes.folder) as scratch:
            is_jobs_doing = True
            try:
                build = worker.call(build_job, job, self._outcomes, self._cpu_seconds, scratch)
            except TaskError as error:
                killed = error.message.startswith(str(signal.strsignal(signal.SIGKILL)))
                is_jobs_doing = error.fate != "failed" and not killed
                late = f"over {self._cpu_seconds:g} s to build"
                build = Build(
                    error.fate, message=late if error.fate == "timeout" else error.message
                )
            if build.library is None:
                require_room(scratch)
            if not is_jobs_doing:  # The failure is not cached, so the job is tried again next time.
                return build
            return self._outcomes.store(key, build, self._cpu_seconds, scratch)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()
