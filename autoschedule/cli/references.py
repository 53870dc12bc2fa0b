"""Chooses what `bench` checks every side against."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import dataclass

import halide as hl

from autoschedule.cli.source import source_of
from autoschedule.cli.subject import pipeline_of
from autoschedule.errors import ScheduleError
from autoschedule.runtime.build.builder import Builder
from autoschedule.runtime.build.jobs import Generator, Job, Reference, Source
from autoschedule.runtime.check.case import Case
from autoschedule.runtime.check.preparation import case_recipe
from autoschedule.runtime.run.dataset import Dataset
from autoschedule.runtime.run.runner import Runner

ON_THE_CPU = "its build for the CPU"
ITS_OWN = "its own schedule for this target"
PLAIN = "this target's algorithm, computed plainly"


@dataclass(frozen=True)
class References:
    arguments: argparse.Namespace
    source: Source
    target: hl.Target
    case: Case

    def prepare(self, builder: Builder, runner: Runner, first: str) -> tuple[str, Dataset]:
        """Returns the first reference from `first` on that builds and runs, and its data."""
        failures: dict[str, str] = {}
        for title, source, variant in self._candidates(first):
            (build,) = builder.build([Job(source, variant, self.target.to_string())])
            if build.library is None and isinstance(self.source, Generator):
                failures.setdefault(build.message, title)
                continue
            try:
                return title, runner.prepare(case_recipe(self.case, build, runner.runtime))
            except ScheduleError as error:
                failures.setdefault(str(error), title)
        if len(failures) == 1:
            raise ScheduleError(*failures)
        causes = "; ".join(f"{title}: {message}" for message, title in failures.items())
        raise ScheduleError(f"nothing gives results to check against ({causes})")

    def _candidates(self, first: str) -> Iterator[tuple[str, Source, Reference]]:
        if first == ON_THE_CPU:
            yield ON_THE_CPU, self.source, Reference()
        if isinstance(self.source, Generator):
            if first != PLAIN:
                yield ITS_OWN, self.source, Reference(is_own=True)
            try:
                plain = source_of(pipeline_of(self.arguments, self.target)[1], self.case)
            except ScheduleError:  # The others have failed for the same cause, and they say why.
                return
            yield PLAIN, plain, Reference()
