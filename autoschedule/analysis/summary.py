"""Sums up what one point of a stage reads and computes, once for the whole search."""

from __future__ import annotations

import math
import operator
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple

from autoschedule.analysis.operations import FREE, Work, branches, work_of
from autoschedule.ir.expr import INT32, Expr, postorder
from autoschedule.ir.graph import Stage

PASS_THROUGH = ("likely", "likely_if_innermost")
PROMISES = ("promise_clamped", "unsafe_promise_clamped")


class Index(NamedTuple):
    """Holds coordinates that differ only by a constant: each is the core plus an offset."""

    core: Expr | None
    offsets: frozenset[int]
    low: int
    high: int

    @property
    def loops(self) -> tuple[int, ...]:
        return loops_of(self.core) if self.core else ()


class Access(NamedTuple):
    """Groups the reads of one Func whose coordinates differ only by constants."""

    func: int
    indices: tuple[Index, ...]
    points: int
    elements: int  # This many elements of a tuple are read.
    loops: int  # This has a bit for each loop that the coordinates depend on.
    pointwise: bool  # It is a single read at the reader's own Vars.
    fullness: float  # This is 0 if the points make a star, and 1 if they fill their box.


class Term(NamedTuple):
    """Holds the work of the operations that depend on the same loops."""

    loops: int
    work: Work
    # The work folds away once its loops are known modulo this: exactly for 0, and never for None.
    folds_modulo: int | None
    deciding_loops: int


@dataclass(frozen=True)
class Summary:
    reads: tuple[Access, ...]  # These read other Funcs.
    self_reads: tuple[Access, ...]
    store: tuple[Index, ...]
    store_loops: tuple[int, ...]  # Each dimension has a bit for each loop that it depends on.
    terms: tuple[Term, ...]
    nodes: int
    calls: frozenset[str]
    divisors: tuple[tuple[int, int], ...]  # Each loop / n and loop % n gives a pair (loops, n).
    branching: int  # This has a bit for each loop that an operation with a branch depends on.
    masks_bits: bool  # The stage masks or shifts the bits of something that it reads.

    @property
    def is_undefined(self) -> bool:
        return "undef" in self.calls and not self.reads and not self.self_reads


@lru_cache(maxsize=1 << 14)
def loops_of(expr: Expr) -> tuple[int, ...]:
    return tuple(sorted({node.value for node in postorder([expr]) if node.op == "var"}))


def is_data(expr: Expr) -> bool:
    """Tests that the value depends on something that is loaded."""
    return any(node.op == "read" for node in postorder([expr]))


@lru_cache(maxsize=1 << 14)
def evaluation_order(expr: Expr) -> list[Expr]:
    """Lists the nodes that decide the value, operands first. A read counts as a leaf."""
    order, seen, stack = [], set(), [(expr, False)]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if node.op != "read":
                stack.extend((arg, False) for arg in node.args)
    return order


def summarize(stage: Stage, func: int) -> Summary:
    nodes = list(postorder(stage.roots))
    loops = _dependence(nodes)
    # What a stage reads of itself is new at every step, even where the coordinates stay the same.
    steps = sum(1 << n for n, loop in enumerate(stage.loops) if loop.dim is None)
    varying = _dependence(nodes, func, steps) if steps else loops
    accesses = _accesses([node for node in nodes if node.op == "read"], loops)
    return Summary(
        reads=tuple(access for access in accesses if access.func != func),
        self_reads=tuple(access for access in accesses if access.func == func),
        store=tuple(_index(core, {offset}) for core, offset in map(peel, stage.args)),
        store_loops=tuple(loops[arg] for arg in stage.args),
        terms=_terms(nodes, varying),
        nodes=sum(1 for node in nodes if node.args),
        calls=frozenset(node.value for node in nodes if node.op == "call"),
        divisors=tuple(
            sorted({(loops[node], node.args[1].value) for node in nodes if _is_parity(node)})
        ),
        branching=reduce(operator.or_, (varying[node] for node in nodes if branches(node)), 0),
        masks_bits=any(map(_masks_bits, nodes)),
    )


def _dependence(nodes: list[Expr], func: int = -1, steps: int = 0) -> dict[Expr, int]:
    """Gives each node a bit for each loop that it depends on. Reads of `func` use `steps` too."""
    loops: dict[Expr, int] = {}
    for node in nodes:
        mask = 1 << node.value if node.op == "var" else 0
        if node.op == "read" and node.value[0] == func:
            mask = steps
        for arg in node.args:
            mask |= loops[arg]
        loops[node] = mask
    return loops


def _masks_bits(node: Expr) -> bool:
    masks = node.operation.startswith(("bitwise_", "shift_")) or node.op == "mod"
    return masks and any(part.op == "read" for part in evaluation_order(node))


def _is_parity(node: Expr) -> bool:
    if node.op not in ("div", "mod") or node.type != INT32 or node.args[1].op != "const":
        return False
    core, _ = peel(node.args[0])
    return core is not None and core.op == "var" and node.args[1].value > 1


def peel(expr: Expr) -> tuple[Expr | None, int]:
    offset = 0
    while expr.op in ("add", "sub") and expr.type == INT32:
        left, right = expr.args
        if right.op == "const":
            expr, offset = left, offset + (right.value if expr.op == "add" else -right.value)
        elif left.op == "const" and expr.op == "add":
            expr, offset = right, offset + left.value
        else:
            break
    return (None, offset + expr.value) if expr.op == "const" else (expr, offset)


def _index(core: Expr | None, offsets: set[int]) -> Index:
    return Index(core, frozenset(offsets), min(offsets), max(offsets))


def _accesses(reads: list[Expr], loops: dict[Expr, int]) -> list[Access]:
    groups: dict[tuple[int, tuple[Expr | None, ...]], list[tuple[Expr, tuple[int, ...]]]] = {}
    for read in reads:
        peeled = [peel(arg) for arg in read.args]
        key = (read.value[0], tuple(core for core, _ in peeled))
        groups.setdefault(key, []).append((read, tuple(offset for _, offset in peeled)))
    accesses = []
    for (func, cores), group in groups.items():
        points = {offsets for _, offsets in group}
        indices = tuple(_index(core, {p[d] for p in points}) for d, core in enumerate(cores))
        first = group[0][0]
        pointwise = len(points) == 1 and all(arg.op == "var" for arg in first.args)
        elements = len({read.value[1] for read, _ in group})
        sides = [len(index.offsets) for index in indices]
        star, box = 1 + sum(sides) - len(sides), math.prod(sides)
        fullness = max(len(points) - star, 0) / (box - star) if box > star else 1
        varying = loops[first]
        accesses.append(Access(func, indices, len(points), elements, varying, pointwise, fullness))
    return accesses


def _terms(nodes: list[Expr], loops: dict[Expr, int]) -> tuple[Term, ...]:
    users = Counter(arg for node in nodes for arg in node.args)
    fused = {
        product
        for node in nodes
        if node.op in ("add", "sub")
        for product in [arg for arg in node.args if arg.op == "mul" and users[arg] == 1][:1]
    }
    is_boundary = any(node.op == "call" and node.value in PASS_THROUGH for node in nodes)
    folds: dict[Expr, int | None] = {}
    totals: dict[tuple[int, int | None, int], Work] = defaultdict(lambda: FREE)
    for node in nodes:
        folds[node] = _folds_modulo(node, folds)
        if not loops[node] or node in fused or not node.args or _is_address(node, folds):
            continue
        decider = node.args[0] if node.op == "select" or node.value == "mux" else node
        key = (loops[node], folds[decider], loops[decider] if folds[decider] is not None else 0)
        work = work_of(node)
        if folds[decider] is not None and (is_boundary or _wraps_round(node)):
            work = work._replace(at_edges=work.all)
        totals[key] = totals[key].plus(work)
    return tuple(Term(key[0], work, key[1], key[2]) for key, work in totals.items() if work.all)


def _wraps_round(node: Expr) -> bool:
    """Tests for the remainder by an image's extent, as a periodic domain has."""
    if node.op != "mod" or node.type != INT32 or node.args[1].op != "symbol":
        return False
    return bool(node.args[1].value.kind == "extent")


def _is_address(node: Expr, folds: dict[Expr, int | None]) -> bool:
    """Linear arithmetic on loops disappears into base addresses and immediate offsets."""
    return node.op in ("add", "sub", "mul") and node.type == INT32 and folds[node] is not None


def _folds_modulo(node: Expr, folds: dict[Expr, int | None]) -> int | None:
    if node.op in ("const", "symbol", "var"):
        return 0 if node.op == "var" else 1
    needs = [folds[arg] for arg in node.args]
    if node.op == "read" or None in needs:
        return None
    if _is_parity(node):
        return int(node.args[1].value)
    return 0 if 0 in needs else max((need for need in needs if need), default=1)
