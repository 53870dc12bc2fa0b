"""`autoschedule emit` writes a pipeline's schedule, and explains it."""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path
from typing import Any

import halide as hl

from autoschedule.api import record_of, schedule
from autoschedule.cli.loading import load_pipeline
from autoschedule.cli.options import add_pipeline_flags, scheduler_options
from autoschedule.cli.outputs import add_force_flag, write_outputs
from autoschedule.codegen.saved import to_json
from autoschedule.errors import ScheduleError
from autoschedule.frontend.copies import restore
from autoschedule.frontend.targets import resolve
from autoschedule.ir.script import raises_registers
from autoschedule.plugin.build import plugin_path
from autoschedule.plugin.capture import capture

_SUFFIXES = {"h": ".schedule.h", "py": "_schedule.py", "json": ".schedule.json"}


def register(subparsers: Any) -> None:
    summary = "write a pipeline's schedule, and explain it"
    parser = subparsers.add_parser("emit", help=summary, description=summary)
    add_pipeline_flags(parser, "cuda", file_optional=True)
    add = parser.add_argument
    add("--generator", type=Path, metavar="PROGRAM", help="a compiled generator, in place of FILE")
    add("-g", metavar="NAME", dest="name", help="which of its generators")
    add("--halide", type=Path, metavar="DIR", help="the Halide it was built with, if not pip's")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path(), metavar="DIR", help="(default: this folder)"
    )
    parser.add_argument(
        "--format",
        type=_formats,
        default=["h"],
        metavar="h,py,json",
        help="a C++ header, a Python module, or JSON for autoschedule.load (default: h)",
    )
    add_force_flag(parser)
    parser.set_defaults(run=run)


def _formats(text: str) -> list[str]:
    formats = text.split(",")
    for unknown in set(formats) - _SUFFIXES.keys():
        raise argparse.ArgumentTypeError(f"{unknown!r} is not one of {', '.join(_SUFFIXES)}")
    return formats


def _load(arguments: argparse.Namespace, target: hl.Target) -> tuple[str, hl.Pipeline]:
    if bool(arguments.file) == bool(arguments.generator and arguments.name):
        raise ScheduleError("give either FILE.py or --generator PROGRAM -g NAME")
    settings = dict(arguments.set)
    if arguments.file:
        return load_pipeline(arguments.file, settings, target)
    plugin = plugin_path(arguments.halide)
    dumped = capture(arguments.generator, arguments.name, settings, target.to_string(), plugin)
    return arguments.name, restore(dumped)


def run(arguments: argparse.Namespace) -> None:
    target, _ = resolve(arguments.target or "cuda", arguments.device)
    name, pipeline = _load(arguments, target)
    options = {"target": target, "apply": False, **dataclasses.asdict(scheduler_options(arguments))}
    found = plain = schedule(pipeline, raise_registers="h" in arguments.format, **options)
    if raises_registers(record_of(found).script):  # Python may apply the others to bare Funcs.
        plain = schedule(pipeline, **options)
    found.apply(pipeline)
    texts = {"h": found.header(name), "py": plain.python(), "json": to_json(record_of(plain))}
    try:
        arguments.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ScheduleError(
            f"cannot make {arguments.output}: {error.strerror}; give -o a writable folder"
        ) from None
    files = {arguments.output / f"{name}{_SUFFIXES[f]}": texts[f] for f in arguments.format}
    write_outputs(files, force=arguments.force)
    print(found.explain())
