"""Builds the plugin that a generator loads, and the CMake package that finds it."""

from __future__ import annotations

import sys
from pathlib import Path
from string import Template

from autoschedule.cache import installation_folder, is_whole, keep, scratch_in
from autoschedule.native import library_of, rewrite_sources, wheel_dir

_HERE = Path(__file__).parent
_BRIDGE = _HERE / "bridge.cpp"


def plugin_path(halide_dir: Path | None = None) -> Path:
    """Returns the plugin for this Python and the Halide in `halide_dir`, by default the wheel's."""
    return library_of("plugin", _BRIDGE, halide_dir)


def cmake_dir() -> Path:
    """Returns a folder with an AutoscheduleConfig.cmake that knows where this Python is."""
    text = _CMakeTemplate((_HERE / "AutoscheduleConfig.cmake.in").read_text()).substitute(
        python=sys.executable,
        halide=wheel_dir(),
        sources=" ".join(f"[==[{path}]==]" for path in (_BRIDGE, *rewrite_sources())),
    )
    # CMake remembers this path, so it stays the same when the text changes.
    config = installation_folder("cmake") / "AutoscheduleConfig.cmake"
    if not (is_whole(config) and config.read_text(encoding="utf-8") == text):
        with scratch_in(config.parent) as scratch:
            (scratch / config.name).write_text(text, encoding="utf-8")
            keep(scratch / config.name, config.parent)
    return config.parent


class _CMakeTemplate(Template):
    delimiter = "@"
