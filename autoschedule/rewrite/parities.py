"""Finds the tests out of which a Var cancels but for its remainder, as in x / 2 * 2 + 1 == x."""

from __future__ import annotations

from fractions import Fraction

from autoschedule.backends import quirks
from autoschedule.devices.device import Device
from autoschedule.ir.expr import COMPARISONS, INT32, Expr, postorder
from autoschedule.ir.graph import Graph
from autoschedule.ir.script import Rewrite
from autoschedule.plan.options import Options
from autoschedule.rewrite.subject import is_ours, reference


def needed(graph: Graph, device: Device, options: Options) -> list[Rewrite]:
    return [
        Rewrite("parities", (reference(func),))
        for index, func in enumerate(graph.funcs if quirks.CANCELLED_VAR.applies() else ())
        if any(map(_cancels, postorder(root for stage in func.stages for root in stage.roots)))
        and is_ours(graph, index)
    ]


def _cancels(test: Expr) -> bool:
    if test.op not in COMPARISONS or test.args[0].type != INT32:
        return False
    left, right = test.args
    if _rounds(left, right) or _rounds(right, left):  # Halide makes a remainder of that by itself.
        return False
    quotients = (node for node in postorder(test.args) if node.op == "div")
    divided = {node.value for node in postorder(quotients) if node.op == "var"}
    return any(_slope(left, loop) == _slope(right, loop) is not None for loop in divided)


def _rounds(rounded: Expr, value: Expr) -> bool:
    if rounded.op != "mul":
        return False
    orders = (rounded.args, rounded.args[::-1])
    return any(a.op == "div" and a.args == (value, b) for a, b in orders)


def _slope(root: Expr, loop: int) -> Fraction | None:
    """Returns how fast the value grows with the loop, or None if that is not a constant."""
    slopes: dict[Expr, Fraction | None] = {}
    for node in postorder([root]):
        known = [slope for arg in node.args if (slope := slopes[arg]) is not None]
        constants = [arg.value for arg in node.args if arg.op == "const"]
        slopes[node] = None
        if len(known) < len(node.args):
            continue
        if not any(known):
            slopes[node] = Fraction(node.op == "var" and node.value == loop)
        elif node.op in ("add", "sub"):
            slopes[node] = known[0] + (known[1] if node.op == "add" else -known[1])
        elif node.op == "mul" and constants:
            slopes[node] = sum(known) * constants[0]
        elif node.op == "div" and known[0] and any(constants):
            slopes[node] = known[0] / constants[0]
    return slopes[root]
