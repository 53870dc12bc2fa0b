"""Proposes CUDA's own atomic minimum and maximum for a scatter, which take a lowering pass."""

from __future__ import annotations

from autoschedule.analysis.atomics import is_extremum, is_native
from autoschedule.rewrite.subject import Alternatives, Subject


def propose(subject: Subject) -> Alternatives:
    # The pass compares the bits of floats, which orders NaNs and zeros otherwise than the CPU.
    is_strict = subject.options.strict_float
    steps = [
        update.rewrite("extrema")
        for update in subject.scatters()
        if is_extremum(*update)
        and not is_native(subject.dag, *update)
        and not (is_strict and update.node.func.types[0].is_float)
    ]
    return [steps] if subject.device.raises_registers else []
