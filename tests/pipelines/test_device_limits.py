"""Every launch is within the device's limits at any size and any Param, not just the estimates.

The oracle checks each launch; these give it the sizes that would break one.
"""

import re
from dataclasses import replace

import halide as hl
import numpy as np
import pytest

from autoschedule.frontend.targets import resolve
from tests.support.oracle import Checked, Scheduled, estimated, floats, image_param, integers

x, y, z = hl.vars("x y z")


def test_the_oracle_sees_a_launch_past_the_limits(opencl):
    output, block, thread = hl.Func("output"), hl.Var(), hl.Var()
    output[x] = x
    estimated(output, 4096).gpu_tile(x, block, thread, 2048)
    with pytest.raises(AssertionError, match="past the device"):
        Scheduled(output, opencl).run((4096,))


@pytest.mark.parametrize("estimate", [(1536, 2560), (64, 300_000)])
def test_a_very_tall_image(estimate, target):
    def build():
        image, output = image_param("image", *estimate, type_=hl.UInt(8)), hl.Func("output")
        output[x, y] = image[x, y] + image[x, y + 1]
        return estimated(output, *estimate)

    checked = Checked(build, target)
    for height, width in [(300_000, 5), (2_200_000, 1)]:
        checked.check((height, width), image=integers(256, height + 1, width, dtype=np.uint8))


def test_a_very_deep_volume(target):
    def build():
        output = hl.Func("output")
        output[x, y, z] = x + 10 * y + 100 * z
        return estimated(output, 256, 256, 64)

    Checked(build, target).check((300_000, 1, 2))


def test_a_vector_of_a_gibibyte(target):
    ramp = hl.Func("ramp")
    ramp[x] = hl.u8(x)
    (output,) = Scheduled(estimated(ramp, 2**30), target).run((2**30,))
    rows = output.reshape(-1, 2**16)
    for extreme in (rows.min(axis=0), rows.max(axis=0)):
        np.testing.assert_array_equal(extreme, np.arange(2**16).astype(np.uint8))


@pytest.mark.parametrize("ranged", [False, True])
def test_a_stencil_whose_radius_is_a_param(ranged, target):
    def build():
        edged = hl.BoundaryConditions.repeat_edge(image_param("image", 2048, 2048))
        radius = hl.Param(hl.Int(32), "radius")
        radius.set_estimate(2)
        if ranged:
            radius.set_range(0, 400)
        costly, rows, output = hl.funcs("costly rows output")
        r = hl.RDom([(-radius, 2 * radius + 1)])
        costly[x, y] = hl.exp(hl.sin(edged[x, y]))
        rows[x, y] += costly[x + r.x, y]
        output[x, y] += rows[x, y + r.x]
        return estimated(output, 2048, 2048)

    checked = Checked(build, target)
    for radius in (0, 2, 400):
        checked.check((9, 33), image=floats(9, 33), radius=radius)


def test_a_row_far_longer_than_its_estimate(target):
    def build():
        image = image_param("image", 256, 8192)
        costly, total, output = hl.funcs("costly total output")
        costly[x, y] = hl.exp(image[x, y])
        total[y] += costly[hl.RDom([(0, image.width())]).x, y]
        output[x, y] = costly[x, y] / total[y]
        return estimated(output, 256, 8192)

    Checked(build, target).check((2, 40_000), image=floats(2, 40_000))


def test_more_inputs_than_one_kernel_may_take(opencl):
    """Each Func reads few, so it is only inlining that could gather too many in a kernel."""
    names = [f"image_{index}" for index in range(40)]

    def build():
        last = hl.Func()
        last[x, y] = hl.f32(0)
        for name in names:
            added = hl.Func()
            added[x, y] = last[x, y] / 2 + image_param(name, 1024, 1024)[x, y]
            last = added
        return estimated(last, 1024, 1024)

    checked = Checked(build, opencl, resolve("metal")[1])
    checked.check((9, 33), **dict(zip(names, floats(40, 9, 33), strict=True)))
    assert sum(launch.buffers for launch in checked.launches) > len(names)


def test_an_intermediate_under_a_search_window_fits_in_device_memory(opencl):
    size, memory = 128, 2**20  # whole, `cost` would take three times that

    def build():
        edged = hl.BoundaryConditions.repeat_edge(image_param("image", size, size))
        dx, dy = hl.vars("dx dy")
        cost, patch, best = hl.funcs("cost patch best")
        tap, search = hl.RDom([(-2, 5), (-2, 5)]), hl.RDom([(-3, 7), (-3, 7)])
        cost[x, y, dx, dy] = hl.exp(hl.sin(edged[x, y] - edged[x + dx + 1, y + dy]))
        patch[x, y, dx, dy] += cost[x + tap.x, y + tap.y, dx, dy]
        best[x, y] = hl.minimum(patch[x, y, search.x, search.y])
        return estimated(best, size, size)

    checked = Checked(build, opencl, replace(resolve(opencl, "h100")[1], memory_bytes=memory))
    checked.check((size, size), image=floats(size, size))
    allocations = [int(size) for size in re.findall(r"clCreateBuffer -> (\d+)", checked.log)]
    assert 0 < sum(allocations) <= memory


def test_a_table_whose_size_is_a_param_is_shared_only_near_its_estimate(target):
    def build():
        image, step = image_param("image", 4096, 4096), hl.Param(hl.Float(32), "step")
        step.set_estimate(0.1)
        r, (counts, output) = hl.RDom([(0, 8), (0, 8)]), hl.funcs("counts output")
        z, value = hl.Var("z"), hl.clamp(image[8 * x + r.x, 8 * y + r.y], 0, 1)
        counts[x, y, z] = hl.f32(0)
        counts[x, y, hl.i32(value / step)] += value
        output[x, y] = counts[x, y, 0] + counts[x, y, 1] - counts[x, y, 2]
        return estimated(output, 512, 512)

    checked = Checked(build, target)
    if "cuda" in target:
        assert "step >= 0.0625f" in checked.schedule.header("table")
    for step in (0.125, 0.0625, 0.5, 2.0**-15):
        checked.check((33, 70), image=floats(264, 560), step=step)


def test_a_window_whose_radius_is_a_param_is_shared_only_at_its_estimate(target):
    def build():
        edged = hl.BoundaryConditions.repeat_edge(image_param("image", 2048, 2048))
        radius = hl.Param(hl.Int(32), "radius")
        radius.set_estimate(3)
        taps = [(-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)]
        costly, output = hl.funcs("costly output")
        costly[x, y] = hl.exp(hl.sin(edged[x, y]))
        output[x, y] = sum(costly[x + i * radius, y + j * radius] for i, j in taps)
        return estimated(output, 2048, 2048)

    checked = Checked(build, target)
    assert "shared:    costly" in checked.schedule.explain()
    for radius in (3, 0, 900):
        checked.check((70, 131), image=floats(70, 131), radius=radius)
