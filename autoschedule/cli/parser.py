"""Runs a command so that each mistake or warning is one line on standard error."""

from __future__ import annotations

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from autoschedule.errors import ScheduleError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see {self.prog} --help\n")


def run_command(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Calls the `run` that the parser sets, which takes the arguments and may return a status."""
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The locale may be unable to encode a user's names.
        sys.stdout.reconfigure(errors="backslashreplace")

    def tell(text: object) -> None:
        print(f"{parser.prog}: {' '.join(str(text).split())}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
        try:
            status: int = arguments.run(arguments) or 0
            sys.stdout.flush()
        except ScheduleError as error:
            tell(error)
            return 1
        except KeyboardInterrupt:
            return 130
        except BrokenPipeError:
            # This happens under `| head`, and Python would complain again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except OSError as error:
            # A full disk under standard output or a temporary file ends up here.
            tell(error)
            return 1
    return status


def positive(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return float(text)
