"""Bounds a loop that depends on several buffers, by conditions on where each of them lies.

A Func that several outputs need has such loops, and so has one that a scan along an input reads.
Each range is a hull, so no one extent limits it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from autoschedule.analysis.conditions import Conditions, holds
from autoschedule.analysis.dag import StageDag, StageId
from autoschedule.analysis.inference import Analysis
from autoschedule.analysis.summary import Index
from autoschedule.ir.expr import INT32, Expr, Symbol, postorder
from autoschedule.ir.script import Condition

# Each Symbol is kept within the loop's room divided by one of these. The first suits a stencil,
# and the others a Func that is read at multiples of an output's coordinates.
_DIVISORS = (8, 32, 128)


@lru_cache(maxsize=1 << 12)
def enclosed(dag: StageDag, stage: StageId, loop: int, steps: int) -> Conditions | None:
    """Requires that the loop take at most so many steps, or returns None if nothing would."""
    node, analysis = dag.nodes[stage[0]], dag.analysis
    own = node.wrapped
    if own.parent or (node is own and (own.id, stage[1]) in dag.factorings):
        return None  # An rfactor has given it loops that the Graph lacks.
    needed, loops = _symbols(analysis)
    found = needed[own.id, loop] if node.is_wrapper else loops[own.id, stage[1]][loop]
    if len({symbol.owner for symbol in found if symbol.kind != "param"}) < 2:
        return None
    symbols = sorted(s for s in found if analysis.proven.symbol(s).constant is None)
    for divisor in _DIVISORS:
        most = min(1 << steps.bit_length(), 2**30) // divisor
        limits = tuple((s, 1 if s.kind == "extent" else -most, most) for s in symbols)
        conditions = (
            *(Condition(s, "<=", most) for s in symbols),
            *(Condition(s, ">=", -most) for s in symbols if s.kind != "extent"),
        )
        if not holds(dag, conditions):
            break
        region = analysis.within(limits)[1][own.id]
        span = (region.required if node.is_wrapper else region.loops[stage[1]])[loop]
        # Half the room is left for regions that are rounded up further down the pipeline.
        if span.widths[1] <= steps // 2:
            return conditions
    return None


@lru_cache(maxsize=8)
def _symbols(
    analysis: Analysis,
) -> tuple[dict[tuple[int, int], set[Symbol]], dict[tuple[int, int], list[set[Symbol]]]]:
    """Finds the Symbols that set each dimension of each Func, and each loop of each stage."""
    needed, loops = defaultdict[tuple[int, int], set[Symbol]](set), {}

    def named(roots: Iterable[Expr | None]) -> Iterator[Symbol]:
        nodes = postorder(root for root in roots if root)
        return (node.value for node in nodes if node.op == "symbol" and node.type == INT32)

    def spread(func: int, indices: Sequence[Index], around: Sequence[set[Symbol]]) -> None:
        for dim, at in enumerate(indices):
            needed[func, dim].update(named([at.core]), *(around[n] for n in at.loops))

    for index, func in reversed([*enumerate(analysis.graph.funcs)]):
        for dim in range(len(func.dims) * func.is_output):
            needed[index, dim] |= {Symbol("min", index, dim), Symbol("extent", index, dim)}
        for number, stage in reversed([*enumerate(func.stages)]):
            summary = analysis.summaries[index][number]
            around = loops[index, number] = [
                {*named((each.min, each.extent))} if each.dim is None else needed[index, each.dim]
                for each in stage.loops
            ]
            for access in (*summary.self_reads, *summary.reads):
                spread(access.func, access.indices, around)
    return needed, loops
