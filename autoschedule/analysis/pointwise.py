"""Finds the Funcs that only give a name to part of an expression.

Each reader takes such a Func at its own point, so Halide computes it once however many there are.
"""

from __future__ import annotations

import math
from functools import lru_cache

from networkx.utils import UnionFind

from autoschedule.analysis.dag import Node, StageDag, StageId
from autoschedule.analysis.summary import Access

_WEB = 64  # A web has more Funcs than this.
_LARGEST_WEB = 5_800  # A web's expression nodes must fit in one statement.
_DEEPEST_WEB = 300  # Halide takes half a minute to inline a chain of a thousand Funcs.
_FEW_LINES, _LONG_WALK = 128, 1024  # Such a scan leaves a GPU idle for longer than a launch takes.


def accesses_of(dag: StageDag, consumer: StageId, node: Node) -> list[Access]:
    reads = dag.nodes[consumer[0]].reads[consumer[1]]
    return [access for producer, access in reads if producer == node.index]


def is_reused(dag: StageDag, node: Node) -> bool:
    """Tests if some consumer reads the Func other than once a point, in the same order."""
    for consumer in node.consumers:
        accesses = accesses_of(dag, consumer, node)
        loops = dag.nodes[consumer[0]].func.stages[consumer[1]].loops
        if len(accesses) > 1 or not accesses[0].pointwise:
            return True
        order = [index.core.value for index in accesses[0].indices if index.core]
        if order != list(range(len(loops))):
            return True
    return False


def feeds_a_long_walk(dag: StageDag, node: Node) -> bool:
    """Tests if a few threads read the Func step by step, so that even trivial work delays them."""
    for func, stage in node.consumers:
        loops, extents = dag.nodes[func].func.stages[stage].loops, dag.nodes[func].loop_extents
        lines = math.prod(n for n, loop in zip(extents[stage], loops, strict=True) if loop.parallel)
        is_long = math.prod(extents[stage]) >= _LONG_WALK * lines
        is_serial = dag.nodes[func].is_scan or not dag.may_regroup(dag.nodes[func], stage)
        is_common = math.prod(node.extents) * lines <= math.prod(extents[stage])
        if is_long and is_serial and (lines <= _FEW_LINES or is_common):
            return True
    return False


@lru_cache(maxsize=1 << 6)
def subexpressions(dag: StageDag) -> dict[int, StageId]:
    """Maps each pointwise Func whose values all flow into one stage to that stage."""
    homes: dict[int, StageId] = {}
    for node in reversed(_pointwise(dag)):
        ends = {homes.get(consumer[0], consumer) for consumer in node.consumers}
        if len(ends) == 1:
            homes[node.index] = ends.pop()
    return homes


@lru_cache(maxsize=1 << 6)
def webs(dag: StageDag) -> frozenset[int]:
    """Finds the pointwise Funcs that are joined to very many others, as in a sorting network.

    Inlining one of them gains nothing until its neighbours follow, so they move together.
    """
    nodes = {node.index: node for node in _pointwise(dag)}
    joined = UnionFind(nodes)
    for index, node in nodes.items():
        joined.union(index, *(consumer for consumer, _ in node.consumers if consumer in nodes))
    depths: dict[int, int] = {}
    for index, node in reversed(nodes.items()):
        depths[index] = 1 + max((depths.get(reader, 0) for reader, _ in node.consumers), default=0)
    return frozenset(
        func
        for web in joined.to_sets()
        if len(web) > _WEB
        and sum(nodes[f].summaries[0].nodes for f in web) <= _LARGEST_WEB
        and max(depths[f] for f in web) <= _DEEPEST_WEB
        for func in web
    )


def is_deep_in_a_web(dag: StageDag, node: Node) -> bool:
    """Tests for a Func of a web in which no whole expression ends, so storing it spares no work."""
    homes = subexpressions(dag)
    ends_there = node.index not in homes and (node.index, 0) in homes.values()
    return node.index in webs(dag) and not ends_there


def _pointwise(dag: StageDag) -> list[Node]:
    free = (node for node in dag.nodes if node.is_pure and len(node.placements) > 1)
    return [node for node in free if not node.is_wrapper and not is_reused(dag, node)]
