"""The search undoes an early inlining that stands in the way of a larger gain."""

from dataclasses import replace

import halide as hl

from autoschedule.analysis.dag import StageDag
from autoschedule.analysis.inference import Analysis
from autoschedule.frontend.read import read
from autoschedule.frontend.targets import resolve
from autoschedule.plan.options import Options
from autoschedule.plan.plan import FUSED, STORED
from autoschedule.rules import moves
from autoschedule.search.grouping import Grouping
from tests.support.oracle import estimated, image_param

H100 = resolve("cuda", "h100")[1]
CRAMPED = replace(H100, max_shared_bytes=16)  # or shared memory would be another way out


def grid_of_solved_systems():
    """Each cell of a coarse grid is worked out in many steps, and a picture picks among them."""
    cells, guide = image_param("cells", 13, 21, 16, 12), image_param("guide", 1536, 2560)
    x, y, z, c = hl.vars("x y z c")
    work, solved, rows, picked, picture = hl.funcs("work solved rows picked picture")
    work[x, y, z, c] = hl.undef(hl.Float(32))
    for n in range(12):
        work[x, y, z, n] = cells[x, y, z, n]
    for n in range(48):
        work[x, y, z, n % 12] -= work[x, y, z, (n + 5) % 12] * work[x, y, z, (n + 7) % 12]
    solved[x, y, z, c] = hl.mux(c, [work[x, y, z, n] for n in range(12)])
    rows[x, y, z, c] = hl.lerp(
        solved[x, y // 128, z, c], solved[x, y // 128 + 1, z, c], hl.f32(y % 128) / 128
    )
    level = hl.clamp(hl.i32(guide[x, y] * 15), 0, 14)
    row = (y + 97 * level) % 2560
    picked[x, y, c] = sum(rows[x % 12 + i, row, level + j, c] for i in (0, 1) for j in (0, 1))
    picture[x, y] = sum(picked[x, y, n] for n in range(12))
    return estimated(picture, 1536, 2560)


def inlined_early(*labels):
    dag = StageDag(Analysis(read(grid_of_solved_systems(), device=H100)), Options(), {})
    grouping, nodes = Grouping(dag, CRAMPED), {node.func.label: node for node in dag.nodes}
    for label in labels:
        grouping.draft.placements[nodes[label].index] = FUSED
    grouping.group()
    return grouping, nodes


def test_a_func_of_many_updates_is_not_left_as_a_kernel_for_each():
    grouping, _ = inlined_early("picked", "rows", "solved")
    assert len(grouping.draft.roots()) > 60
    grouping.refine()
    assert len(grouping.draft.roots()) <= 3


def test_an_inlined_table_is_offered_with_each_short_dimension_innermost():
    grouping, nodes = inlined_early("picked", "rows")
    rows = nodes["rows"].index
    offered = moves(grouping.draft, nodes["rows"], refining=True)
    stored = {move.innermost for move in offered if move.placements == ((rows, STORED),)}
    assert stored == {(), ((rows, 2),), ((rows, 3),)}
