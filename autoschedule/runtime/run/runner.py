"""Checks and times libraries in a child process, and survives their crashes and hangs."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
import math
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

from autoschedule.errors import ScheduleError
from autoschedule.runtime.run import trial
from autoschedule.runtime.run.dataset import Dataset, Recipe
from autoschedule.runtime.run.timing import THOROUGH, Effort, Measurement
from autoschedule.runtime.workers import Pool, TaskError, Worker, cores

T = TypeVar("T")

# The driver's cache of compiled PTX carries kernels from the warming processes to the timed one.
_ENVIRONMENT = {"CUDA_CACHE_DISABLE": "0", "CUDA_CACHE_MAXSIZE": str((4 << 30) - 1)}
# A warming process launches no kernel, so lazy loading would compile nothing.
WARMING = {**_ENVIRONMENT, "CUDA_MODULE_LOADING": "EAGER"}
# This allows for starting a driver and uploading a dataset, or for importing an array library.
_SETUP_SECONDS = 120
_LATE = "the deadline had passed"


class Runner:
    """Measures libraries on datasets. Use it in a `with` block.

    Measuring many candidates on one dataset in a row is cheapest. `trial_seconds` limits one
    library's calls, and `seconds` limits the whole run. Each measurement is appended to `log` as a
    line of JSON as soon as it is made.
    """

    def __init__(
        self,
        runtime: Path,
        *,
        trial_seconds: float = 60,
        seconds: float = math.inf,
        log: Path | None = None,
    ) -> None:
        self.runtime = runtime.resolve()
        self.trial_seconds = trial_seconds
        self._deadline = time.monotonic() + seconds
        self._log = log
        self._worker = Worker(_ENVIRONMENT)
        self._variables: Mapping[str, str] = {}
        self._folder = Path(tempfile.mkdtemp(prefix="autoschedule-"))
        self._unloadable: dict[Path, Measurement] = {}

    def prepare(self, recipe: Recipe) -> Dataset:
        dataset = self._prepare(recipe, self._worker)
        if isinstance(dataset, ScheduleError):
            raise dataset
        return dataset

    def prepare_all(
        self, recipes: Sequence[Recipe], libraries: Iterable[Path], workers: int | None = None
    ) -> list[Dataset | ScheduleError]:
        """Makes the datasets and has the driver compile the libraries' kernels, on all cores."""
        # The largest libraries take longest, so they start first.
        paths = sorted({path.resolve() for path in libraries}, key=lambda p: -p.stat().st_size)
        with Pool(workers or cores(), WARMING) as pool:
            datasets = [pool.submit(functools.partial(self._prepare, r)) for r in recipes]
            for future in [pool.submit(functools.partial(self._warm, path)) for path in paths]:
                future.result()
            return [future.result() for future in datasets]

    def measure(
        self,
        dataset: Dataset,
        candidate: trial.Candidate,
        effort: Effort = THOROUGH,
        label: object = None,
    ) -> Measurement:
        try:
            result = self._measure(dataset, candidate, effort)
        except TaskError as error:
            late = error.fate == "timeout" and not self._limit(math.inf)
            result = Measurement("skipped", _LATE) if late else Measurement(*error.args)
            self._worker.stop()
        if result.status == "crashed":
            self._worker.stop()
        if self._log:
            record = {"label": label, "seconds": result.seconds, **dataclasses.asdict(result)}
            with self._log.open("a") as log:
                log.write(json.dumps(record) + "\n")
        return result

    def load(self, dataset: Dataset, library: Path) -> None:
        """Does the slow setup for `measure` in advance. Any fault is left for it to report."""
        try:
            self._call(_SETUP_SECONDS, trial.make_resident, self.runtime, dataset)
            self._call(_SETUP_SECONDS, trial.load_kernels, self.runtime, library.resolve())
        except TaskError:
            self._worker.stop()

    def set_environment(self, variables: Mapping[str, str]) -> None:
        """Sets variables for later measurements. Loaded kernels ignore them, so it restarts."""
        if variables != self._variables:
            self._worker.stop()
            self._worker, self._variables = Worker({**_ENVIRONMENT, **variables}), variables

    def discard(self, dataset: Dataset) -> None:
        shutil.rmtree(dataset.folder)

    def _measure(self, dataset: Dataset, candidate: trial.Candidate, effort: Effort) -> Measurement:
        if not self._limit(math.inf):
            return Measurement("skipped", _LATE)
        if callable(candidate):
            return self._call(_SETUP_SECONDS, candidate, dataset, effort)
        self._call(_SETUP_SECONDS, trial.make_resident, self.runtime, dataset)
        if candidate == "copy":
            return self._call(_SETUP_SECONDS, trial.measure_copy, effort)
        library = candidate.resolve()
        if library in self._unloadable:
            return self._unloadable[library]
        load_seconds = self._call(_SETUP_SECONDS, trial.load_kernels, self.runtime, library)
        result = self._call(
            self.trial_seconds, trial.measure_library, self.runtime, library, effort
        )
        return dataclasses.replace(result, load_seconds=load_seconds)

    def _call(self, seconds: float, function: Callable[..., T], *args: object) -> T:
        return self._worker.call(function, *args, seconds=self._limit(seconds))

    def _prepare(self, recipe: Recipe, worker: Worker) -> Dataset | ScheduleError:
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        left = self._limit(math.inf)
        try:
            return worker.call(recipe, folder, seconds=None if math.isinf(left) else left)
        except TaskError as error:
            blame = "" if error.fate == "failed" else f"the reference: {error.fate}, "
            return ScheduleError(f"{blame}{error.message}")

    def _warm(self, library: Path, worker: Worker) -> None:
        if seconds := self._limit(_SETUP_SECONDS):
            try:
                worker.call(trial.load_kernels, self.runtime, library, seconds=seconds)
            except TaskError as error:
                if error.fate == "timeout":
                    # This is remembered, so that nothing waits for it a second time.
                    message = f"loading the kernels: {error.message}"
                    self._unloadable[library] = Measurement("timeout", message)

    def _limit(self, seconds: float) -> float:
        return max(0.0, min(seconds, self._deadline - time.monotonic()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.stop()
        with contextlib.suppress(OSError):
            shutil.rmtree(self._folder)
