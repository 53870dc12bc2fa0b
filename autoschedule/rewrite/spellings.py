"""Proposes the plainest spelling for a scatter or a long update, which other rewrites match."""

from __future__ import annotations

from autoschedule.ir.expr import Expr, postorder
from autoschedule.ir.graph import Stage
from autoschedule.rewrite.subject import Alternatives, Subject

_FEWEST_STEPS = 64


def propose(subject: Subject) -> Alternatives:
    steps = []
    for update in subject.updates():
        if update.steps < _FEWEST_STEPS and not update.node.scatters(update.index):
            continue
        written = subject.graph.as_written[update.node.id].stages[update.index]
        # Halide's proof sees through a negated extreme, but atomics and strict_float do not.
        is_proven = written.algebra == "commutative"
        # It sees `f - 1` as a sum too.
        counts_down = is_proven and update.node.scatters(update.index) and _takes_away(update.stage)
        parts = written.values if is_proven else postorder(written.roots)
        if counts_down or any(map(_is_roundabout, parts)):
            steps.append(update.rewrite("spellings", subject.options.strict_float))
    return [steps]


def _takes_away(stage: Stage) -> bool:
    return any(value.op == "sub" and value.args[1].op == "const" for value in stage.values)


def _is_roundabout(node: Expr) -> bool:
    if node.op == "select":
        return node.args[0].op == "not"
    if node.op not in ("add", "sub", "mul"):
        return False
    is_folded = all(arg.op == "const" for arg in node.args)
    return is_folded or any(
        arg.op in ("min", "max", "sub") and _negates(node, arg) for arg in node.args
    )


def _negates(node: Expr, arg: Expr) -> bool:
    """Tests for the negation of an extreme, or for a sum with a negated term."""
    negation = arg if arg.op == "sub" else node
    is_zero = negation.args[0].op == "const" and not negation.args[0].value
    return negation.op == "sub" and is_zero and node.op != "mul"
