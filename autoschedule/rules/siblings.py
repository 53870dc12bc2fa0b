"""Outputs of one shape get the plain kernels that compute_with can join."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from autoschedule.analysis.dag import Node
from autoschedule.devices.device import Device
from autoschedule.kernel.draft import Draft, Move
from autoschedule.kernel.groups import group_of, kernels_with
from autoschedule.kernel.joints import peers_key
from autoschedule.plan.plan import FUSED, STORED, Bind, StagePlan

_THREADS = 256


def rivals(draft: Draft, device: Device) -> Iterator[Draft]:
    """Yields such outputs with their producers as they are, then with the last of those inlined."""
    dag, peers = draft.dag, defaultdict[Hashable, list[Node]](list)
    for node in filter(peers_key, dag.nodes):
        peers[peers_key(node)].append(node)
    for outputs in (nodes for nodes in peers.values() if len(nodes) > 1):
        roots = {(node.index, 0) for node in outputs}
        plan, room = StagePlan(), min(_THREADS, device.max_threads)
        for loop, extent in enumerate(outputs[0].extents[:2]):
            threads = min(room, 1 << (extent - 1).bit_length())
            plan, room = plan.split(loop, threads, Bind.THREAD), room // threads
        shared = (func for root in roots for func in group_of(dag, draft.placements, root).shared)
        yield (draft := draft.edited(_inlining(shared), dict.fromkeys(roots, plan)))
        stored = (n for n in dag.nodes if draft.placements[n.index] == STORED and n.is_pure)
        free = (node.index for node in stored if FUSED in node.placements)
        if private := [f for f in free if roots.issuperset(kernels_with(dag, draft.placements, f))]:
            yield draft.edited(_inlining(private))


def _inlining(funcs: Iterable[int]) -> Move:
    return Move(tuple((func, FUSED) for func in funcs))
