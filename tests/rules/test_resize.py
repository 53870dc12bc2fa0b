"""The steps that the search skips are many, and would hardly have lowered its objective."""

import pytest

from autoschedule import rules
from autoschedule.analysis.inference import Analysis
from autoschedule.frontend.read import read
from autoschedule.frontend.targets import resolve
from autoschedule.plan.options import Options
from autoschedule.search.descent import Tiler
from autoschedule.search.planner import search
from benchmarks.costmodel.plans import pipeline_named


@pytest.mark.parametrize("name", ["transpose", "harris", "matmul", "attention"])
@pytest.mark.halved
def test_skipping_unlikely_steps_loses_little(name, monkeypatch):
    device = resolve("cuda", "h100")[1]
    analysis, evaluated, calls = Analysis(read(pipeline_named(name))), Tiler.evaluated, []
    monkeypatch.setattr(Tiler, "evaluated", lambda *a: calls.append(a) or evaluated(*a))

    # Restarts go on for as long as effort is left, which would hide what the steps cost.
    monkeypatch.setattr(Tiler, "restarted", lambda self, draft, best, starts=0: best)

    def searched():
        calls.clear()
        draft = search(analysis, device, Options())
        count, tiler = len(calls), Tiler(draft.dag, device)
        return count, sum(tiler.present(draft, root).objective for root in draft.roots())

    count, objective = searched()
    steps = rules.steps
    monkeypatch.setattr(rules, "steps", lambda *given, thorough: steps(*given))
    full_count, full_objective = searched()
    assert count < full_count
    assert objective < 1.02 * full_objective
