"""How the steps of an update depend on each other, by the mathematics and not by its spelling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from autoschedule.analysis import intervals
from autoschedule.analysis.inference import Analysis
from autoschedule.analysis.operations import work_of
from autoschedule.analysis.regions import estimated_extent
from autoschedule.analysis.summary import PASS_THROUGH, loops_of
from autoschedule.ir.expr import Expr, postorder
from autoschedule.ir.graph import Stage

# Steps that apply only the operations of one set to the running value compose into a step of the
# same form, so they can be regrouped.
_CLOSED_SETS = (
    {"add", "sub", "mul", "div"},
    {"add", "sub", "saturating_add", "min", "max"},
    {"bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not"},
    {"min", "max", "select", "eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not", "is_nan"},
)
_HIGHEST_ORDER = 4  # beyond which regrouping a linear recurrence costs more than it gains
_LONG_ROW = 128  # a shorter scan within a step is one thread's work in any schedule


class Kind(Enum):
    REDUCTION = "reduction"  # each step reads only the point that it stores
    SCATTER = "scatter"  # the same, at points that the steps choose
    OVERWRITE = "overwrite"  # the last step to store a point wins
    SCAN = "scan"  # a step reads other points, along one loop
    SWEEP = "sweep"  # a step reads other points, across several loops


class Recurrence(NamedTuple):
    kind: Kind
    regroups: bool  # in exact arithmetic, its steps can be divided among threads
    steps: int  # that depend on one another in turn
    depth: float  # instructions in turn, from one step's result to the next
    width: int = 1  # the points of one step of a sweep
    within: int = 0  # of those, how many depend on one another in turn, if that is a long row


def recurrence_of(analysis: Analysis, func: int, stage: int) -> Recurrence | None:
    """At the estimates. None where all of the stage's points are independent."""
    definition, region = analysis.graph.funcs[func].stages[stage], analysis.estimates[func]
    extents = [estimated_extent(span) for span in region.loops[stage]]
    serial = {n for n, loop in enumerate(definition.loops) if not loop.parallel}
    if not serial:
        return None
    steps = math.prod(extents[n] for n in serial)
    nodes = list(postorder(definition.roots))
    own = [node for node in nodes if node.op == "read" and node.value[0] == func]
    if not own:
        return Recurrence(Kind.OVERWRITE, True, steps, 1)
    depths = _depths(nodes, own)
    depth = max(1, *(depths.get(value, 0) for value in definition.values))
    regroups = _regroups(definition, depths)
    pairs = (pair for read in own for pair in zip(definition.args, read.args, strict=True))
    apart = [pair for pair in pairs if pair[0] is not pair[1]]
    if not apart:
        chosen = [d for d, arg in enumerate(definition.args) if serial & {*loops_of(arg)}]
        bins = math.prod(estimated_extent(region.stored[d]) for d in chosen)
        kind = Kind.SCATTER if chosen else Kind.REDUCTION
        return Recurrence(kind, regroups, -(-steps // bins), depth)
    depth += 1  # for each step's store
    moved = serial & {n for read in own for n in _moving(definition, read)}
    if any(node.op == "read" for pair in apart for node in postorder(pair)) or not moved:
        return Recurrence(Kind.SCAN, False, steps, depth)
    outer = extents[max(moved)]
    if len(moved) > 1:
        each = (serial & _moving(definition, read) for read in own)
        rows = [extents[max(loops)] for loops in each if loops and max(loops) < max(moved)]
        within = max((row for row in rows if row >= _LONG_ROW), default=0)
        return Recurrence(Kind.SWEEP, False, outer, depth, steps // outer, within)
    is_near = all(_is_near(analysis, pair, len(extents)) for pair in apart)
    return Recurrence(Kind.SCAN, regroups and is_near, outer, depth)


def _moving(stage: Stage, read: Expr) -> set[int]:
    """The loops in the coordinates where a read of the Func differs from the store."""
    pairs = (pair for pair in zip(stage.args, read.args, strict=True) if pair[0] is not pair[1])
    return {loop for pair in pairs for index in pair for loop in loops_of(index)}


def _depths(nodes: Sequence[Expr], own: Sequence[Expr]) -> dict[Expr, float]:
    """For each node that depends on the running value, the instructions in turn that lead to it."""
    depths = dict.fromkeys(own, 0.0)
    for node in nodes:
        if node not in own and (before := [depths[arg] for arg in node.args if arg in depths]):
            depths[node] = max(before) + work_of(node).all
    return depths


def _regroups(stage: Stage, running: dict[Expr, float]) -> bool:
    if stage.predicate in running or any(arg in running for arg in stage.args):
        return False
    applied = (
        {_applied(node, running) for node in postorder([value]) if node in running} - {""}
        for value in stage.values
    )
    return all(any(names <= closed for closed in _CLOSED_SETS) for names in applied)


def _applied(node: Expr, running: dict[Expr, float]) -> str:
    """What the node does to the running value: an empty string if it only passes that on."""
    name, uses = node.operation.split("_f")[0], [arg in running for arg in node.args]
    if node.op == "read":
        return "look-up" if any(uses) else ""
    if node.op == "cast":
        return "" if node.type.is_float == node.args[0].type.is_float else "rounding"
    if node.operation in PASS_THROUGH or (name == "select" and not uses[0]):
        return ""
    is_linear_quotient = node.type.is_float and not uses[-1]
    if (name == "mul" and all(uses)) or (name == "div" and not is_linear_quotient):
        return "nonlinear"
    return name


def _is_near(analysis: Analysis, indices: tuple[Expr, Expr], loops: int) -> bool:
    """The two indices keep a short distance apart, judged at two steps."""
    for step in (_HIGHEST_ORDER, 5 * _HIGHEST_ORDER):
        at = [intervals.between(step, step)] * loops
        stored, read = (analysis.expected.of(index, at) for index in indices)
        if max(stored.ceiling - read.floor, read.ceiling - stored.floor) > _HIGHEST_ORDER:
            return False
    return True
