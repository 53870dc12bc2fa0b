"""A run far taller than its estimate takes few launches, and asks no more of its inputs."""

import halide as hl
import pytest

from tests.support.oracle import Checked, estimated, floats, image_param, integers

x, y, z, w = hl.vars("x y z w")


def doubled(*estimate):
    at = (x, y, z, w)[: len(estimate)]
    image, output = image_param("image", *estimate), hl.Func("output")
    output[at] = 2 * image[at]
    return estimated(output, *estimate)


@pytest.mark.parametrize(
    ("estimate", "shapes"),
    [
        ((64, 1), [(30_000, 64), (100_000, 3)]),
        ((4096, 1024), [(100_000, 1)]),
        ((64, 1, 1), [(1, 70_000, 5), (70_000, 1, 5), (200, 200, 5)]),
        ((1920, 1080, 3), [(70_000, 2, 2)]),
        ((8, 8, 2, 1), [(20_000, 2, 2, 2), (1, 20_000, 2, 2)]),
        ((256, 256, 16, 1), [(20_000, 2, 2, 2), (1, 20_000, 2, 2)]),
    ],
)
def test_a_pointwise_func_takes_one_launch(estimate, shapes, opencl):
    checked = Checked(lambda: doubled(*estimate), opencl)
    for shape in shapes:
        checked.check(shape, image=floats(*shape))
        assert len(checked.launches) == 1


def test_a_kernel_with_shared_memory_takes_one_launch(opencl):
    def build():
        edged = hl.BoundaryConditions.repeat_edge(image_param("image", 2048, 2048))
        costly, output = hl.funcs("costly output")
        costly[x, y] = hl.exp(hl.sin(edged[x, y]))
        output[x, y] = sum(costly[x + i, y + j] for i in (-2, 0, 2) for j in (-2, 0, 2))
        return estimated(output, 2048, 2048)

    checked = Checked(build, opencl)
    assert "shared:    costly" in checked.schedule.explain()
    checked.check((20_000, 3), image=floats(20_000, 3))
    assert len(checked.launches) == 1


def test_a_domain_that_may_be_empty_takes_one_launch(opencl):
    def build():
        image, output = image_param("image", 64, 3), hl.Func("output")
        r = hl.RDom([(1, image.width() - 2), (1, image.height() - 2)])
        output[x, y] = image[x, y]
        output[r.x, r.y] = image[r.x - 1, r.y + 1]
        return estimated(output, 64, 3)

    checked = Checked(build, opencl)
    for shape in [(30_000, 9), (2, 9), (1, 1)]:
        checked.check(shape, image=floats(*shape))
        assert len(checked.launches) <= 2


def test_a_sweep_of_planes_takes_a_launch_for_each_step_off_its_fast_path(opencl):
    def build():
        start, (field, result) = image_param("start", 1024, 8), hl.funcs("field result")
        r = hl.RDom([(1, start.width() - 2), (0, start.height()), (0, 4)])
        field[x, y, z] = hl.BoundaryConditions.repeat_edge(start)[x, y]
        near = field[r.x - 1, r.y + 1, r.z % 2] + field[r.x + 1, r.y - 1, r.z % 2]
        field[r.x, r.y, (r.z + 1) % 2] = near / 2
        result[x, y] = field[x, y, 0]
        return estimated(result, 1024, 8)

    checked = Checked(build, opencl)
    for shape in [(70_000, 5), (70_000, 2)]:
        checked.check(shape, start=floats(*shape))
        assert len(checked.launches) <= 1 + 4 + 1


@pytest.mark.parametrize("limit", [lambda r: r <= y, lambda r: r < y + 1, lambda r: 2 * r <= y])
@pytest.mark.parametrize("is_output", [True, False])
def test_a_triangle_asks_only_for_what_it_reads(limit, is_output, target):
    def build():
        image, r = image_param("image", 4096, 4096, type_=hl.Int(32)), hl.RDom([(0, 4096)])
        sums, copy = hl.funcs("sums copy")
        r.where(limit(r.x))
        sums[y] = 0
        sums[y] += image[r.x, y]
        copy[y] = sums[y] + sums[y // 2]
        return estimated(sums if is_output else copy, 4096)

    checked = Checked(build, target)
    for size in (100, 33, 1):
        checked.check((size,), image=integers(100, size, size))
