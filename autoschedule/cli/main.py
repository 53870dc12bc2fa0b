"""Defines the entry point of the `autoschedule` command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from autoschedule.cli import bench, calibrate, check, db, doctor, emit, explain, plugin, tune
from autoschedule.cli.parser import Parser, run_command


def make_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="autoschedule", description="A GPU autoscheduler for Halide.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (emit, explain, check, bench, tune, db, calibrate, doctor, plugin):
        command.register(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(make_parser(), argv)


if __name__ == "__main__":
    sys.exit(main())
