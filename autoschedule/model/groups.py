"""Which Funcs a kernel holds, and in which of its loop nests."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from autoschedule.model.body import IllegalError
from autoschedule.model.plan import Place
from autoschedule.model.program import Program, StageId


class Members(NamedTuple):
    """The Funcs that are computed within the threads of one stage."""

    host: StageId
    fused: frozenset[int]
    exclusive: frozenset[int]  # those that no other stage computes too


class Group(NamedTuple):
    nests: tuple[Members, ...]  # in the order they run: the root stage is last
    shared: tuple[int, ...]  # producers first
    funcs: tuple[int, ...]  # every member, consumers first


def group_of(program: Program, places: Sequence[Place], root: StageId) -> Group:
    nodes = program.nodes
    hosts: dict[int, set[StageId | None]] = {}  # None is some stage of another kernel
    fused: dict[StageId, list[int]] = {root: []}
    waiting: list[int] = []
    shared, funcs, seen = [], [], set[int]()

    def reach(stage: StageId) -> None:
        for producer, _ in nodes[stage[0]].reads[stage[1]]:
            if producer not in seen and places[producer] is not Place.ROOT:
                seen.add(producer)
                heapq.heappush(waiting, -producer)

    reach(root)
    while waiting:
        func = -heapq.heappop(waiting)
        users: set[StageId | None] = set()
        for consumer in nodes[func].consumers:
            users |= {consumer} if consumer in fused else hosts.get(consumer[0], {None})
        stages = [(func, stage) for stage in range(len(nodes[func].digests))]
        if places[func] is Place.BLOCK:
            if None in users:
                raise IllegalError(f"another kernel reads {nodes[func].func.label} too")
            shared.append(func)
            fused.update((stage, []) for stage in reversed(stages))
        else:
            hosts[func] = users
            for user in users:
                if user is not None:
                    fused[user].append(func)
        funcs.append(func)
        for stage in stages:
            reach(stage)
    nests = tuple(
        Members(host, frozenset(inside), frozenset(f for f in inside if len(hosts[f]) == 1))
        for host, inside in reversed(fused.items())
    )
    return Group(nests, tuple(reversed(shared)), tuple(funcs))


@lru_cache(maxsize=1 << 10)
def sources_of(program: Program, members: Members) -> frozenset[int]:
    """The Funcs that a nest's Funcs read."""
    nodes = [program.nodes[func] for func in (members.host[0], *members.fused)]
    return frozenset(source for node in nodes for reads in node.reads for source, _ in reads)


def kernels_with(program: Program, places: Sequence[Place], func: int) -> list[StageId]:
    """The root stages whose kernels read or compute the Func on behalf of its consumers."""
    found, seen, pending = set(), {func}, [func]
    while pending:
        for consumer in program.nodes[pending.pop()].consumers:
            if places[consumer[0]] is Place.ROOT:
                found.add(consumer)
            elif consumer[0] not in seen:
                seen.add(consumer[0])
                pending.append(consumer[0])
    return sorted(stage for stage in found if not program.nodes[stage[0]].foreign)


def own_kernels(program: Program, places: Sequence[Place], func: int) -> list[StageId]:
    node = program.nodes[func]
    if places[func] is not Place.ROOT or node.foreign:
        return []
    return [(func, stage) for stage in range(len(node.digests))]
