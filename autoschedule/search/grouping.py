"""In this greedy search, Funcs join their consumers' kernels while the model sees a gain."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from autoschedule import rules
from autoschedule.analysis.dag import Node, StageDag, StageId
from autoschedule.analysis.directions import natural_innermost
from autoschedule.analysis.pointwise import webs
from autoschedule.devices.device import Device
from autoschedule.errors import ScheduleError
from autoschedule.kernel.draft import Draft, Move
from autoschedule.kernel.groups import group_of, kernels_around, own_kernels
from autoschedule.kernel.memory import unstorable
from autoschedule.plan.plan import STORED, Placement
from autoschedule.search.descent import ILLEGAL, Tiled, Tiler

_NEGLIGIBLE = 0.05  # A kernel with less than this share of the time is not worth refining.
_HOPELESS = 1.25  # Past so many times the present cost, a move's other kernels are not built.
_PROMISING = 1.06  # A move that is within this of the present cost gets its tiles improved.
_SECOND_CHANCES = 1
_LAST_RESORT = 1e5  # This is in microseconds.


class Trial(NamedTuple):
    was: float
    objective: float
    draft: Draft
    dropped: list[StageId]
    kernels: dict[StageId, Tiled]

    @property
    def loss(self) -> float:
        return self.objective - self.was


class Grouping:
    """`rent` is the cost of a byte of device memory, in microseconds."""

    def __init__(self, dag: StageDag, device: Device, rent: float = 0) -> None:
        self._dag = dag
        self._device = device
        self._rent = rent
        self._tiler = Tiler(dag, device)
        self.draft = Draft(dag, next(rules.starts(dag)), {}, natural_innermost(dag))
        self._kernels: dict[StageId, Tiled] = {}
        self._polished_objective = 0.0
        self._chances = _SECOND_CHANCES
        self._beaten: set[Move] = set()
        self._polished: dict[StageId, Tiled] = {}

    @property
    def objective(self) -> float:
        stored = self._storage(self.draft, range(len(self._dag.nodes)))
        return stored + sum(tiled.objective for tiled in self._kernels.values())

    @property
    def effort(self) -> float:
        return self._tiler.effort

    def restarted(self, placements: list[Placement], limit: float) -> Grouping | None:
        """Searches again from those placements, unless their sketches cost over `limit`."""
        other = self._from(placements)
        for root in other.draft.roots():
            other._kernels[root] = self._tiler.sketched(other.draft, root, budget=limit)
            limit -= other._kernels[root].objective
            if limit < 0:
                return None
        return other

    def regrouped(self, placements: list[Placement], late: Collection[Node]) -> Grouping:
        """Places every Func again, starting from those placements."""
        other = self._from(placements)
        other.group(late)
        return other

    def resume(self, draft: Draft) -> None:
        """Takes up a finished Draft, and streamlines each of its kernels that gains by it."""
        self.draft = draft.edited()
        for root in draft.roots():
            self._kernels[root] = plain = self._tiler.present(draft, root)
            tiling = {root: draft.stage(root)._replace(streamlined=True)}
            if plain.kernel and plain.kernel.axes:
                found = self._tiler.evaluated(self.draft, plain.kernel.group, tiling)
                if found.objective < plain.objective:
                    self._kernels[root] = found
                    self.draft.stages.update(tiling)

    def around(self, funcs: Iterable[int]) -> float:
        """Returns the objective of the kernels that compute or read any of the Funcs."""
        return sum(self._kernels[root].objective for root in self._around(self.draft, funcs))

    def group(self, late: Collection[Node] = ()) -> None:
        """Places every Func, consumers first, judging each placement by a few sketches.

        The `late` ones wait for a second round.
        """
        for node in reversed(self._dag.nodes):
            for root in own_kernels(self._dag, self.draft.placements, node.index):
                self._start(root)
        early = [node for node in self._dag.nodes if node not in late] if late else []
        for node in reversed([*self._dag.nodes, *early]):
            self._decide(node, refining=False)

    def group_only(self, nodes: Sequence[Node]) -> None:
        """Places those Funcs, and knows of no kernels but those that compute or read them."""
        for root in self._around(self.draft, (node.index for node in nodes)):
            self._start(root)
        for node in reversed(nodes):
            self._decide(node, refining=False)

    def refine(self, dear_us: float = math.inf) -> None:
        """Improves the tiles, then tries undoing each decision in the kernels that matter.

        A kernel of over `dear_us` matters, however small its share of the time.
        """
        self.polish(dear_us)
        least = max(min(_NEGLIGIBLE * self.objective, dear_us), 2 * self._device.launch_us)
        for node in reversed(self._dag.nodes):
            if not any(rules.moves(self.draft, node, True)):
                continue
            around = self._around(self.draft, {node.index, node.wrapped.index})
            objectives: dict[int, float] = defaultdict(float)  # A Func's many small kernels add up.
            for root in around:
                objectives[root[0]] += self._kernels[root].objective
            if any(objective > least for objective in objectives.values()):
                self._decide(node, refining=True)
        self.polish(dear_us)

    def polish(self, dear_us: float = math.inf) -> None:
        """Improves the tiles of the kernels that matter."""
        total = self.objective
        least = max(min(_NEGLIGIBLE * total, dear_us) / 4, 1.2 * self._device.launch_us)
        for root, tiled in self._kernels.items():
            if tiled.objective > least and self._polished.get(root) is not tiled:
                surveys = 2 if tiled.objective > 0.2 * total else 1
                self._kernels[root] = self._tiler.improved(self.draft, tiled, surveys)
        self._polished, self._polished_objective = dict(self._kernels), total

    def tiled_trial(self, move: Move, reach: float) -> Trial | None:
        """Tries the move with improved tiles, unless its sketches cost `reach` times as much."""
        trial = self._try(move, 0, reach)
        if trial is None:
            return None
        objective, least = trial.objective, _NEGLIGIBLE * trial.objective
        for root, before in trial.kernels.items():
            if before.objective > max(least, 1.2 * self._device.launch_us):
                after = self._tiler.improved(trial.draft, before, surveys=2)
                trial.kernels[root] = self._tiler.restarted(trial.draft, after, starts=1)
                objective += trial.kernels[root].objective - before.objective
        return trial._replace(objective=objective)

    def retile(self) -> None:
        """Lets the dear kernels descend from other sketches than their best."""
        for root, tiled in self._kernels.items():
            if tiled.objective > max(2 * _NEGLIGIBLE * self.objective, 2 * self._device.launch_us):
                self._kernels[root] = self._tiler.restarted(self.draft, tiled)

    def adopt(self, trial: Trial) -> None:
        self.draft = trial.draft
        for root in trial.dropped:
            del self._kernels[root]
        self._kernels.update(trial.kernels)

    def _from(self, placements: list[Placement]) -> Grouping:
        """Returns a Grouping with no kernels yet, which shares what this one's Tiler has found."""
        other = Grouping(self._dag, self._device, self._rent)
        other._tiler, other.draft.placements = self._tiler, placements
        return other

    def _start(self, root: StageId) -> None:
        """Undoes the first inlining where it has already broken a limit."""
        dag, placements, pending = self._dag, self.draft.placements, [root]
        while pending:
            root = pending.pop()
            self._kernels[root] = self._tiler.sketched(self.draft, root)
            if math.isfinite(self._kernels[root].objective):
                continue
            movable = [*filter(dag.is_movable, group_of(dag, placements, root).funcs)]
            if not movable:
                raise ScheduleError(
                    f"{dag.nodes[root[0]].func.name} cannot be a kernel on "
                    f"{self._device.name}, because {self._tiler.refusal}; "
                    "split its definition into several Funcs"
                )
            movable = [func for func in movable if func not in webs(dag)] or movable
            for func in movable[len(movable) // 2 :]:
                placements[func] = STORED
            pending = [other for other in self._kernels if self._is_stale(other)]

    def _is_stale(self, root: StageId) -> bool:
        kernel = self._kernels[root].kernel
        return kernel is None or any(self.draft.placements[f] == STORED for f in kernel.group.funcs)

    def _decide(self, node: Node, *, refining: bool) -> None:
        offered = rules.moves(self.draft, node, refining)
        options = [m for m in offered if m.changes(self.draft) and m not in self._beaten]
        trials: dict[Move, Trial] = {}
        best = None
        for move in options:
            if move.rival in trials:
                continue
            if trial := self._try(move, min(best.loss, 0) if best else 0):
                trials[move] = trial
                best = trial if best is None or trial.loss < best.loss else best
        if node.is_wrapper:  # Few of a reduction's many placements are worth a second look.
            bar = min(best.loss, 0) + (_HOPELESS - 1) * best.objective if best else 0
            self._beaten.update(m for m in options if m not in trials or trials[m].loss > bar)
        if best is None:
            return
        # The present tiles are polished and the move's are not, which is unfair to a big change.
        reshaped = [root for root, tiled in best.kernels.items() if self._is_reshaped(root, tiled)]
        is_close = best.was <= best.objective < _PROMISING * best.was
        if refining and reshaped and self._chances and is_close:
            self._chances -= 1
            for root in reshaped:
                before = best.kernels[root]
                best.kernels[root] = self._tiler.improved(best.draft, before, surveys=1)
                gain = before.objective - best.kernels[root].objective
                best = best._replace(objective=best.objective - gain)
        if best.objective < best.was * (0.99 if refining else 1):
            self.adopt(best)

    def _is_reshaped(self, root: StageId, tiled: Tiled) -> bool:
        before = self._kernels.get(root, ILLEGAL).kernel
        same = before and tiled.kernel and before.group.shared == tiled.kernel.group.shared
        return not same and tiled.objective > 2 * _NEGLIGIBLE * self._polished_objective

    def _try(self, move: Move, to_beat: float, reach: float = _HOPELESS) -> Trial | None:
        """`to_beat` is the loss of the best rival so far."""
        present = self.draft
        draft = present.edited(move)
        before, after = self._around(present, move.funcs), self._around(draft, move.funcs)
        was = self.around(move.funcs) + self._storage(present, move.funcs)
        objective, kernels = self._storage(draft, move.funcs), {}
        for root in after:
            known = ILLEGAL if move.innermost else self._kernels.get(root, ILLEGAL)
            kernels[root] = self._tiler.sketched(draft, root, known, was + to_beat - objective)
            objective += kernels[root].objective
            if objective > (was + to_beat) * reach:
                return None
        return Trial(was, objective, draft, before, kernels)

    def _around(self, draft: Draft, funcs: Iterable[int]) -> list[StageId]:
        return kernels_around(self._dag, draft.placements, funcs)

    def _storage(self, draft: Draft, funcs: Iterable[int]) -> float:
        nodes = [self._dag.nodes[f] for f in funcs if draft.placements[f] == STORED]
        return sum(
            _LAST_RESORT + node.bytes if unstorable(node, self._device) else node.bytes * self._rent
            for node in nodes
            if not node.is_buffer
        )
