"""What to run a pipeline on: sizes, values and data, with its estimates for the rest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from autoschedule.runtime.run.layout import Bounds


@dataclass(frozen=True)
class Case:
    """All by argument name, and plain enough to survive JSON."""

    sizes: Mapping[str, Bounds] = field(default_factory=dict)  # of inputs or outputs
    params: Mapping[str, float] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)  # .npy in array order, or images
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # of random inputs
    # A threshold on a float turns a rounding difference into a large one, in a few places.
    outlier_share: float = 0
    odd: bool = False  # shrink whatever may shrink, to a size that no tile divides
    seed: int = 0
