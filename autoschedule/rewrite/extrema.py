"""Proposes CUDA's own atomics for a scatter of extrema or of float64, by a lowering pass."""

from __future__ import annotations

from autoschedule.analysis.atomics import is_double, is_extremum, is_native
from autoschedule.rewrite.subject import Alternatives, Subject, Update


def propose(subject: Subject) -> Alternatives:
    steps = [update.rewrite("extrema") for update in subject.scatters() if _suits(subject, update)]
    return [steps] if subject.device.raises_registers else []


def _suits(subject: Subject, update: Update) -> bool:
    is_ordered = subject.options.deterministic or subject.options.strict_float
    if is_ordered and update.stage.values[0].op == "add":
        return False
    return (is_extremum(*update) or is_double(*update)) and not is_native(subject.dag, *update)
