"""Times `autoschedule.compile`, untuned, beside PyTorch: python -m benchmarks.pytorch [JOB ...]"""

from __future__ import annotations

import argparse
import contextlib
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from autoschedule.cli.parser import Parser, positive, run_command
from autoschedule.errors import ScheduleError
from autoschedule.runtime.workers import TaskError, Worker
from benchmarks.pytorch import sides
from benchmarks.pytorch.command import ONE_THREAD, add_task_flags, asked_for
from benchmarks.pytorch.halide_jobs import JOBS
from benchmarks.pytorch.halide_unseen import UNSEEN
from benchmarks.pytorch.results import Results
from benchmarks.pytorch.sides import EAGER, OURS, SIDES, Task

_TIMING_SECONDS = 20


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="benchmarks.pytorch", description=__doc__)
    add_task_flags(parser, JOBS | UNSEEN, SIDES)
    add = parser.add_argument
    add(
        "--build-seconds",
        type=positive,
        default=900,
        metavar="S",
        help="for all the builds together; those that are left are reported as timeouts",
    )
    add("--unseen", action="store_true", help="by default, only the jobs that no fit sees")
    add("--output", type=Path, default=Path("build/pytorch"), metavar="DIR")
    parser.set_defaults(run=_run)
    return run_command(parser, argv)


def _run(arguments: argparse.Namespace) -> int:
    arguments.names = arguments.names or [*(UNSEEN if arguments.unseen else JOBS)]
    jobs, chosen = asked_for(arguments, JOBS | UNSEEN, SIDES)
    tasks = [Task(job, s, arguments.divisor, arguments.target) for s in chosen for job in jobs]
    arguments.output.mkdir(parents=True, exist_ok=True)
    results = Results(arguments.output, jobs, chosen)
    with contextlib.ExitStack() as stack:
        eager = stack.enter_context(Worker(ONE_THREAD))
        workers = {t: stack.enter_context(Worker(ONE_THREAD)) for t in tasks if t.side != EAGER}
        _build_all(arguments, eager, workers, results)
        for task in sorted(tasks, key=lambda task: jobs.index(task.job)):
            worker = workers.get(task, eager)
            # Eager PyTorch's first call waits until now, since cuDNN times its algorithms in it.
            if task.side == EAGER:
                _attempt(worker, sides.build, task, _TIMING_SECONDS, results)
            if results.jobs[task.job][task.side]["status"] in ("ok", "wrong"):
                _attempt(worker, sides.measure, task, _TIMING_SECONDS, results)
        print(results.text(), end="", flush=True)
        for worker in workers.values():  # they then leave the GPU together, and not in turn
            worker.kill()
    return any(each[OURS]["status"] != "ok" for each in results.jobs.values() if OURS in each)


def _build_all(
    arguments: argparse.Namespace, eager: Worker, workers: dict[Task, Worker], results: Results
) -> None:
    deadline = time.monotonic() + arguments.build_seconds

    def build(task: Task) -> None:
        _attempt(workers[task], sides.build, task, deadline - time.monotonic(), results)

    threads = ThreadPoolExecutor(max(arguments.jobs, 1))
    try:
        builds = [threads.submit(build, task) for task in workers]
        found = eager.call(sides.start, arguments.target, seconds=arguments.build_seconds)
        results.setting = {**found, "divisor": arguments.divisor}
        for each in builds:
            each.result()
    except TaskError as error:
        raise ScheduleError(f"PyTorch does not work here: {error.message}") from None
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _attempt(
    worker: Worker,
    step: Callable[[Task], dict[str, Any]],
    task: Task,
    seconds: float,
    results: Results,
) -> None:
    try:
        if seconds <= 0:
            raise TaskError("timeout", "no time was left to build it")
        figures = worker.call(step, task, seconds=seconds)
    except TaskError as error:
        worker.stop()  # a CUDA error would spoil the rest of its work
        figures = {"status": error.fate, "message": error.message}
    results.add(task.job, task.side, figures)
    outcome = figures.get("status") or f"{figures['us']:,.1f} us"
    print(f"{step.__name__} {task.job}, {task.side}: {outcome}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    sys.exit(main())
