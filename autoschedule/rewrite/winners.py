"""Proposes a gather in place of a scatter that overwrites, where the last store must win."""

from __future__ import annotations

from autoschedule.rewrite.subject import Alternatives, Subject, Update

FEWEST_STEPS = 1024


def propose(subject: Subject) -> Alternatives:
    return [[each.rewrite("winners") for each in subject.updates() if _overwrites(subject, each)]]


def _overwrites(subject: Subject, update: Update) -> bool:
    is_overwritten = not update.own_reads and update.node.scatters(update.index)
    return is_overwritten and may_gather(subject, update)


def may_gather(subject: Subject, update: Update) -> bool:
    node, index = update
    if update.steps < FEWEST_STEPS:
        return False
    # The gather evaluates some step at every point, even one that the update never takes.
    masks = [node.narrowed[index], *(case.loops for case in node.empty_cases[index])]
    loops = {n for n in range(len(update.stage.loops)) if any(mask >> n & 1 for mask in masks)}
    return subject.is_clamped(update, loops, update.stage.values)
