"""Proposes constants for the small Params that shape a pipeline, such as a radius or a lag."""

from __future__ import annotations

import math
from collections.abc import Iterator

from autoschedule.analysis.emptiness import narrowing
from autoschedule.analysis.summary import loops_of
from autoschedule.ir.expr import COMPARISONS, INT32, Expr, Symbol, postorder
from autoschedule.ir.graph import Func, Graph
from autoschedule.ir.script import Condition, Rewrite
from autoschedule.rewrite.subject import depending_on, is_ours, reference

_SMALL = 64  # A larger Param is a size, and most runs would have another.
_SMALL_DIVISOR = 256  # This may be a number of levels or of bins.


def propose(graph: Graph) -> tuple[list[Rewrite], tuple[Condition, ...]]:
    """Returns the rewrite, and the conditions under which it keeps the pipeline's values."""
    shaping = {symbol for func in graph.funcs for symbol in _params(_shapes(func))}
    shaping |= {symbol for func in graph.funcs for symbol in _params(_table_ends(graph, func))}
    for n, func in enumerate(graph.funcs):
        shaping |= _params(_tests_of_itself(n, func))
    divisors = {symbol for func in graph.funcs for symbol in _params(_divisors(func))}
    most = dict.fromkeys(divisors, _SMALL_DIVISOR) | dict.fromkeys(shaping, _SMALL)
    pinned = sorted(s for s in most if abs(graph.estimates.get(s, math.inf)) <= most[s])
    used = {n: _params(_roots(func)) for n, func in enumerate(graph.as_written)}
    outputs = (n for n, func in enumerate(graph.funcs) if func.is_output)
    first = next((n for n in outputs if not _calls_undef(graph.funcs[n])), None)
    if not pinned or first is None:
        return [], ()
    funcs = [*dict.fromkeys((first, *(n for n in used if not used[n].isdisjoint(pinned))))]
    if not all(is_ours(graph, n) and not graph.funcs[n].branch_facts for n in funcs):
        return [], ()
    names = {s: graph.params[s.owner].name for n in funcs for s in used[n]}
    order = sorted(names, key=lambda symbol: (len(names[symbol]), names[symbol]))
    conditions = tuple(Condition(s, "==", int(graph.estimates[s])) for s in pinned)
    sizes = tuple(n for c in conditions for n in (order.index(c.symbol), int(c.value)))
    return [Rewrite("pins", tuple(reference(graph.funcs[n]) for n in funcs), 0, sizes)], conditions


def _ends(func: Func) -> Iterator[Expr]:
    return (end for s in func.stages for loop in s.loops for end in (loop.min, loop.extent) if end)


def _roots(func: Func) -> list[Expr]:
    return [*(root for stage in func.stages for root in stage.roots), *_ends(func)]


def _divisors(func: Func) -> list[Expr]:
    divisions = (node for node in postorder(_roots(func)) if node.op in ("div", "mod"))
    return [node.args[1] for node in divisions if node.args[1].op == "symbol"]


def _shapes(func: Func) -> list[Expr]:
    """Lists what bounds the RVars, and what shifts or scales a loop in an index."""
    reads = (node for node in postorder(_roots(func)) if node.op == "read")
    indices = [*(arg for s in func.stages for arg in s.args), *(a for r in reads for a in r.args)]
    moved = depending_on((node for node in postorder(indices) if node.op == "var"), indices)
    tests = (test for stage in func.stages for test, _ in narrowing(stage))
    found = [*_ends(func), *(side for test in tests for side in test.args)]
    for node in moved:
        if node.op in ("add", "sub", "mul", "div", "mod"):
            found += [arg for arg in node.args if arg not in moved]
    return found


def _tests_of_itself(index: int, func: Func) -> list[Expr]:
    """Lists the comparisons of a search's own result, by whose constants a rewrite knows it."""
    roots = _roots(func)
    own = (node for node in postorder(roots) if node.op == "read" and node.value[0] == index)
    return [node for node in depending_on(own, roots) if node.op in COMPARISONS]


def _table_ends(graph: Graph, func: Func) -> list[Expr]:
    """Lists what a scatter's keys are clamped to or wrapped at, which sizes its table."""
    pending, found = [arg for stage in func.stages for arg in stage.args], list[Expr]()
    while pending:
        key = pending.pop()
        if key.op == "read" and len((source := graph.funcs[key.value[0]]).stages) == 1:
            pending.append(source.stages[0].values[key.value[1]])
        elif key.op in ("min", "max", "mod", "cast"):
            found += (arg for arg in key.args[1:] if not loops_of(arg))
            pending.append(key.args[0])
    return found


def _params(roots: list[Expr]) -> set[Symbol]:
    symbols = (node for node in postorder(roots) if node.op == "symbol" and node.type == INT32)
    return {node.value for node in symbols if node.value.kind == "param"}


def _calls_undef(func: Func) -> bool:
    return any(node.operation == "undef" for node in postorder(func.stages[0].values))
