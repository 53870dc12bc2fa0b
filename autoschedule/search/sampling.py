"""Makes random legal Plans, for testing and for fitting the model."""

from __future__ import annotations

import random

from autoschedule import rules
from autoschedule.analysis.dag import StageDag, StageId
from autoschedule.analysis.inference import Analysis
from autoschedule.devices.device import Device
from autoschedule.ir.graph import Graph
from autoschedule.kernel.draft import Draft
from autoschedule.kernel.groups import kernels_around
from autoschedule.kernel.memory import stores_too_much
from autoschedule.plan.options import Options
from autoschedule.plan.plan import Plan
from autoschedule.search.descent import Tiler
from autoschedule.search.grouping import Grouping
from autoschedule.search.planner import search


def random_plan(graph: Graph, device: Device, options: Options, rng: random.Random) -> Plan:
    analysis = Analysis(graph)
    inlined = search(analysis, device, options).dag.inlined
    ways = rules.factorings(StageDag(analysis, options, {}, inlined), device)
    used = {stage: way for stage, each in ways.items() if (way := rng.choice(each))}
    dag = StageDag(analysis, options, used, inlined)
    grouping, tiler = Grouping(dag, device), Tiler(dag, device)
    grouping.group()
    draft = regrouped(grouping.draft, tiler, rng, 2 * len(dag.nodes))
    for root in draft.roots():
        retile(draft, tiler, root, rng, rng.randrange(8))
    return draft.plan()


def regrouped(draft: Draft, tiler: Tiler, rng: random.Random, attempts: int) -> Draft:
    """Makes random changes of placement or layout, and keeps those that are legal."""
    for _ in range(attempts):
        node = rng.choice(draft.dag.nodes)
        if options := [*rules.moves(draft, node, True), *rules.region_moves(draft, node)]:
            changed = draft.edited(move := rng.choice(options))
            roots = kernels_around(draft.dag, changed.placements, move.funcs)
            if not stores_too_much(draft.dag, move, tiler.device):
                is_legal = all(tiler.sketched(changed, root).kernel for root in roots)
                draft = changed if is_legal else draft
    return draft


def retile(draft: Draft, tiler: Tiler, root: StageId, rng: random.Random, steps: int) -> None:
    """Walks one kernel's tiles at random, through legal ones only."""
    kernel = tiler.present(draft, root).kernel
    for _ in range(steps):
        if kernel and (options := list(rules.steps(draft, kernel, tiler.device))):
            step = rng.choice(options)
            if found := tiler.evaluated(draft, kernel.group, step).kernel:
                kernel = found
                draft.stages.update(step)
