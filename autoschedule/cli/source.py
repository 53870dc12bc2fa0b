"""Turns a user's pipeline into a source for the builder."""

from __future__ import annotations

import warnings
from typing import Any

import halide as hl

from autoschedule.errors import ScheduleError
from autoschedule.frontend.copies import dump, parameters
from autoschedule.frontend.read import read
from autoschedule.frontend.settings import Setting, gather_settings
from autoschedule.runtime.build.jobs import Dumped
from autoschedule.runtime.check.case import Case
from autoschedule.runtime.check.inputs import read_input
from autoschedule.runtime.run.layout import FLOAT32


def source_of(pipeline: hl.Pipeline, case: Case) -> Dumped:
    """Dumps the pipeline. The data's sizes stand in for its estimates only if those are missing."""
    with warnings.catch_warnings(action="ignore"):  # Scheduling gives the same warnings.
        try:
            read(pipeline)
        except ScheduleError:
            estimates = _estimates(pipeline, case)
            read(pipeline, estimates)
            return Dumped(dump(pipeline), estimates)
    return Dumped(dump(pipeline))


def _estimates(pipeline: hl.Pipeline, case: Case) -> dict[str, Any]:
    known = parameters(pipeline)
    estimates: dict[str, Any] = {}
    for name in case.files.keys() & known.keys():
        shape = read_input(name, case.files[name], FLOAT32, _extents(known[name], case)).shape
        estimates[name] = [(0, extent) for extent in reversed(shape)]
    return estimates | {name: list(size) for name, size in case.sizes.items()} | dict(case.params)


def _extents(parameter: Any, case: Case) -> list[int | None]:
    name = parameter.name()
    if name in case.sizes:
        return [extent for _, extent in case.sizes[name]]
    stated = gather_settings({name: parameter}).decoded()
    keys = (Setting(name, "extent_constraint_estimate", d) for d in range(parameter.dimensions()))
    return [stated[k].value if k in stated and stated[k].op == "const" else None for k in keys]
