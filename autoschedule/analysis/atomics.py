"""Says which updates may run their RVars in parallel.

Where Halide does not recognise an atomic add, it emits a compare-and-swap loop that loads the old
value twice. The two loads can disagree, and an update is then lost. They cannot in shared memory
while the value only grows, or only shrinks.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import networkx as nx

from autoschedule.analysis.dag import Node, StageDag
from autoschedule.analysis.summary import loops_of
from autoschedule.backends import quirks
from autoschedule.devices.device import Device
from autoschedule.ir.expr import EXTREMUM_MARK, Expr, Type, postorder
from autoschedule.ir.graph import Stage

_OPAQUE = ("reinterpret", "shift_right", "bitwise_and")
_LARGEST_UNSIGNED = 1 << 16  # A larger step may wrap round, and so undo another.


def allows_atomics(
    dag: StageDag,
    device: Device,
    node: Node,
    stage: int,
    *,
    shared: bool,
    factored: bool = False,
) -> bool:
    """Tests if atomic() is safe for the stage, or if `factored` for rfactor's partial result."""
    if shared and (not device.cuda_atomics or is_double(node, stage)):
        return False
    if (shared and is_extremum(node, stage)) or _is_marked(node, stage):
        return _is_allowed(dag, device, node, stage)
    if not is_summable(dag, device, node, stage):
        return False
    is_safe = is_native(dag, node, stage, factored) or (shared and _moves_one_way(dag, node, stage))
    return is_safe or not quirks.RACY_SWAP.applies()


def is_summable(dag: StageDag, device: Device, node: Node, stage: int) -> bool:
    """Tests that a true atomic add would do for the stage."""
    increment, options = _increment(node.func.stages[stage], node.id), dag.options
    if increment is None or not _is_allowed(dag, device, node, stage):
        return False
    may_reorder = not (options.deterministic or options.strict_float)
    if increment.type.is_float:
        return may_reorder and device.cuda_atomics
    return increment.type.bits == 32 or device.cuda_atomics


def is_extremum(node: Node, stage: int) -> bool:
    """Tests for a minimum or a maximum of words, in which a value moves only one way."""
    return _operand(node.func.stages[stage], node.id, ("min", "max")) is not None


def is_double(node: Node, stage: int) -> bool:
    """Tests for a sum, a minimum or a maximum of float64, which only a lowering pass makes atomic.

    Halide has a true add for some CUDA targets, but a kept schedule may be compiled for others.
    """
    term = _term(node.func.stages[stage], node.id, ("add", "min", "max"))
    return term is not None and term.type.is_float and term.type.bits == 64


def _is_marked(node: Node, stage: int) -> bool:
    """Tests for an update that a lowering pass will give CUDA's own instruction."""
    term = _term(node.func.stages[stage], node.id, ("add", "min", "max"))
    return term is not None and term.operation == EXTREMUM_MARK


def _is_allowed(dag: StageDag, device: Device, node: Node, stage: int) -> bool:
    return device.atomics and not dag.options.single_level and not node.has_gathers(stage)


@lru_cache(maxsize=1 << 10)
def is_native(dag: StageDag, node: Node, stage: int, factored: bool = False) -> bool:
    """Tests that Halide is sure to see that the load and the store have one address.

    It misses that once it has named a part of the address, or clamped a stored Func's value in it.
    """
    if _is_marked(node, stage):
        return True
    definition = _as_written(dag, node, stage)
    increment = _increment(definition, node.parent.id if node.parent else node.id)
    # rfactor wraps every RVar in a promise of its bounds, which makes it a part like any other.
    rvars = [n for n, loop in enumerate(definition.loops) if loop.dim is None]
    wrapped = rvars if factored or node.partial else []
    if increment and not wrapped and all(_is_stored_key(dag, at) for at in definition.args):
        return True
    parts = [part for part in postorder(definition.args) if _may_be_named(part, wrapped)]
    if increment is None or _repeats(parts, definition.args):
        return False
    added = set(postorder([increment]))
    if not added.isdisjoint(parts):
        return False
    by_id = {other.id: other for other in dag.nodes}

    def source(read: Expr) -> Node:
        return dag.view_of(by_id[read.value[0]]) or by_id[read.value[0]]

    keys, weights = ([part for part in found if part.op == "read"] for found in (parts, added))
    # Once it is inlined, a Func may work out the same index, or load the same value.
    inlined = [read for read in weights if source(read).func.kind != "input"]
    moving = {loop for read in inlined for loop in loops_of(read)}
    indices = [part for part in parts if all(p.op != "read" for p in postorder([part]))]
    if inlined and any(moving.issuperset(loops_of(index)) for index in indices):
        return False
    loaded = {(source(read), read.args) for read in weights}
    funcs = {read.value[0] for read in inlined}
    return all(
        source(key).func.kind == "input"
        and (source(key), key.args) not in loaded
        and funcs.isdisjoint(nx.descendants(dag.graph.dag, source(key).id))
        for key in keys
    )


@lru_cache(maxsize=1 << 10)
def likely_swaps(dag: StageDag, node: Node, stage: int, stored: frozenset[int]) -> bool:
    """Tests if the address has a part that Halide names, or a value of a `stored` Func."""
    definition = _as_written(dag, node, stage)  # The indices that rfactor adds seldom do harm.
    by_id = {other.id: other for other in dag.nodes}
    if definition.values[0].op != "add":
        return True
    if not node.partial and all(_is_stored_key(dag, at) for at in definition.args):
        return False
    added = [arg for arg in definition.values[0].args if arg.op != "read"]
    if _repeats(_varying(expressions := (*definition.args, *added)), expressions):
        return True
    pending, seen = [definition.args], set[int]()
    while pending:
        parts = _varying(expressions := pending.pop())
        if _repeats(parts, expressions):
            return True
        for source in (by_id[part.value[0]] for part in parts if part.op == "read"):
            if source.index not in seen and source.is_pure and source.func.stages:
                if source.index in stored:
                    return True
                seen.add(source.index)
                pending.append(source.func.stages[0].values)
    return False


def _as_written(dag: StageDag, node: Node, stage: int) -> Stage:
    if node.partial and node.parent and stage:
        return dag.graph.funcs[node.parent.id].stages[node.partial.stage]
    return node.func.stages[stage]


def _may_be_named(part: Expr, wrapped: Sequence[int]) -> bool:
    """Tests if Halide names the part on meeting it twice. It repeats a size plus a constant."""
    if part.op in ("var", "read"):
        return part.op == "read" or part.value in wrapped
    kinds = {arg.op for arg in part.args}
    return bool(kinds) and not (part.op in ("add", "sub") and kinds == {"symbol", "const"})


def _varying(expressions: Sequence[Expr]) -> list[Expr]:
    return [part for part in postorder(expressions) if part.args and loops_of(part)]


def _repeats(parts: Sequence[Expr], expressions: Sequence[Expr]) -> bool:
    uses = Counter([*expressions, *(arg for part in parts for arg in part.args)])
    return any(uses[part] > 1 for part in parts)


def _increment(definition: Stage, func: int) -> Expr | None:
    """Returns what the stage adds to one word, if that is all it does."""
    return _operand(definition, func, ("add",))


def _is_stored_key(dag: StageDag, index: Expr) -> bool:
    """Tests for a Var, a constant, or the opaque load that rewrite/scatter.h makes of an index."""
    if index.op in ("var", "const"):
        return True
    if index.operation != "unsafe_promise_clamped":
        return False
    key = index.args[0]
    while key.operation in _OPAQUE and all(arg.op == "const" for arg in key.args[1:]):
        key = key.args[0]
    if key.op != "read" or not key.type.is_float or any(at.op != "var" for at in key.args):
        return False
    source: int = key.value[0]
    func = dag.graph.funcs[source]
    return len(func.stages) > 1 and all(v.op == "reinterpret" for v in func.stages[0].values)


def _operand(definition: Stage, func: int, ops: tuple[str, ...]) -> Expr | None:
    term = _term(definition, func, ops)
    return term if term is not None and _is_word(term.type) else None


def _is_word(kind: Type) -> bool:
    return kind.bits == 32 or (kind.bits == 64 and not kind.is_float)


def _term(definition: Stage, func: int, ops: tuple[str, ...]) -> Expr | None:
    if len(definition.values) > 1 or definition.algebra != "commutative":
        return None
    value = definition.values[0]
    others = [arg for arg in value.args if arg.op != "read" or arg.value[0] != func]
    return others[0] if value.op in ops and len(others) == 1 else None


@lru_cache(maxsize=1 << 10)
def _moves_one_way(dag: StageDag, node: Node, stage: int) -> bool:
    increment, known = _increment(node.func.stages[stage], node.id), len(dag.graph.funcs)
    if increment is None:
        return False
    if any(part.op == "read" and part.value[0] >= known for part in postorder([increment])):
        return False
    span = dag.analysis.proven.of(increment, node.region.loops[stage])
    if increment.type.code == "uint":
        return span.floor >= 0 and span.ceiling <= _LARGEST_UNSIGNED
    return span.floor >= 0 or span.ceiling <= 0
