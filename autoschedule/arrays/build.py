"""Compiles a scheduled pipeline into a library that holds its own runtime, and keeps it on disk."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import halide as hl

from autoschedule.analysis.gathers import read_by_the_host
from autoschedule.api import Schedule, load, record_of
from autoschedule.arrays.products import RoundCublas
from autoschedule.arrays.signature import Signature
from autoschedule.cache import builds_folder, cache_key, cached, is_whole
from autoschedule.codegen.record import Record
from autoschedule.codegen.saved import to_json
from autoschedule.errors import ScheduleError
from autoschedule.frontend.copies import dump, restore
from autoschedule.ir.graph import Func, Graph
from autoschedule.runtime.build.link import link
from autoschedule.runtime.build.targets import api_of, for_library, for_runtime
from autoschedule.runtime.run import abi
from autoschedule.runtime.workers import TaskError, Worker
from autoschedule.shaders.vulkan_sizes import sources_for

_WORKSPACE_BYTES = 32 << 20  # NVIDIA recommends this much for cuBLAS on an H100.


class CompileError(ScheduleError):
    """Halide could not compile the scheduled pipeline."""


class Built(NamedTuple):
    library: Path
    schedule: Schedule
    matrices: frozenset[str] = frozenset()  # cuBLAS takes these inputs and outputs where they are.

    @property
    def calls_cublas(self) -> bool:
        return isinstance(self.schedule, RoundCublas)


def stored(key: str) -> Built | None:
    """Returns the build of that key, or None if any part of it is missing or damaged."""
    library, saved = _paths(key)
    return Built(library, load(saved)) if is_whole(library) and is_whole(saved) else None


def build(
    key: str, pipeline: hl.Pipeline, graph: Graph, signature: Signature, schedule: Schedule
) -> Built:
    """Compiles a copy of `pipeline` with the schedule, so that the original stays unscheduled."""
    target, record = schedule.target, record_of(schedule)
    library, saved = _paths(key)
    runtime = builds_folder() / f"{cache_key('runtime object', target.to_string())}.o"

    def make_library(draft: Path) -> None:
        code = draft.with_name("pipeline.o")
        # LLVM ends its process if it cannot write a file, so it runs in a worker.
        with Worker({}) as worker:
            worker.call(_compile_pipeline, dump(pipeline), record, code)
            cached(runtime, lambda path: worker.call(_compile_runtime, target.to_string(), path))
        parts = [Path(__file__).with_name("call.c"), code, runtime, *sources_for(target)]
        link(parts, draft, target, _options(graph, signature, target))

    try:
        cached(library, make_library)
    except TaskError as error:
        raise CompileError(f"Halide cannot compile the pipeline: {error.message}") from None
    cached(saved, lambda draft: draft.write_text(to_json(record)))
    return Built(library, schedule)


def _paths(key: str) -> tuple[Path, Path]:
    return builds_folder() / f"{key}.so", builds_folder() / f"{key}.schedule.json"


def _compile_pipeline(dumped: bytes, record: Record, path: Path) -> None:
    pipeline, schedule = restore(dumped), Schedule(record)
    arguments = Signature(pipeline).arguments
    schedule.apply(pipeline)
    pipeline.compile_to_object(str(path), arguments, abi.ENTRY, for_library(schedule.target))


def _compile_runtime(target: str, path: Path) -> None:
    hl.compile_standalone_runtime(str(path), for_runtime(hl.Target(target)))


def _calls_c(func: Func) -> bool:
    return func.kind == "extern" and not func.in_cublas


def _options(graph: Graph, signature: Signature, target: hl.Target) -> list[str]:
    loaded = {graph.funcs[func].name for func in read_by_the_host(graph)}
    macros = {
        "INPUTS": len(signature.inputs),
        "SCALARS": len(signature.scalars),
        "OUTPUTS": len(signature.outputs),
        "HOST_STAGES": bool(loaded)
        or any(
            func.host_only or func.scheduled == "hand" or _calls_c(func) for func in graph.funcs
        ),
        "EMBEDDED": any(func.embedded for func in graph.funcs),
        "CUDA": api_of(target) == "cuda",
        "CUBLAS": _WORKSPACE_BYTES * any(func.in_cublas for func in graph.funcs),
    }
    options = ["-O2", "-fPIC", f"-I{Path(hl.install_dir(), 'include')}"]
    options += [f"-D{name}={value:d}" for name, value in macros.items()]
    downloads = "".join(str(int(slot.owner in loaded)) for slot in signature.inputs)
    options.append(f'-DDOWNLOADS="{downloads}"')
    options += ["-Wl,--wrap=halide_cuda_run"] * (api_of(target) == "cuda")  # graphs.c defines it.
    # Without -Bsymbolic, the runtime's weak symbols would bind to those of any other Halide code in
    # the process.
    return options if target.os == hl.TargetOS.OSX else [*options, "-Wl,-Bsymbolic"]
