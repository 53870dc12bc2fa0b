"""Counts the device memory that a Plan's intermediates take, at the estimates."""

from __future__ import annotations

import math
from itertools import accumulate

from autoschedule.analysis.dag import LARGEST_BUFFER, Node, StageDag
from autoschedule.devices.device import Device
from autoschedule.kernel.draft import Draft, Move
from autoschedule.kernel.groups import kernels_with
from autoschedule.plan.plan import STORED


def unstorable(node: Node, device: Device) -> bool:
    largest = math.prod(node.extents) * node.element_bytes
    return largest > LARGEST_BUFFER or node.bytes > device.memory_bytes


def stores_too_much(dag: StageDag, move: Move, device: Device) -> bool:
    return any(to == STORED and unstorable(dag.nodes[func], device) for func, to in move.placements)


def peak_bytes(draft: Draft) -> int:
    """Returns the most that is allocated at once, with the inputs and outputs."""
    dag = draft.dag
    changes = [0] * (len(dag.nodes) + 1)
    for node in dag.nodes:
        if node.is_buffer:
            changes[0] += node.bytes
        elif draft.placements[node.index] == STORED:
            readers = kernels_with(dag, draft.placements, node.index)
            changes[node.index] += node.bytes
            changes[max((func for func, _ in readers), default=len(changes) - 2) + 1] -= node.bytes
    return max(accumulate(changes))
