"""Proposes respelling a reduction, such as a `-=`, in the form that Halide can reassociate."""

from __future__ import annotations

from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_STEPS = 16


def propose(subject: Subject) -> Alternatives:
    strict = subject.options.strict_float
    return [
        [
            update.rewrite("terms", strict)
            for update in subject.updates()
            if update.steps >= _FEWEST_STEPS and _is_obscure(update) and update.may_regroup
        ]
    ]


def _is_obscure(update: Update) -> bool:
    if update.stage.algebra != "commutative":
        return True
    is_plain = set(update.own_reads) & set(update.stage.values[0].args)
    return update.node.scatters(update.index) and not is_plain
