"""Takes a second look at a finished search, and judges each move by its best tiles."""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule import rules
from autoschedule.analysis.dag import Node
from autoschedule.kernel.draft import Move
from autoschedule.search.grouping import Grouping, Trial

_WITHIN_REACH = 1.8  # Under its sketches, a move may multiply the present cost by this much.
# The more Plans a search sees, the likelier its best is one that the model flatters.
_CLEAR_GAIN = 0.97  # A move must leave no more than this share of its kernels' cost.
_NOTICEABLE = 0.01  # A gain must be this share of the pipeline's cost.


def explore(grouping: Grouping, effort: float) -> None:
    """Goes on until nothing gains, or the Grouping's effort has grown by `effort`."""
    limit, tried = grouping.effort + effort, set()
    pending = _dearest_last(grouping)
    while pending and grouping.effort < limit:
        node, best = pending.pop(), None
        for move in _moves(grouping, node):
            key = frozenset(move.placements), move.innermost, grouping.around(move.funcs)
            if key not in tried and grouping.effort < limit:
                tried.add(key)
                trial = grouping.tiled_trial(move, _WITHIN_REACH)
                if trial and _gains(grouping, trial) and (best is None or trial.loss < best.loss):
                    best = trial
        if best:
            grouping.adopt(best)
            pending = _dearest_last(grouping)
    if grouping.effort < limit:
        grouping.retile()


def _dearest_last(grouping: Grouping) -> list[Node]:
    """Returns the Funcs that may move, with those of the dearest kernels last."""
    draft = grouping.draft
    free = [node for node in draft.dag.nodes if any(rules.moves(draft, node, True))]
    objectives = {node: grouping.around({node.index, node.wrapped.index}) for node in free}
    least = 5 * _NOTICEABLE * grouping.objective
    return sorted((node for node in free if objectives[node] > least), key=objectives.__getitem__)


def _moves(grouping: Grouping, node: Node) -> Iterator[Move]:
    draft = grouping.draft
    found = (*rules.moves(draft, node, True), *rules.region_moves(draft, node))
    return (move for move in found if move.changes(draft))


def _gains(grouping: Grouping, trial: Trial) -> bool:
    is_clear = trial.objective < _CLEAR_GAIN * trial.was
    return is_clear and -trial.loss > _NOTICEABLE * grouping.objective
