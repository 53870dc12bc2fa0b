"""Replays on the Graph what rfactor does to a stage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from autoschedule.analysis.summary import loops_of
from autoschedule.ir.expr import BOOL, INT32, Expr, postorder
from autoschedule.ir.graph import Dim, Func, Loop, Stage
from autoschedule.plan.plan import Cut


class Factored(NamedTuple):
    partial: Func  # This holds one partial result for each parallel part.
    merge: Stage  # This takes the factored stage's place.
    parts: tuple[Loop, ...]  # These are the ranges of the partial result's added dimensions.


def _number(value: int) -> Expr:
    return Expr("const", INT32, (), value)


def _var(loop: int) -> Expr:
    return Expr("var", INT32, (), loop)


def _int(op: str, a: Expr, b: Expr) -> Expr:
    return Expr(op, INT32, (a, b))


def _parts(extent: Expr, size: int) -> Expr:
    return _int("div", _int("add", extent, _number(size - 1)), _number(size))


def identity(func: Func, label: str, values: Sequence[Expr], dims: Sequence[Dim]) -> Func:
    """Makes a pure Func that the schedule adds beside `func`."""
    loops = tuple(Loop(dim.label, d) for d, dim in enumerate(dims))
    stage = Stage(loops, tuple(map(_var, range(len(dims)))), tuple(values))
    plain = tuple(Dim(dim.label) for dim in dims)
    return Func(func.name, label, "func", None, func.types, plain, (stage,))


def reads_of(func: Func, index: int, coordinates: int) -> list[Expr]:
    args = tuple(map(_var, range(coordinates)))
    return [Expr("read", kind, args, (index, element)) for element, kind in enumerate(func.types)]


def factor(
    func: Func,
    stage: Stage,
    cuts: Sequence[Cut],
    exact: Sequence[bool],
    ids: tuple[int, int],
    label: str,
) -> Factored:
    """`exact` says which cuts divide their RVar; `ids` are the Func's and the partial's."""
    pure = [loop for loop in stage.loops if loop.dim is not None]
    rvars = stage.loops[len(pure) :]
    added = sum(cut.kind != "none" for cut in cuts)
    parts: list[Loop] = []
    kept: list[Loop] = []
    moved: dict[int, Expr] = {}
    guards = []
    # Where every RVar that picks the cell has cells of its own, threads may still share those.
    picking = {n for arg in stage.args for n in loops_of(arg)}
    own_cells = picking if all(stage.loops[n].parallel for n in picking) else set()
    for position, (loop, cut) in enumerate(zip(rvars, cuts, strict=True)):
        assert loop.min is not None and loop.extent is not None
        part, rest = _var(len(pure) + len(parts)), _var(len(pure) + added + len(kept))
        value = part if cut.kind == "all" else rest
        if cut.kind in ("none", "all"):
            apart = cut.kind == "none" and len(pure) + position in own_cells
            (parts if cut.kind == "all" else kept).append(replace(loop, parallel=apart))
        else:
            inner = Loop(loop.label, None, _number(0), _number(cut.size), False)
            outer = replace(inner, extent=_parts(loop.extent, cut.size))
            lanes = cut.kind == "cyclic"
            parts.append(inner if lanes else outer)
            kept.append(outer if lanes else inner)
            fine, coarse = (part, rest) if lanes else (rest, part)
            value = _int("add", _int("add", _int("mul", coarse, _number(cut.size)), fine), loop.min)
            if not exact[position]:
                guards.append(Expr("lt", BOOL, (value, _int("add", loop.min, loop.extent))))
        moved[len(pure) + position] = value

    extra = tuple(_var(len(pure) + part) for part in range(added))
    copies: dict[Expr, Expr] = {}
    for node in postorder(stage.roots):
        args = tuple(copies[arg] for arg in node.args)
        if node.op == "var":
            copies[node] = moved.get(node.value, node)
        elif node.op == "read" and node.value[0] == ids[0]:
            copies[node] = Expr("read", node.type, args + extra, (ids[1], node.value[1]))
        else:
            copies[node] = node if args == node.args else replace(node, args=args)
    predicate = copies[stage.predicate] if stage.predicate else None
    for guard in guards:
        predicate = Expr("and", BOOL, (predicate, guard)) if predicate else guard

    rank = len(func.dims)
    dims = [*func.dims, *(Dim(f"{part.label}_part") for part in parts)]
    update = Stage(
        (*pure, *(Loop(dims[d].label, d) for d in range(rank, rank + added)), *kept),
        (*(copies[arg] for arg in stage.args), *extra),
        tuple(copies[value] for value in stage.values),
        predicate,
        stage.algebra,
    )
    partial = identity(func, label, [Expr("const", kind, (), 0) for kind in func.types], dims)
    # Only the merge's cost and reads matter here, so a sum stands in for its operator.
    operands = zip(reads_of(func, ids[0], rank), reads_of(func, ids[1], rank + added), strict=True)
    merge = Stage(
        (*func.stages[0].loops, *parts),
        tuple(map(_var, range(rank))),
        tuple(Expr("add", own.type, (own, part)) for own, part in operands),
        None,
        stage.algebra,
    )
    return Factored(replace(partial, stages=(*partial.stages, update)), merge, tuple(parts))
