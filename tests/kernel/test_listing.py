"""The loop tree, as `explain` prints it."""

from pathlib import Path

import halide as hl
import pytest

import autoschedule
from autoschedule.frontend.read import as_pipeline, read
from autoschedule.kernel.listing import listing
from autoschedule.plan.plan import SHARED
from benchmarks.patterns.parts import func_of, input_of, output_of, x, y
from tests.support.placed import chooser, splits
from tests.support.ptx import H100


def blur():
    image = input_of("image", 1026, 1026)
    across = func_of("across", (x, y), image[x, y] + image[x + 1, y] + image[x + 2, y])
    return output_of(
        func_of("blur", (x, y), across[x, y] + across[x, y + 1] + across[x, y + 2]), 1024, 1024
    )


def test_the_architecture_page_shows_the_tree_that_its_plan_gives():
    graph = read(as_pipeline(blur()), device=H100)
    solution = chooser({"across": SHARED}, {("blur", 0): splits(threads=(32, 4), unroll=(1, 4))})(
        graph
    )
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()
    assert listing(solution.draft.dag, solution.kernels[0]) in page


def test_explain_prints_a_reduction_inside_its_array(tmp_path):
    rows = hl.sum(input_of("image", 1024, 1024, 100)[x, y, hl.RDom([(0, 100)]).x])
    found = autoschedule.schedule(
        output_of(func_of("out", (x, y), rows), 1024, 1024), device="h100"
    )
    text = found.explain(loops=True).removeprefix(found.explain())
    words = [line.split()[0] for line in text.splitlines() if line]
    assert (
        words.index("block") < words.index("thread") < words.index("register") < words.index("load")
    )
    found.save(tmp_path / "saved.json")
    with pytest.raises(autoschedule.ScheduleError, match="no loop trees"):
        autoschedule.load(tmp_path / "saved.json").explain(loops=True)
