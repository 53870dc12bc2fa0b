"""One file is all that a new move takes."""

import random
import sys

import pytest

from autoschedule import rules
from autoschedule.frontend.read import read
from autoschedule.plan.options import Options
from autoschedule.scheduler import realize_plan, solve
from autoschedule.search.sampling import random_plan
from autoschedule.tuning.rules import Rules
from autoschedule.tuning.space import PlanSpace
from pipelines import transpose
from tests.support.ptx import H100

RULE = """
from autoschedule.plan.plan import Bind

def steps(draft, kernel, device, thorough):
    plan = draft.stage(kernel.root.stage).split(0, 7, Bind.THREAD).split(1, 11, Bind.THREAD)
    return [{kernel.root.stage: plan}] * 100
"""


@pytest.fixture
def graph(tmp_path, monkeypatch):
    (tmp_path / "odd_blocks.py").write_text(RULE)
    monkeypatch.setattr(rules, "__path__", [*rules.__path__, str(tmp_path)])
    rules._answers.cache_clear()
    yield read(transpose.build(), device=H100)
    rules._answers.cache_clear()
    del sys.modules["autoschedule.rules.odd_blocks"]


def test_the_tuner_reaches_it(graph):
    space = PlanSpace(solve(graph, H100, Options()), H100, Rules())
    changes = space.steps(space.start, space.start.parts[0])
    kernels = (space.solution(space.changed(space.start, [c])).kernels[0] for c in changes)
    assert any(kernel.root.threads == 7 * 11 for kernel in kernels)


def test_the_fuzzer_reaches_it(graph):
    plans = (random_plan(graph, H100, Options(), random.Random(seed)) for seed in range(8))
    kernels = (realize_plan(graph, H100, Options(), plan).kernels[-1] for plan in plans)
    assert any(kernel.root.threads == 7 * 11 for kernel in kernels)
