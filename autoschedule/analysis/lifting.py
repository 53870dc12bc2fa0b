"""Finds where inlining would make Halide forget that a predicate narrows an RVar.

Halide infers bounds after it has inlined, and has lifted each repeated expression out of the
predicate. What is lifted is bounded over the whole RDom, so the Funcs that it reads grow.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from autoschedule.analysis.summary import loops_of
from autoschedule.ir.expr import Expr, postorder
from autoschedule.ir.graph import Graph, Stage

# Past this depth of Funcs or this count of nodes, the worst is assumed.
_DEEPEST = 50
_LARGEST = 5_000


def forgets_narrowing(graph: Graph, stage: Stage, rvars: int) -> bool:
    """Tests if Halide may forget to narrow the loops in `rvars`, with every pure Func inlined."""
    for root in (*stage.args, *stage.values):
        try:
            inlined = _Inliner(graph).expanded(root, None, 0)
        except OverflowError:
            return True
        if any(rvars >> loop & 1 for node in _lifted(inlined) for loop in loops_of(node)):
            return True
    return False


def _lifted(root: Expr) -> list[Expr]:
    uses, lifted = Counter([root]), []
    for node in reversed(list(postorder([root]))):
        is_lifted = uses[node] > 1 and not _is_cheap(node)
        lifted += [node] * is_lifted
        for arg in node.args:
            uses[arg] += 1 if is_lifted else uses[node]
    return lifted


def _is_cheap(node: Expr) -> bool:
    """Tests if Halide would repeat the expression rather than give it a name."""
    while node.op == "cast":
        node = node.args[0]
    by_constant = any(arg.op == "const" for arg in node.args)
    return not node.args or (node.op in ("add", "sub", "mul", "div") and by_constant)


class _Inliner:
    """Inlines pure Funcs, so that equal expressions come out as one object."""

    def __init__(self, graph: Graph) -> None:
        self._funcs = graph.funcs
        self._nodes: dict[tuple[object, ...], Expr] = {}

    def expanded(self, root: Expr, place: Sequence[Expr] | None, depth: int) -> Expr:
        """`place` is what the Vars of an inlined Func stand for."""
        if depth > _DEEPEST or len(self._nodes) > _LARGEST:
            raise OverflowError
        made: dict[Expr, Expr] = {}
        for node in postorder([root]):
            args = tuple(made[arg] for arg in node.args)
            key = (node.op, node.type, args, node.value)
            if node.op == "var" and place is not None:
                made[node] = place[node.value]
                continue
            if key not in self._nodes:
                if node.op == "read" and len(stages := self._funcs[node.value[0]].stages) == 1:
                    value = stages[0].values[node.value[1]]
                    self._nodes[key] = self.expanded(value, args, depth + 1)
                else:
                    self._nodes[key] = Expr(node.op, node.type, args, node.value)
            made[node] = self._nodes[key]
        return made[root]
