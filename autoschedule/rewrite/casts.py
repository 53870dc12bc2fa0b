"""Proposes narrow arithmetic for a sum that widens its running value and narrows it again."""

from __future__ import annotations

from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_STEPS = 256
_WRAPPING = {"read", "cast", "add", "sub", "mul"}


def propose(subject: Subject) -> Alternatives:
    return [[update.rewrite("casts") for update in subject.updates() if _is_narrowed(update)]]


def _is_narrowed(update: Update) -> bool:
    stage, running = update.stage, update.running
    if stage.algebra != "none" or update.steps < _FEWEST_STEPS or not update.serial_loops:
        return False
    is_exact = all(node.op in _WRAPPING and not node.type.is_float for node in running)
    return is_exact and any(value.op == "cast" and value in running for value in stage.values)
