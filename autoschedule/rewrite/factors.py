"""Proposes doing just once the part of a reduction that many points would repeat.

That is the whole of a reduction whose terms ignore a Var, but for a factor. It is the rows of a
window whose weights are even or a product, and the first of the two sums in a product of three
matrices.
"""

from __future__ import annotations

import math

from autoschedule.analysis.summary import loops_of
from autoschedule.ir.expr import Expr, postorder
from autoschedule.ir.script import Rewrite
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_SHORTEST = 7  # A shorter side of a window is unrolled, and neighbours then share its loads.
_FEWEST_SHARERS = 4
_FEWEST_POINTS = 1 << 24


def propose(subject: Subject) -> Alternatives:
    found = (_shared(subject, update) for update in subject.updates())
    return [[step for step in found if step]]


def _shared(subject: Subject, update: Update) -> Rewrite | None:
    (node, index), stage = update, update.stage
    extents, strict = node.loop_extents[index], subject.options.strict_float
    if stage.predicate or len(stage.values) > 1 or math.prod(extents) < _FEWEST_POINTS:
        return None
    if not (update.is_fold and update.may_regroup and subject.dag.may_regroup(node, index)):
        return None
    rvars = [n for n, loop in enumerate(stage.loops) if loop.dim is None]
    if update.steps >= _SHORTEST and _sharers(subject, update, {*rvars}) >= _FEWEST_SHARERS:
        return update.rewrite("factors", strict)
    long = (n for n in rvars if extents[n] >= _SHORTEST and len(rvars) > 1)
    chosen = [rvars.index(n) for n in long if _sharers(subject, update, {n}) >= _FEWEST_SHARERS]
    return update.rewrite("factors", strict, *chosen) if chosen else None


def _sharers(subject: Subject, update: Update, inner: set[int]) -> float:
    """Counts the points and steps that would read each result of a reduction over `inner`."""
    (value,), running = update.stage.values, update.running
    terms = [arg for node in running - {*update.own_reads} for arg in node.args]
    terms = [term for term in terms if term not in running]
    if value.op in ("add", "sub") and len(terms) == 1:
        terms = _factors(terms[0])
    varying = [term for term in terms if inner & {*loops_of(term)}]
    used = {loop for term in varying for loop in loops_of(term)}
    loops, extents = update.stage.loops, update.node.loop_extents[update.index]
    pure = [n for n, loop in enumerate(loops) if loop.dim is not None]
    sharers = float(math.prod(extents[n] for n in pure if n not in used))
    for rvar in used - inner - {*pure}:
        sharers *= max((_overlap(subject, update, varying, {n, rvar}) for n in pure), default=1)
    return sharers if varying else 0


def _factors(term: Expr) -> list[Expr]:
    is_product = term.op == "mul" or (term.op == "div" and term.type.is_float)
    if term.op == "sub" and term.args[0].op == "const" and not term.args[0].value:
        return _factors(term.args[1])
    return [each for arg in term.args for each in _factors(arg)] if is_product else [term]


def _overlap(subject: Subject, update: Update, terms: list[Expr], pair: set[int]) -> float:
    """Counts how often the two loops give one index, if the terms use neither of them alone."""
    parts = list(postorder(terms))
    indices = [index for part in parts if part.op == "read" for index in part.args]
    joined = [node for node in parts if node.op != "read" and pair <= {*loops_of(node)}]
    if any(len(pair & {*loops_of(each)}) == 1 for each in (*terms, *indices)) or not joined:
        return 1
    node, index = update
    spans = (
        subject.dag.nodes[source].extents[dim]
        for source, access in node.reads[index]
        for dim, at in enumerate(access.indices)
        if pair <= {*at.loops}
    )
    steps = math.prod(node.loop_extents[index][n] for n in pair)
    return max(steps / max(spans, default=steps), 1)
