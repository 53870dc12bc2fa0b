"""Proposes storing the indices of a scatter of sums, so that Halide emits a true atomic add."""

from __future__ import annotations

from autoschedule.analysis.atomics import is_native, is_summable
from autoschedule.rewrite.subject import Alternatives, Subject

# With fewer bins, neighbouring steps often hit the same one, and their atomics are serialized.
_FEWEST_BINS = 64


def propose(subject: Subject) -> Alternatives:
    dag, device = subject.dag, subject.device
    return [
        [
            update.rewrite("keys")
            for update in subject.scatters()
            if update.bins >= _FEWEST_BINS
            and is_summable(dag, device, *update)
            and not is_native(dag, *update)
        ]
    ]
