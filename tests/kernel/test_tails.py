"""The host launches the blocks that the model counted, and no tile widens its producers."""

import math

import halide as hl
import numpy as np

from autoschedule.codegen.apply import apply_script
from autoschedule.frontend.read import read
from autoschedule.kernel.draft import Draft
from autoschedule.plan.options import Options
from autoschedule.plan.plan import STORED, Bind, StagePlan
from autoschedule.rewriting import best_solution
from autoschedule.scheduler import realize, solve
from benchmarks.costmodel.plans import pipeline_named
from fuzz.dry_run import DryProgram
from fuzz.program import Placed
from tests.support.oracle import estimated, image_param
from tests.support.ptx import H100, TARGET

x, y = hl.vars("x y")
SIZE = 1536, 1024


def down_and_up():
    image = image_param("image", *SIZE)
    level = hl.BoundaryConditions.repeat_edge(image)
    for n in range(6):
        level, below = hl.Func(f"level{n}"), level
        if n < 3:
            level[x, y] = below[2 * x - 1, 2 * y - 1] + below[2 * x + 2, 2 * y + 2]
        else:
            level[x, y] = below[(x - 1) // 2, (y - 1) // 2] + below[(x + 1) // 2, (y + 1) // 2]
    out = hl.Func("out")
    out[x, y] = level[x, y]
    return hl.Pipeline(estimated(out, *SIZE))


def test_a_pyramid_is_computed_only_as_far_as_it_is_needed():
    graph = read(pipeline := down_and_up(), device=H100)
    dag = solve(graph, H100, Options(single_level=True)).draft.dag
    levels = [node for node in dag.nodes if node.func.label.startswith("level")][:-1]
    draft = Draft(dag, [STORED if n in levels else n.placements[0] for n in dag.nodes])
    plain = StagePlan().split(0, 32, Bind.THREAD)
    for func, stage in draft.roots():
        is_aligned = dag.nodes[func] in levels[3:]
        draft.stages[func, stage] = plain.split(1, 4, Bind.UNROLL).align(1, is_aligned)
    apply_script(realize(draft, H100).script, graph, pipeline)
    arrays = [Placed(np.empty(SIZE[::-1], np.float32)) for _ in range(2)]
    asked = DryProgram(pipeline, TARGET).run({"image": arrays[0]}, arrays[1:])
    assert len(asked.launches) == len(draft.roots())
    for node, size in zip(levels, asked.allocations, strict=True):
        width, height = node.extents
        assert size <= 4 * (width if width < 256 else 32 * math.ceil(width / 32)) * height + 4


def test_a_func_under_a_scan_of_another_size_may_use_shared_memory():
    """Its rows are the hull of the input's and the output's, which no one extent limits."""
    pipeline = pipeline_named("job/integral_image")
    found = best_solution(pipeline, read(pipeline, device=H100), H100, Options())
    scans = [found.draft.dag.nodes[f].func.label for k in found.kernels for f in k.shared]
    assert {"table_runs", "table_runs_2"} <= {*scans}
