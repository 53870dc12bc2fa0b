"""Which updates may run their RVars in parallel.

Where Halide does not recognise an atomic add, it emits a compare-and-swap loop that loads the old
value twice. The two loads can disagree, and an update is then lost. They cannot in shared memory
while the value only grows.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import networkx as nx

from autoschedule.devices.device import Device
from autoschedule.ir.expr import Expr, postorder
from autoschedule.model.digest import loops_of
from autoschedule.model.program import Node, Program


def allows_atomics(
    program: Program, device: Device, node: Node, stage: int, *, shared: bool
) -> bool:
    increment, options = _increment(node, stage), program.options
    if increment is None or not device.atomics or options.single_level:
        return False
    if increment.type.is_float and (options.deterministic or options.strict_float):
        return False
    if (shared or increment.type.is_float) and not device.cuda_atomics:
        return False
    return is_native(program, node, stage) or (shared and _grows(program, node, stage))


@lru_cache(maxsize=1 << 10)
def is_native(program: Program, node: Node, stage: int) -> bool:
    """Halide is sure to see that the load and the store have one address.

    It misses that once it has named a part of the address, or clamped a stored Func's value in it.
    """
    increment, args = _increment(node, stage), node.func.stages[stage].args
    reads = [part.value[0] for part in _varying(args) if part.op == "read"]
    if increment is None or _repeats_a_part(args):
        return False
    by_id = {other.id: other for other in program.nodes}
    added = {part.value[0] for part in postorder([increment]) if part.op == "read"}
    return all(
        source.func.kind == "input"
        and not added & {source.id, *nx.descendants(program.graph.dag, source.id)}
        for source in (program.view_of(by_id[read]) or by_id[read] for read in reads)
    )


@lru_cache(maxsize=1 << 10)
def likely_swaps(program: Program, node: Node, stage: int, stored: frozenset[int]) -> bool:
    """The address has a part that Halide names, or a value of one of the `stored` Funcs."""
    definition = node.func.stages[stage]
    if node.partial and node.parent:  # as it was written: rfactor's own indices do no harm
        definition = program.graph.funcs[node.parent.id].stages[node.partial.stage]
    by_id = {other.id: other for other in program.nodes}
    added = [arg for arg in definition.values[0].args if arg.op != "read"]
    if _repeats_a_part([*definition.args, *added]):
        return True
    pending, seen = [definition.args], set[int]()
    while pending:
        if _repeats_a_part(expressions := pending.pop()):
            return True
        for source in (by_id[part.value[0]] for part in _varying(expressions) if part.op == "read"):
            if source.index not in seen and source.is_pure and source.func.stages:
                if source.index in stored:
                    return True
                seen.add(source.index)
                pending.append(source.func.stages[0].values)
    return False


def _varying(expressions: Sequence[Expr]) -> list[Expr]:
    return [part for part in postorder(expressions) if part.args and loops_of(part)]


def _repeats_a_part(expressions: Sequence[Expr]) -> bool:
    parts = _varying(expressions)
    uses = Counter([*expressions, *(arg for part in parts for arg in part.args)])
    return any(uses[part] > 1 for part in parts)


def _increment(node: Node, stage: int) -> Expr | None:
    """What the stage adds to one 32-bit value, if that is all it does."""
    definition = node.func.stages[stage]
    if stage == 0 or len(definition.values) > 1 or definition.algebra != "commutative":
        return None
    value = definition.values[0]
    others = [arg for arg in value.args if arg.op != "read" or arg.value[0] != node.id]
    return others[0] if value.op == "add" and value.type.bits == 32 and len(others) == 1 else None


@lru_cache(maxsize=1 << 10)
def _grows(program: Program, node: Node, stage: int) -> bool:
    increment, known = _increment(node, stage), len(program.graph.funcs)
    if increment is None:
        return False
    if any(part.op == "read" and part.value[0] >= known for part in postorder([increment])):
        return False
    return program.analysis.proven.of(increment, node.region.loops[stage]).floor >= 0
