"""Holds what the commands that compare with PyTorch share: their flags, and the tasks to run."""

from __future__ import annotations

import argparse
from collections.abc import Collection, Sequence

from autoschedule.errors import ScheduleError
from autoschedule.runtime.workers import cores

# There is a worker for each core already.
ONE_THREAD = {"TORCHINDUCTOR_COMPILE_THREADS": "1", "OMP_NUM_THREADS": "1"}


def add_task_flags(
    parser: argparse.ArgumentParser, jobs: Collection[str], sides: Sequence[str]
) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="JOB", help=f"all by default: {', '.join(jobs)}")
    add("--sides", nargs="+", choices=sides, default=sides, help="all by default")
    add("--target", default="cuda", help="with any but cuda, PyTorch runs on the CPU")
    add("--divisor", type=int, choices=(1, 2, 4, 8, 16, 32), default=1, help="of the sizes")
    add("--jobs", type=int, default=cores(), metavar="N", help="builds at a time")


def asked_for(
    arguments: argparse.Namespace, jobs: Collection[str], sides: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Returns the jobs and the sides that the flags name, in their usual order."""
    if unknown := [name for name in arguments.names if name not in jobs]:
        raise ScheduleError(f"there is no job {unknown[0]}; choose from {', '.join(jobs)}")
    named = [job for job in jobs if job in (arguments.names or jobs)]
    return named, [side for side in sides if side in arguments.sides]
