"""Opens up an index into a sum of terms."""

from __future__ import annotations

from autoschedule.ir.expr import INT32, Expr, postorder

Terms = dict[Expr | None, int]  # Each term of a sum has a factor, and None stands for 1.


def terms_of(index: Expr) -> Terms:
    """Only 32-bit signed arithmetic is opened up, since Halide takes it never to wrap round."""
    found: dict[Expr, Terms] = {}
    for part in postorder([index]):
        found[part] = {part: 1}
        if part.type != INT32:
            continue
        if part.op == "const":
            found[part] = {None: part.value}
        elif part.op in ("add", "sub"):
            left, right = (found[arg] for arg in part.args)
            found[part] = combined(left, right, 1 if part.op == "add" else -1)
        elif part.op == "mul":
            for factor, other in (part.args, part.args[::-1]):
                if factor.op == "const":
                    found[part] = combined({}, found[other], factor.value)
    return found[index]


def combined(left: Terms, right: Terms, factor: int) -> Terms:
    sums = {term: left.get(term, 0) + factor * right.get(term, 0) for term in left | right}
    return {term: total for term, total in sums.items() if total}
