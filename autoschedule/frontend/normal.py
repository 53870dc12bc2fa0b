"""Puts a Graph in a normal form, so that its analysis depends little on how it was spelled.

It makes only changes that Halide's simplifier makes too, so it tells no less of the lowered code.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from autoschedule.frontend.algebra import misplaces_ties
from autoschedule.frontend.decoder import Interner
from autoschedule.frontend.evaluate import evaluate
from autoschedule.ir.expr import Expr, postorder
from autoschedule.ir.graph import Graph, Stage

_COMMUTING = {"add", "mul", "min", "max", "eq", "ne", "and", "or"}
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1}


def normalized(graph: Graph) -> Graph:
    normal = _Normalizer()
    funcs = tuple(replace(f, stages=tuple(map(normal.stage, f.stages))) for f in graph.funcs)
    return replace(graph, funcs=funcs, as_written=graph.funcs)


class _Normalizer:
    def __init__(self) -> None:
        self._node = Interner()

    def stage(self, stage: Stage) -> Stage:
        forms: dict[Expr, Expr] = {}
        for node in postorder(stage.roots):
            forms[node] = self._form(node, tuple([forms[arg] for arg in node.args]))
        return replace(
            stage,
            args=tuple(forms[arg] for arg in stage.args),
            values=tuple(forms[value] for value in stage.values),
            predicate=stage.predicate and forms[stage.predicate],
            algebra="none" if misplaces_ties(stage) else stage.algebra,
        )

    def _form(self, node: Expr, args: tuple[Expr, ...]) -> Expr:
        op = node.op
        if op in _COMMUTING and args[0].op == "const":
            args = args[::-1]
        if op in ("add", "sub") and _is_negation(args[1]):
            op, args = "sub" if op == "add" else "add", (args[0], args[1].args[1])
        if op == "select" and args[0].op == "const":
            return args[1 if args[0].value else 2]
        if op in _NEUTRAL and _is(args[1], _NEUTRAL[op]):
            return args[0]
        made = self._node(op, node.type, args, node.value)
        if op == "read" or not args or any(arg.op != "const" for arg in args):
            return made
        if (value := evaluate(made, lambda symbol: None)) is None:
            return made
        if made.type.is_float and made.type.bits == 32:
            with np.errstate(over="ignore"):
                value = float(np.float32(value))
        return self._node("const", made.type, (), value)


def _is(node: Expr, value: int) -> bool:
    return node.op == "const" and node.value == value


def _is_negation(node: Expr) -> bool:
    return node.op == "sub" and _is(node.args[0], 0)
