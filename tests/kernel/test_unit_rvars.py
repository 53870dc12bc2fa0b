"""An RVar that is estimated at one step does not keep those round it from being unrolled."""

import halide as hl

from autoschedule.plan.options import Options
from autoschedule.scheduler import solve
from tests.support.oracle import Checked, estimated, image_param, integers
from tests.support.ptx import H100, kernels_of, longest_run_of_loads

c, x, y = hl.vars("c x y")


def sum_over_any_axes():
    """Its Params say how far to sum along each axis, and the innermost is usually left out."""
    data = image_param("data", 1280, 7, 16, type_=hl.Int(32))
    squares, total, out = hl.funcs("squares total out")
    depth, width = hl.Param(hl.Int(32), "depth", 1), hl.Param(hl.Int(32), "width", 7)
    depth.set_estimate(1)
    width.set_estimate(7)
    r = hl.RDom([(0, depth), (0, width)])
    squares[c, x, y] = data[c, x, y] * data[c, x, y]
    total[c, y] += squares[c + r.x, r.y, y]
    out[c, y] = total[c, y] / width
    return estimated(out, 1280, 16)


def test_the_loads_of_the_outer_steps_are_issued_together(tmp_path):
    _, code = kernels_of(sum_over_any_axes(), lambda g: solve(g, H100, Options()), tmp_path)
    assert longest_run_of_loads(code) >= 4


def test_it_still_takes_any_number_of_steps(target):
    checked = Checked(sum_over_any_axes, target)
    assert "depth == 1" in checked.schedule.explain()
    for depth, width in [(1, 7), (3, 7), (0, 7), (1, 5)]:
        data = integers(99, 16, 7, 1282)
        checked.check((16, 1280), data=data, depth=depth, width=width)
