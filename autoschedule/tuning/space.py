"""Defines the legal Plans of one pipeline on one device, and the steps between them."""

from __future__ import annotations

import heapq
import math
import random
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache

from autoschedule.database.plans import STALE, suits
from autoschedule.devices.device import Device
from autoschedule.errors import ScheduleError
from autoschedule.model.body import IllegalError
from autoschedule.model.choices import Choices
from autoschedule.model.groups import group_of, kernels_with, own_kernels
from autoschedule.model.kernel import Kernel
from autoschedule.model.memory import peak_bytes, unstorable
from autoschedule.model.plan import Factoring, Place, Plan
from autoschedule.model.program import Program, StageId
from autoschedule.scheduler import Solution, realize
from autoschedule.search.greedy import Greedy
from autoschedule.search.moves import Move, moves
from autoschedule.search.reductions import candidates
from autoschedule.search.sampling import retile
from autoschedule.search.seeds import plainest, seeds
from autoschedule.search.tiles import Tiles, neighbours
from autoschedule.search.tiling import ILLEGAL, Tiler
from autoschedule.tuning.candidate import Candidate, Change, Part, changed_plan, differences, origin
from autoschedule.tuning.parts import part_of
from autoschedule.tuning.rules import Rules, knobs

_WALKS = (1, 1, 1, 2, 2, 3, 5)  # A mutation walks one of these numbers of steps between tilings.
# These shares of mutations change the grouping or an rfactor.
_REGROUPING, _REFACTORING = 0.25, 0.08
# A regrouping that is predicted within this factor of the present cost gets its tiles improved.
_WORTH_POLISHING = 1.6
_SAMPLED_ROUNDS = 6
_MOST_REPAIRS = 1_500  # At most this many tilings are tried to bring a kernel inside the space.

Factorings = tuple[tuple[StageId, Factoring], ...]


class PlanSpace:
    """Gives only Candidates that are within the device's limits and the Rules."""

    def __init__(self, heuristic: Solution, device: Device, rules: Rules) -> None:
        program = heuristic.choices.program
        self._analysis, self._options = program.analysis, program.options
        self._inlined = program.inlined
        self._device, self._rules = device, rules.by_labels(program.graph)
        self._pinned = {
            (program.nodes[kernel.root.stage[0]].key, kernel.root.stage[1]): knobs(kernel)
            for kernel in heuristic.kernels
        }
        self._open = lru_cache(maxsize=16)(self._program_and_tiler)
        self._ways = candidates(self._open(())[0], device)
        # This remembers the changes that are slow to work out.
        self._known: dict[Hashable, Change | None] = {}
        names = {node.func.label for node in program.nodes if node.func.stages}
        for unknown in sorted(self._rules.kernels.keys() - names):
            raise ScheduleError(
                f"the space names {unknown}, which is no Func here; use {', '.join(sorted(names))}"
            )
        choices, tiler = self._choices(heuristic.plan)
        for root in choices.roots():
            choices = self._repaired(choices, tiler, root)
        self.start = self._candidate(choices, tiler)

    def solution(self, candidate: Candidate) -> Solution:
        choices, tiler = self._choices(candidate.plan)
        return realize(choices, self._device, tiler.assembler)

    def candidate(self, plan: Plan) -> Candidate | None:
        """Returns the Plan as a Candidate, or None if it is illegal or stale."""
        try:
            choices, tiler = self._choices(plan)
            if not suits(plan, choices.program):
                return None
            found = self._candidate(choices, tiler)
        except (IllegalError, *STALE):
            return None
        fits = found.peak_bytes <= max(self._device.memory_bytes, self.start.peak_bytes)
        return found if fits else None

    def changed(self, candidate: Candidate, changes: Sequence[Change]) -> Candidate | None:
        return self.candidate(changed_plan(candidate, changes))

    def steps(self, candidate: Candidate, part: Part) -> Iterator[Change]:
        """Yields every change that alters the kernel in one respect."""
        choices, tiler = self._choices(candidate.plan)
        root = _root(choices, part)
        tilings = neighbours(choices, tiler.assembler.kernel(choices, root), self._device)
        yield from self._under(tilings, part, choices, tiler)
        for move in self._moves(choices, part):
            if change := self._regrouped(candidate, move):
                yield change
        for stage, way in self._other_ways(candidate, part):
            if change := self._refactored(candidate, stage, way):
                yield change

    def patterns(self, candidate: Candidate, part: Part) -> Iterator[Change]:
        """Yields the kernel under each tiling that the scheduler's own search starts from."""
        choices, tiler = self._choices(candidate.plan)
        group = group_of(choices.program, choices.places, _root(choices, part))
        last = plainest(choices, group.nests[-1].host, self._device)
        return self._under([*seeds(choices, group, self._device), last], part, choices, tiler)

    def mutation(self, candidate: Candidate, part: Part, rng: random.Random) -> Change | None:
        """Draws a random change to the kernel, or returns None if that one is illegal."""
        choices, tiler = self._choices(candidate.plan)
        roll = rng.random()
        if roll < _REFACTORING and (ways := self._other_ways(candidate, part)):
            return self._refactored(candidate, *rng.choice(ways))
        if roll < _REFACTORING + _REGROUPING and (found := self._moves(choices, part)):
            return self._regrouped(candidate, rng.choice(found))
        root = _root(choices, part)
        retile(choices, tiler, root, rng, rng.choice(_WALKS))
        return self._change([part], choices, tiler, [root])

    def sample(self, rng: random.Random) -> Candidate:
        found = self.start
        for _ in range(rng.randint(1, _SAMPLED_ROUNDS) * math.isqrt(len(found.parts))):
            change = self.mutation(found, rng.choice(found.parts), rng)
            found = (change and self.changed(found, [change])) or found
        return found

    def _program_and_tiler(self, factorings: Factorings) -> tuple[Program, Tiler]:
        program = Program(self._analysis, self._options, dict(factorings), self._inlined)
        return program, Tiler(program, self._device)

    def _choices(self, plan: Plan) -> tuple[Choices, Tiler]:
        program, tiler = self._open(tuple(sorted(plan.factorings)))
        return Choices.of(program, plan), tiler

    def _candidate(self, choices: Choices, tiler: Tiler) -> Candidate:
        parts = self._parts(choices, tiler, choices.roots())
        return Candidate(choices.plan(), parts, peak_bytes(choices))

    def _parts(self, choices: Choices, tiler: Tiler, roots: Iterable[StageId]) -> tuple[Part, ...]:
        kernels = [tiler.assembler.kernel(choices, root) for root in roots]
        if any(self._breaches(choices, kernel) for kernel in kernels):
            raise IllegalError("it is outside the space")
        return tuple(part_of(choices, kernel, self._device) for kernel in kernels)

    def _breaches(self, choices: Choices, kernel: Kernel) -> dict[str, float]:
        func, stage = kernel.root.stage
        node = choices.program.nodes[func]
        return self._rules.breaches(node.func.label, kernel, self._pinned.get((node.key, stage)))

    def _change(
        self,
        replaced: Iterable[Part],
        choices: Choices,
        tiler: Tiler,
        roots: Iterable[StageId],
        funcs: frozenset[str] = frozenset(),
    ) -> Change | None:
        try:
            parts = self._parts(choices, tiler, roots)
        except IllegalError:
            return None
        return Change(frozenset(part.slot for part in replaced), parts, choices.plan(), funcs)

    def _under(
        self, tilings: Iterable[Tiles], part: Part, choices: Choices, tiler: Tiler
    ) -> Iterator[Change]:
        """Yields the kernel under each of the tilings that is legal."""
        root = _root(choices, part)
        for tiles in tilings:
            changed = Move().applied_to(choices)
            changed.tiles.update(tiles)
            if change := self._change([part], changed, tiler, [root]):
                yield change

    def _moves(self, choices: Choices, part: Part) -> list[Move]:
        nodes = [node for node in choices.program.nodes if node.key in part.funcs]
        return [
            move
            for node in nodes
            for move in moves(choices, node, refining=True)
            if not self._rules.pins("layout" if move.innermost else "grouping")
            and (move.innermost or any(choices.places[f] is not to for f, to in move.places))
            and not any(
                to is Place.ROOT and unstorable(choices.program.nodes[f], self._device)
                for f, to in move.places
            )
        ]

    def _regrouped(self, candidate: Candidate, move: Move) -> Change | None:
        before, tiler = self._choices(candidate.plan)
        funcs = frozenset(before.program.nodes[func].key for func in move.funcs)
        replaced = [part for part in candidate.parts if part.funcs & funcs]
        memo = (move, candidate.plan.factorings, *(part.signature for part in replaced))
        if memo not in self._known:
            self._known[memo] = self._retiled(replaced, move.applied_to(before), tiler, funcs)
        return self._known[memo]

    def _retiled(
        self, replaced: Sequence[Part], choices: Choices, tiler: Tiler, funcs: frozenset[str]
    ) -> Change | None:
        """Finds tiles for the kernels that a change to `funcs` has reshaped."""
        program = choices.program
        moved = [node.index for node in program.nodes if node.key in funcs]
        finders = own_kernels, kernels_with
        roots = sorted({r for f in moved for at in finders for r in at(program, choices.places, f)})
        was = sum(part.predicted_us for part in replaced)
        tilings = []
        for root in roots:
            try:
                present = tiler.present(choices, root)
            except IllegalError:
                return None
            seeded = Move().applied_to(choices)
            if (tiled := tiler.seeded(seeded, root)).price < present.price:
                choices, present = seeded, tiled
            if present is ILLEGAL:
                return None
            tilings.append(present)
        if sum(tiled.price for tiled in tilings) < _WORTH_POLISHING * was:
            tiler.improved(choices, max(tilings, key=lambda tiled: tiled.price), surveys=1)
        return self._change(replaced, choices, tiler, roots, funcs)

    def _other_ways(self, candidate: Candidate, part: Part) -> list[tuple[StageId, Factoring]]:
        """Lists the search's rfactors for the kernel's reductions, and the present ones resized."""
        present, computed = dict(candidate.plan.factorings), {origin(f) for f, _ in part.stages}
        return [
            (stage, way)
            for stage, ways in self._ways.items()
            if str(stage[0]) in computed and not self._rules.pins("grouping")
            for way in (*ways, *_resized(present.get(stage, ())))
            if way != present.get(stage, ())
        ]

    def _refactored(self, candidate: Candidate, stage: StageId, way: Factoring) -> Change | None:
        factorings = dict(candidate.plan.factorings) | {stage: way}
        used = tuple(sorted(row for row in factorings.items() if row[1]))
        func = str(stage[0])
        replaced = [part for part in candidate.parts if func in map(origin, part.funcs)]
        memo = (used, *(part.slot for part in replaced))
        if memo in self._known:
            return self._known[memo]
        program, tiler = self._open(used)
        if way in self._ways[stage]:  # This rfactor makes other Funcs, which need placements.
            greedy = Greedy(program, self._device)
            greedy.group()
            other = self.candidate(greedy.choices.plan())
            found = differences(candidate, other) if other else ()
            change = next((change for change in found if func in change.funcs), None)
        else:
            funcs = frozenset(node.key for node in program.nodes if origin(node.key) == func)
            change = self._retiled(replaced, Choices.of(program, candidate.plan), tiler, funcs)
        return self._known.setdefault(memo, change)

    def _repaired(self, choices: Choices, tiler: Tiler, root: StageId) -> Choices:
        """Finds the nearest tiling of one kernel that the Rules allow, by a best-first search."""
        queue: list[tuple[float, float, int, Choices]] = [(0, 0, 0, choices)]
        seen = {choices.plan()}
        nearest: dict[str, float] = {}
        while queue and len(seen) < _MOST_REPAIRS:
            *_, choices = heapq.heappop(queue)
            kernel = tiler.assembler.kernel(choices, root)
            if not (breaches := self._breaches(choices, kernel)):
                return choices
            nearest = min(nearest or breaches, breaches, key=lambda each: sum(each.values()))
            for tiles in neighbours(choices, kernel, self._device):
                stepped = Move().applied_to(choices)
                stepped.tiles.update(tiles)
                if stepped.plan() not in seen:
                    seen.add(stepped.plan())
                    if (tiled := tiler.present(stepped, root)).kernel:
                        distance = sum(self._breaches(stepped, tiled.kernel).values())
                        heapq.heappush(queue, (distance, tiled.price, len(seen), stepped))
        name, knob = choices.program.nodes[root[0]].func.label, min(nearest)
        raise ScheduleError(
            f"the kernel of {name} cannot take the {knob} that the space asks for: "
            f'allow more, or put {knob} = "any" under [kernel.{name}]'
        )


def _root(choices: Choices, part: Part) -> StageId:
    func, stage = part.root
    return next(node.index for node in choices.program.nodes if node.key == func), stage


def _resized(way: Factoring) -> Iterator[Factoring]:
    for level, cuts in enumerate(way):
        for n, cut in enumerate(cuts):
            for size in (cut.size // 4, cut.size // 2, cut.size * 2, cut.size * 4):
                if size > 1:
                    changed = (*cuts[:n], cut._replace(size=size), *cuts[n + 1 :])
                    yield (*way[:level], changed, *way[level + 1 :])
