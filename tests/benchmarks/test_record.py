"""A Plan that the host held up is timed again."""

import pytest

from autoschedule.frontend.copies import dump
from autoschedule.runtime.build.jobs import Build
from autoschedule.runtime.run.timing import Launch, Measurement
from benchmarks.costmodel.plans import pipeline_named, sample_contenders
from benchmarks.costmodel.record import _measured


class ScriptedRunner:
    def __init__(self, runs):
        self.runs = iter(runs)

    def measure(self, *_):
        status, us = next(self.runs)
        return Measurement(status, "why", (us * 1e-6,), launches=(Launch(100e-6, 1, 1, 0, 32, 0),))


@pytest.mark.parametrize(
    ("runs", "us", "fault"),
    [
        ([("ok", 105)], 105, None),
        ([("ok", 300), ("ok", 102)], 102, None),
        ([("ok", 300), ("ok", 200), ("ok", 400)], 200, None),
        ([("ok", 300), ("wrong", 400)], 400, "wrong: why"),
        ([("wrong", 300)], 300, "wrong: why"),
    ],
)
def test_the_quickest_run_counts_unless_one_is_wrong(runs, us, fault, tmp_path):
    (sample,) = sample_contenders(dump(pipeline_named("blur")), "h100", 1, seed=0)
    runner = ScriptedRunner(runs)
    line = _measured(runner, None, sample, Build("ok", tmp_path))
    assert (line["us"], line.get("fault")) == (us, fault)
    assert not list(runner.runs)
