"""`autoschedule plugin` and `autoschedule cmake-dir` each print one path for a build to use."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from autoschedule.plugin.build import cmake_dir, plugin_path


def register(subparsers: Any) -> None:
    plugin = subparsers.add_parser(
        "plugin",
        help="print the path of the plugin for Halide generators",
        description="Print the path of the plugin, which is compiled on first use. Give it to a "
        "generator: -p $(autoschedule plugin) autoscheduler=Autoschedule",
    )
    plugin.add_argument(
        "--halide", type=Path, metavar="DIR", help="your own Halide 21: the folder above include/"
    )
    plugin.set_defaults(run=lambda arguments: print(plugin_path(arguments.halide)))
    cmake = subparsers.add_parser(
        "cmake-dir",
        help="print the folder of the CMake package",
        description="Print the folder to give CMake as -DAutoschedule_DIR.",
    )
    cmake.set_defaults(run=lambda _: print(cmake_dir()))
