"""Chooses one kernel's tiles: the best of the rules' sketches, and then their steps downhill."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from autoschedule import rules
from autoschedule.analysis.dag import StageDag, StageId
from autoschedule.analysis.pointwise import webs
from autoschedule.cost.features import features_of
from autoschedule.cost.time import cost_of
from autoschedule.devices.device import Device
from autoschedule.errors import IllegalError
from autoschedule.kernel.build import KernelBuilder
from autoschedule.kernel.draft import Draft, Tiling
from autoschedule.kernel.groups import Group, group_of
from autoschedule.kernel.tree import Kernel
from autoschedule.plan.plan import Bind, StagePlan

_MOST_MEMBERS, _MOST_SHARED = 160, 8  # These keep the search linear in the size of the pipeline.
_FOLLOWED = 8
_EFFORT_A_NEST = 6  # A nest counts this much effort, and a member counts 1.
_WORTHWHILE = 0.99  # A smaller gain is as likely to be the model's error.
_HOPELESS = 1.15  # After a step that loses this much, none is taken that way again.
_FARTHEST_START, _WORTH_RESTARTING = 2.5, 0.97
_NEAR_FLOOR = 1.08  # A kernel within this of what its bytes alone take is left as it is.
# These shares of the time prefer less code, and a fast path that more runs take.
_CODE_PENALTY, _SHARED_PENALTY, _PASS_PENALTY = 8e-6, 0.005, 0.06
_STREAMLINING_PENALTY = 0.01
_PENALTIES = {"==": 0.004, "multiple of": 0.004, ">=": 0.001, "<=": 0.0}


class Tiled(NamedTuple):
    objective: float  # This is the predicted time with its penalties.
    kernel: Kernel | None = None
    floor: float = 0


ILLEGAL = Tiled(math.inf)


class Tiler:
    def __init__(self, dag: StageDag, device: Device) -> None:
        self.device, self.builder = device, KernelBuilder(dag, device)
        self.refusal = ""  # This says why the last illegal kernel was so.
        self.effort = 0.0  # This stands in for the time spent, and is the same on every run.
        self._sketches: dict[Hashable, tuple[Tiled, Tiling, list[Tiling]]] = {}

    def sketched(
        self, draft: Draft, root: StageId, before: Tiled = ILLEGAL, budget: float = math.inf
    ) -> Tiled:
        """Sets the kernel's tiles to the best sketch, or keeps those that it had `before` a move.

        It gives up on a kernel whose bytes alone take longer than the `budget`.
        """
        try:
            group = _limited(draft.dag, group_of(draft.dag, draft.placements, root))
        except IllegalError as error:
            self.refusal = str(error)
            return ILLEGAL
        tiling = {s: draft.stages.pop(s) for s in group.stages(draft.dag) if s in draft.stages}
        best = self.evaluated(draft, group, tiling) if before.kernel else ILLEGAL
        old = best.kernel and before.kernel and _traits(draft.dag, before.kernel.group)
        if not _is_settled(best, budget) and old != _traits(draft.dag, group):
            found, sketch = self._best_sketch(draft, group, budget)
            if found.objective < best.objective:
                best, tiling = found, sketch
        draft.stages.update(tiling)
        return best

    def _best_sketch(self, draft: Draft, group: Group, budget: float) -> tuple[Tiled, Tiling]:
        if (key := (group, *draft.innermost.items())) not in self._sketches:
            *sketches, last = rules.sketches(draft, group, self.device)
            distinct = {frozenset(sketch.items()): sketch for sketch in sketches}
            self._sketches[key] = (ILLEGAL, {}, [last, *reversed(distinct.values())])
        best, tiling, untried = self._sketches[key]
        while len(untried) > (best is not ILLEGAL) and not _is_settled(best, budget):
            found = self.evaluated(draft, group, sketch := untried.pop())
            if found.objective < best.objective:
                best, tiling = found, sketch
        self._sketches[key] = best, tiling, untried
        return best, tiling

    def present(self, draft: Draft, root: StageId) -> Tiled:
        return self.evaluated(draft, group_of(draft.dag, draft.placements, root), {})

    def improved(self, draft: Draft, best: Tiled, surveys: int) -> Tiled:
        """Surveys every step from the present tiles, then follows those that gained."""
        seen, hopeless, promising = set(), set[Hashable](), set[Hashable]()
        while best.kernel and (surveys or promising) and best.objective >= _NEAR_FLOOR * best.floor:
            group, gains, uphill = best.kernel.group, [], set[Hashable]()
            stages, is_survey = group.stages(draft.dag), not promising
            surveys -= is_survey
            for step in rules.steps(draft, best.kernel, self.device, thorough=False):
                changes = [(s, _change(draft.stage(s), plan)) for s, plan in step.items()]
                direction = tuple([(stage, way) for stage, (way, _) in changes])
                if direction in hopeless or (promising and direction not in promising):
                    continue
                key = tuple([step.get(stage) or draft.stages.get(stage) for stage in stages])
                if key in seen or (direction in uphill and any(leap for _, (_, leap) in changes)):
                    continue
                seen.add(key)
                found = self.evaluated(draft, group, step)
                if found.objective < best.objective * _WORTHWHILE:
                    gains.append((found, step, direction))
                elif found.objective > best.objective:
                    is_hopeless = found.objective > best.objective * _HOPELESS
                    (hopeless if is_hopeless else uphill).add(direction)
            if is_survey and not gains:
                break
            gains.sort(key=lambda gain: gain[0].objective)
            promising, moved = {direction for *_, direction in gains[:_FOLLOWED]}, set[StageId]()
            for found, step, _ in gains:  # Steps of different stages can be taken together.
                if not moved & step.keys():
                    found = self.evaluated(draft, group, step) if moved else found
                    if found.objective < best.objective:
                        best = found
                        draft.stages.update(step)
                        moved.update(step)
        return best

    def restarted(self, draft: Draft, best: Tiled, starts: int = 4) -> Tiled:
        """Descends from each of the best few sketches, in case `best` is only a local minimum."""
        if not best.kernel or _is_settled(best, math.inf):
            return best
        group, bare = best.kernel.group, draft.edited()
        for stage in (stages := group.stages(draft.dag)):
            bare.stages.pop(stage, None)
        sketches = {frozenset(s.items()): s for s in rules.sketches(bare, group, self.device)}
        tried = [(self.evaluated(bare, group, sketch), sketch) for sketch in sketches.values()]
        for tiled, sketch in sorted(tried, key=lambda pair: pair[0].objective)[:starts]:
            if tiled.objective < _FARTHEST_START * best.objective:
                (other := bare.edited()).stages.update(sketch)
                found = self.improved(other, tiled, surveys=3)
                if found.objective < _WORTH_RESTARTING * best.objective:
                    best = found
                    draft.stages.update({stage: other.stage(stage) for stage in stages})
        return best

    def evaluated(self, draft: Draft, group: Group, tiling: Tiling) -> Tiled:
        """Returns the kernel as it would be under the tiling."""
        self.effort += _EFFORT_A_NEST * len(group.nests) + len(group.funcs)
        dag, stages = draft.dag, draft.stages | tiling
        tried = Draft(dag, draft.placements, stages, draft.innermost, draft.padded)
        try:
            kernel = self.builder.kernel(tried, group.root, group)
        except IllegalError as error:
            self.refusal = str(error)
            return ILLEGAL
        cost = cost_of(features := features_of(draft.dag, kernel, self.device), self.device)
        penalty = cost.penalty + _CODE_PENALTY * features.counts.code
        penalty += _SHARED_PENALTY * len(kernel.shared) + _PASS_PENALTY * bool(kernel.registers)
        penalty += _STREAMLINING_PENALTY * (kernel.streamlined != kernel.has_steps)
        penalty += sum([_PENALTIES[c.relation] for c in kernel.conditions if not c.is_of_addresses])
        return Tiled(cost.us * (1 + penalty), kernel, cost.least_us)


def _limited(dag: StageDag, group: Group) -> Group:
    """Funcs that have no other placement do not count, or the kernel could never be made."""
    placed = {*group.funcs} - webs(dag)
    is_crowded = len(placed) > _MOST_MEMBERS and any(map(dag.is_movable, placed))
    if is_crowded or len(group.shared) > _MOST_SHARED:
        raise IllegalError("it holds too many Funcs")
    return group


def _is_settled(tiled: Tiled, budget: float) -> bool:
    """Says whether other tiles could gain nothing, or not enough."""
    return tiled.objective < _NEAR_FLOOR * tiled.floor or tiled.floor > _NEAR_FLOOR * budget


def _traits(dag: StageDag, group: Group) -> Hashable:
    """While these stay the same, the tiles that a kernel has still suit it."""
    reductions = tuple((f, f in group.shared) for f in group.funcs if not dag.nodes[f].is_pure)
    wrappers = tuple(f for f in group.shared if dag.nodes[f].is_wrapper)
    parities = any(summary.divisors for f in group.funcs for summary in dag.nodes[f].summaries)
    return min(len(group.shared), 2), reductions, wrappers, parities, len(group.funcs).bit_length()


@lru_cache(maxsize=1 << 14)
def _change(old: StagePlan, new: StagePlan) -> tuple[Hashable, bool]:
    """Returns what a step changes and which way, and whether it is just two doublings in one."""
    changed = {*old.splits} ^ {*new.splits}
    pieces = {(n, Bind.UNROLL if bind is Bind.VECTOR else bind) for n, _, bind in changed}
    sizes = {piece: (old.size(*piece), new.size(*piece)) for piece in pieces}
    ways = frozenset((piece, (now > was) - (now < was)) for piece, (was, now) in sizes.items())
    others = [b if a != b else () for a, b in zip(old[1:], new[1:], strict=True)]
    others[2] = (new.team > old.team) - (new.team < old.team)
    is_leap = old.aligned == new.aligned and any(now == 4 * was for was, now in sizes.values())
    return (ways, *others), is_leap
