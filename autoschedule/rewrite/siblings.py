"""Proposes joining Funcs that read the same data over one domain, so that they share a pass."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from autoschedule.analysis.dag import Node
from autoschedule.analysis.recurrences import recurrence_of
from autoschedule.ir.script import Rewrite
from autoschedule.plan.plan import STORED
from autoschedule.rewrite.subject import Alternatives, Subject, reference

_MOST_ELEMENTS = 8
_FEWEST_BYTES = 1 << 20  # A second pass over fewer bytes costs no more than its launch.


def propose(subject: Subject) -> Alternatives:
    """Proposes all the joins, and also just those of reductions, whose gain is more certain."""
    dag = subject.draft.dag
    stored = {node.id for node in dag.nodes if subject.draft.placements[node.index] == STORED}
    depths, sums_below = _depths(subject, stored), _depths(subject, set())
    peers: dict[Hashable, list[Node]] = defaultdict(list)
    for node in subject.nodes:
        if _may_join(subject, node) and (node.id in stored or not node.is_pure):
            last = node.func.stages[-1]
            domain = [(loop.min, loop.extent) for loop in last.loops]
            is_chain = _is_chain(subject, node)
            depth = (sums_below if is_chain else depths)[node.id]
            peers[depth, node.is_pure, is_chain, *domain].append(node)
    groups = [group for nodes in peers.values() for group in _groups(subject, nodes, stored)]
    steps = [(group[0].is_pure, _joined(group)) for group in groups if len(group) > 1]
    every, sums = [step for _, step in steps], [step for is_pure, step in steps if not is_pure]
    return [every] if sums == every else [every, sums]


def _depths(subject: Subject, stored: set[int]) -> dict[int, int]:
    """Gives each Func the length of the longest chain of stored Funcs and reductions up to it.

    Two such Funcs of the same depth cannot read each other.
    """
    depths: dict[int, int] = {}
    for index, func in enumerate(subject.graph.funcs):
        below = max((depths[p] for p in subject.graph.dag.predecessors(index)), default=0)
        depths[index] = below + (len(func.stages) > 1 or (index in stored and bool(func.stages)))
    return depths


def _may_join(subject: Subject, node: Node) -> bool:
    func, last = node.func, len(node.summaries) - 1
    if func.is_output or func.scheduled != "no" or any(node.fixed_by_user) or node.plain:
        return False
    by_point = sum(loop.dim is not None for loop in func.stages[last].loops) == len(func.dims)
    if last != 1 or not by_point:
        return node.is_pure
    return func.stages[1].algebra == "commutative" or _is_chain(subject, node)


def _is_chain(subject: Subject, node: Node) -> bool:
    """Tests for a sum in order. Such sums wait for their loads together, whatever they read."""
    if node.is_pure or subject.dag.may_regroup(node, 1):
        return False
    found = recurrence_of(subject.dag.analysis, node.id, 1)
    return found is not None and bool(found.rounds)  # lanes.py can divide one that only selects.


def _groups(subject: Subject, nodes: list[Node], stored: set[int]) -> list[list[Node]]:
    groups: list[tuple[list[Node], set[int]]] = []
    for node in nodes if len(nodes) > 1 else ():
        sources = _sources(subject, node, stored)
        for members, read in groups:
            elements = sum(len(member.func.types) for member in (*members, node))
            is_akin = bool(sources & read) or _is_chain(subject, node)
            if is_akin and elements <= _MOST_ELEMENTS and _covers(members, node):
                members.append(node)
                read |= sources
                break
        else:
            groups.append(([node], sources))
    return [members for members, _ in groups]


def _sources(subject: Subject, node: Node, stored: set[int]) -> set[int]:
    """Finds the large buffers that `node` reads, directly or through Funcs that are not stored."""
    found, pending = set[int](), [node.id]
    while pending:
        for producer in set(subject.graph.dag.predecessors(pending.pop())) - found:
            found.add(producer)
            pending += [] if producer in stored else [producer]
    large = (n.id for n in subject.dag.nodes if n.id in found and n.bytes >= _FEWEST_BYTES)
    return stored.intersection(large)


def _covers(members: list[Node], node: Node) -> bool:
    """Tests that computing the Funcs over the union of their regions reads no more of any input."""
    order = _dims(members[0], node)
    return all(
        member.region.required[own] == node.region.required[dim]
        or (
            member.safe[own] and node.safe[dim] and _is_near(member.extents[own], node.extents[dim])
        )
        for member in members
        for own, dim in zip(_dims(members[0], member), order, strict=True)
    )


def _is_near(a: int, b: int) -> bool:
    return max(a, b) <= 1.25 * min(a, b)


def _dims(first: Node, node: Node) -> list[int]:
    """Pairs `node`'s dimensions with `first`'s by Var, as inline reductions may reorder theirs."""
    wanted, own = ([dim.label for dim in each.func.dims] for each in (first, node))
    return [*map(own.index, wanted)] if sorted(wanted) == sorted(own) else [*range(len(own))]


def _joined(group: list[Node]) -> Rewrite:
    dims = (dim for node in group for dim in _dims(group[0], node))
    return Rewrite("siblings", tuple(reference(node.func) for node in group), 0, tuple(dims))
