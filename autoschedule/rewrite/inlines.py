"""Proposes looking through the Funcs that hide a selection's key from the other rewrites.

An argmax is known by taking the key that it compares. It is the same argmax if the comparison, or
the test for a NaN, reads a Func that is defined by that key.
"""

from __future__ import annotations

from collections.abc import Iterable

from autoschedule.ir.expr import COMPARISONS, Expr, postorder
from autoschedule.ir.graph import Graph
from autoschedule.ir.script import Rewrite
from autoschedule.rewrite.subject import Alternatives, Subject, Update, is_ours, reference

_FEWEST_STEPS = 64
_DEEPEST = 4  # A longer chain of Funcs is a computation of its own, and not a name.


def propose(subject: Subject) -> Alternatives:
    steps = []
    for update in subject.updates():
        is_hidden = update.steps >= _FEWEST_STEPS and update.may_regroup and _is_unmatched(update)
        if is_hidden and (names := _names(subject.graph, update)):
            funcs = (subject.graph.funcs[index] for index in (update.node.id, *names))
            steps.append(Rewrite("inlines", tuple(map(reference, funcs)), update.index, ()))
    return [steps]


def _is_unmatched(update: Update) -> bool:
    """Tests for a comparison with a key that is never taken, or a condition that is a Func."""
    running, keys, taken = set(update.own_reads), set[Expr](), set[Expr]()
    for node in postorder(update.stage.values):
        if running.isdisjoint(node.args):
            continue
        running.add(node)
        others = {arg for arg in node.args if arg not in running}
        if node.op in ("select", "min", "max"):
            taken |= others
        elif node.op in COMPARISONS:
            keys |= others
        elif node.op in ("and", "or") and not running.isdisjoint(_compared(node)):
            keys |= {
                part for part in postorder(others) if part.op == "read" and part.type.bits == 1
            }
    return not keys <= taken


def _compared(condition: Expr) -> set[Expr]:
    return {node for node in postorder([condition]) if node.op in COMPARISONS}


def _names(graph: Graph, update: Update) -> list[int]:
    """Lists the Funcs that work out again some of what the update has from another source."""
    read, opened = _sources(update.stage.values) - {update.node.id}, list[int]()
    for _ in range(_DEEPEST):
        below = {index: _beneath(graph, index, _DEEPEST) for index in read}
        shared = (
            index
            for index in sorted(read, reverse=True)  # A consumer goes before its producers.
            if _is_plain(graph, index)
            and (
                len(below[index]) == 1  # It is only a name for something of its coordinates.
                or any(below[index] & below[other] for other in read - {index})
            )
        )
        if (name := next(shared, None)) is None:
            break
        opened.append(name)
        read = read - {name} | _sources(graph.funcs[name].stages[0].values)
    return opened


def _is_plain(graph: Graph, index: int) -> bool:
    """Tests for a pure Func that the user has left to us, other than an ImageParam's own."""
    func = graph.funcs[index]
    if len(func.stages) != 1 or func.scheduled != "no" or func.host_only:
        return False
    value = func.stages[0].values[0]
    is_view = value.op == "read" and graph.funcs[value.value[0]].kind == "input"
    return not is_view and is_ours(graph, index)


def _beneath(graph: Graph, index: int, depth: int) -> set[int]:
    """Returns the Func, and all that it reads through so many plain definitions."""
    sources = graph.dag.predecessors(index) if depth and _is_plain(graph, index) else ()
    return {index}.union(*(_beneath(graph, source, depth - 1) for source in sources))


def _sources(roots: Iterable[Expr]) -> set[int]:
    return {node.value[0] for node in postorder(roots) if node.op == "read"}
