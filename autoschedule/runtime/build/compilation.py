"""Carries out one job in a worker process. Intermediate files go beside the library."""

from __future__ import annotations

import dataclasses
import os
from functools import partial
from pathlib import Path

import halide as hl

from autoschedule.codegen.apply import apply_script, apply_variant
from autoschedule.frontend.copies import restore
from autoschedule.frontend.read import read
from autoschedule.ir.script import has_many_launches, needs_passes
from autoschedule.rewrite.graft import with_variants
from autoschedule.rewrite.steps import add_passes, shorten_build
from autoschedule.runtime.build.estimates import write_estimates
from autoschedule.runtime.build.generators import build_generator
from autoschedule.runtime.build.jobs import (
    Build,
    Dumped,
    Generator,
    Job,
    Ours,
    Reference,
    Scripted,
    Stock,
)
from autoschedule.runtime.build.link import link
from autoschedule.runtime.build.outcomes import Outcomes, job_key
from autoschedule.runtime.build.peers import plugin_of
from autoschedule.runtime.build.reference import integer_only, schedule_plainly
from autoschedule.runtime.build.screen import screen
from autoschedule.runtime.build.targets import for_library, for_runtime
from autoschedule.runtime.run import abi
from autoschedule.runtime.workers import cpu_time, limit_cpu, one_line, peak_memory
from autoschedule.shaders.mending import add_mends
from autoschedule.shaders.vulkan_sizes import sources_for
from autoschedule.streamlining import expected_sizes


def build_runtime(target_name: str, library: Path) -> None:
    target = hl.Target(target_name)
    objects = [library.with_name("runtime.o")]
    hl.compile_standalone_runtime(str(objects[0]), for_runtime(target))
    if target.has_gpu_feature():
        objects.append(library.with_name("screen.o"))
        _compile_object(screen(), objects[1], abi.SCREEN, for_library(target))
    if target.has_feature(hl.TargetFeature.CUDA):
        objects.append(Path(__file__).with_name("pool.c"))
    link([*objects, *sources_for(target)], library, target, ["-O2", "-fPIC"])


def build_job(job: Job, outcomes: Outcomes, cpu_seconds: float, scratch: Path) -> Build:
    """Builds one job. An error from Halide becomes a failed Build, and any other is raised."""
    # A tuner times some libraries while others compile, and its launches must not wait for a core.
    os.nice(max(10 - os.nice(0), 0))
    target = for_library(hl.Target(job.target))
    library = scratch / f"{job_key(job)}.so"
    if isinstance(job.source, Generator):
        # A generator may insist on no_bounds_query. Only a reference has to answer such a query.
        unasked = hl.TargetFeature.NoBoundsQuery
        if hl.Target(job.target).has_feature(unasked) and not isinstance(job.variant, Reference):
            target = target.with_feature(unasked)
        return build_generator(job.source, job.variant, target, library, cpu_seconds)
    limit_cpu(cpu_seconds)
    try:
        pipeline = restore(job.source.data)
        match job.variant:
            case Ours():
                return _build_ours(
                    pipeline, job.source, job.variant, job.target, outcomes, cpu_seconds, scratch
                )
            case Stock():
                return _build_stock(pipeline, job.source, job.variant, target, library)
            case Reference():
                return _build_reference(pipeline, job.source, target, library)
            case Scripted(script, others):
                graph = read(pipeline, job.source.estimates)
                variants = [partial(apply_variant, each, graph, None) for each in others]
                with_variants(
                    pipeline, partial(apply_script, script, graph, rehearse=False), variants
                )
                if has_many_launches((script, *others)):
                    shorten_build(pipeline)
                if any(map(needs_passes, (script, *others))):
                    add_passes(pipeline, target, expected_sizes(graph))
                add_mends(pipeline, job.target)
        return _compile(pipeline, target, library)
    except hl.HalideError as error:
        return Build("failed", message=one_line(str(error)))
    finally:
        limit_cpu(0)


def _build_ours(
    pipeline: hl.Pipeline,
    source: Dumped,
    ours: Ours,
    target: str,
    outcomes: Outcomes,
    cpu_seconds: float,
    scratch: Path,
) -> Build:
    # Only this job needs the scheduler, so the others do not pay to import it.
    from autoschedule.api import record_of, schedule

    start = cpu_time()
    options = dataclasses.asdict(ours)
    options["raise_registers"] = True
    options["database"] = "0"  # The cache key could not follow changes to a tuning database.
    found = schedule(pipeline, target=target, estimates=source.estimates, apply=False, **options)
    seconds = cpu_time() - start
    peak = peak_memory()
    # A change to the options or the scheduler often gives the same directives, which are cached.
    usual, *variants = record_of(found).scripts
    scripted = Job(source, Scripted(usual, tuple(variants)), target)
    build = outcomes.load(job_key(scripted), cpu_seconds)
    if build is None:
        build = build_job(scripted, outcomes, cpu_seconds, scratch)
        if build.library:  # A failure may be the disk's, which the Builder has yet to rule out.
            build = outcomes.store(job_key(scripted), build, cpu_seconds, scratch)
    return dataclasses.replace(build, schedule_seconds=seconds, schedule_bytes=peak)


def _build_stock(
    pipeline: hl.Pipeline, source: Dumped, stock: Stock, target: hl.Target, library: Path
) -> Build:
    if source.estimates:
        write_estimates(pipeline, read(pipeline, source.estimates))
    hl.load_plugin(str(plugin_of(stock.name)))
    start = cpu_time()
    pipeline.apply_autoscheduler(target, hl.AutoschedulerParams(stock.name, dict(stock.params)))
    seconds = cpu_time() - start
    return dataclasses.replace(_compile(pipeline, target, library), schedule_seconds=seconds)


def _build_reference(
    pipeline: hl.Pipeline, source: Dumped, target: hl.Target, library: Path
) -> Build:
    graph = read(pipeline, source.estimates)
    exact = integer_only(pipeline, graph)
    write_estimates(pipeline, graph)
    try:
        schedule_plainly(pipeline, graph, target)
        build = _compile(pipeline, target, library)
    except hl.HalideError:  # A Func that is read at unbounded coordinates can only be inlined.
        pipeline = restore(source.data)
        write_estimates(pipeline, graph)
        build = _compile(pipeline, target, library)
    return dataclasses.replace(build, integer_only=exact)


def _compile(pipeline: hl.Pipeline, target: hl.Target, library: Path) -> Build:
    code, start = library.with_name("pipeline.o"), cpu_time()
    _compile_object(pipeline, code, abi.ENTRY, target)
    seconds = cpu_time() - start
    link([code], library, target)
    return Build("ok", library, compile_seconds=seconds)


def _compile_object(pipeline: hl.Pipeline, path: Path, entry: str, target: hl.Target) -> None:
    pipeline.compile_to_object(str(path), pipeline.infer_arguments(), entry, target)
