"""Proposes a select() in place of a `where` that reads the running value, or picks a last step."""

from __future__ import annotations

from autoschedule.ir.expr import postorder
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_STEPS = 64


def propose(subject: Subject) -> Alternatives:
    return [[update.rewrite("guards") for update in subject.updates() if _chooses(update)]]


def _chooses(update: Update) -> bool:
    (node, index), stage, own = update, update.stage, update.own_reads
    if stage.predicate is None or update.steps < _FEWEST_STEPS:
        return False
    reads = {part for part in postorder([stage.predicate]) if part.op == "read"}
    is_overwritten = update.is_fold and not own and bool(reads)
    return is_overwritten or (node.summaries[index].self_reads != () and not reads.isdisjoint(own))
