"""Chooses a build's schedule: the exact result, else the nearest size's, else the cost model's."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import halide as hl

from autoschedule.codegen.apply import apply_script
from autoschedule.codegen.record import Record
from autoschedule.database.entry import Entry
from autoschedule.database.fits import Refitted
from autoschedule.database.key import Key
from autoschedule.database.plans import STALE, read_plan, suits
from autoschedule.database.sheet import read_csv
from autoschedule.database.store import best_of, read_folder
from autoschedule.devices.device import Device
from autoschedule.errors import ScheduleError
from autoschedule.frontend.copies import copy_pipeline
from autoschedule.ir.graph import Graph
from autoschedule.ir.script import Script, needs_passes, rewrites_of
from autoschedule.kernel.memory import peak_bytes
from autoschedule.plan.options import Options
from autoschedule.rewrite.steps import graph_after
from autoschedule.rewriting import best_solution, script_of
from autoschedule.scheduler import Solution, realize_plan

VARIABLE = "AUTOSCHEDULE_DATABASE"


def locate(database: str | os.PathLike[str] | None) -> Path | None:
    """Returns the database that the argument or else the environment names. "0" names none."""
    text = os.environ.get(VARIABLE, "") if database is None else os.fspath(database)
    return None if text in ("", "0") else Path(text)


def read_database(path: Path, family: str | None = None) -> list[Entry]:
    """Reads the best result for each key from a folder or a CSV."""
    if path.is_dir():
        return read_folder(path, family)
    if not path.exists():
        raise ScheduleError(f"there is no database {path}: give a folder of results, or a CSV")
    return best_of(entry for entry in read_csv(path) if family in (None, entry.key.family))


def relatives(path: Path, key: Key, *, any_device: bool) -> list[Entry]:
    """Returns the results for this algorithm at any size, with the most wanted first."""

    def setting(key: Key) -> object:
        return key.back_end, key.registers, key.options, key.halide

    def preference(entry: Entry) -> tuple[float, ...]:
        other = entry.key
        return (
            other.distance(key),
            other.device != key.device,
            other.objective != "time",
            bool(other.conditions),
        )

    travels = any_device or not path.is_dir()
    found = [
        entry
        for entry in read_database(path, key.family)
        if setting(entry.key) == setting(key) and (travels or entry.key.device == key.device)
    ]
    return sorted(found, key=preference)


def choose(
    entries: Sequence[Entry],
    key: Key,
    pipeline: hl.Pipeline,
    graph: Graph,
    target: hl.Target,
    device: Device,
    options: Options,
) -> tuple[Solution | Record, str]:
    """Returns the schedule to use, and the header's line that says where it came from."""
    for entry in entries:
        if (entry.key.algorithm, entry.key.sizes) == (key.algorithm, key.sizes):
            if not (fault := illegality(entry, pipeline, graph, device)):
                steps = rewrites_of(entry.schedule.script)
                for notice in graph_after(pipeline, steps, graph, device).notices:
                    warnings.warn(notice, stacklevel=3)
                return _with_present_checks(entry, graph, device, options), provenance(entry)
            warnings.warn(
                f"the result for {entry.name} on {entry.key.device} is not used, since {fault}; "
                "tune it again for this device",
                stacklevel=3,
            )
    heuristic = best_solution(pipeline, graph, device, options)
    for entry in [entry for entry in entries if entry.key.sizes != key.sizes][:1]:
        solution = _resized(entry, key, pipeline, graph, device, heuristic)
        if solution and _compiles(script_of(solution), pipeline, graph, target):
            origin = f"{entry.size} on {entry.key.device}"
            return solution, f"Adapted from the nearest tuned size, {origin}."
    if isinstance(device.weights, Refitted):
        return heuristic, f"Chosen by the cost model, {device.weights.source}."
    return heuristic, "Chosen by the cost model, since no tuned result applies."


def illegality(entry: Entry, pipeline: hl.Pipeline, graph: Graph, device: Device) -> str | None:
    if limits := entry.needs.beyond(device):
        return f"it is past the {' and '.join(limits)} of {device.name}"
    if needs_passes(entry.schedule.script) and not device.raises_registers:
        return "it has lowering passes, which need raise_registers"
    try:
        apply_script(entry.schedule.script, graph, copy_pipeline(pipeline), rehearse=False)
    except ScheduleError:
        return "Halide refuses its directives"
    return None


def _with_present_checks(
    entry: Entry, graph: Graph, device: Device, options: Options
) -> Solution | Record:
    """Derives a version 1 schedule again from its Plan, since its directives test no addresses."""
    if not entry.schedule.definitions and (plan := read_plan(entry.plan)):
        with suppress(*STALE):
            solution = realize_plan(graph, device, options, plan)
            if suits(plan, solution.draft.dag):
                return solution
    return entry.schedule


def _resized(
    entry: Entry, key: Key, pipeline: hl.Pipeline, graph: Graph, device: Device, heuristic: Solution
) -> Solution | None:
    """Applies another size's Plan, if it is legal here and predicted to beat the heuristic."""
    if (plan := read_plan(entry.plan)) is None:
        return None
    try:
        graph = graph_after(pipeline, rewrites_of(entry.schedule.script), graph, device)
        solution = realize_plan(graph, device, heuristic.draft.dag.options, plan)
        legal = suits(plan, solution.draft.dag)
    except STALE:
        return None
    # The heuristic is the cost model's own favourite, so the prediction is corrected by what was
    # measured. The further away the measured size is, the less the correction counts.
    trust = 1 / (1 + entry.key.distance(key) / max(len(key.sizes), 1))
    better = solution.predicted_us / entry.surprise**trust < heuristic.predicted_us
    fits = peak_bytes(solution.draft) <= device.memory_bytes
    return solution if legal and better and fits else None


def _compiles(script: Script, pipeline: hl.Pipeline, graph: Graph, target: hl.Target) -> bool:
    """Returns whether Halide compiles these directives, which the tuner never built."""
    copy = copy_pipeline(pipeline)
    try:
        apply_script(script, graph, copy, rehearse=False)
        copy.compile_to_module(copy.infer_arguments(), "trial", target)
    except (ScheduleError, hl.HalideError):
        return False
    return True


def provenance(entry: Entry) -> str:
    key = entry.key
    return (
        f"Tuned for {key.objective} on {key.device} at {entry.size}: "
        f"{entry.figures['time']:,.1f} us, after {entry.trials} trials."
    )
