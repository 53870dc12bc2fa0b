"""Says how the steps of an update depend on each other, however the update is spelled."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from autoschedule.analysis import intervals
from autoschedule.analysis.inference import Analysis
from autoschedule.analysis.operations import work_of
from autoschedule.analysis.regions import estimated_extent
from autoschedule.analysis.segments import steps_taken
from autoschedule.analysis.summary import PASS_THROUGH, is_data, loops_of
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
_HIGHEST_ORDER = 4  # Regrouping a linear recurrence of a higher order costs more than it gains.
_LONG_ROW = 128  # A shorter scan within a step is one thread's work in any schedule.


class Kind(Enum):
    REDUCTION = "reduction"  # Each step reads only the point that it stores.
    SCATTER = "scatter"  # Each step chooses a point, and reads and stores only that.
    OVERWRITE = "overwrite"  # The last step to store a point wins.
    SCAN = "scan"  # A step reads other points, along one loop.
    SWEEP = "sweep"  # A step reads other points, across several loops.


class Recurrence(NamedTuple):
    kind: Kind
    regroups: bool  # In exact arithmetic, the steps can be divided among threads.
    steps: int  # This many steps depend on one another in turn.
    depth: float  # This many instructions lead in turn from one step's result to the next.
    width: int = 1  # One step of a sweep has this many points.
    within: int = 0  # A long row of this many points in a step depend on one another in turn.
    rounds: int = 0  # A step rounds the running value so often in turn, as strict_float insists.


def recurrence_of(analysis: Analysis, func: int, stage: int) -> Recurrence | None:
    """Describes the stage at the estimates, or returns None if all its points are independent."""
    definition, region = analysis.graph.funcs[func].stages[stage], analysis.estimates[func]
    extents = steps_taken(definition, [*map(estimated_extent, region.loops[stage])])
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
        return Recurrence(
            kind, regroups, -(-steps // bins), depth, rounds=_rounds(definition.values, own)
        )
    depth += 1  # Each step has a store.
    moved = serial & {n for read in own for n in _moving(definition, read)}
    is_loaded = any(is_data(index) for pair in apart for index in pair)
    if not moved or (is_loaded and len(moved) == 1):
        return Recurrence(Kind.SCAN, False, steps, depth)
    outer = extents[max(moved)]
    if len(moved) > 1:
        each = (serial & _moving(definition, read) for read in own)
        rows = [extents[max(loops)] for loops in each if loops and max(loops) < max(moved)]
        within = max((row for row in rows if row >= _LONG_ROW), default=0)
        return Recurrence(Kind.SWEEP, False, outer, depth, steps // outer, within)
    lags = {_lag(analysis, pair, len(extents)) for pair in apart}
    lines = max(int(min(lags)), 1) if math.isfinite(max(lags)) else 1  # These interleave.
    regroups &= max(lags) <= _HIGHEST_ORDER * lines
    # What a step does to an older value need not wait for the step before.
    nearest = (zip(definition.args, read.args, strict=True) for read in own)
    newest = [
        read
        for read, each in zip(own, nearest, strict=True)
        if any(a is not b and _lag(analysis, (a, b), len(extents)) == min(lags) for a, b in each)
    ]
    rounds = _rounds(definition.values, newest) or min(_rounds(definition.values, own), 1)
    return Recurrence(Kind.SCAN, regroups, -(-outer // lines), depth, rounds=rounds)


def _moving(stage: Stage, read: Expr) -> set[int]:
    """Returns the loops in the coordinates where a read of the Func differs from the store."""
    pairs = (pair for pair in zip(stage.args, read.args, strict=True) if pair[0] is not pair[1])
    return {loop for pair in pairs for index in pair for loop in loops_of(index)}


def _depths(nodes: Sequence[Expr], own: Sequence[Expr]) -> dict[Expr, float]:
    """Counts the instructions in turn from the running value to each node that depends on it."""
    depths = dict.fromkeys(own, 0.0)
    for node in nodes:
        if node not in own and (before := [depths[arg] for arg in node.args if arg in depths]):
            depths[node] = max(before) + work_of(node).all
    return depths


def _rounds(values: Sequence[Expr], own: Sequence[Expr]) -> int:
    """Counts the roundings in turn from a read to the same element's next value, or gives 1 if
    there are only others. A product counts only if it is alone, since a sum may absorb it."""
    most = 0
    for read in own:
        sums = {read: 0}
        for node in postorder(values):
            if node is not read and (before := [sums[arg] for arg in node.args if arg in sums]):
                is_rounded = node.type.is_float and node.operation in _CLOSED_SETS[0]
                sums[node] = max(before) + (is_rounded and node.operation != "mul")
                most = max(most, is_rounded)
        most = max(most, sums.get(values[read.value[1]], 0))
    return most


def _regroups(stage: Stage, running: dict[Expr, float]) -> bool:
    if stage.predicate in running or any(arg in running for arg in stage.args):
        return False
    applied = (
        {_applied(node, running) for node in postorder([value]) if node in running} - {""}
        for value in stage.values
    )
    return all(any(names <= closed for closed in _CLOSED_SETS) for names in applied)


def _applied(node: Expr, running: dict[Expr, float]) -> str:
    """Names what the node does to the running value. The name is empty if it only passes it on."""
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


def _lag(analysis: Analysis, indices: tuple[Expr, Expr], loops: int) -> float:
    """Returns the distance between the two indices, or infinity if it differs at two steps."""
    found = set()
    for step in (_HIGHEST_ORDER, 5 * _HIGHEST_ORDER):
        at = [intervals.between(step, step)] * loops
        stored, read = (analysis.expected.of(index, at) for index in indices)
        found.add(max(stored.ceiling - read.floor, read.ceiling - stored.floor))
    return max(found) if len(found) == 1 or max(found) <= _HIGHEST_ORDER else math.inf
