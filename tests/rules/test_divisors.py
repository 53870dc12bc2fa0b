"""Tiles that divide a short loop are among a kernel's steps."""

import pytest

from autoschedule.frontend.read import as_pipeline, read
from autoschedule.plan.options import Options
from autoschedule.plan.plan import Bind, Plan
from autoschedule.rules import divisors
from autoschedule.scheduler import realize_plan
from benchmarks.patterns.parts import func_of, input_of, output_of, x, y
from tests.support.placed import splits
from tests.support.ptx import H100


@pytest.mark.parametrize(("rows", "sizes"), [(35, {5, 7}), (32, set()), (37, set())])
def test_a_tile_that_hangs_over_may_become_one_that_fits(rows, sizes):
    out = func_of("out", (x, y), input_of("image", 4096, rows)[x, y] + 1)
    graph = read(as_pipeline(output_of(out, 4096, rows)), device=H100)
    tile = splits(threads=(64, 1), unroll=(1, 8))
    plan = Plan(stages=(((str(len(graph.funcs) - 1), 0), tile),))
    solution = realize_plan(graph, H100, Options(), plan)
    steps = divisors.steps(solution.draft, solution.kernels[0], H100, thorough=False)
    assert {each.size(1, Bind.UNROLL) for step in steps for each in step.values()} == sizes
