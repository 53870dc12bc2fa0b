"""Proposes telling Halide of RVars whose steps never meet, where it cannot prove that itself.

The two colours of a Gauss-Seidel sweep are an example, and so is a store at `y * width + x`. Steps
that all store one value, as in an occupancy grid, may even meet.
"""

from __future__ import annotations

from autoschedule.analysis.collisions import may_collide
from autoschedule.analysis.summary import loops_of
from autoschedule.rewrite.subject import Alternatives, Subject

_FEWEST_STEPS = 64


def propose(subject: Subject) -> Alternatives:
    steps = []
    for update in subject.updates():
        (node, index), stage = update, update.stage
        if update.steps < _FEWEST_STEPS or not node.scatters(index):
            continue
        rvars = [n for n, loop in enumerate(stage.loops) if loop.dim is None]
        serial = (n for n in rvars if not stage.loops[n].parallel)
        free = [n for n in serial if not may_collide(stage, node.id, n)]
        is_uniform = {*rvars}.isdisjoint(n for value in stage.values for n in loops_of(value))
        if is_uniform and not update.own_reads and not node.has_gathers(index):
            steps.append(update.rewrite("proofs"))
        elif any(node.loop_extents[index][n] > 1 for n in free):
            steps.append(update.rewrite("proofs", *map(rvars.index, free)))
    return [steps]
