"""Runs the whole search, with a greedy pass for each way of dividing the reductions."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from itertools import islice

from autoschedule import rules
from autoschedule.analysis.dag import StageDag, StageId
from autoschedule.analysis.directions import natural_innermost
from autoschedule.analysis.inference import Analysis
from autoschedule.devices.device import Device
from autoschedule.kernel.draft import Draft
from autoschedule.kernel.memory import peak_bytes
from autoschedule.plan.options import Options
from autoschedule.plan.plan import Factoring
from autoschedule.search.exploring import explore
from autoschedule.search.grouping import Grouping
from autoschedule.search.inlining import crowding, oversized
from autoschedule.search.layers import all_stored, best_ways

_MOST_RETRIES = 6
_MANY_REDUCTIONS, _MANY_FUNCS = 40, 500
_DEAR_LAUNCHES = 12  # A deep network's kernel is refined if it takes as long as so many.
_CLOSE = 1.2  # Groupings within this of the best are refined as well.
_OVERTAKING = 0.95  # A smaller lead is as likely to be the luck of the runner-up's refining.
_RIVALS_LEAD = 0.97
_WITHIN_REACH = 1.4  # A start may cost so many times as much as the best Plan.
_WORTH_RESTARTING = 0.9  # A smaller gain is within the model's error.
_EFFORT = 60_000  # The second look may spend this much of Tiler.effort.
_RENTS = (1e-5, 1e-3, 1e-1)  # These are in microseconds a byte.


def search(analysis: Analysis, device: Device, options: Options) -> Draft:
    inlined = crowding(StageDag(analysis, options, {}), device)
    while True:
        best = _search(analysis, device, options, inlined)
        if not (more := oversized(best, device)):
            return best
        inlined |= more


def rival_without_passes(best: Draft, device: Device) -> Draft | None:
    """Returns what a search without lowering passes finds, if with them that beats `best`.

    The passes make the first, small moves look better, which can lead the search astray.
    """
    plain = search(best.dag.analysis, replace(device, raises_registers=False), best.dag.options)
    ours, rival = (Grouping(draft.dag, device) for draft in (best, plain))
    ours.resume(best)
    rival.resume(plain)
    rival.polish()
    return rival.draft if rival.objective < _RIVALS_LEAD * ours.objective else None


def is_deep_network(dag: StageDag) -> bool:
    """Tests for a pipeline that takes so long to group that the search does so just once."""
    reductions = sum(not (node.is_pure or node.plain) for node in dag.nodes)
    return reductions > _MANY_REDUCTIONS and len(dag.nodes) > _MANY_FUNCS


def _search(analysis: Analysis, device: Device, options: Options, inlined: set[int]) -> Draft:
    def grouped(
        factorings: dict[StageId, Factoring], rent: float = 0, *, as_spelled: bool = False
    ) -> Grouping:
        used = {stage: factoring for stage, factoring in factorings.items() if factoring}
        grouping = Grouping(StageDag(analysis, options, used, inlined), device, rent)
        if is_huge:
            grouping.draft.placements = all_stored(grouping.draft.dag)
        if as_spelled:
            grouping.draft.innermost.clear()
        grouping.group()
        return grouping

    dag = StageDag(analysis, options, {}, inlined)
    is_huge = is_deep_network(dag)
    ways = rules.factorings(dag, device)
    factorings = best_ways(dag, ways, device) if is_huge else {s: w[0] for s, w in ways.items()}
    tried = [grouped(factorings)]
    # Reductions of one shape change together, as those of a softmax must to share a kernel.
    alike = defaultdict(list)
    for stage, each in ways.items():
        alike[tuple(each)].append(stage)
    retries = [(stages, way) for each, stages in alike.items() for way in each[1:]]
    for stages, way in retries[: 0 if is_huge else _MOST_RETRIES]:
        changed = factorings | dict.fromkeys(stages, way)
        tried.append(grouped(changed))
        if tried[-1].objective < min(grouping.objective for grouping in tried[:-1]):
            factorings = changed
    # The layout that suits a Func in device memory may not suit it in a block.
    front = min(tried, key=lambda grouping: grouping.objective)
    if natural_innermost(front.draft.dag) and not is_huge:
        tried.append(grouped(factorings, as_spelled=True))
    tried.sort(key=lambda grouping: grouping.objective)
    leaders = [each for each in tried[:2] if each.objective <= _CLOSE * tried[0].objective]
    for grouping in leaders:
        grouping.refine(_DEAR_LAUNCHES * device.launch_us if is_huge else math.inf)
    leader = leaders[-1 if leaders[-1].objective < _OVERTAKING * leaders[0].objective else 0]
    left = _EFFORT - sum(grouping.effort for grouping in tried)
    rivals = [each for each in tried if each is not leader]
    best = (leader if is_huge else _second_look(leader, rivals, left)).draft
    for rent in _RENTS:
        if peak_bytes(best) > device.memory_bytes:
            grouping = grouped(best.dag.factorings, rent)
            grouping.refine()
            best = min(best, grouping.draft, key=peak_bytes)
    return best


def _second_look(leader: Grouping, rivals: list[Grouping], effort: float) -> Grouping:
    """Tries the plain starts, and spends the `effort` on the best groupings in turn."""
    for placements in islice(rules.starts(leader.draft.dag), 1, None):
        if plain := leader.restarted(placements, _WITHIN_REACH * leader.objective):
            plain.refine()
            leader = plain if plain.objective < _WORTH_RESTARTING * leader.objective else leader
    best = leader
    for grouping in (leader, *rivals):
        if effort > 0 and grouping.objective < _WITHIN_REACH * best.objective:
            before = grouping.effort
            if grouping is not leader:
                grouping.refine()
            explore(grouping, effort)
            effort -= grouping.effort - before
            best = grouping if grouping.objective < _OVERTAKING * best.objective else best
    return best
