"""`autoschedule emit` writes a pipeline's schedule, and explains it."""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from autoschedule.api import record_of, schedule
from autoschedule.cli.options import add_pipeline_flags, scheduler_options
from autoschedule.cli.outputs import add_force_flag, write_outputs
from autoschedule.cli.subject import pipeline_of
from autoschedule.codegen.saved import to_json
from autoschedule.errors import ScheduleError
from autoschedule.frontend.targets import resolve
from autoschedule.ir.script import needs_passes

_SUFFIXES = {"h": ".schedule.h", "py": "_schedule.py", "json": ".schedule.json"}


def register(subparsers: Any) -> None:
    summary = "write a pipeline's schedule, and explain it"
    parser = subparsers.add_parser("emit", help=summary, description=summary)
    add_pipeline_flags(parser, "cuda")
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


def run(arguments: argparse.Namespace) -> None:
    target, _ = resolve(arguments.target or "cuda", arguments.device)
    name, pipeline = pipeline_of(arguments, target)
    options = {"target": target, "apply": False, **dataclasses.asdict(scheduler_options(arguments))}
    found = plain = schedule(pipeline, raise_registers="h" in arguments.format, **options)
    # Python may apply the other formats to bare Funcs.
    if any(map(needs_passes, record_of(found).scripts)):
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
