"""Proposes a gather in place of a scatter that overwrites, where the last store must win."""

from __future__ import annotations

from autoschedule.analysis.emptiness import narrowing
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_STEPS = 1024


def propose(subject: Subject) -> Alternatives:
    return [[update.rewrite("winners") for update in subject.updates() if _overwrites(update)]]


def _overwrites(update: Update) -> bool:
    (node, index), stage = update, update.stage
    # The gather evaluates some step at every point, so the RDom must never be empty.
    if update.own_reads or node.empty_cases[index] or any(narrowing(stage)):
        return False
    return node.scatters(index) and update.steps >= _FEWEST_STEPS
