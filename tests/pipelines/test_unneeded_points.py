"""A run may need nothing of a Func, or only a part of an input, and is then still right."""

import halide as hl
import numpy as np
import pytest

from autoschedule.analysis.inference import Analysis
from autoschedule.frontend.read import read_quietly
from fuzz.program import Placed
from tests.support.oracle import Checked, estimated, floats, image_param, integers
from tests.support.rewritten import kinds, predicted_us

pytestmark = pytest.mark.filterwarnings("ignore:slow schedule")
x, y = hl.vars("x y")
WHOLE, LONG = hl.Int(32), 1 << 20


def stacked():
    """The lower half comes from two stored Funcs, which a crop of the upper half does not need."""
    image, (doubled, lower, out) = image_param("image", 512, 512), hl.funcs("doubled lower out")
    edged = hl.BoundaryConditions.repeat_edge(image)
    doubled[x, y] = 2 * edged[x, y]
    lower[x, y] = doubled[x, y] + doubled[x + 1, y + 1]
    out[x, y] = hl.select(y < 256, edged[x, y], lower[x, y - 256])
    doubled.compute_root()
    lower.compute_root()
    return estimated(out, 512, 512)


def triangle():
    """Where x is negative, no step of the sum reads the stored Func."""
    image, (planes, out), c = image_param("image", 512, 512), hl.funcs("planes out"), hl.Var("c")
    planes[x, y, c] = hl.BoundaryConditions.repeat_edge(image)[x + c, y]
    r = hl.RDom([(0, 3)])
    out[x, y] = hl.sum(hl.select(r.x <= x, planes[x, y, r.x], 0.0))
    planes.compute_root()
    return estimated(out, 512, 512)


@pytest.mark.parametrize("build", [stacked, triangle])
def test_a_select_may_leave_a_stored_func_with_no_points(build, target):
    checked = Checked(build, target)
    for shape, origin in ((512, 512), (0, 0)), ((9, 5), (-70, -3)), ((40, 33), (0, 0)):
        checked.check(Placed(np.empty(shape, np.float32), origin), image=floats(512, 512))


def counted(name):
    count = hl.Param(WHOLE, name)
    count.set_estimate(LONG)
    return count


def test_a_predicate_that_reads_an_inlined_func_stays_inside_its_input(target):
    def build():
        data, (key, out) = image_param("data", LONG, type_=WHOLE), hl.funcs("key out")
        r = hl.RDom([(0, data.width())])
        key[x] = data[x] % 100
        r.where(key[r.x] > 3)
        out[()] = 1
        out[()] = (out[()] * out[()] + key[r.x]) % 1009
        return out

    Checked(build, target).check((), data=integers(999, 141))


def test_a_scan_that_starts_past_its_end_reads_nothing_there(target):
    def build():
        data, line = image_param("data", LONG, type_=WHOLE), hl.Func("line")
        r, out = hl.RDom([(9, counted("count") - 9)]), hl.Func("out")
        line[x] = data[x]
        line[r.x] = line[r.x - 1] + data[r.x]
        out[x] = line[x] + 1
        return estimated(out, LONG)

    checked = Checked(build, target)
    assert "runs" in kinds(checked.schedule)
    for count in (5000, 10, 9, 8, 7, 1):
        checked.check((count,), data=integers(99, count), count=count)


@pytest.mark.thorough
def test_a_depth_buffer_over_a_count_of_points_is_divided(target):
    def build():
        data, (best, out) = image_param("data", LONG, type_=WHOLE), hl.funcs("best out")
        r = hl.RDom([(0, counted("count"))])
        best[x], cell = (50, -1), hl.clamp(data[r.x] / 100, 0, 4999)
        r.where(best[cell][0] < data[r.x] % 100)
        best[cell] = (data[r.x] % 100, r.x)
        out[x] = best[x][0] + 100 * best[x][1]
        return estimated(out, 5000)

    checked = Checked(build, target)
    assert "depths" in kinds(checked.schedule) and predicted_us(checked.schedule) < 1000
    for count in (70_001, 141, 1, 0, -3):
        checked.check((5000,), data=integers(500_000, max(count, 1)), count=count)


def test_a_sum_below_a_diagonal_is_not_computed_past_its_last_row():
    image, (below, out) = image_param("image", 1024, 1024), hl.funcs("below out")
    r = hl.RDom([(0, 1024)])
    r.where(r.x < y)
    below[x, y] = 0.0
    below[x, y] += image[x, r.x]
    out[x, y] = below[x, y] + 1
    graph = read_quietly(hl.Pipeline(estimated(out, 1024, 1024)))
    safe = dict(zip((func.label for func in graph.funcs), Analysis(graph).safe, strict=True))
    assert not safe["below"][1]
