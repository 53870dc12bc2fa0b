"""Runs the whole search, with a greedy pass for each way of dividing the reductions."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

from autoschedule import rules
from autoschedule.analysis.dag import Node, StageDag, StageId
from autoschedule.analysis.directions import natural_innermost
from autoschedule.analysis.inference import Analysis
from autoschedule.cost.lower_bound import lower_bound
from autoschedule.devices.device import Device
from autoschedule.kernel.draft import Draft
from autoschedule.kernel.memory import peak_bytes
from autoschedule.plan.options import Options
from autoschedule.plan.plan import FUSED, Factoring, Placement
from autoschedule.search.exploring import explore
from autoschedule.search.grouping import Grouping
from autoschedule.search.inlining import crowding, oversized
from autoschedule.search.layers import all_stored, best_ways

_MOST_RETRIES = 6
_MANY_REDUCTIONS, _MANY_FUNCS = 40, 500
_DEAR_LAUNCHES = 12  # A deep network's kernel is refined if it takes as long as so many.
_CLOSE = 1.2  # Groupings within this of the best are refined as well.
_WORTH_REFINING = 1.6  # A start from stored Funcs has more to undo.
_OVERTAKING = 0.95  # A smaller lead is as likely to be the luck of the runner-up's refining.
_RIVALS_LEAD = 0.97
_WITHIN_REACH = 1.4  # A start may cost so many times as much as the best Plan.
_WORTH_RESTARTING = 0.9  # A smaller gain is within the model's error.
_EFFORT = 60_000  # The second look may spend this much of Tiler.effort.
_RIVALS_EFFORT = 25_000
_WORTH_RECONSIDERING = 2  # Kernels that take under so many launches each have little to gain.
_NEAR_BOUND = 1.6
_RENTS = (1e-5, 1e-3, 1e-1)  # These are in microseconds a byte.


def search(analysis: Analysis, device: Device, options: Options) -> Draft:
    return Search(analysis, device, options).thorough()


def is_deep_network(dag: StageDag) -> bool:
    """Tests for a pipeline that takes so long to group that the search does so just once."""
    reductions = sum(not (node.is_pure or node.plain) for node in dag.nodes)
    return reductions > _MANY_REDUCTIONS and len(dag.nodes) > _MANY_FUNCS


class Search:
    """`draft` is from a first look, which is enough to tell whether a rewrite pays."""

    def __init__(self, analysis: Analysis, device: Device, options: Options) -> None:
        self._analysis, self._device, self._options = analysis, device, options
        self._inlined = crowding(StageDag(analysis, options, {}), device)
        self._made: list[Grouping] = []
        self._start()

    @property
    def effort(self) -> float:
        return sum(grouping.effort for grouping in self._made)

    def thorough(self) -> Draft:
        """Returns the best Draft after a second look."""
        if self._is_huge:
            return self.draft
        best = self._fitted(_second_look(self._leader, self._rivals, self._effort_left).draft)
        if more := oversized(best, self._device):
            self._inlined |= more
            self._start()
            return self.thorough()
        return self._without_passes(best) or best

    def _start(self) -> None:
        while True:
            tried = self._groupings()
            leaders = [each for each in tried[:2] if each.objective <= _CLOSE * tried[0].objective]
            dear_us = _DEAR_LAUNCHES * self._device.launch_us if self._is_huge else math.inf
            for grouping in leaders:
                grouping.refine(dear_us)
            overtakes = leaders[-1].objective < _OVERTAKING * leaders[0].objective
            self._leader = leaders[-1 if overtakes else 0]
            self._rivals = [each for each in tried if each is not self._leader]
            self._effort_left = _EFFORT - sum(grouping.effort for grouping in tried)
            self.draft = self._fitted(self._leader.draft.edited())
            if not (more := oversized(self.draft, self._device)):
                return
            self._inlined |= more

    def _groupings(self) -> list[Grouping]:
        """Returns a greedy grouping for each way of dividing the reductions, the best first."""
        dag = StageDag(self._analysis, self._options, {}, self._inlined)
        self._is_huge = is_huge = is_deep_network(dag)
        ways = rules.factorings(dag, self._device)
        first = {stage: each[0] for stage, each in ways.items()}
        factorings = best_ways(dag, ways, self._device) if is_huge else first
        tried = [self._grouped(factorings, self._device)]
        # Reductions of one shape change together, as those of a softmax must to share a kernel.
        alike = defaultdict(list)
        for stage, each in ways.items():
            alike[tuple(each)].append(stage)
        retries = [(stages, way) for each, stages in alike.items() for way in each[1:]]
        for stages, way in retries[: 0 if is_huge else _MOST_RETRIES]:
            changed = factorings | dict.fromkeys(stages, way)
            tried.append(self._grouped(changed, self._device))
            if tried[-1].objective < min(grouping.objective for grouping in tried[:-1]):
                factorings = changed
        # The layout that suits a Func in device memory may not suit it in a block.
        front = min(tried, key=lambda grouping: grouping.objective)
        if natural_innermost(front.draft.dag) and not is_huge:
            tried.append(self._grouped(factorings, self._device, as_spelled=True))
        return sorted(tried, key=lambda grouping: grouping.objective)

    def _grouped(
        self,
        factorings: Mapping[StageId, Factoring],
        device: Device,
        rent: float = 0,
        *,
        as_spelled: bool = False,
    ) -> Grouping:
        used = {stage: factoring for stage, factoring in factorings.items() if factoring}
        dag = StageDag(self._analysis, self._options, used, self._inlined)
        self._made.append(grouping := Grouping(dag, device, rent))
        if self._is_huge:
            grouping.draft.placements = all_stored(dag)
        if as_spelled:
            grouping.draft.innermost.clear()
        grouping.group()
        return grouping

    def _fitted(self, best: Draft) -> Draft:
        """Charges ever more for device memory, until the Draft needs no more than there is."""
        for rent in _RENTS:
            if peak_bytes(best) > self._device.memory_bytes:
                grouping = self._grouped(best.dag.factorings, self._device, rent)
                grouping.refine()
                best = min(best, grouping.draft, key=peak_bytes)
        return best

    def _without_passes(self, best: Draft) -> Draft | None:
        """Returns what a search without lowering passes finds, if with them that beats `best`.

        The passes make the first, small moves look better, which can lead the search astray.
        """
        device = self._device
        if not device.raises_registers or self._options.single_level:
            return None
        ours = Grouping(best.dag, device)
        ours.resume(best)
        if ours.objective < _WORTH_RECONSIDERING * device.launch_us * len(best.roots()):
            return None
        if ours.objective < _NEAR_BOUND * lower_bound(self._analysis, device).us:
            return None
        plain = self._grouped(best.dag.factorings, replace(device, raises_registers=False))
        plain.refine()
        explore(plain, _RIVALS_EFFORT - plain.effort)
        rival = Grouping(plain.draft.dag, device)
        rival.resume(plain.draft)
        rival.polish()
        fits = peak_bytes(rival.draft) <= device.memory_bytes and not oversized(rival.draft, device)
        return rival.draft if fits and rival.objective < _RIVALS_LEAD * ours.objective else None


def _second_look(leader: Grouping, rivals: list[Grouping], effort: float) -> Grouping:
    """Tries the plain starts, and spends the `effort` on the best groupings in turn."""
    for placements in islice(rules.starts(leader.draft.dag), 1, None):
        if plain := leader.restarted(placements, _WITHIN_REACH * leader.objective):
            plain.refine()
            leader = plain if plain.objective < _WORTH_RESTARTING * leader.objective else leader
    # A cheap Func that the usual start inlines may be the best place for a kernel to end.
    # So may one with several readers, once its producers have had the chance to join it.
    dag, is_cheap = leader.draft.dag, effort > _EFFORT / 2
    starts = [(all_stored(dag), list[Node]()), *(_forks_stored(dag) if is_cheap else ())]
    for placements, late in starts if effort > 0 else ():
        afresh = leader.regrouped(placements, late)
        if afresh.objective < (_WORTH_REFINING if is_cheap else _CLOSE) * leader.objective:
            afresh.refine()
            leader = afresh if afresh.objective < _WORTH_RESTARTING * leader.objective else leader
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


def _forks_stored(dag: StageDag) -> Iterator[tuple[list[Placement], list[Node]]]:
    """Yields a start in which the pure Funcs with several readers are stored, if there are any."""
    pure = (node for node in dag.nodes if node.is_pure and dag.is_movable(node.index))
    placements, forks = all_stored(dag), []
    for node in (node for node in pure if len(node.placements) > 1):
        if len(node.consumers) > 1:
            forks.append(node)
        elif node.is_trivial:
            placements[node.index] = FUSED
    yield from [(placements, forks)] if forks else ()
