"""Compiles a scheduled pipeline into a library that holds its own runtime, and keeps it on disk."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import NamedTuple

import halide as hl

from autoschedule.api import Schedule, load, record_of
from autoschedule.arrays.signature import Signature
from autoschedule.cache import is_whole, keep, scratch_in
from autoschedule.codegen.record import Record
from autoschedule.codegen.saved import to_json
from autoschedule.errors import ScheduleError
from autoschedule.frontend.copies import dump, restore
from autoschedule.ir.graph import Graph
from autoschedule.model.gathers import read_by_the_host
from autoschedule.runtime.build.cache import default_folder, digest
from autoschedule.runtime.build.link import link
from autoschedule.runtime.build.targets import api_of, for_library, for_runtime
from autoschedule.runtime.run import abi
from autoschedule.runtime.workers import TaskError, Worker


class Built(NamedTuple):
    library: Path
    schedule: Schedule


def stored(key: str) -> Built | None:
    """None as well if any part of it is damaged."""
    library = default_folder() / f"{key}.so"
    with contextlib.suppress(ScheduleError):
        if is_whole(library):
            return Built(library, load(library.with_suffix(".schedule.json")))
    return None


def build(
    key: str, pipeline: hl.Pipeline, graph: Graph, signature: Signature, schedule: Schedule
) -> Built:
    """`pipeline` is unscheduled, and stays so."""
    folder, target, record = default_folder(), schedule.target, record_of(schedule)
    with scratch_in(folder) as scratch:
        # LLVM ends its process if it cannot write a file, so it is given one of its own.
        worker = Worker({})
        try:
            objects = worker.call(_compile, dump(pipeline), record, scratch)
        except TaskError as error:
            raise ScheduleError(f"Halide cannot compile the pipeline: {error.message}") from None
        finally:
            worker.stop()
        library, saved = scratch / f"{key}.so", scratch / f"{key}.schedule.json"
        parts = [Path(__file__).with_name("call.c"), *objects]
        link(parts, library, target, _options(graph, signature, target))
        saved.write_text(to_json(record))
        saved.replace(folder / saved.name)
        return Built(keep(library, folder), schedule)


def _compile(dumped: bytes, record: Record, scratch: Path) -> list[Path]:
    """The object files of the pipeline and of its runtime."""
    pipeline, schedule, code = restore(dumped), Schedule(record), scratch / "pipeline.o"
    arguments, target = Signature(pipeline).arguments, schedule.target
    schedule.apply(pipeline)
    pipeline.compile_to_object(str(code), arguments, abi.ENTRY, for_library(target))
    runtime = scratch.parent / f"{digest('runtime object', target.to_string())}.o"
    if not is_whole(runtime):
        hl.compile_standalone_runtime(str(scratch / runtime.name), for_runtime(target))
        keep(scratch / runtime.name, runtime.parent)
    return [code, runtime]


def _options(graph: Graph, signature: Signature, target: hl.Target) -> list[str]:
    loaded = {graph.funcs[func].name for func in read_by_the_host(graph)}
    macros = {
        "INPUTS": len(signature.inputs),
        "SCALARS": len(signature.scalars),
        "OUTPUTS": len(signature.outputs),
        "HOST_STAGES": bool(loaded)
        or any(
            func.host_only or func.kind == "extern" or func.scheduled == "hand"
            for func in graph.funcs
        ),
        "CUDA": api_of(target) == "cuda",
    }
    options = ["-O2", "-fPIC", f"-I{Path(hl.install_dir(), 'include')}"]
    options += [f"-D{name}={value:d}" for name, value in macros.items()]
    downloads = "".join(str(int(slot.owner in loaded)) for slot in signature.inputs)
    options.append(f'-DDOWNLOADS="{downloads}"')
    # Or the runtime's weak symbols would bind to those of any other Halide code in the process.
    return options if target.os == hl.TargetOS.OSX else [*options, "-Wl,-Bsymbolic"]
