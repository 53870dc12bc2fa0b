"""Links object files into a shared library, for this machine or another."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import halide as hl

from autoschedule.cache import compiler_environment
from autoschedule.errors import ScheduleError
from autoschedule.runtime.workers import one_line

_CROSS_COMPILERS = {
    hl.TargetArch.ARM: "aarch64-linux-gnu-gcc",
    hl.TargetArch.X86: "x86_64-linux-gnu-gcc",
}


def link(
    objects: Sequence[Path], library: Path, target: hl.Target, options: Sequence[str] = ()
) -> None:
    """Links a shared library. Halide's runtime may stay undefined, since it is loaded first."""
    if target.os == hl.TargetOS.OSX:
        flags = ["-undefined", "dynamic_lookup", "-framework", "Metal", "-framework", "Foundation"]
    else:
        flags = ["-s", "-Wl,-z,noseparate-code", "-lm", "-ldl", "-lpthread"]
    command = [*compiler_for(target), *options, "-shared", "-o", str(library)]
    command += [*map(str, objects), *flags]
    environment = compiler_environment(library.parent)
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", env=environment
    )
    if done.returncode:
        raise ScheduleError(
            f"{command[0]} cannot link for {target} ({one_line(done.stderr, 200)}); "
            "set CC to a C compiler for that target"
        )


def compiler_for(target: hl.Target) -> list[str]:
    native = target.arch == hl.get_host_target().arch
    default = "cc" if native else _CROSS_COMPILERS.get(target.arch, "cc")
    command = shlex.split(os.environ.get("CC") or default)
    if not shutil.which(command[0]):
        raise ScheduleError(
            f"no C compiler {command[0]!r} to link for {target}; install it, or set CC to another"
        )
    return command
