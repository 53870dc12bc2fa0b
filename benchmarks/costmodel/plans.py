"""Plans of one pipeline to time, most of them near what the search would choose."""

from __future__ import annotations

import random
from dataclasses import replace
from typing import Any, NamedTuple

import halide as hl

from autoschedule import rules
from autoschedule.analysis.dag import StageDag
from autoschedule.analysis.inference import Analysis
from autoschedule.devices.device import Device
from autoschedule.devices.weights import Weights
from autoschedule.errors import ScheduleError
from autoschedule.frontend.copies import restore
from autoschedule.frontend.read import as_pipeline, read
from autoschedule.frontend.targets import resolve
from autoschedule.ir.script import Script
from autoschedule.plan.options import Options
from autoschedule.plan.plan import Plan
from autoschedule.rewriting import best_solution, graph_of, script_of
from autoschedule.scheduler import Solution, realize
from autoschedule.search.descent import Tiler
from autoschedule.search.grouping import Grouping
from autoschedule.search.planner import search
from autoschedule.search.sampling import regrouped, retile
from benchmarks.patterns import HELD_OUT, PATTERNS
from benchmarks.patterns.products import PRODUCTS
from benchmarks.pytorch.halide_jobs import JOBS
from benchmarks.pytorch.halide_unseen import UNSEEN
from fuzz.generator import generate
from pipelines import SUITE

_SLOWEST = 4  # times the search's own Plan, as predicted
_CONTENDING = 1.25
_RIVALS = 5
_EXPONENTS = ("overlap", "hiding", "warp_hiding")  # which shaking could overflow
_LONGEST_US = 5_000
_CODE_A_PLAN = 2_000  # expression nodes; larger pipelines get fewer Plans


_FITTED_SEEDS = {1000: 48, 3000: 22, 4000: 44, 6000: 24, 7000: 36, 8000: 80}  # from each, so many
FITTED = [*SUITE, *(name for name in PATTERNS if name not in HELD_OUT)]
FITTED += [f"job/{name}" for name in JOBS if name != "median5"]  # Its reference takes minutes.
FITTED += [f"product/{name}" for name in PRODUCTS]
FITTED += [f"random/{first + n}" for first, count in _FITTED_SEEDS.items() for n in range(count)]
UNFITTED = [*HELD_OUT, *(f"random/{seed}" for seed in (*range(8080, 8115), *range(9000, 9100)))]
_RANDOM_POINTS = 2**23  # a Func, which is enough to keep a large GPU busy


def pipeline_named(name: str) -> hl.Pipeline:
    """One of the suite or the patterns, or job/<name>, product/<name> or random/<seed>."""
    if name.startswith("product/"):
        return as_pipeline(PRODUCTS[name.removeprefix("product/")]())
    if name.startswith("job/"):
        job = (JOBS | UNSEEN)[name.removeprefix("job/")](1)
        for buffer, shape in ((job.output, job.shape), *job.inputs):
            buffer.set_estimates([(0, extent) for extent in reversed(shape)])
        return as_pipeline(job.output)
    if name in PATTERNS:
        return as_pipeline(PATTERNS[name]())
    if name in SUITE:
        return as_pipeline(SUITE[name].build())
    return generate(int(name.removeprefix("random/")), _RANDOM_POINTS).pipeline()


class Sample(NamedTuple):
    plan: Plan
    script: Script
    shapes: tuple[tuple[int, int], ...]  # each kernel's blocks and threads


def sample_plans(dump: bytes, device_name: str, count: int, seed: int) -> list[Sample]:
    """Varied Plans. The search's own comes first."""
    device = replace(resolve("cuda", device_name)[1], raises_registers=True)
    if not (best := _own(dump, device)):
        return []
    analysis, rng = Analysis(graph_of(best)), random.Random(seed)
    rivals = [search(analysis, _distorted(device, rng), Options()) for _ in range(_RIVALS)]
    starts = [best.draft, *rivals]
    ways = rules.factorings(StageDag(analysis, Options(), {}), device)
    for rank in range(max(map(len, ways.values()), default=0)):
        chosen = {stage: options[rank % len(options)] for stage, options in ways.items()}
        grouping = Grouping(
            StageDag(analysis, Options(), {s: w for s, w in chosen.items() if w}), device
        )
        grouping.group()
        starts += [best.draft, grouping.draft]
    tilers = {draft.dag: Tiler(draft.dag, device) for draft in starts}

    code = sum(nest.body.code + 100 for kernel in best.kernels for nest in kernel.nests)
    count = max(int(count * min(_CODE_A_PLAN / code, 1) ** 0.5), 2)
    found: dict[Plan, Solution] = {best.plan: best}
    for solution in (realize(draft, device) for draft in rivals):
        found.setdefault(solution.plan, solution)
    for _ in range(5 * count):
        if len(found) >= count:
            break
        draft = rng.choice(starts).edited()
        tiler = tilers[draft.dag]
        if rng.random() < 0.5:
            draft = regrouped(draft, tiler, rng, rng.randint(1, 4 + len(draft.placements) // 2))
        for root in draft.roots():
            if rng.random() < 0.25:
                tiler.sketched(draft, root)
            retile(draft, tiler, root, rng, rng.choice((0, 1, 2, 3, 4, 6, 9)))
        try:
            solution = realize(draft, device, tiler.builder)
        except ScheduleError:
            continue
        if solution.predicted_us < _SLOWEST * best.predicted_us:
            found.setdefault(solution.plan, solution)
    return [*map(_sample, found.values())]


def sample_contenders(dump: bytes, device_name: str, count: int, seed: int) -> list[Sample]:
    """The search's own Plan, those that it would choose after another fit, and their neighbours.

    A search finds the model's most hopeful errors, which varied Plans seldom show.
    """
    device = replace(resolve("cuda", device_name)[1], raises_registers=True)
    if not (best := _own(dump, device)):
        return []
    analysis, rng, found = Analysis(graph_of(best)), random.Random(seed), {best.plan: best}
    for attempt in range(searches := min(-(-count // 3), count - 1)):
        weights = _shaken(device.weights, rng, 0.2 + 0.5 * attempt / searches)
        solution = realize(search(analysis, replace(device, weights=weights), Options()), device)
        found.setdefault(solution.plan, solution)
    chosen = [(each.draft, Tiler(each.draft.dag, device)) for each in found.values()]
    for start, tiler in rng.choices(chosen, k=20 * count):
        if len(found) < count:
            draft = start.edited()
            for root in draft.roots():
                retile(draft, tiler, root, rng, rng.choice((1, 2)))
            solution = realize(draft, device, tiler.builder)
            if solution.predicted_us < _CONTENDING * best.predicted_us:
                found.setdefault(solution.plan, solution)
    return [*map(_sample, found.values())]


def _own(dump: bytes, device: Device) -> Solution | None:
    """Returns the scheduler's choice, with its rewrites, unless it is not worth timing."""
    pipeline = restore(dump)
    best = best_solution(pipeline, read(pipeline, device=device), device, Options())
    on_host = any(node.on_host for node in best.draft.dag.nodes)  # whose time no model has
    return best if 0 < best.predicted_us <= _LONGEST_US and not on_host else None


def _sample(solution: Solution) -> Sample:
    shapes = tuple((kernel.blocks, kernel.threads) for kernel in solution.kernels)
    return Sample(solution.plan, script_of(solution), shapes)


def _shaken(weights: Weights, rng: random.Random, spread: float) -> Weights:
    factors = {
        name: rng.lognormvariate(0, spread * (name not in _EXPONENTS)) for name in weights.values
    }
    return Weights("shaken", {name: w * factors[name] for name, w in weights.values.items()})


def _distorted(device: Device, rng: random.Random) -> Device:
    """The search's choices for it are those that a somewhat different model would make."""
    rates = ("clock_ghz", "dram_gb_per_s", "l2_gb_per_s", "dram_latency_ns", "launch_us")
    changed: dict[str, Any] = {r: getattr(device, r) * rng.lognormvariate(0, 0.8) for r in rates}
    return replace(device, max_registers=rng.choice((32, 48, 64, 80)), **changed)
