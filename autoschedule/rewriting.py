"""Chooses the rewrites: each kind is tried in turn, and kept if the search then does better."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import halide as hl

from autoschedule.analysis.inference import Analysis
from autoschedule.cost.lower_bound import lower_bound
from autoschedule.devices.device import Device
from autoschedule.errors import ScheduleError
from autoschedule.frontend.copies import copy_pipeline
from autoschedule.ir.graph import Graph
from autoschedule.ir.script import Condition, Rewrite, Script, Section
from autoschedule.plan.options import Options
from autoschedule.rewrite import emulation, parities, pins
from autoschedule.rewrite.catalog import GAINING, PREPARING, SLIGHT, Proposer, describe
from autoschedule.rewrite.steps import attempt, has_compiler, load_library, reread
from autoschedule.rewrite.subject import Subject
from autoschedule.scheduler import Solution, Solver
from autoschedule.search.planner import is_deep_network

_GAIN = 0.9  # A smaller gain is within the model's error, and not worth a longer header.
_NOTICEABLE = 0.97  # The whole pipeline must gain this much too.
_NEAR_MISS = 1.3  # A version within so many times the best at a first look may win at a second.
# After so much of Tiler.effort, a version that has lost gets no second look.
_EFFORT, _VARIANTS_EFFORT = 130_000, 250_000
_MANY_FUNCS = 50  # With more, a second look takes about half as long as Halide's compiling.
_SURE_GAIN = 0.1  # Past this gain, the pipeline as it was spelled is not tried further.
_HIDING = 0.5  # After a round that gains this much, every kind is tried again.
_ROOM = 1.3  # No variant is sought for a schedule within so many times its lower bound.
_WORTH_A_VARIANT = 0.85  # It doubles the time to compile.


class _Version:
    """A pipeline after some rewrites. It is searched only when its time is asked for."""

    def __init__(
        self, pipeline: hl.Pipeline, graph: Graph, device: Device, options: Options
    ) -> None:
        self.pipeline, self.graph = pipeline, graph
        self.subject = Subject(Analysis(graph), device, options, lambda: self.solver.first)

    @cached_property
    def solver(self) -> Solver:
        return Solver(self.subject.analysis, self.subject.device, self.subject.options)

    @property
    def us(self) -> float:
        return self.solver.first.predicted_us

    @property
    def is_large(self) -> bool:
        return len(self.graph.funcs) > _MANY_FUNCS

    @cached_property
    def second_look(self) -> tuple[Solution, list[Warning | str]]:
        """Holds back the warnings, which matter only for the version that is chosen."""
        with warnings.catch_warnings(record=True, action="always") as said:
            return self.solver.thorough(), [each.message for each in said]


def best_solution(
    pipeline: hl.Pipeline,
    graph: Graph,
    device: Device,
    options: Options,
    first: Sequence[Rewrite] = (),
    to_beat: float = math.inf,
) -> Solution:
    """`graph` is the pipeline's, which stays as it is. The Solution's own Graph may be another.

    A long search gets no second look unless its first is quicker than `to_beat`.
    """
    chooser, plain = _Chooser(), _Version(pipeline, graph, device, options)
    plain = chooser.after(plain, first) or plain
    for emulate in (emulation.bfloat, emulation.bit_counts, parities.needed):
        plain = chooser.after(plain, emulate(plain.graph, device, options)) or plain
    best = plain if options.single_level else chooser.best_of(plain)
    is_hopeless = best.us > _GAIN * to_beat and chooser.effort > _VARIANTS_EFFORT
    is_hopeless |= best.us > to_beat and best.is_large
    solution, said = (best.solver.first, []) if is_hopeless else chooser.finalist(best).second_look
    if any(kernel.needs_passes for kernel in solution.kernels) and not has_compiler():
        return best_solution(
            pipeline, graph, replace(device, raises_registers=False), options, first
        )
    for message in (*best.graph.notices, *said):
        warnings.warn(message, stacklevel=3)
    return solution


def pinned_solution(
    pipeline: hl.Pipeline, graph: Graph, device: Device, options: Options, usual: Solution
) -> tuple[Solution, tuple[Condition, ...]] | None:
    """Returns a clearly quicker Solution for the runs whose small Params are as estimated."""
    steps, conditions = pins.propose(graph)
    bound = lower_bound(usual.draft.dag.analysis, device)
    # Constants make arithmetic cheaper, and so lower any bound but that of bytes and launches.
    is_near = bound.limit in ("bytes", "a launch") and usual.predicted_us < _ROOM * bound.us
    if not steps or is_near or not has_compiler():
        return None
    with warnings.catch_warnings(action="ignore"), suppress(ScheduleError):
        found = best_solution(pipeline, graph, device, options, steps, usual.predicted_us)
        names = {param.name for param in graph_of(found).params}
        is_tested = all(graph.params[each.symbol.owner].name in names for each in conditions)
        if is_tested and found.predicted_us < _WORTH_A_VARIANT * usual.predicted_us:
            return found, conditions
    return None


def graph_of(solution: Solution) -> Graph:
    return solution.draft.dag.graph


def script_of(solution: Solution) -> Script:
    """Returns the Solution's rewrites, and then its directives."""
    if not (steps := graph_of(solution).rewrites):
        return solution.script
    return (Section("\n".join(map(describe, steps)), (), steps), *solution.script)


def _for(version: _Version, proposers: Sequence[Proposer]) -> list[Proposer]:
    is_huge = is_deep_network(version.subject.dag)
    return [propose for propose in proposers if not (is_huge and propose in SLIGHT)]


def _gains(before: Solution, after: Solution) -> bool:
    """Measures the gain against the kernels that change, so that the others do not hide it."""
    old, new = (Counter(round(cost.us, 2) for cost in each.costs) for each in (before, after))
    same = sum((old & new).elements())
    is_clear = after.predicted_us - same < _GAIN * (before.predicted_us - same)
    return is_clear and after.predicted_us < _NOTICEABLE * before.predicted_us


def _is_worth_it(before: Solution, after: Solution) -> bool:
    """The first rewrite brings in helper code and a C++ compiler, so all must gain by it."""
    if graph_of(before).rewrites:
        return _gains(before, after)
    return after.predicted_us < _GAIN * before.predicted_us


class _Chooser:
    def __init__(self) -> None:
        self._has_library = True
        self._made: dict[tuple[_Version, tuple[Rewrite, ...]], _Version | None] = {}
        self._searched: dict[_Version, tuple[str, ...]] = {}  # Each has the kinds that may gain.

    @property
    def effort(self) -> float:
        return sum(version.solver.effort for version in self._searched)

    def best_of(self, plain: _Version) -> _Version:
        """The respellings are dropped again, unless they lead to a gain."""
        prepared = plain
        for propose in _for(plain, PREPARING):
            for steps in propose(prepared.subject):
                prepared = self.after(prepared, steps) or prepared
        if prepared is not plain:
            with suppress(ScheduleError):  # It may have too many buffers for a kernel.
                best = self._fastest(prepared)
                if best.us <= _SURE_GAIN * plain.us or is_deep_network(plain.subject.dag):
                    return best
                rival = self._fastest(plain)
                return best if _gains(rival.solver.first, best.solver.first) else rival
        return self._fastest(plain)

    def _fastest(self, best: _Version) -> _Version:
        """A slow stage hides the gains in others, so kinds are tried again once it is mended."""
        while (better := self._improved(best)).us < _HIDING * best.us:
            best = better
        return better

    def _improved(self, best: _Version) -> _Version:
        """A kind that gains too little is tried once more if a later kind is kept."""
        missed = []
        for propose in _for(best, GAINING):
            known = len(self._searched)
            best = self._improved_by(best, propose)
            if any(rival.us < _NOTICEABLE * best.us for rival in [*self._searched][known:]):
                missed.append((propose, best))
        for propose, start in missed:
            best = best if best is start else self._improved_by(best, propose)
        return best

    def _improved_by(self, best: _Version, propose: Proposer) -> _Version:
        """The alternatives that lose to one of another kind may still suit other stages."""
        taken = set[str]()
        while (better := self._best_of_kinds(best, propose, taken)) is not best:
            best = better
            taken.add(best.graph.rewrites[-1].kind)
        return best

    def _best_of_kinds(self, start: _Version, propose: Proposer, taken: set[str]) -> _Version:
        """Returns the best of the alternatives, if it gains enough."""
        best, kinds = start, self._searched.setdefault(start, ())
        for steps in propose(start.subject):
            with suppress(ScheduleError):
                if steps and steps[0].kind not in taken and (rival := self.after(start, steps)):
                    if rival.us < best.us and _gains(start.solver.first, rival.solver.first):
                        best = rival
                    self._searched[rival] = (*kinds, steps[0].kind)
        return best

    def finalist(self, best: _Version) -> _Version:
        """Looks again at the versions that came close at a first look, while that is cheap."""
        steps, first = best.graph.rewrites, best.us
        seen = {(round(first, 1), self._searched.get(best))}
        for rival in sorted(self._searched, key=lambda each: (each.us, len(each.graph.rewrites))):
            is_plainer = steps[: len(rival.graph.rewrites)] == rival.graph.rewrites
            # Versions with one key differ by a respelling that changed nothing.
            key = round(rival.us, 1), self._searched[rival]
            if rival.us > (first / _GAIN if is_plainer else first * _NEAR_MISS) or key in seen:
                continue
            seen.add(key)
            present = best.second_look[0]
            with suppress(ScheduleError):
                if is_plainer:
                    best = best if _is_worth_it(rival.second_look[0], present) else rival
                elif self.effort < _EFFORT and not rival.is_large:
                    best = rival if _is_worth_it(present, rival.second_look[0]) else best
        return best

    def after(self, version: _Version, steps: Sequence[Rewrite]) -> _Version | None:
        """Returns the version that the rewrites make, or None if none of them applies."""
        if (key := (version, tuple(steps))) not in self._made:
            self._made[key] = self._rewritten(version, steps)
        return self._made[key]

    def _rewritten(self, version: _Version, steps: Sequence[Rewrite]) -> _Version | None:
        if not steps or not self._loads(steps[0]):
            return None
        # Rewrites of one kind in a row count positions from before the first of them.
        if any(last.kind == steps[0].kind for last in version.graph.rewrites[-1:]):
            return None
        copy = copy_pipeline(version.pipeline)
        device, options = version.subject.device, version.subject.options
        if not (made := attempt(copy, steps)):
            return None
        every = (*version.graph.rewrites, *made)
        return _Version(copy, reread(copy, every, version.graph, device), device, options)

    def _loads(self, step: Rewrite) -> bool:
        try:
            if self._has_library:
                load_library()
        except (ScheduleError, ImportError) as error:
            self._has_library = False
            warnings.warn(
                f"{step.funcs[0].label} is scheduled as it is written, which may be far slower, "
                f"since a rewrite needs a C++ compiler: {error}",
                stacklevel=6,
            )
        return self._has_library
