"""A record of Plans that were timed on an H100, read again by today's model."""

from __future__ import annotations

import itertools
import json
import lzma
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from autoschedule.analysis.dag import StageDag
from autoschedule.analysis.inference import Analysis
from autoschedule.cost.features import Features, features_of
from autoschedule.cost.time import cost_of
from autoschedule.devices.device import Device
from autoschedule.devices.weights import Weights
from autoschedule.errors import IllegalError, ScheduleError
from autoschedule.frontend.read import read
from autoschedule.frontend.targets import resolve
from autoschedule.ir.graph import Graph
from autoschedule.ir.script import FuncRef, Rewrite
from autoschedule.kernel.build import KernelBuilder
from autoschedule.kernel.draft import Draft
from autoschedule.plan.options import Options
from autoschedule.plan.text import from_json
from autoschedule.rewrite.steps import graph_after
from benchmarks.costmodel.plans import pipeline_named

VERSION = 1
RECORD = Path(__file__).parents[1] / "data" / "h100.jsonl.xz"
UNSEEN = RECORD.with_name("h100-unseen.jsonl.xz")  # other pipelines, kept out of every fit
CONTENDERS = RECORD.with_name("h100-contenders.jsonl.xz")  # other Plans of RECORD's pipelines
ON_AN_H200 = RECORD.with_name("h200-contenders.jsonl.xz")  # with rewrites and raised register caps
STREAMLINED = RECORD.with_name("h100-streamlined.jsonl.xz")  # with every lowering pass
DEVICE = replace(resolve("cuda", "h100")[1], raises_registers=True)
FEWEST = 10  # Plans of a pipeline that are worth ranking


class TimedKernel(NamedTuple):
    features: Features
    us: float  # 0 if it never ran
    registers: int
    local_bytes: int


class Timed(NamedTuple):
    pipeline: str
    us: float
    kernels: tuple[TimedKernel, ...]
    dram_gb_per_s: float = DEVICE.dram_gb_per_s  # An H200 is an H100 with faster memory.

    def predicted(self, device: Device) -> float:
        device = replace(device, dram_gb_per_s=self.dram_gb_per_s)
        return sum(cost_of(kernel.features, device).us for kernel in self.kernels)

    def objective(self, device: Device) -> float:
        """The search chooses by this."""
        device = replace(device, dram_gb_per_s=self.dram_gb_per_s)
        costs = (cost_of(kernel.features, device) for kernel in self.kernels)
        return sum(cost.us * (1 + cost.penalty) for cost in costs)


class Quality(NamedTuple):
    rank_correlation: float  # Spearman's within a pipeline, averaged
    first_choice: float  # its time over the best Plan's, as a geometric mean


def lines_of(path: Path) -> list[dict[str, Any]]:
    """What benchmarks.costmodel.record wrote, compressed or not."""
    data = path.read_bytes()
    texts = (lzma.decompress(data) if path.suffix == ".xz" else data).splitlines()
    lines = [json.loads(text) for text in texts]
    if any(line.get("version") != VERSION for line in lines):
        raise ScheduleError(f"{path} is not a version {VERSION} record; record it again")
    return lines


def load(path: Path) -> list[Timed]:
    lines = [line for line in lines_of(path) if "fault" not in line]
    groups = itertools.groupby(lines, lambda line: (line["pipeline"], line.get("rewrites", ())))
    return [timed for key, group in groups for timed in replayed(graph_named(*key), group)]


def graph_named(name: str, rewrites: Iterable[Any] = ()) -> Graph:
    steps = [
        Rewrite(kind, tuple(FuncRef(*func) for func in funcs), stage, tuple(sizes))
        for kind, funcs, stage, sizes in rewrites
    ]
    pipeline = pipeline_named(name)
    return graph_after(pipeline, steps, read(pipeline, device=DEVICE), DEVICE)


def replayed(graph: Graph, lines: Iterable[dict[str, Any]]) -> Iterator[Timed]:
    """Leaves out the Plans that are no longer legal, or no longer give the same kernels."""
    analysis, builders = Analysis(graph), {}
    for line in lines:
        plan = from_json(line["plan"])
        if plan.factorings not in builders:
            dag = StageDag(analysis, Options(), dict(plan.factorings), plan.inlined)
            builders[plan.factorings] = KernelBuilder(dag, DEVICE)
        builder = builders[plan.factorings]
        draft = Draft.of(builder.dag, plan)
        try:
            kernels = [builder.kernel(draft, root) for root in draft.roots()]
        except IllegalError:
            continue
        if len(kernels) != len(line["kernels"]):
            continue
        found_features = [features_of(draft.dag, kernel, DEVICE) for kernel in kernels]
        found = [
            TimedKernel(
                features, *((launch[0], *launch[-2:]) if launch and features.blocks else [0] * 3)
            )
            for features, launch in zip(found_features, line["kernels"], strict=True)
        ]
        rate = line.get("dram_gb_per_s", DEVICE.dram_gb_per_s)
        yield Timed(line["pipeline"], line["us"], tuple(found), rate)


def quality(
    plans: Sequence[Timed], weights_for: Callable[[str], Weights] = lambda _: DEVICE.weights
) -> Quality:
    correlations, ratios = [], []
    for name, group in itertools.groupby(plans, lambda plan: plan.pipeline):
        timed, device = list(group), replace(DEVICE, weights=weights_for(name))
        if len(timed) >= FEWEST:
            pairs = np.array([(plan.predicted(device), plan.us) for plan in timed])
            ranks = pairs.argsort(axis=0).argsort(axis=0)
            correlations.append(float(statistics.correlation(*ranks.T.tolist())))
            first = min(timed, key=lambda plan: plan.objective(device))
            ratios.append(first.us / pairs[:, 1].min())
    return Quality(statistics.mean(correlations), statistics.geometric_mean(ratios))
