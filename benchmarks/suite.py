"""The suite's pipelines as the builder and the runner take them."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from autoschedule.runtime.run.dataset import Dataset, from_arrays
from pipelines import SUITE


def dump_pipeline(name: str, sizes: Mapping[str, int]) -> bytes:
    """Call it in a fresh process: Halide's generated names, and so the bytes, then never vary."""
    from autoschedule.frontend.copies import dump  # here, since the runner's half has no Halide
    from autoschedule.frontend.read import as_pipeline
    from benchmarks.patterns import PATTERNS

    return dump(as_pipeline(SUITE[name].build(**sizes) if name in SUITE else PATTERNS[name]()))


def make_dataset(name: str, sizes: Mapping[str, int], folder: Path) -> Dataset:
    module = SUITE[name]
    arguments = module.sample(np.random.default_rng(0), **sizes)
    return from_arrays(folder, arguments, module.reference(**arguments))
