"""Applies a schedule in each of the forms in which it can be kept."""

import subprocess
from pathlib import Path

import halide as hl


def compile_headers(schedules, folder):
    """Every header in one library, each posing as an autoscheduler so that Python can call it."""
    halide, source = Path(hl.install_dir()), ""
    for name, schedule in schedules.items():
        (folder / f"{name}.schedule.h").write_text(schedule.header(f"kept::{name}"))
        source += f"""
            #include "{name}.schedule.h"
            const bool {name}_added = (Halide::Pipeline::add_autoscheduler("{name}",
                [](auto p, auto t, auto, auto) {{ kept::apply_schedule_{name}(p, t); }}), true);
        """
    (folder / "all.cpp").write_text(source)
    command = ["c++", "-std=gnu++17", "-fPIC", "-shared", "all.cpp", "-o", "all.so"]
    command += ["-Wall", "-Wextra", "-Wshadow", "-Wpedantic", "-Werror"]
    command += ["-isystem", halide / "include", "-L", next(halide.glob("lib*")), "-lHalide"]
    subprocess.run(command, cwd=folder, check=True)
    hl.load_plugin(str(folder / "all.so"))

    def apply(name, pipeline, target="host-cuda"):
        pipeline.apply_autoscheduler(hl.Target(target), hl.AutoschedulerParams(name))

    return apply


def apply_module(schedule, pipeline):
    names = {}
    exec(schedule.python(), names)
    names["apply_schedule"](pipeline)
