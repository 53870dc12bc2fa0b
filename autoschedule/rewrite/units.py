"""Proposes a parallel loop of one step for a scan that one thread could walk in shared memory.

Outside a loop over threads, Halide puts a barrier after every statement, so the scan could not be
unrolled.
"""

from __future__ import annotations

from autoschedule.plan.plan import SHARED
from autoschedule.rewrite.subject import Alternatives, Subject

_FEWEST_STEPS = 256


def propose(subject: Subject) -> Alternatives:
    nodes, room = subject.draft.dag.nodes, subject.device.max_shared_bytes
    shared = {node.id for node in nodes if SHARED in node.placements and node.bytes <= room}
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
