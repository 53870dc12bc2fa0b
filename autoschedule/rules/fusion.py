"""A producer moves into its consumers' threads, into their shared memory, or out again."""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule.analysis.dag import Node, StageDag
from autoschedule.analysis.pointwise import (
    feeds_a_long_walk,
    is_deep_in_a_web,
    is_reused,
    subexpressions,
    webs,
)
from autoschedule.kernel.draft import Draft, Move
from autoschedule.plan.plan import FUSED, SHARED, STORED, Placement

RANK, SUITS_SINGLE_LEVEL = 0, True
# These are placements for a wrapper and for the reduction inside it.
_PAIRS = [(FUSED, FUSED), (STORED, FUSED), (FUSED, STORED)]
_PAIRS += [(SHARED, FUSED), (FUSED, SHARED), (STORED, SHARED)]
# A chain of up to so many expression nodes and Funcs is inlined without asking the model.
_LONGEST_CHAIN, _DEEPEST_CHAIN = 1_200, 40
_OWN_PARTS = 8


def starts(dag: StageDag) -> Iterator[list[Placement]]:
    """Yields the usual start; then all stored, all pure Funcs inlined, and reductions too."""
    usual = _usual_start(dag)
    stored, inlined, nested = [*usual], [*usual], [*usual]
    for node in (node for node in dag.nodes if len(node.placements) > 1 and not dag.view_of(node)):
        own = node.wrapped
        if own.is_pure:
            stored[node.index] = STORED if STORED in node.placements else FUSED
            inlined[node.index] = nested[node.index] = FUSED
        elif FUSED in own.placements and not (own.is_scan or own.is_table or own.partial):
            nested[node.index] = FUSED
    yield from map(list, dict.fromkeys(map(tuple, (usual, stored, inlined, nested))))


def moves(draft: Draft, node: Node, refining: bool) -> Iterator[Move]:
    dag, placement = draft.dag, draft.placements[node.index]
    if len(node.placements) == 1:
        yield from [Move(chain)] if (chain := _partials_in_block(dag, node)) else ()
    elif node.is_wrapper:
        yield from _with_its_reduction(draft, node, refining)
    elif dag.wrapper_of(node) or (placement == FUSED and is_deep_in_a_web(dag, node)):
        return
    elif refining or placement == STORED:
        yield Move(((node.index, FUSED),))
        is_shared = not node.is_pure or is_reused(dag, node) or len(node.consumers) > 1
        if is_shared and SHARED in node.placements:
            yield Move(((node.index, SHARED),))
        if (not node.is_trivial or feeds_a_long_walk(dag, node)) and STORED in node.placements:
            yield Move(((node.index, STORED),))


def _usual_start(dag: StageDag) -> list[Placement]:
    """Everything is a kernel, but for what inlining cannot make dearer."""
    placements = [STORED if STORED in node.placements else FUSED for node in dag.nodes]
    chains = [(0, 0)] * len(placements)
    for node in (n for n in reversed(dag.nodes) if len(n.placements) > 1 and n.is_pure):
        above = [chains[consumer] for consumer, _ in node.consumers]
        size = node.summaries[0].nodes + max((size for size, _ in above), default=0)
        depth = 1 + max((depth for _, depth in above), default=0)
        is_free = node.is_trivial or node.index in subexpressions(dag)
        is_short = size <= _LONGEST_CHAIN and depth <= _DEEPEST_CHAIN
        if node.index in webs(dag):
            placements[node.index] = FUSED
        elif node.is_wrapper or dag.view_of(node) or (is_free and is_short):
            placements[node.index], chains[node.index] = FUSED, (size, depth)
    return placements


def _with_its_reduction(draft: Draft, wrapper: Node, refining: bool) -> Iterator[Move]:
    inner, chain = wrapper.wrapped, _partials_in_block(draft.dag, wrapper.wrapped)
    for outer, own in (*_PAIRS, *([(SHARED, STORED)] if refining else [])):
        # A plain sum in shared memory seldom beats one in registers whose result goes as far.
        rival = Move(((wrapper.index, SHARED if outer == FUSED else outer), (inner.index, FUSED)))
        is_plain_sum = own == SHARED and not (inner.is_scan or inner.is_table)
        pair = (wrapper.index, outer), (inner.index, own)
        yield Move(pair, rival=rival if is_plain_sum else None)
        if chain and own == FUSED:
            yield Move(pair + chain)
    # A Func of many stages fits in its reader's threads only while that reader is not inlined.
    readers = {draft.dag.nodes[consumer] for consumer, _ in wrapper.consumers}
    is_long = refining and draft.placements[inner.index] == STORED and len(inner.summaries) > 2
    for reader in readers if is_long and len(readers) == 1 else ():
        if reader.is_pure and STORED in reader.placements:
            yield Move(((reader.index, STORED), (wrapper.index, FUSED), (inner.index, FUSED)))


def _partials_in_block(dag: StageDag, node: Node) -> tuple[tuple[int, Placement], ...]:
    """Places every partial result that `node` is merged from in the block that needs it."""
    placements, pending = list[tuple[int, Placement]](), [node]
    while pending:
        merged = pending.pop()
        # A thread that merges a few neighbouring parts can compute them too.
        cuts = merged.partial.cuts if merged.partial else ()
        is_own = len(cuts) == 1 and cuts[0].kind == "blocked" and cuts[0].size <= _OWN_PARTS
        for wrapper in (dag.nodes[source] for reads in merged.reads for source, _ in reads):
            if wrapper.is_wrapper and wrapper.wrapped.partial:
                placements += [(wrapper.index, FUSED if is_own else SHARED)]
                placements += [(wrapper.wrapped.index, FUSED)]
                pending.append(wrapper.wrapped)
    return tuple(placements)
