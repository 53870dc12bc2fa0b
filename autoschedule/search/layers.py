"""Chooses how to divide the reductions of a deep network, by scheduling one layer of each shape."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping

from autoschedule import rules
from autoschedule.analysis.dag import Node, StageDag, StageId
from autoschedule.devices.device import Device
from autoschedule.plan.plan import Factoring, Placement
from autoschedule.search.grouping import Grouping


def all_stored(dag: StageDag) -> list[Placement]:
    """Gives the start with pure Funcs stored. The usual one inlines whole chains of residuals."""
    return [*rules.starts(dag)][:2][-1]


def best_ways(
    dag: StageDag, ways: Mapping[StageId, list[Factoring]], device: Device
) -> dict[StageId, Factoring]:
    """Picks one of the ways for each reduction of a `dag` that has no factorings.

    A layer's neighbours stay stored while it is tried, so each trial is small.
    """
    own = {node.id: node for node in dag.nodes}
    alike: dict[Hashable, list[StageId]] = defaultdict(list)
    for (func, index), each in ways.items():
        alike[own[func].loop_extents[index], *each].append((func, index))
    samples = [stages[0] for stages in alike.values() if len(ways[stages[0]]) > 1]
    times: dict[StageId, dict[Factoring, float]] = defaultdict(dict)
    for rank in range(max((len(ways[stage]) for stage in samples), default=0)):
        tried = {stage: ways[stage][rank] for stage in samples if rank < len(ways[stage])}
        used = {stage: way for stage, way in tried.items() if way}
        divided = StageDag(dag.analysis, dag.options, used, dag.inlined)
        for stage, way in tried.items():
            times[stage][way] = _time_alone(divided, stage[0], device)
    chosen: dict[StageId, Factoring] = {}
    for stages in alike.values():
        known = times.get(stages[0], {ways[stages[0]][0]: 0.0})
        chosen |= dict.fromkeys(stages, min(known, key=known.__getitem__))
    return chosen


def _time_alone(dag: StageDag, func: int, device: Device) -> float:
    grouping = Grouping(dag, device)
    grouping.draft.placements = all_stored(dag)
    grouping.group_only([node for node in dag.nodes if _origin(node).id == func])
    grouping.polish()
    return grouping.objective


def _origin(node: Node) -> Node:
    """Returns the Func of which the Node is a partial result or a wrapper, or else the Node."""
    return _origin(node.parent) if node.parent else node
