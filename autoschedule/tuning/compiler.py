"""Builds a job's libraries, and has the driver compile their kernels before they are timed."""

from __future__ import annotations

import contextlib
from concurrent.futures import Future, ThreadPoolExecutor

from autoschedule.ir.script import Script
from autoschedule.runtime.build import jobs
from autoschedule.runtime.build.builder import Builder
from autoschedule.runtime.run import trial
from autoschedule.runtime.run.runner import WARMING
from autoschedule.runtime.workers import Pool, TaskError
from autoschedule.tuning.job import Job

_BUILD_SECONDS = 120  # These are seconds of CPU time.
_LOAD_SECONDS = 120


class Compiler(contextlib.ExitStack):
    """Builds candidates. Use it in a `with` block. With `loads`, the driver compiles each too."""

    def __init__(self, job: Job, workers: int, *, loads: bool) -> None:
        super().__init__()
        self._job, self._workers, self._loads = job, workers, loads
        self._target = job.target.to_string()
        self._start()
        self.runtime = self._builder.runtime(self._target)

    def reference(self) -> Future[jobs.Build]:
        source = self._job.generator or self._job.source
        return self._builder.submit(jobs.Job(source, jobs.Reference(), self._target))

    def submit(self, script: Script) -> Future[jobs.Build]:
        job = jobs.Job(self._job.source, jobs.Scripted(script), self._target)
        return self._threads.submit(self._load, self._builder.submit(job), self._loaders)

    def abandon(self) -> None:
        """Drops the builds in flight."""
        self.close()
        self._start()

    def _start(self) -> None:
        self._threads = self.enter_context(ThreadPoolExecutor(2 * self._workers))
        self._loaders = self.enter_context(Pool((self._workers + 1) // 2, WARMING))
        self._builder = Builder(workers=self._workers, cpu_seconds=_BUILD_SECONDS)
        self.enter_context(self._builder)

    def _load(self, future: Future[jobs.Build], loaders: Pool) -> jobs.Build:
        build = future.result()
        if build.library and self._loads:
            call = (trial.load_kernels, self.runtime, build.library)
            with contextlib.suppress(TaskError):  # Timing the library will report the same fault.
                loaders.submit(lambda worker: worker.call(*call, seconds=_LOAD_SECONDS)).result()
        return build
