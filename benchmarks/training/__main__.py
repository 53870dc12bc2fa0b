"""Times forward plus backward beside PyTorch: python -m benchmarks.training [JOB ...]"""

from __future__ import annotations

import argparse
import contextlib
import json
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from autoschedule.cli.parser import Parser, positive, run_command
from autoschedule.files import write_atomically
from autoschedule.runtime.workers import TaskError, Worker
from benchmarks.pytorch.command import ONE_THREAD, add_task_flags, asked_for
from benchmarks.training import sides
from benchmarks.training.halide_jobs import JOBS
from benchmarks.training.results import report
from benchmarks.training.sides import EAGER, OURS, SIDES, Task

_SHARE_FOR_BUILDS = 0.85


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="benchmarks.training", description=__doc__)
    add_task_flags(parser, JOBS, SIDES)
    add = parser.add_argument
    add("--seconds", type=positive, default=900, metavar="S", help="after which it stops")
    add("--output", type=Path, default=Path("build/training"), metavar="DIR")
    parser.set_defaults(run=_run)
    return run_command(parser, argv)


def _run(arguments: argparse.Namespace) -> int:
    began, seconds = time.monotonic(), arguments.seconds
    jobs, chosen = asked_for(arguments, JOBS, SIDES)
    tasks = [Task(job, s, arguments.divisor, arguments.target) for s in chosen for job in jobs]
    found: dict[str, dict[str, dict[str, Any]]] = {j: {s: {} for s in chosen} for j in jobs}
    arguments.output.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        # Eager PyTorch compiles nothing, so its jobs share a worker, and take turns.
        groups = [[task] for task in tasks if task.side != EAGER]
        groups.insert(0, [task for task in tasks if task.side == EAGER])
        workers: dict[Task, Worker] = {}
        for group in groups:
            workers |= dict.fromkeys(group, stack.enter_context(Worker(ONE_THREAD)))

        def build(group: list[Task]) -> None:
            for task in group:
                deadline = began + _SHARE_FOR_BUILDS * seconds
                found[task.job][task.side] |= _attempt(workers[task], sides.build, task, deadline)

        with ThreadPoolExecutor(max(arguments.jobs, 1)) as threads:
            list(threads.map(build, groups))
        for task in sorted(tasks, key=lambda task: jobs.index(task.job)):
            if (figures := found[task.job][task.side])["status"] == "ok":
                figures |= _attempt(workers[task], sides.measure, task, began + seconds)
        write_atomically(arguments.output / "training.json", json.dumps(found, indent=1))
        write_atomically(arguments.output / "training.md", report(found))
        print(report(found), end="", flush=True)
        for worker in workers.values():  # They then leave the GPU together, and not in turn.
            worker.kill()
    return any(each[OURS]["status"] != "ok" for each in found.values() if OURS in each)


def _attempt(
    worker: Worker, action: Callable[[Task], dict[str, Any]], task: Task, deadline: float
) -> dict[str, Any]:
    try:
        if (seconds := deadline - time.monotonic()) <= 0:
            raise TaskError("timeout", "no time was left for it")
        figures = worker.call(action, task, seconds=seconds)
    except TaskError as error:
        figures = {"status": error.fate, "message": error.message}
    outcome = figures.get("status") or f"{figures['us']:,.1f} us"
    print(f"{action.__name__} {task.job}, {task.side}: {outcome}", file=sys.stderr, flush=True)
    return figures


if __name__ == "__main__":
    sys.exit(main())
