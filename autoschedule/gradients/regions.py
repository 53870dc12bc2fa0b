"""Finds the region of each Func that is used, and drops the tests that always pass within it."""

from __future__ import annotations

from collections.abc import Sequence

from autoschedule.gradients import linear, terms
from autoschedule.gradients.linear import is_at_most
from autoschedule.gradients.program import Box, Domain, Field, Span, Step, producers_first
from autoschedule.gradients.spans import Spans, union
from autoschedule.ir.expr import INT32, Expr


def exact_regions(outputs: Sequence[Field]) -> dict[Field, Box]:
    """Returns the regions that are sure to be the very ones that Halide infers.

    That holds only while no RDom is empty.
    """
    boxes = {field: field.box for field in outputs}
    for field in reversed(producers_first(outputs)):
        for step in field.steps:
            spans = Spans(_domain(field, step, boxes))
            for access in terms.reads_in(*step.roots):
                is_exact = not step.predicate and _is_plain(access.args)
                box = tuple(spans.of(arg) if is_exact else Span() for arg in access.args)
                _widen(boxes, field, access, box)
    return {field: box for field, box in boxes.items() if all(map(all, box))}


def tighten(outputs: Sequence[Field]) -> None:
    """Removes needless clamps and guards, which would rule out vector loads."""
    boxes = {field: field.box for field in outputs}
    for field in reversed(producers_first(outputs)):
        for n, step in enumerate(field.steps if field in boxes else ()):
            spans = Spans(_domain(field, step, boxes))
            field.steps[n] = step = _tightened(step, spans)
            for access in terms.reads_in(*step.roots):
                box = tuple(Span() if terms.reads_in(a) else spans.of(a) for a in access.args)
                _widen(boxes, field, access, box)


def _tightened(step: Step, spans: Spans) -> Step:
    def simpler(node: Expr) -> Expr | None:
        if node.op not in ("min", "max", "le", "ge") or node.args[0].type != INT32:
            return None
        if terms.reads_in(node):  # Halide may know less of a Func's values than we do.
            return None
        a, b = node.args
        is_below = is_at_most(spans.of(a).high, spans.of(b).low)
        is_above = is_at_most(spans.of(b).high, spans.of(a).low)
        if node.op in ("le", "ge"):
            return terms.TRUE if (is_below if node.op == "le" else is_above) else None
        return a if (is_below if node.op == "min" else is_above) else None

    roots = terms.rewritten(step.roots, simpler)
    # An index that became a bare Var would turn into a pure dimension of the update.
    pairs = zip(step.args, roots, strict=False)
    return (
        step
        if any(a is not b and b.op == "var" for a, b in pairs)
        else terms.with_roots(step, roots)
    )


def _domain(field: Field, step: Step, boxes: dict[Field, Box]) -> Domain:
    domain = dict(step.rvars)
    for dim, span in enumerate(boxes.get(field, ())):
        # Along any other dimension, Halide also computes what the updates touch.
        if all(each.args[dim] is terms.pure(dim) for each in field.steps):
            domain[terms.pure(dim)] = span
    return domain


def _widen(boxes: dict[Field, Box], reader: Field, access: Expr, box: Box) -> None:
    if (field := access.value[0]) is not reader:
        boxes[field] = tuple(map(union, boxes.get(field, box), box))


def _is_plain(index: Sequence[Expr]) -> bool:
    """Returns whether every loop appears once, under operations that keep both of its ends."""
    used: list[Expr] = []
    for arg in index:
        pending, found = [arg], []
        while pending:
            node = pending.pop()
            is_scaled = node.op in ("mul", "div") and linear.limits(node.args[1])[0] > 0
            if node.op == "var":
                found.append(node)
            elif node.op in ("add", "sub", "min", "max"):
                pending += node.args
            elif is_scaled and terms.is_fixed(node.args[1]):
                pending.append(node.args[0])
            elif not terms.is_fixed(node):
                return False
        if sum(each.value.dim is not None for each in found) > 1:
            return False
        used += found
    return len(set(used)) == len(used)
