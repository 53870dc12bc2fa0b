"""Defines the public function `tune`."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import halide as hl

from autoschedule.api import Outputs, Schedule, refuse_scheduled
from autoschedule.backends.backend import CUDA
from autoschedule.codegen.slowness import warn_if_slow
from autoschedule.database.lookup import locate
from autoschedule.errors import ScheduleError
from autoschedule.frontend.copies import dump
from autoschedule.frontend.labels import without_counter
from autoschedule.frontend.read import as_pipeline, read_quietly
from autoschedule.plan.options import Options
from autoschedule.recording import make_record
from autoschedule.rewrite.replace import without_schedule
from autoschedule.runtime.build.jobs import Dumped
from autoschedule.runtime.check.case import Case
from autoschedule.shaders.mending import refuse_bare_funcs
from autoschedule.tuning.extra import require_extra
from autoschedule.tuning.goal import Goal
from autoschedule.tuning.job import TRIALS, Job, Request, local_machine
from autoschedule.tuning.rules import Rules, read_rules


def tune(
    outputs: Outputs,
    *,
    target: str | hl.Target = "host-cuda",
    device: str | os.PathLike[str] | None = None,
    estimates: Mapping[Any, Any] | None = None,
    apply: bool = True,
    single_level: bool = False,
    deterministic: bool = False,
    database: str | os.PathLike[str] | None = None,
    objective: str = "time",
    limits: Mapping[str, float] | None = None,
    space: str | os.PathLike[str] | None = None,
    strategy: str | None = None,
    trials: int = TRIALS,
    seconds: float | None = None,
    seed: int = 0,
    outliers: float = 0,
    replace: bool = False,
    raise_registers: bool = False,
) -> Schedule:
    """Like `schedule`, but time candidates on this machine's GPU and take the best.

    database   a folder that keeps the trials and the result, to resume from and for `schedule`
    objective  "time", "energy", "power" or "memory"
    limits     the most of any of those, in microseconds, joules, watts or bytes
    space      a TOML file that narrows or pins what is varied
    strategy   "grid", "random", "bayesian" or "evolutionary"
    trials     the most candidates to time
    seconds    the longest to search
    outliers   the share of output values that may differ from the CPU's by more than rounding
    """
    if not 0 <= outliers < 1:
        raise ScheduleError(f"outliers is {outliers}: give a share from 0 up to 1, such as 0.001")
    if raise_registers and apply and not isinstance(outputs, hl.Pipeline):
        raise ScheduleError("raise_registers needs the hl.Pipeline that you will compile")
    require_extra()
    from autoschedule.tuning.local import tune_here
    from autoschedule.tuning.study import Study

    pipeline = as_pipeline(outputs)
    refuse_scheduled(pipeline)
    pipeline = without_schedule(pipeline) if replace else pipeline
    goal, rules = Goal((objective,), limits or {}), read_rules(Path(space)) if space else Rules()
    with _explained(), tempfile.TemporaryDirectory() as scratch:
        folder = locate(database)
        if folder is None or (database is None and folder.is_file()):
            # A CSV from the environment serves only for lookup.
            folder = Path(scratch)
        budget = math.inf if seconds is None else seconds
        request = Request(folder, goal, rules, strategy, trials, budget, seed)
        resolved, gpu = local_machine(target, device)
        gpu = dataclasses.replace(gpu, raises_registers=raise_registers and gpu.backend is CUDA)
        if apply:
            refuse_bare_funcs(outputs, resolved.to_string())
        graph = read_quietly(pipeline, estimates, device=gpu)
        strict = resolved.has_feature(hl.TargetFeature.StrictFloat)
        job = Job(
            without_counter(pipeline.outputs()[0].name()),
            Dumped(dump(pipeline), _by_name(estimates or {})),
            resolved,
            gpu,
            Options(single_level=single_level, deterministic=deterministic, strict_float=strict),
            Case(outlier_share=outliers),
        )
        found = tune_here(Study(job, request)).placings[0].entry.schedule
    record = make_record(pipeline, graph, resolved, gpu, found, found.provenance)
    result = Schedule(record.replacing() if replace else record)
    warn_if_slow(result.explain())
    if apply:
        result.apply(outputs)
    return result


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ScheduleError(
            f"tuning stopped ({error}); see that {tempfile.gettempdir()} and the database have "
            "room and can be written"
        ) from None


def _by_name(estimates: Mapping[Any, Any]) -> dict[str, Any]:
    """Keys the estimates by name, so that they also apply to copies of the pipeline."""
    return {key if isinstance(key, str) else key.name(): size for key, size in estimates.items()}
