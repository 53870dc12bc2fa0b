"""Funcs over one domain share a pass, but never at the price of a larger input."""

import halide as hl
import numpy as np
import pytest

from fuzz.generator import generate
from fuzz.program import Placed
from tests.support.lowering import lowered
from tests.support.oracle import Checked, estimated, floats, image_param, on_cpu
from tests.support.rewritable import attraction, moments
from tests.support.rewritten import for_cuda, kinds, rewritten_on_cpu

x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")


def test_two_sums_of_one_input_take_one_pass(target):
    checked = Checked(moments, target)
    assert "siblings" in kinds(checked.schedule)
    checked.check((3, 5), planes=floats(3, 5, 1001), weights=floats(3))


def test_sums_over_different_regions_stay_apart():
    assert "siblings" not in kinds(for_cuda(lambda: moments(shift=1)))


def diffusion():
    image = image_param("image", 3840, 2160)
    level = hl.BoundaryConditions.repeat_edge(image)
    across = down = level
    for _ in range(8):
        total, new_across, new_down = hl.Func("total"), hl.Func("across"), hl.Func("down")
        total[x, y] = level[x, y] + across[x, y] - across[x - 1, y] + down[x, y] - down[x, y - 1]
        slopes = total[x + 1, y] - total[x, y], total[x, y + 1] - total[x, y]
        length = 1 + hl.sqrt(slopes[0] * slopes[0] + slopes[1] * slopes[1])
        new_across[x, y] = (across[x, y] - slopes[0]) / length
        new_down[x, y] = (down[x, y] - slopes[1]) / length
        across, down = new_across, new_down
    return estimated(total, 3840, 2160)


def test_the_fields_of_a_solver_share_kernels(target):
    checked = Checked(diffusion, target)
    assert "siblings" in kinds(checked.schedule)
    checked.check((70, 130), image=floats(70, 130))


def test_an_inverse_root_needs_cuda_and_fast_math():
    schedule = for_cuda(attraction)
    assert kinds(schedule) == {"inverse_roots"}
    assert not kinds(for_cuda(attraction, "host-cuda-strict_float"))
    assert not kinds(for_cuda(attraction, "opencl"))
    values, like = {"places": floats(64)}, [Placed(np.empty(64, np.float32))]
    (got,), (wanted,) = (
        program.run(values, like)
        for program in (rewritten_on_cpu(attraction, schedule), on_cpu(attraction()))
    )
    np.testing.assert_allclose(got, wanted, atol=0.05)  # A CPU's inverse root has only 12 bits.


@pytest.mark.gpu
def test_an_inverse_root_on_cuda():
    Checked(attraction, "host-cuda").check((1000,), places=floats(1000))


def test_scalars_of_two_widths_do_not_cost_a_kernel_its_stores():
    pipeline = generate(76105).pipeline()
    for_cuda(lambda: pipeline).apply(pipeline)
    (output,) = pipeline.outputs()
    assert f"{output.name().replace('$', '_')}[" in lowered(pipeline)
