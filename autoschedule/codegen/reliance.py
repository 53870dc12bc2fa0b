"""Decides how much of each Func's values a schedule's safety rests on.

Every kept schedule checks bounds, domains and indices. A level adds to that for one Func.
"""

from __future__ import annotations

from collections.abc import Iterable

from autoschedule.analysis.atomics import is_extremum, is_native
from autoschedule.analysis.bounds import Blindness
from autoschedule.analysis.dag import StageDag
from autoschedule.analysis.gathers import feeding, gathered_indices
from autoschedule.analysis.inference import Analysis
from autoschedule.codegen.verifier import directives
from autoschedule.devices.device import Device
from autoschedule.errors import IllegalError, ScheduleError
from autoschedule.ir.expr import Expr
from autoschedule.ir.graph import Graph
from autoschedule.ir.script import FuncRef, Script
from autoschedule.kernel.build import KernelBuilder
from autoschedule.kernel.draft import Draft
from autoschedule.kernel.tree import Kernel

# An rfactor regroups an update's terms, so it relies on what the update does to the running value.
OPERATORS = 1
# A Func with no updates that goes into an index must keep its range, whatever it clamps to it.
RANGE = 1
# The form of an atomic update depends on all of its operations and on the signs of its constants.
SIGNS = 2
EVERYTHING = 3


def levels(draft: Draft, kernels: Iterable[Kernel], device: Device) -> dict[int, int]:
    """Gives the level of each Func whose values the kernels rely on, by its index in the Graph."""
    dag, graph = draft.dag, draft.dag.graph
    found = {func: OPERATORS for func, _ in dag.factorings}
    weights: list[Expr] = []
    for func, stage in (n.stage for kernel in kernels for n in kernel.nests if n.atomic):
        node = dag.nodes[func]
        own, value = (node.parent or node).id, node.func.stages[stage].values[0]
        found[own] = max(found.get(own, 0), SIGNS)
        counts = any(operand.op == "const" for operand in value.args)
        is_safe = counts or is_native(dag, node, stage) or is_extremum(node, stage)
        if not is_safe:  # It is then right only while the sums grow, so every weight matters.
            found[own] = EVERYTHING
            weights += [each for update in graph.funcs[own].stages[1:] for each in update.values]
    indexing = {
        index: indices
        for index in range(len(graph.funcs))
        if (indices := gathered_indices(graph, index))
    }
    indices = [index for each in indexing.values() for index in each]
    if indices and not _holds(draft, device, Blindness.FUNCS):
        if _holds(draft, device, Blindness.CLAMPS):
            found |= dict.fromkeys(feeding(graph, indices, through_clamps=False), RANGE)
        else:
            found |= dict.fromkeys(indexing, EVERYTHING)
            weights += indices
    return found | dict.fromkeys(feeding(graph, weights), EVERYTHING)


def levels_without_a_plan(graph: Graph, script: Script) -> dict[int, int]:
    """Gives the levels for a Script that has no Plan. They cover all that it could rely on."""
    by_position = {func.position: index for index, func in enumerate(graph.funcs)}
    origins: dict[FuncRef, int] = {}
    found = {func: EVERYTHING for func in range(len(graph.funcs)) if gathered_indices(graph, func)}
    exprs = [index for func in found for index in gathered_indices(graph, func)]
    for step in directives(script):
        own = origins[step.func] if step.func.position is None else by_position[step.func.position]
        origins |= {step.result: own} if step.result else {}
        if step.verb == "atomic":
            found[own] = EVERYTHING
            exprs += [value for stage in graph.funcs[own].stages[1:] for value in stage.values]
        elif step.verb == "rfactor":
            found.setdefault(own, OPERATORS)
    return found | dict.fromkeys(feeding(graph, exprs), EVERYTHING)


def _holds(draft: Draft, device: Device, blindness: Blindness) -> bool:
    """Tests that the kernels fit the device without the bounds that `blindness` hides."""
    dag = draft.dag
    try:
        analysis = Analysis(dag.graph, blind=blindness)
        if analysis.inlined != dag.analysis.inlined or (
            analysis.coordinates and blindness is Blindness.FUNCS
        ):
            return False
        blind = StageDag(analysis, dag.options, dag.factorings, dag.inlined)
        builder, again = KernelBuilder(blind, device), Draft.of(blind, draft.plan())
        usual = KernelBuilder(dag, device)
        for root in draft.roots():
            kernel = builder.kernel(again, root)
            # The Script tests the usual kernel's conditions, so this one must need no others.
            if kernel.falls_back and kernel.conditions != usual.kernel(draft, root).conditions:
                return False
    except (IllegalError, ScheduleError):
        return False
    pairs = zip(blind.nodes, dag.nodes, strict=True)
    return all(
        wide <= max(narrow, device.max_grid_yz)
        for a, b in pairs
        for wide, narrow in zip(a.extents, b.extents, strict=True)
    )
