"""One pipeline under one Plan: schedule it, run it in every scenario, compare it with the CPU."""

from __future__ import annotations

import functools
import random
import re
import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import halide as hl
import numpy as np

from autoschedule.analysis.dag import StageDag
from autoschedule.analysis.inference import Analysis
from autoschedule.backends.backend import CUDA, OPENCL
from autoschedule.codegen.apply import apply_script, apply_variant
from autoschedule.codegen.verifier import directives, joined_outputs
from autoschedule.devices.device import Device
from autoschedule.errors import ScheduleError
from autoschedule.frontend.read import read_quietly
from autoschedule.frontend.targets import resolve
from autoschedule.ir.graph import Graph
from autoschedule.ir.script import (
    FuncRef,
    Option,
    Script,
    has_many_launches,
    needs_passes,
    rewrites_of,
)
from autoschedule.plan.options import Options
from autoschedule.recording import make_record
from autoschedule.rewrite.graft import with_variants
from autoschedule.rewrite.steps import add_passes, shorten_build
from autoschedule.rewriting import best_solution, graph_of, pinned_solution, script_of
from autoschedule.scheduler import Solution, no_collections, realize, realize_plan
from autoschedule.search.sampling import random_plan
from autoschedule.shaders import mend
from autoschedule.streamlining import expected_sizes
from fuzz import picture
from fuzz.draft import SCENARIOS
from fuzz.dry_run import DryProgram
from fuzz.edits import edits_for
from fuzz.generator import Case, generate
from fuzz.launches import launches, native_output_to
from fuzz.program import Placed, Program
from fuzz.respelling import Respelling

_LONG_COMPILE, _STALL = 10, 20  # CPU seconds, and times what a plain schedule takes
_MOST_LOGGED = 64  # With more kernels, a build that logs its launches is always a long one.
_OCLGRIND_WORK = 60_000  # it interprets, so larger scenarios are left out
_OCLGRIND_FINDING = re.compile(
    r"^(Invalid (read|write)|.*data race|Work-group divergence|Unaligned|OCLGRIND FATAL).*", re.M
)
_Pins: TypeAlias = tuple[tuple[str, int], ...]  # Each is a Param's name and value.


@dataclass(frozen=True)
class Settings:
    target: str
    device: str
    oclgrind: bool = False
    dry_run: bool = False
    respelled: bool = False  # another spelling of each pipeline must give the first one's values


class Verdict(NamedTuple):
    outcome: str  # "passed", or the kind of failure
    detail: str = ""
    moves: tuple[str, ...] = ()  # what the schedule used
    runs: int = 0


class _Variant(NamedTuple):
    script: Script
    pins: _Pins
    kernels: int


class _Scenario(NamedTuple):
    name: str
    values: dict[str, Any]
    like: list[Placed]
    expected: list[np.ndarray]


def resolved(settings: Settings) -> tuple[hl.Target, Device]:
    """Oclgrind is right where PoCL is not, so it gets the barriers that CUDA would."""
    target, device = resolve(settings.target, settings.device)
    device = replace(device, raises_registers=device.backend is CUDA)
    return target, replace(device, skips_barriers=True) if settings.oclgrind else device


def solution_for(
    case: Case, pipeline: hl.Pipeline, settings: Settings, plan: int
) -> tuple[Graph, Solution]:
    """Plan 0 is the scheduler's choice. The others are random legal ones, after its rewrites."""
    _, device = resolved(settings)
    # Oclgrind takes float atomics for races.
    options = Options(deterministic=settings.oclgrind, strict_float=case.draft.is_strict)
    with warnings.catch_warnings(action="ignore"), no_collections():
        graph = read_quietly(pipeline, device=device)
        best = best_solution(pipeline, graph, device, options)
    if not plan:
        return graph, best
    # Our passes serve CUDA, but most of what they do can be tested on OpenCL.
    device = replace(device, raises_registers=device.backend in (CUDA, OPENCL))
    chosen = random_plan(graph_of(best), device, options, random.Random(f"{case.seed} {plan}"))
    found = realize_plan(graph_of(best), device, options, chosen)
    if device.skips_barriers:
        return graph, found
    # A streamlined kernel has its barriers in a branch, which this driver gets wrong.
    draft = found.draft.edited()
    for root in (kernel.root.stage for kernel in found.kernels if kernel.shared):
        draft.stages[root] = draft.stage(root)._replace(streamlined=False)
    return graph, realize(draft, device)


def case_for(seed: int, respelled: bool) -> Case:
    case = generate(seed)
    return Respelling(case, edits_for(case)).case if respelled else case


def run_trial(settings: Settings, seed: int, plan: int, log: Path) -> Verdict:
    """`log` exists only while the scheduled pipeline runs, or if that ends the process."""
    (target, device), case = resolved(settings), case_for(seed, settings.respelled)
    pipeline, target = case.pipeline(), case.target(target)
    try:
        graph, solution = solution_for(case, pipeline, settings, plan)
        # Our picture of a dry run is that of one schedule.
        is_alone = plan or settings.dry_run
        variants = [] if is_alone else _pinned(pipeline, graph, target, device, solution)
        names = _scheduled(pipeline, graph, script_of(solution), variants)
    except ScheduleError as error:
        return Verdict("refused", str(error))

    scripts = [script_of(solution), *(variant.script for variant in variants)]
    moves = tuple(sorted({move for script in scripts for move in _moves(script)}))
    target = target.with_feature(hl.TargetFeature.NoBoundsQuery)  # quicker to compile
    kernels = len(solution.kernels) + sum(variant.kernels for variant in variants)
    if target.has_feature(hl.TargetFeature.OpenCL) and kernels <= _MOST_LOGGED:
        target = target.with_feature(hl.TargetFeature.Debug)
    if any(map(needs_passes, scripts)):
        add_passes(pipeline, target, expected_sizes(graph))
    if has_many_launches(scripts):
        shorten_build(pipeline)
    mend(pipeline, target.to_string())
    compiler = DryProgram if settings.dry_run else Program
    try:
        program, seconds = _timed(compiler, pipeline, target)
    except hl.HalideError as error:
        return Verdict("does not compile", str(error), moves)
    if seconds > _LONG_COMPILE and target.has_feature(hl.TargetFeature.Debug):
        # The log of launches multiplies the host's code, and no user's build has it.
        target = target.without_feature(hl.TargetFeature.Debug)
        seconds = _timed(compiler, pipeline, target)[1]
    if seconds > _LONG_COMPILE:
        stages = sum(len(func.stages) for func in graph.funcs)
        growth = max(kernels / stages, 1)  # A rewrite may add dozens of kernels.
        nodes = StageDag(Analysis(graph), Options(), {}).nodes
        on_cpu = {n.func.alias or n.func.label for n in nodes if n.on_host}
        with suppress(hl.HalideError):  # a plain kernel may take too many buffers
            usual = _timed(compiler, case_for(seed, settings.respelled).plainly(on_cpu), target)[1]
            if seconds > _STALL * usual * growth:
                return Verdict("stalls", f"{seconds:.0f} s to compile, against {usual:.1f}", moves)
    pins = tuple(pin for variant in variants for pin in variant.pins)
    scenarios = _scenarios(seed, settings.oclgrind, settings.respelled, pins)
    for scenario in scenarios:
        if isinstance(program, DryProgram):
            fault = _dry_fault(program, scenario, device, solution, names)
        else:
            fault = _fault(program, scenario, device, log)
        if fault:
            return Verdict(fault[0], f"{scenario.name}: {fault[1]}", moves)
    return Verdict("passed", "", moves, len(scenarios))


def _pinned(
    pipeline: hl.Pipeline, graph: Graph, target: hl.Target, device: Device, usual: Solution
) -> list[_Variant]:
    """Lists the variant for small Params, if schedule() would make one."""
    if joined_outputs(usual.script)[0]:
        return []
    options = replace(usual.draft.dag.options, separate_outputs=True)
    with no_collections():
        if not (found := pinned_solution(pipeline, graph, device, options, usual)):
            return []
    record = make_record(pipeline, graph, target, device, found[0], "", found[1])
    pins = ((graph.params[each.symbol.owner].name, int(each.value)) for each in found[1])
    return [_Variant(record.script, tuple(pins), len(found[0].kernels))]


def _scheduled(
    pipeline: hl.Pipeline, graph: Graph, script: Script, variants: Sequence[_Variant]
) -> dict[FuncRef, str]:
    """Schedules the pipeline, and returns Halide's name for each Func of the usual schedule."""
    names: dict[FuncRef, str] = {}
    with_variants(
        pipeline,
        lambda whole: names.update(apply_script(script, graph, whole, rehearse=False)),
        [functools.partial(apply_variant, each.script, graph, None) for each in variants],
    )
    return names


def _timed(
    compiler: type[Program | DryProgram], pipeline: hl.Pipeline, target: hl.Target
) -> tuple[Program | DryProgram, float]:
    start = time.process_time()
    return compiler(pipeline, target), time.process_time() - start


@functools.lru_cache(maxsize=1)  # a seed's Plans run one after another
def _scenarios(seed: int, oclgrind: bool, respelled: bool, pins: _Pins) -> list[_Scenario]:
    """A scenario whose Params are not at the `pins` comes a second time with them there."""
    case = case_for(seed, respelled)
    # The original gives the values. A respelling may ask for other parts of the inputs.
    cpus = [generate(seed).on_cpu(), case.on_cpu()] if respelled else [case.on_cpu()]
    cpus += [generate(seed, is_eager=True).on_cpu()] if case.draft.has_guards else []
    scenarios = []
    for index, name in enumerate(SCENARIOS):
        if not oclgrind or case.draft.work[index] <= _OCLGRIND_WORK:
            values, like = case.data(index, *cpus)
            scenarios.append(_Scenario(name, values, like, cpus[0].run(values, like)))
            if any(values[param] != value for param, value in pins):
                with suppress(hl.HalideError):  # A Param may be a size that the outputs must have.
                    values, like = case.data(index, *cpus, pins=pins)
                    expected = cpus[0].run(values, like)
                    scenarios.append(_Scenario(f"{name}, pinned", values, like, expected))
    return scenarios


def _dry_fault(
    program: DryProgram,
    scenario: _Scenario,
    device: Device,
    solution: Solution,
    names: Mapping[FuncRef, str],
) -> tuple[str, str] | None:
    try:
        asked = program.run(scenario.values, scenario.like)
    except hl.HalideError as error:
        return "does not run", str(error)
    if 0 in asked.allocations:
        return "does not run", "Halide would abort on an empty buffer"
    for launch in asked.launches:
        if not launch.fits(device):
            return "past a limit", str(launch)
    differences = [*picture.launch_differences(solution, names, asked)]
    if scenario.name == SCENARIOS[0]:
        differences += picture.memory_differences(solution, asked)
        differences += picture.array_differences(solution, program.arrays)
    return ("misjudged", differences[0]) if differences else None


def _fault(
    program: Program, scenario: _Scenario, device: Device, log: Path
) -> tuple[str, str] | None:
    try:
        with native_output_to(log):
            outputs = program.run(scenario.values, scenario.like)
    except hl.HalideError as error:
        return "does not run", str(error)
    finally:
        printed = log.read_text(errors="replace")
        log.unlink()
    if finding := _OCLGRIND_FINDING.search(printed):
        return "bad access", finding[0]
    for launch in launches(printed):
        if not launch.fits(device):
            return "past a limit", str(launch)
    for index, (output, expected) in enumerate(zip(outputs, scenario.expected, strict=True)):
        if len(wrong := np.argwhere(output != expected)):
            first = tuple(wrong[0].tolist())
            return "wrong", (
                f"{len(wrong)} points of output {index} {output.shape}, first at {first}: "
                f"{output[first]}, not {expected[first]}"
            )
    return None


def _moves(script: Script) -> set[str]:
    moves = {f"rewrite {step.kind}" for step in rewrites_of(script)}
    moves |= {"lowering pass"} if needs_passes(script) else set()
    for directive in directives(script):
        options = [argument.name for argument in directive.args if isinstance(argument, Option)]
        moves |= {directive.verb, *options, *(["specialize"] if directive.when else [])}
    return moves
