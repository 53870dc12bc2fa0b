"""Makes rewrites on live Funcs, through a small library that is compiled on first use."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import halide as hl

from autoschedule.devices.device import Device
from autoschedule.errors import ScheduleError
from autoschedule.frontend.copies import copy_pipeline, reserve_names
from autoschedule.frontend.read import read_quietly
from autoschedule.frontend.serialized import serialize
from autoschedule.ir.expr import Symbol
from autoschedule.ir.graph import Graph
from autoschedule.ir.script import FuncRef, Rewrite
from autoschedule.native import library_of

FOLDER = Path(__file__).parent


@functools.cache
def load_library() -> None:
    hl.load_plugin(str(library_of("rewrite", FOLDER / "binding.cpp")))


def has_compiler() -> bool:
    """Loads the library if it can be built, and says whether it could."""
    with suppress(ScheduleError, ImportError):
        load_library()
        return True
    return False


def encode(steps: Iterable[Rewrite]) -> str:
    """Writes each rewrite as a line of text, in the form that rewriter.h reads."""
    lines = []
    for step in steps:
        groups = [func.position for func in step.funcs], step.sizes
        counted = (item for group in groups for item in (len(group), *group))
        lines.append(" ".join(map(str, (step.kind, step.stage, *counted))) + "\n")
    return "".join(lines)


def attempt(pipeline: hl.Pipeline, steps: Sequence[Rewrite]) -> list[Rewrite]:
    """Makes those of the rewrites that apply, and returns them."""
    load_library()
    reserve_names(serialize(pipeline).root)  # The pipeline may have been deserialized.
    options = hl.AutoschedulerParams("AutoscheduleRewrite", {"steps": encode(steps)})
    made = pipeline.apply_autoscheduler(hl.get_host_target(), options).schedule_source
    return [step for step, digit in zip(steps, made, strict=True) if digit == "1"]


def apply_rewrites(pipeline: hl.Pipeline, steps: Sequence[Rewrite]) -> None:
    made = attempt(pipeline, steps) if steps else []
    for step in (step for step in steps if step not in made):
        raise ScheduleError(
            f"{step.funcs[0].label} no longer has the form that this schedule rewrites, or is "
            "already scheduled: make the schedule again"
        )


def add_passes(pipeline: hl.Pipeline, target: hl.Target, sizes: Mapping[str, str]) -> None:
    """CUDA's lowering passes belong to this very Pipeline, and compile it for this target."""
    load_library()
    pipeline.apply_autoscheduler(target, hl.AutoschedulerParams("AutoscheduleRegisters", {**sizes}))


def shorten_build(pipeline: hl.Pipeline) -> None:
    """Adds the pass of exits.h, which changes no result, unless there is no C++ compiler."""
    if has_compiler():
        pipeline.apply_autoscheduler(
            hl.get_host_target(), hl.AutoschedulerParams("AutoscheduleExits")
        )


def rewrite(
    pipeline: hl.Pipeline, steps: Iterable[tuple[str, dict[int, str], int, list[int]]]
) -> None:
    """Kept Python modules call this. A step is a kind, Funcs by position, a stage and sizes."""
    made = [
        Rewrite(kind, tuple(FuncRef(name, at) for at, name in funcs.items()), stage, tuple(sizes))
        for kind, funcs, stage, sizes in steps
    ]
    try:
        apply_rewrites(pipeline, made)
    except ScheduleError as error:
        raise ValueError(str(error)) from None


def rewritten(pipeline: hl.Pipeline, steps: Sequence[Rewrite]) -> hl.Pipeline:
    """Returns a rewritten copy of the pipeline, or the pipeline itself if there are no rewrites."""
    if steps:
        pipeline = copy_pipeline(pipeline)
        apply_rewrites(pipeline, steps)
    return pipeline


def graph_after(
    pipeline: hl.Pipeline, steps: Sequence[Rewrite], graph: Graph, device: Device
) -> Graph:
    """Returns the Graph that `pipeline` would have after the rewrites, and leaves it unchanged."""
    return reread(rewritten(pipeline, steps), steps, graph, device)


def reread(
    pipeline: hl.Pipeline, steps: Sequence[Rewrite], graph: Graph, device: Device | None = None
) -> Graph:
    """Reads a pipeline that has had the rewrites, with the estimates of its earlier `graph`."""
    if not steps:
        return graph
    estimates: dict[str, Any] = {
        func.name: [dim.estimate for dim in func.dims]
        for func in graph.funcs
        if all(dim.estimate for dim in func.dims)
    }
    for index, param in enumerate(graph.params):
        if (symbol := Symbol("param", index)) in graph.estimates:
            estimates[param.name] = graph.estimates[symbol]
    found = read_quietly(pipeline, estimates, device=device, ignores_strangers=True)
    return replace(found, rewrites=tuple(steps), unrewritten=graph.unrewritten or graph)
