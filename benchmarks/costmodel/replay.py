"""A record of Plans that were timed on an H100, read again by today's model."""

from __future__ import annotations

import itertools
import json
import lzma
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from autoschedule.errors import ScheduleError
from autoschedule.frontend.read import read
from autoschedule.frontend.targets import resolve
from autoschedule.ir.graph import Graph
from autoschedule.model.analysis import Analysis
from autoschedule.model.assembly import Assembler
from autoschedule.model.body import IllegalError
from autoschedule.model.choices import Choices
from autoschedule.model.cost import cost_of
from autoschedule.model.demand import Demand, demand_of
from autoschedule.model.options import Options
from autoschedule.model.plan_text import from_json
from autoschedule.model.program import Program
from autoschedule.model.weights import WEIGHTS, Weights
from benchmarks.costmodel.plans import pipeline_named

VERSION = 1
RECORD = Path(__file__).parents[1] / "data" / "h100.jsonl.xz"
UNSEEN = RECORD.with_name("h100-unseen.jsonl.xz")  # other pipelines, kept out of every fit
CONTENDERS = RECORD.with_name("h100-contenders.jsonl.xz")  # other Plans of RECORD's pipelines
DEVICE = resolve("cuda", "h100")[1]
FEWEST = 10  # Plans of a pipeline that are worth ranking


class TimedKernel(NamedTuple):
    demand: Demand
    us: float  # 0 if it never ran
    registers: int
    local_bytes: int


class Timed(NamedTuple):
    pipeline: str
    us: float
    kernels: tuple[TimedKernel, ...]

    def predicted(self, weights: Weights) -> float:
        return sum(cost_of(kernel.demand, DEVICE, weights).us for kernel in self.kernels)

    def price(self, weights: Weights) -> float:
        """What the search chooses by."""
        costs = (cost_of(kernel.demand, DEVICE, weights) for kernel in self.kernels)
        return sum(cost.us * (1 + cost.caution) for cost in costs)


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
    return [
        timed
        for name, group in itertools.groupby(lines, lambda line: line["pipeline"])
        for timed in replayed(read(pipeline_named(name), device=DEVICE), group)
    ]


def replayed(graph: Graph, lines: Iterable[dict[str, Any]]) -> Iterator[Timed]:
    """Leaves out the Plans that are no longer legal."""
    analysis, assemblers = Analysis(graph), {}
    for line in lines:
        plan = from_json(line["plan"])
        if plan.factorings not in assemblers:
            program = Program(analysis, Options(), dict(plan.factorings), plan.inlined)
            assemblers[plan.factorings] = Assembler(program, DEVICE)
        assembler = assemblers[plan.factorings]
        choices = Choices.of(assembler.program, plan)
        try:
            kernels = [assembler.kernel(choices, root) for root in choices.roots()]
        except IllegalError:
            continue
        demands = [demand_of(choices.program, kernel, DEVICE) for kernel in kernels]
        found = [
            TimedKernel(
                demand, *((launch[0], *launch[-2:]) if launch and demand.blocks else [0] * 3)
            )
            for demand, launch in zip(demands, line["kernels"], strict=True)
        ]
        yield Timed(line["pipeline"], line["us"], tuple(found))


def quality(
    plans: Sequence[Timed], weights_for: Callable[[str], Weights] = lambda _: WEIGHTS
) -> Quality:
    correlations, ratios = [], []
    for name, group in itertools.groupby(plans, lambda plan: plan.pipeline):
        timed, weights = list(group), weights_for(name)
        if len(timed) >= FEWEST:
            pairs = np.array([(plan.predicted(weights), plan.us) for plan in timed])
            ranks = pairs.argsort(axis=0).argsort(axis=0)
            correlations.append(float(statistics.correlation(*ranks.T.tolist())))
            first = min(timed, key=lambda plan: plan.price(weights))
            ratios.append(first.us / pairs[:, 1].min())
    return Quality(statistics.mean(correlations), statistics.geometric_mean(ratios))
