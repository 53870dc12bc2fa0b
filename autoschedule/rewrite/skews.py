"""Proposes diagonals for a table that is filled row by row, as an edit distance is."""

from __future__ import annotations

from autoschedule.analysis.wavefronts import wavefront_of
from autoschedule.rewrite.subject import Alternatives, Subject

_SHORTEST_SIDE = 16


def propose(subject: Subject) -> Alternatives:
    steps = []
    for update in subject.updates():
        (node, index), loops = update, update.stage.loops
        sides = [
            n for loop, n in zip(loops, node.loop_extents[index], strict=True) if not loop.parallel
        ]
        is_table = node.is_scan and len(sides) == 2 and min(sides) >= _SHORTEST_SIDE
        if (
            is_table
            and not wavefront_of(node, index)
            and all(c.when for c in node.empty_cases[index])
        ):
            steps.append(update.rewrite("skews", subject.is_in_place(update)))
    return [steps]
