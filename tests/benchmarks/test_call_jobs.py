"""The jobs that benchmarks.calls gives to CuPy are the pipelines' own."""

import numpy as np
import pytest

from benchmarks.calls.jobs import JOBS
from pipelines import SUITE


@pytest.mark.parametrize("name", JOBS)
def test_a_job_matches_its_pipelines_reference(name):
    sample = SUITE[name].sample(np.random.default_rng(0), **SUITE[name].ODD)
    (expected,) = SUITE[name].reference(**sample).values()
    np.testing.assert_allclose(JOBS[name](np, *sample.values()), expected, atol=1e-5)
