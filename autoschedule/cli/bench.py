"""`autoschedule bench` times our schedule beside those of the stock autoschedulers."""

from __future__ import annotations

import argparse
import dataclasses
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import halide as hl

from autoschedule.cli.options import add_data_flags, add_pipeline_flags, case_of, scheduler_options
from autoschedule.cli.parser import positive
from autoschedule.cli.references import ITS_OWN, ON_THE_CPU, PLAIN, References
from autoschedule.cli.source import source_of
from autoschedule.cli.subject import (
    depends_on_target,
    generator_of,
    pipeline_of,
    require_one_subject,
)
from autoschedule.errors import ScheduleError
from autoschedule.frontend.targets import resolve
from autoschedule.runtime.build.builder import Builder
from autoschedule.runtime.build.jobs import HAND, Generator, Job, Source
from autoschedule.runtime.build.peers import PEERS, Contender, Setting, contenders
from autoschedule.runtime.build.targets import api_of
from autoschedule.runtime.check.case import Case
from autoschedule.runtime.check.comparison import Cell, compare
from autoschedule.runtime.probe import InstalledBackend, find_backend
from autoschedule.runtime.run.runner import Runner
from autoschedule.runtime.run.timing import THOROUGH
from autoschedule.table import table

_OURS = "autoschedule"


def register(subparsers: Any) -> None:
    summary = "time our schedule beside those of the stock autoschedulers"
    parser = subparsers.add_parser("bench", help=summary, description=summary)
    add_pipeline_flags(parser, "the best back end present")
    parser.add_argument(
        "--peers",
        type=_peers,
        default=list(PEERS),
        metavar="NAME,...",
        help=f"some of {', '.join(PEERS)}, or none (default: all)",
    )
    parser.add_argument(
        "--timeout",
        type=positive,
        default=300,
        metavar="SECONDS",
        help="for each build (CPU time) and each run (default: 300)",
    )
    parser.add_argument(
        "--same-buffers", action="store_true", help="for every call, so that they may stay cached"
    )
    group = parser.add_argument_group(f"settings for one PEER: {', '.join([HAND, *PEERS])}")
    for flag, form, explanation in (
        ("--peer-env", "NAME=VALUE", "an environment variable for it to run with"),
        ("--peer-set", "NAME=VALUE", "a GeneratorParam, or autoscheduler.NAME"),
        ("--peer-feature", "FEATURE", "a feature of its target"),
    ):
        group.add_argument(
            flag,
            type=_for_a_peer(form),
            action="append",
            default=[],
            metavar=f"PEER:{form}",
            help=explanation,
        )
    add_data_flags(parser)
    parser.set_defaults(run=run)


def _peers(text: str) -> list[str]:
    names = [] if text == "none" else text.split(",")
    for unknown in set(names) - PEERS.keys():
        raise argparse.ArgumentTypeError(f"{unknown!r} is not one of {', '.join(PEERS)}, none")
    return names


def _for_a_peer(form: str) -> Callable[[str], tuple[str, str]]:
    def parse(text: str) -> tuple[str, str]:
        peer, _, rest = text.partition(":")
        if not rest or ("=" in rest) != ("=" in form):
            raise argparse.ArgumentTypeError(f"{text!r} is not of the form PEER:{form}")
        return (peer, rest)

    return parse


def _settings(arguments: argparse.Namespace) -> dict[str, Setting]:
    """Returns a Setting for each peer that is compared. It is empty unless flags name that peer."""
    peers = [HAND, *arguments.peers] if arguments.generator else arguments.peers
    flags = (arguments.peer_env, arguments.peer_set, arguments.peer_feature)
    for stray in {peer for given in flags for peer, _ in given} - set(peers):
        raise ScheduleError(
            f"{stray!r} has a setting but is not among the peers ({', '.join(peers) or 'none'}); "
            f"name it in --peers, or give --generator for {HAND}"
        )

    def setting(peer: str) -> Setting:
        variables, params, features = ([w for p, w in given if p == peer] for given in flags)
        return Setting(_pairs(variables), _pairs(params), features)

    return {peer: setting(peer) for peer in peers}


def _pairs(words: list[str]) -> dict[str, str]:
    return dict(word.split("=", 1) for word in words)


def run(arguments: argparse.Namespace) -> None:
    require_one_subject(arguments)
    case, settings = case_of(arguments), _settings(arguments)
    backend, target = timing_machine(arguments)
    name, source = _source(arguments, case, target)
    sides = [Contender(_OURS, Job(source, scheduler_options(arguments), target.to_string()))]
    for peer, setting in settings.items():
        sides += contenders(peer, source, target.to_string(), [setting])
    effort = dataclasses.replace(THOROUGH, same_buffers=arguments.same_buffers)
    references = References(arguments, source, target, case)

    with Builder(cpu_seconds=arguments.timeout) as builder:
        runtime = builder.runtime(target.to_string())
        with Runner(runtime, trial_seconds=arguments.timeout) as runner:
            # The data comes first, so that a mistake in it is reported before the slow builds.
            reference, dataset = references.prepare(builder, runner, ON_THE_CPU)
            print(f"Building {len(sides)} schedules of {name}", file=sys.stderr)
            builds = builder.build(side.job for side in sides)
            entries = [*map(Contender.entry, sides, builds)]
            cells = compare(runner, dataset, entries, effort)
            is_doubted = reference == ON_THE_CPU and any(map(_disagrees, cells.values()))
            if is_doubted and isinstance(source, Generator) and depends_on_target(source, target):
                reference, dataset = references.prepare(builder, runner, ITS_OWN)
                reference += ", since its algorithm depends on the target"
                cells = compare(runner, dataset, entries, effort)
            # A generator's own schedule may add a long sum in order, and so be the one that is off.
            is_wrong = cells[_OURS].result.status == "wrong"
            if is_wrong and isinstance(source, Generator) and not reference.startswith(PLAIN):
                with suppress(ScheduleError):
                    reference, dataset = references.prepare(builder, runner, PLAIN)
                    cells = compare(runner, dataset, entries, effort)
            cells["copying its bytes"] = Cell(runner.measure(dataset, "copy", effort))
    print(f"{name}, {dataset.size}, on {backend}\n\n{_report(cells)}")
    if reference != ON_THE_CPU:
        print(f"\nChecked against {reference}.")
    if cells[_OURS].seconds is None:
        raise ScheduleError(f"our schedule of {name} has no time: {cells[_OURS].result.message}")


def _disagrees(cell: Cell) -> bool:
    """Says whether a side was built, yet refuses the reference's data or gives other results."""
    return cell.seconds is None and cell.entry is not None and cell.entry.build.library is not None


def timing_machine(arguments: argparse.Namespace) -> tuple[InstalledBackend, hl.Target]:
    api = arguments.target and api_of(resolve(arguments.target, arguments.device)[0])
    backend = find_backend(api)
    if backend is None:
        raise ScheduleError(
            f"there is no {api or 'CUDA, Metal or OpenCL'} device here to time on; "
            "install its driver, or use `autoschedule check`, which needs none"
        )
    is_full = arguments.target not in (None, backend.api)
    target = resolve(arguments.target if is_full else backend.target, arguments.device)[0]
    host = hl.get_host_target()
    if (target.os, target.arch) != (host.os, host.arch):
        raise ScheduleError(f"{arguments.target} cannot run here; give --target {backend.api}")
    return backend, target


def _source(arguments: argparse.Namespace, case: Case, target: hl.Target) -> tuple[str, Source]:
    if arguments.generator:
        return arguments.name, generator_of(arguments)
    name, pipeline = pipeline_of(arguments, target)
    return name, source_of(pipeline, case)


def _report(cells: dict[str, Cell]) -> str:
    ours = cells[_OURS].seconds
    rows, notes = [], []
    for column, cell in cells.items():
        title = "its own schedule" if column == HAND else column
        seconds, spread, entry = cell.seconds, cell.result.spread, cell.entry
        building = (entry.build.schedule_seconds, entry.build.compile_seconds) if entry else ()
        rows.append(
            [
                title,
                str(cell),
                f"{spread:.1%}" if seconds and spread is not None else "",
                f"{seconds / ours:.2f}x" if seconds and ours else "",
                f"{sum(filter(None, building)):.1f}" if any(building) else "",
            ]
        )
        if note := cell.result.message or (entry and entry.setting):
            notes.append(f"{title}: {note}")
    header = ["schedule", "microseconds", "spread", "against ours", "seconds to build"]
    return "\n".join([table(header, rows), *([""] if notes else []), *notes])
