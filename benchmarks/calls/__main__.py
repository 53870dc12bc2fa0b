"""Times `autoschedule.compile`'s calls beside CuPy and torch.compile: python -m benchmarks.calls"""

from __future__ import annotations

import argparse
import functools
import importlib
import json
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import autoschedule
from autoschedule.cli.parser import Parser, run_command
from autoschedule.errors import ScheduleError
from autoschedule.files import write_atomically
from autoschedule.runtime.run.timing import THOROUGH, sets_to_rotate, time_batches
from autoschedule.runtime.workers import Worker
from autoschedule.table import table
from benchmarks.calls.jobs import JOBS, scale, seconds_to_compile
from pipelines import SUITE

_TOLERANCE = 1e-4  # of the largest value
Figure = tuple[str, str, float]  # a row, a column and microseconds


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="benchmarks.calls", description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("build/calls"), metavar="DIR")
    parser.set_defaults(run=_run)
    return run_command(parser, argv)


def _run(arguments: argparse.Namespace) -> None:
    try:
        cupy, torch = map(importlib.import_module, ("cupy", "torch"))
        arguments.output.mkdir(parents=True, exist_ok=True)
    except (ImportError, OSError) as error:
        raise ScheduleError(f"{error}; it needs CuPy, PyTorch and a writable --output") from None
    rows: dict[str, dict[str, float]] = {}
    # The slowest to prepare is last, and each figure is written at once, in case of an interrupt.
    for figures in (_host_times(cupy, torch), _loading(), _jobs(cupy, torch)):
        for row, column, microseconds in figures:
            rows.setdefault(row, {})[column] = microseconds
            write_atomically(arguments.output / "calls.json", json.dumps(rows, indent=1))
    cells = [[r, column, f"{us:,.1f}"] for r, row in rows.items() for column, us in row.items()]
    text = table(["work", "by", "microseconds"], cells)
    write_atomically(arguments.output / "calls.md", f"{torch.cuda.get_device_name()}\n\n{text}\n")
    print(text)


def _host_times(cupy: Any, torch: Any) -> Iterator[Figure]:
    f, array, tensor = autoschedule.compile(scale()), cupy.ones(1024, "f4"), torch.ones(1024).cuda()
    out = cupy.empty_like(array)
    calls: dict[str, Callable[[], object]] = {
        "ours on CuPy": lambda: f(array, 2.0),
        "ours on CuPy, by keyword": lambda: f(array, gain=2.0),
        "ours on CuPy, with out=": lambda: f(array, 2.0, out=out),
        "CuPy, array * 2.0": lambda: array * 2.0,
        "CuPy, array + array": lambda: array + array,
        "ours on PyTorch": lambda: f(tensor, 2.0),
        "PyTorch, tensor * 2.0": lambda: tensor * 2.0,
    }
    for column, call in calls.items():
        yield "a call on 1,024 values", column, _microseconds([call], torch)


def _loading() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as cache:
        for column in ("a first process", "a second process"):
            worker = Worker({"XDG_CACHE_HOME": cache})
            try:
                yield "compile(harris)", column, 1e6 * worker.call(seconds_to_compile, "harris")
            finally:
                worker.stop()


def _jobs(cupy: Any, torch: Any) -> Iterator[Figure]:
    samples = {}
    for name, job in JOBS.items():
        pipeline = SUITE[name]
        (sample,) = pipeline.sample(np.random.default_rng(0)).values()
        (shape,) = pipeline.shapes().values()
        arrays = [cupy.asarray(sample) for _ in range(max(sets_to_rotate(2 * sample.nbytes), 2))]
        expected = job(cupy, arrays[0])
        samples[name] = [torch.from_dlpack(array) for array in arrays], expected
        ours = functools.partial(autoschedule.compile(pipeline.build()), shape=shape)
        for column, function, inputs in (
            ("ours on CuPy", ours, arrays),
            ("ours on PyTorch", ours, samples[name][0]),
            ("CuPy", functools.partial(job, cupy), arrays),
        ):
            yield name, column, _checked_time(f"{name} by {column}", function, inputs, expected)
    for name, (tensors, expected) in samples.items():
        function = functools.partial(torch.compile(JOBS[name], fullgraph=True), torch)
        yield name, "torch.compile", _checked_time(name, function, tensors, expected)


def _checked_time(
    what: str, function: Callable[[Any], Any], inputs: Sequence[Any], expected: Any
) -> float:
    cupy, torch = map(importlib.import_module, ("cupy", "torch"))
    results: list[Any] = [None] * len(inputs)  # kept, so that the outputs rotate too

    def call(index: int) -> None:
        results[index] = function(inputs[index])

    microseconds = _microseconds([functools.partial(call, n) for n in range(len(inputs))], torch)
    error = abs(cupy.from_dlpack(results[0]) - expected).max() / abs(expected).max()
    if not error <= _TOLERANCE:
        raise ScheduleError(f"{what} differs from CuPy's by {float(error):.1e}; report it as a bug")
    return microseconds


def _microseconds(calls: Sequence[Callable[[], object]], torch: Any) -> float:
    for call in [*calls] * 3:  # compiles, and fills the library's memory pool
        call()
    return 1e6 * statistics.median(time_batches(calls, torch.cuda.synchronize, THOROUGH))


if __name__ == "__main__":
    sys.exit(main())
