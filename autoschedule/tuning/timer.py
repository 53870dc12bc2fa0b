"""Checks and times the libraries of one pipeline. It needs no Halide."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from autoschedule.errors import ScheduleError
from autoschedule.runtime.build.jobs import Build
from autoschedule.runtime.check.case import Case
from autoschedule.runtime.check.preparation import case_recipe
from autoschedule.runtime.probe import find_backend
from autoschedule.runtime.run.dataset import Dataset
from autoschedule.runtime.run.runner import Runner
from autoschedule.runtime.run.timing import CHECK_ONLY, QUICK, Effort
from autoschedule.tuning.energy import WINDOW_SECONDS, Counter, mean_watts, metered
from autoschedule.tuning.reading import Finals, Reading
from autoschedule.tuning.turns import turn

_TRIAL = dataclasses.replace(QUICK, each_kernel=True)
# This runs a little longer than the window, so that the power settles first.
_METERED = Effort(12, WINDOW_SECONDS / 10)
_ROUND, _ROUNDS = Effort(5, 0.006), 3
_HUNG = 50  # A candidate has hung if it takes this many times as long as the first one.
_LEAST_PATIENCE = 5  # Every candidate gets at least this many seconds.


class Timer:
    def __init__(
        self, runner: Runner, api: str, case: Case, reference: Build, counter: Counter | None
    ) -> None:
        if (backend := find_backend(api)) is None:
            raise ScheduleError(f"there is no {api} device here to time on: install its driver")
        self._runner, self._backend, self._counter = runner, backend, counter
        self._case, self._reference = case, reference
        self._dataset = self._prepare(case)
        self._is_first = True

    def trial(self, build: Build) -> Reading:
        if (library := build.library) is None:
            return _unbuilt(build)
        reading = self._read(self._dataset, library, _TRIAL)
        if reading.status != "ok":
            return reading
        if self._is_first and self._backend.api == "cuda":
            # The other back ends compile at the first launch, so their time limit stays.
            self._runner.trial_seconds = _LEAST_PATIENCE + _HUNG * reading.us / 1e6
        self._is_first = False
        return self._with_watts(reading, library)

    def finals(self, builds: Sequence[Build]) -> Finals:
        """Checks each build on fresh inputs and at an odd size, then times them in turns."""
        dataset, libraries = self._dataset, [build.library for build in builds if build.library]
        faults: dict[Path, Reading] = {}
        for odd in (False, True):
            try:
                other = self._prepare(dataclasses.replace(self._case, seed=1 + odd, odd=odd))
            except ScheduleError:
                if odd:  # The pipeline's constraints rule out the odd size.
                    continue
                raise
            for library in libraries:
                if (reading := self._read(other, library, CHECK_ONLY)).status != "ok":
                    message = f"at {other.size}, on fresh inputs: {reading.message}"
                    faults[library] = Reading(reading.status, message)
            self._runner.discard(other)
        batches: dict[Path, tuple[float, ...]] = dict.fromkeys(libraries, ())
        for library in [*batches] * _ROUNDS:
            if library not in faults:
                reading = self._read(dataset, library, _ROUND)
                batches[library] += reading.batches
                if reading.status != "ok":
                    faults[library] = reading
        readings = {
            library: faults.get(library) or self._with_watts(Reading("ok", batches=times), library)
            for library, times in batches.items()
        }
        found = [readings[b.library] if b.library else _unbuilt(b) for b in builds]
        return Finals(found, dataset.size, dataset.data_bytes)

    def _prepare(self, case: Case) -> Dataset:
        return self._runner.prepare(case_recipe(case, self._reference, self._runner.runtime))

    def _read(self, dataset: Dataset, library: Path, effort: Effort) -> Reading:
        self._runner.load(dataset, library)
        with turn(self._backend):
            found = self._runner.measure(dataset, library, effort)
        batches = tuple(round(seconds * 1e6, 3) for seconds in found.batches)
        return Reading(found.status, found.message, batches, found.launches)

    def _with_watts(self, reading: Reading, library: Path) -> Reading:
        if self._counter is None:
            return reading
        with turn(self._backend):
            found, ticks = metered(
                self._counter, lambda: self._runner.measure(self._dataset, library, _METERED)
            )
        if found.status != "ok":
            return Reading(found.status, found.message)
        if (watts := mean_watts(ticks)) is None:
            return Reading("failed", "the energy counter hardly moved")
        return dataclasses.replace(reading, watts=watts)


def _unbuilt(build: Build) -> Reading:
    return Reading(build.status, f"while building: {build.message}")
