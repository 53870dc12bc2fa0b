"""The steps that the search skips are many, and would hardly have lowered its price."""

import pytest

from autoschedule.frontend.read import read
from autoschedule.frontend.targets import resolve
from autoschedule.model.analysis import Analysis
from autoschedule.model.options import Options
from autoschedule.search import tiling
from autoschedule.search.planner import search
from benchmarks.costmodel.plans import pipeline_named


@pytest.mark.parametrize("name", ["transpose", "harris", "matmul", "attention"])
def test_skipping_long_shots_loses_little(name, monkeypatch):
    device = resolve("cuda", "h100")[1]
    analysis, priced, calls = Analysis(read(pipeline_named(name))), tiling.Tiler.priced, []
    monkeypatch.setattr(tiling.Tiler, "priced", lambda *a: calls.append(a) or priced(*a))

    def searched():
        calls.clear()
        choices = search(analysis, device, Options())
        count, tiler = len(calls), tiling.Tiler(choices.program, device)
        return count, sum(tiler.present(choices, root).price for root in choices.roots())

    count, price = searched()
    monkeypatch.setattr(tiling, "is_long_shot", lambda *_: False)
    full_count, full_price = searched()
    assert count < full_count
    assert price < 1.02 * full_price
