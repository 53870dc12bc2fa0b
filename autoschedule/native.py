"""Compiles our C++ against a Halide on first use, and keeps it in the user's cache."""

from __future__ import annotations

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from autoschedule.cache import PACKAGE, cached, compiler_environment, installation_folder
from autoschedule.errors import ScheduleError

HALIDE_VERSION = 21


@dataclass(frozen=True)
class _Halide:
    header: Path
    # This is None for a static Halide, whose generator must export its symbols.
    library: Path | None


def library_of(kind: str, source: Path, halide_dir: Path | None = None) -> Path:
    """Builds `source` for this Python and the Halide in `halide_dir`, by default the wheel's."""
    halide = _find_halide(halide_dir or wheel_dir())
    stamps = [path.stat().st_mtime_ns for path in (halide.header, halide.library) if path]
    texts = [path.read_bytes() for path in (source, *rewrite_sources())]
    folder = installation_folder(kind, texts, halide, stamps)
    return cached(
        folder / "libautoschedule.so",
        lambda draft: _compile(source, halide, draft, folder / "build.log"),
    )


def rewrite_sources() -> list[Path]:
    folders = "rewrite", "shaders", "streamlining"
    return sorted(path for folder in folders for path in PACKAGE.glob(f"{folder}/*.h"))


def wheel_dir() -> Path:
    spec = importlib.util.find_spec("halide")
    if spec is None or spec.origin is None:
        raise ScheduleError(f"Halide is not installed: pip install 'halide=={HALIDE_VERSION}.*'")
    return Path(spec.origin).parent


def _find_halide(prefix: Path) -> _Halide:
    prefix = prefix.resolve()
    header = prefix / "include" / "Halide.h"
    if not header.is_file():
        raise ScheduleError(f"{header} does not exist: give --halide the folder above include/")
    version = re.search(rb"#define HALIDE_VERSION_MAJOR (\d+)", header.read_bytes())
    if not version or int(version[1]) != HALIDE_VERSION:
        found = f"Halide {int(version[1])}" if version else "an older Halide"
        raise ScheduleError(
            f"{prefix} holds {found}, and autoschedule needs Halide {HALIDE_VERSION}: "
            "build your generator with that version"
        )
    libraries = (
        library
        for folder in ("lib*", "lib/*", "src")
        for name in ("libHalide.so", "libHalide.dylib")
        for library in sorted(prefix.glob(f"{folder}/{name}"))
    )
    return _Halide(header, next(libraries, None))


def cxx_compiler() -> list[str]:
    named = shlex.split(os.environ.get("CXX", ""))
    for command in [named] if named else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    missing = f"the C++ compiler {named[0]} was not" if named else "no C++ compiler was"
    raise ScheduleError(f"{missing} found for the plugin: install g++ or clang++, or set CXX")


def _compile(source: Path, halide: _Halide, output: Path, log: Path) -> None:
    python = "".join(f"\\{byte:03o}" for byte in os.fsencode(sys.executable))
    command = [
        *cxx_compiler(),
        "-std=c++17",
        "-fPIC",
        "-shared",
        f'-DAUTOSCHEDULE_PYTHON="{python}"',
    ]
    command += ["-I", str(halide.header.parent), str(source), "-o", str(output)]
    if halide.library:
        folder = str(halide.library.parent)
        command += ["-L", folder, "-lHalide", "-Xlinker", "-rpath", "-Xlinker", folder]
    elif sys.platform == "darwin":
        command += ["-undefined", "dynamic_lookup"]
    environment = compiler_environment(output.parent)
    result = subprocess.run(
        command, capture_output=True, text=True, errors="replace", env=environment
    )
    if result.returncode:
        log.write_text(f"{shlex.join(command)}\n{result.stdout}{result.stderr}")
        raise ScheduleError(
            f"{command[0]} could not build the plugin (see {log}): "
            "set CXX to a C++17 compiler for this machine"
        )
