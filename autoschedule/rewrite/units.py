"""Proposes a parallel loop of one step for a scan that one thread walks in shared memory.

Outside a loop over threads, Halide puts a barrier after every statement, so the scan could not be
unrolled.
"""

from __future__ import annotations

from autoschedule.plan.plan import SHARED
from autoschedule.rewrite.subject import Alternatives, Subject

_FEWEST_STEPS = 256


def propose(subject: Subject) -> Alternatives:
    draft = subject.draft
    shared = {node.id for node in draft.dag.nodes if draft.placements[node.index] == SHARED}
    return [
        [
            update.rewrite("units")
            for update in subject.updates()
            if update.node.is_scan
            and update.node.id in shared
            and update.steps >= _FEWEST_STEPS
            and not any(loop.parallel for loop in update.stage.loops)
        ]
    ]
