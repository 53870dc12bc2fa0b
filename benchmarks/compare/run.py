"""The half that needs a GPU and NumPy, and no Halide."""

from __future__ import annotations

import contextlib
import functools
import sys
import time
from collections.abc import Collection, Iterator, Sequence

from autoschedule.errors import ScheduleError
from autoschedule.runtime.check.comparison import Cell, compare
from autoschedule.runtime.check.preparation import case_recipe
from autoschedule.runtime.run.dataset import Dataset, Recipe
from autoschedule.runtime.run.runner import Runner
from autoschedule.runtime.run.timing import CHECK_ONLY, Effort, Measurement
from autoschedule.runtime.workers import Pool, TaskError, Worker
from benchmarks.compare import arrays, columns
from benchmarks.compare.manifest import Row
from benchmarks.compare.results import Result
from benchmarks.suite import make_dataset


def run(
    runner: Runner, rows: Sequence[Row], chosen: Collection[str], effort: Effort
) -> Iterator[list[Result]]:
    """The results so far, after each row."""
    start = time.monotonic()
    libraries = [entry.build.library for row in rows for entry in row.entries]
    with _installed([c for c in chosen if _jobs_of(c, rows)]) as installed:
        datasets = runner.prepare_all(
            [_recipe(runner, row) for row in rows], filter(None, libraries)
        )
    print(f"Prepared data and kernels in {time.monotonic() - start:.0f} s", file=sys.stderr)

    results: list[Result] = []
    for row, dataset in zip(rows, datasets, strict=True):
        result = _measure(runner, row, dataset, effort)
        if columns.COPY in chosen and not row.odd and isinstance(dataset, Dataset):
            label = [row.name, columns.COPY]
            result.cells[columns.COPY] = Cell(runner.measure(dataset, "copy", effort, label))
        results.append(result)
        cells = ", ".join(f"{column} {cell}" for column, cell in result.cells.items())
        print(f"[{time.monotonic() - start:.0f} s] {result.title}: {cells}", file=sys.stderr)
        yield results

    # Last, so that a schedule's crash does not cost another import of these libraries.
    for column in installed:
        for index in _jobs_of(column, rows):
            if isinstance(dataset := datasets[index], Dataset):
                name = rows[index].name
                job = functools.partial(arrays.measure, column, name)
                results[index].cells[column] = Cell(
                    runner.measure(dataset, job, effort, [name, column])
                )
        yield results


def _jobs_of(column: str, rows: Sequence[Row]) -> list[int]:
    known = arrays.JOBS.get(column, {})
    return [index for index, row in enumerate(rows) if row.name in known and not row.odd]


@contextlib.contextmanager
def _installed(wanted: Sequence[str]) -> Iterator[list[str]]:
    """Those array libraries that can be imported, known once the block ends.

    Trying them meanwhile also gets their gigabytes into the file cache.
    """
    found: list[str] = []

    def probe(column: str, worker: Worker) -> bool:
        try:
            worker.call(arrays.import_library, column, seconds=120)
        except TaskError as error:
            print(f"No {column} column: {error.message}", file=sys.stderr)
            return False
        return True

    with Pool(len(arrays.JOBS), {}) as pool:
        probes = {column: pool.submit(functools.partial(probe, column)) for column in wanted}
        yield found
        found += [column for column, future in probes.items() if future.result()]


def _recipe(runner: Runner, row: Row) -> Recipe:
    if row.case and row.reference:
        return case_recipe(row.case, row.reference, runner.runtime)
    return functools.partial(make_dataset, row.name, row.sizes)


def _measure(runner: Runner, row: Row, dataset: Dataset | ScheduleError, effort: Effort) -> Result:
    if isinstance(dataset, ScheduleError):
        missing = Measurement("skipped", f"no data to run on: {dataset}")
        return Result(row.name, row.odd, "", {e.column: Cell(missing, e) for e in row.entries})
    cells = compare(runner, dataset, row.entries, CHECK_ONLY if row.odd else effort, row.name)
    return Result(row.name, row.odd, dataset.size, cells)
