"""Proposes 32-bit tables for a scatter of tuples or of narrow types, which have no atomics."""

from __future__ import annotations

from autoschedule.rewrite.subject import Alternatives, Subject


def propose(subject: Subject) -> Alternatives:
    return [
        [
            update.rewrite("tables", subject.options.strict_float)
            for update in subject.scatters()
            if len(types := update.node.func.types) > 1 or types[0].bits < 32
        ]
    ]
