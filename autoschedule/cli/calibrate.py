"""`autoschedule calibrate` measures the installed GPU, and writes a device file."""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from autoschedule.cli.outputs import add_force_flag, write_outputs
from autoschedule.codegen.stamp import stamped
from autoschedule.devices.files import device_to_toml
from autoschedule.devices.installed import cuda_ordinal
from autoschedule.errors import ScheduleError
from autoschedule.frontend.targets import resolve
from autoschedule.runtime.run.calibration import measure_rates


def register(subparsers: Any) -> None:
    summary = "measure the installed CUDA GPU, and write a device file"
    parser = subparsers.add_parser("calibrate", help=summary, description=summary)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("device.toml"),
        metavar="FILE.toml",
        help="(default: device.toml)",
    )
    add_force_flag(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    cuda_ordinal()  # This raises a more exact error if HL_GPU_DEVICE is wrong.
    try:
        target, device = resolve("cuda", "local")
    except ScheduleError:
        raise ScheduleError(
            "there is no CUDA GPU here to measure; for another GPU, give --device local or a preset"
        ) from None
    rates: dict[str, Any] = measure_rates(device, target)
    text = stamped(device_to_toml(dataclasses.replace(device, **rates)), "toml")
    write_outputs({arguments.output: text}, force=arguments.force)
    print(device.name)
    for name, rate in rates.items():
        print(f"  {name} = {rate:g}")
    print(f"Use it with --device {arguments.output}")
