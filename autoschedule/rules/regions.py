"""Several Funcs move at once, where no one of them gains by moving alone."""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule.analysis.dag import Node
from autoschedule.analysis.pointwise import is_reused
from autoschedule.kernel.draft import Draft, Move
from autoschedule.kernel.groups import kernels_with
from autoschedule.plan.plan import FUSED, SHARED, STORED, Placement

SUITS_SINGLE_LEVEL = True
_MOST_JOINED = 8  # One move joins no more kernels than this.
_MOST_NEIGHBOURS = 4


def region_moves(draft: Draft, node: Node) -> Iterator[Move]:
    if _is_free(draft, node):
        yield from _joining_its_readers(draft, node)
        yield from _shifting_a_boundary(draft, node)


def _joining_its_readers(draft: Draft, node: Node) -> Iterator[Move]:
    """Moves a stored Func and every kernel between it and the first that they all lead to."""
    dag = draft.dag
    if draft.placements[node.index] != STORED:
        return
    region, ahead = [node], _readers(draft, node)
    while len(ahead) > 1 or (ahead and len(region) == 1):
        region.append(dag.nodes[min(ahead)])
        if len(region) > _MOST_JOINED or not _is_free(draft, region[-1]):
            return
        ahead = ahead - {region[-1].index} | _readers(draft, region[-1])
    others = region[1:]
    for first in (SHARED, FUSED):
        for is_shared in (True, False):
            placements = [SHARED if is_shared and is_reused(dag, n) else FUSED for n in others]
            yield _placing((node, first), *zip(others, placements, strict=True))


def _shifting_a_boundary(draft: Draft, node: Node) -> Iterator[Move]:
    """A Func trades placements with its producers, so a kernel ends one stage further on."""
    placement, sources = draft.placements[node.index], _placed_sources(draft, node)
    if placement == STORED:
        if shared := [source for source in sources if draft.placements[source.index] == SHARED]:
            for inside in (SHARED, FUSED):
                yield _placing((node, inside), *((source, STORED) for source in shared))
        return
    stored = [source for source in sources if draft.placements[source.index] == STORED]
    if 0 < len(stored) <= _MOST_NEIGHBOURS:
        for inside in (SHARED, FUSED) if node.is_wrapper or not node.is_trivial else ():
            yield _placing((node, STORED), *((source, inside) for source in stored))
        if placement == FUSED and is_reused(draft.dag, node):
            yield _placing((node, SHARED), *((source, FUSED) for source in stored))


def _placed_sources(draft: Draft, node: Node) -> list[Node]:
    """Returns the nearest producers that are in memory, and could be elsewhere."""
    nodes, found, seen, pending = draft.dag.nodes, [], set[int](), [node]
    while pending:
        for source in sorted({p for reads in pending.pop().reads for p, _ in reads} - seen):
            seen.add(source)
            if draft.placements[source] == FUSED:
                pending.append(nodes[source])
            elif _is_free(draft, nodes[source]):
                found.append(nodes[source])
    return found


def _readers(draft: Draft, node: Node) -> set[int]:
    return {func for func, _ in kernels_with(draft.dag, draft.placements, node.index)}


def _is_free(draft: Draft, node: Node) -> bool:
    """Says whether the Func may go anywhere, and take with it any reduction that it wraps."""
    follows = not node.is_wrapper or draft.placements[node.wrapped.index] == FUSED
    return node.is_pure and SHARED in node.placements and follows


def _placing(*placements: tuple[Node, Placement]) -> Move:
    return Move(tuple((node.index, placement) for node, placement in placements))
