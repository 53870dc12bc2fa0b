"""The committed headers are what the scheduler makes today, and the tuned results still apply."""

import pytest

import autoschedule
from benchmarks.schedules import DEVICES, FOLDER, GOLDEN, header_of, path_of
from pipelines import SUITE


@pytest.mark.parametrize("target", DEVICES)
@pytest.mark.parametrize("name", GOLDEN)
def test_the_header_is_current(name, target):
    same = path_of(name, target).read_text() == header_of(name, target)
    assert same, "run `python -m benchmarks.schedules`"


@pytest.mark.parametrize("name", SUITE)
def test_the_shipped_results_are_exact_matches(name):
    outputs = SUITE[name].build()
    found = autoschedule.schedule(outputs, device="h100", database=FOLDER / "h100.csv")
    assert "Tuned for time on h100" in found.header(name)
