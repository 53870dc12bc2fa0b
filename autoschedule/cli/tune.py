"""`autoschedule tune` searches for a schedule by measurement, and stores the best."""

from __future__ import annotations

import argparse
import math
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import halide as hl

from autoschedule.api import Schedule
from autoschedule.cli.loading import load_pipeline
from autoschedule.cli.options import add_data_flags, add_pipeline_flags, case_of
from autoschedule.cli.outputs import add_force_flag, write_outputs
from autoschedule.cli.parser import positive
from autoschedule.cli.source import source_of
from autoschedule.cli.subject import (
    depends_on_target,
    generator_of,
    pipeline_of,
    require_one_subject,
)
from autoschedule.codegen.slowness import warn_if_slow
from autoschedule.codegen.stamp import stamped
from autoschedule.database import store
from autoschedule.database.entry import Entry
from autoschedule.devices.device import Device
from autoschedule.errors import ScheduleError
from autoschedule.frontend.targets import resolve
from autoschedule.plan.options import Options
from autoschedule.runtime.build.targets import api_of, portable
from autoschedule.tuning.extra import require_extra
from autoschedule.tuning.goal import UNITS, Goal
from autoschedule.tuning.job import STRATEGY_NAMES, TRIALS, Job, Request, local_machine
from autoschedule.tuning.ranks import Ranks
from autoschedule.tuning.rules import Rules, read_rules
from autoschedule.tuning.shapes import parse_part, parse_shapes

if TYPE_CHECKING:
    from autoschedule.tuning.study import Outcome

_SECONDS_A_TRIAL = 1.0  # This is assumed until the database holds a search to go by.
_PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}

Settings = dict[str, str]


def register(subparsers: Any) -> None:
    summary = "time candidates on a GPU, and store the best"
    parser = subparsers.add_parser("tune", help=summary, description=summary)
    add_pipeline_flags(parser, "the best back end present")
    add = parser.add_argument
    add("--db", type=Path, required=True, metavar="DIR", help="keeps the trials and the results")
    add("-o", "--output", type=Path, metavar="DIR", help="for the headers and the front's plot")
    add_force_flag(parser)
    add("--raise-registers", action="store_true", help="use CUDA's lowering passes for a FILE too")

    add = parser.add_argument_group("the search").add_argument
    add("--objective", default="time", help=f"some of {', '.join(UNITS)} (default: time)")
    add("--limit", action="append", default=[], metavar="power=300,memory=2GB", help="constraints")
    add("--space", type=Path, metavar="FILE", help="narrows or pins what is varied")
    add("--strategy", choices=STRATEGY_NAMES, help="(default: whichever suits the objective)")
    add("--trials", type=int, default=TRIALS, help=f"for each job (default: {TRIALS})")
    add("--seconds", type=positive, default=math.inf, help="for each job (default: no limit)")
    add("--seed", type=int, default=0)
    add("--top", type=int, default=1, metavar="K", help="give the best K schedules")
    add("--retune", action="store_true", help="search on from the stored best, at every size")

    add = parser.add_argument_group("many sizes, other machines").add_argument
    add("--shapes", metavar='"4 10 15, 23"', help="a job for each m, n and k within a group")
    add("--part", default="1/1", metavar="I/N", help="take only this share of the jobs")
    add("--dry-run", action="store_true", help="list the jobs, and the time expected")
    add("--batch", type=Path, metavar="DIR", help="time on another machine, through this folder")
    add_data_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    require_one_subject(arguments)
    if arguments.sizes:
        raise ScheduleError(
            "tune takes one size at a time, from --set or --shapes; then build with the database "
            "and --sizes, and each size takes the nearest result"
        )
    request = _request(arguments)
    jobs = _jobs(arguments)
    if arguments.dry_run:
        _list(arguments, request, jobs)
        return 0
    require_extra()
    if arguments.batch:
        _run_batch(arguments, request, jobs)
        return 0
    from autoschedule.tuning.local import tune_here
    from autoschedule.tuning.study import Study

    ranks = Ranks()
    mine = ranks.share(jobs)
    entries: list[Entry] = []
    status = 0
    try:
        ranks.take_gpu(arguments.target)
        machine = local_machine(arguments.target, arguments.device)
        for settings in mine:
            try:
                job = _job(arguments, settings, *machine)
                outcome = tune_here(Study(job, request), ranks.cores)
                entries.append(outcome.placings[0].entry)
                _show(arguments, request, outcome, is_alone=len(jobs) == 1)
            except ScheduleError as error:
                if len(jobs) == 1:
                    raise
                print(f"autoschedule: {_words(settings)}: {error}", file=sys.stderr)
                status = 1
    finally:
        # The ranks may share no folder, and one that fails must not leave the rest waiting.
        for entry in ranks.gather(entries):
            store.add(request.database, entry)
    return status


def _request(arguments: argparse.Namespace) -> Request:
    objectives = dict.fromkeys(name.strip() for name in arguments.objective.split(","))
    limits = dict(_limit(word) for text in arguments.limit for word in text.split(","))
    return Request(
        database=arguments.db,
        goal=Goal(tuple(objectives), limits),
        rules=read_rules(arguments.space) if arguments.space else Rules(),
        strategy=arguments.strategy,
        trials=arguments.trials,
        seconds=arguments.seconds,
        seed=arguments.seed,
        top=arguments.top,
        retune=arguments.retune,
    )


def _limit(word: str) -> tuple[str, float]:
    name, _, text = word.lower().replace(" ", "").partition("=")
    units = {"time": "()(?:us)?", "energy": "()j?", "power": "()w?", "memory": "(|[kmg]i?)b?"}
    if match := re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d+)?)" + units.get(name, "()"), text):
        return name, float(match[1]) * _PREFIXES[match[2]]
    forms = ", ".join(f"{name}={unit.upper()}" for name, unit in UNITS.items())
    raise ScheduleError(f"--limit has {word!r}: give {forms}")


def _jobs(arguments: argparse.Namespace) -> list[Settings]:
    given, part = dict(arguments.set), parse_part(arguments.part)
    if arguments.shapes is not None:
        return [given | shape for shape in parse_shapes(arguments.shapes)][part]
    jobs = []
    if arguments.retune:
        target = resolve(arguments.target or "cuda", arguments.device)[0]
        name = arguments.name or load_pipeline(arguments.file, given, target)[0]
        for entry in store.read_folder(arguments.db):
            is_ours = entry.name == name and given.items() <= entry.settings.items()
            is_ours &= not arguments.target or entry.key.back_end == api_of(target)
            if is_ours and entry.settings not in jobs:
                jobs.append(entry.settings)
    return sorted(jobs or [given], key=_words)[part]


def _list(arguments: argparse.Namespace, request: Request, jobs: Sequence[Settings]) -> None:
    machine = resolve(arguments.target or "cuda", arguments.device)
    name = _job(arguments, jobs[0], *machine).name if jobs else ""
    for settings in jobs:
        print(f"{name} {_words(settings)}".rstrip())
    entries = store.read_folder(request.database)
    entries = [entry for entry in entries if entry.name == name] or entries
    trials = sum(entry.trials for entry in entries)
    rate = sum(entry.seconds for entry in entries) / trials if trials else _SECONDS_A_TRIAL
    minutes = len(jobs) * min(request.seconds, rate * request.trials) / 60
    basis = "as stored" if trials else "assumed"
    text = f"{len(jobs)} jobs, about {minutes:,.1f} minutes ({rate:.2g} s a trial, {basis})"
    print(text, file=sys.stderr)


def _run_batch(arguments: argparse.Namespace, request: Request, jobs: Sequence[Settings]) -> None:
    from autoschedule.tuning.remote import advance
    from autoschedule.tuning.study import Study

    if not (arguments.target and arguments.device):
        raise ScheduleError("--batch cannot ask the other machine: give its --target and --device")
    target, device = resolve(arguments.target, arguments.device)
    for settings in jobs:
        job = _job(arguments, settings, portable(target), device)
        folder = arguments.batch / _stem(job.name, settings) if len(jobs) > 1 else arguments.batch
        if outcome := advance(Study(job, request), folder):
            _show(arguments, request, outcome, is_alone=len(jobs) == 1)
        else:
            print(f"Run `python3 {folder}` on the board, copy its results.json back, and repeat")


def _job(
    arguments: argparse.Namespace, settings: Settings, target: hl.Target, device: Device
) -> Job:
    case, generator = case_of(arguments), None
    name, pipeline = pipeline_of(arguments, target, settings)
    if arguments.generator:
        generator = replace(generator_of(arguments), params=settings)
        # Its build for the CPU would be no reference for another algorithm.
        generator = None if depends_on_target(generator, target) else generator
    if arguments.generator or arguments.raise_registers:
        device = replace(device, raises_registers=api_of(target) == "cuda")
    options = Options(
        single_level=arguments.single_level,
        deterministic=arguments.deterministic,
        strict_float=target.has_feature(hl.TargetFeature.StrictFloat),
    )
    return Job(name, source_of(pipeline, case), target, device, options, case, settings, generator)


def _show(
    arguments: argparse.Namespace, request: Request, outcome: Outcome, *, is_alone: bool
) -> None:
    from autoschedule.tuning.report import front_svg, summary

    best, objectives = outcome.placings[0].entry, request.goal.objectives
    title = f"{best.name} {_words(best.settings)}".rstrip()
    text = f"{title}, {best.size}, on {best.key.device}: {best.trials} trials\n{summary(outcome)}\n"
    print(text, flush=True)
    warn_if_slow(best.schedule.explanation)
    stem, files = best.name if is_alone else _stem(best.name, best.settings), {}
    folder = arguments.output or request.database
    if len(objectives) > 1:
        files[folder / f"{stem}.front.svg"] = stamped(front_svg(outcome, objectives), "markup")
    for place, (entry, _) in enumerate(outcome.placings if arguments.output else (), 1):
        suffix = f".{place}" if place > 1 else ""
        record = entry.schedule.replacing() if arguments.replace else entry.schedule
        files[folder / f"{stem}{suffix}.schedule.h"] = Schedule(record).header(best.name)
    store.make_folder(folder)
    write_outputs(files, force=arguments.force)
    for path in files:
        print(f"Wrote {path}", file=sys.stderr)


def _words(settings: Settings) -> str:
    return " ".join(f"{name}={value}" for name, value in settings.items())


def _stem(name: str, settings: Settings) -> str:
    return re.sub(r"[^\w.-]", "_", "_".join([name, *(k + v for k, v in settings.items())]))
