"""A schedule changes no result, but for the order of a float reduction, which can be forbidden."""

import halide as hl
import numpy as np
import pytest

import autoschedule
from tests.support.oracle import Checked, Scheduled, estimated, floats, image_param, integers

x, y = hl.vars("x y")
LARGE = 2**24


def total():
    vector, output = image_param("vector", LARGE), hl.Func("total")
    output[()] = hl.f32(0)
    output[()] += vector[hl.RDom([(0, vector.width())]).x]
    return output


def weighted_histogram():
    vector, output = image_param("vector", LARGE), hl.Func("histogram")
    r = hl.RDom([(0, vector.width())])
    output[x] = hl.f32(0)
    output[hl.clamp(hl.i32(vector[r.x] * 64), 0, 63)] += vector[r.x]
    return estimated(output, 64)


FLOAT_REDUCTIONS = pytest.mark.parametrize(
    ("build", "shape"), [(total, ()), (weighted_histogram, (64,))], ids=["sum", "histogram"]
)


def test_a_large_float_sum_is_regrouped_by_default():
    assert ".rfactor(" in autoschedule.schedule(total(), target="cuda", device="h100").header(
        "total"
    )


@FLOAT_REDUCTIONS
def test_deterministic_rules_out_float_atomics(build, shape, target):
    checked = Checked(build, target, deterministic=True)
    assert ".atomic(" not in checked.schedule.header("reduction")
    first, second = (checked.check(shape, vector=floats(100_003))[0] for _ in range(2))
    np.testing.assert_array_equal(first, second)


@FLOAT_REDUCTIONS
def test_strict_float_keeps_the_order_of_a_sum(build, shape, target):
    vector = floats(100_003)
    expected = np.zeros(shape or 1, np.float32)
    np.add.at(expected, (vector * expected.size).astype(int), vector)
    (output,) = Scheduled(build(), f"{target}-strict_float").run(shape, vector=vector)
    np.testing.assert_array_equal(output, expected.reshape(shape))


def test_strict_float_still_regroups_an_integer_sum():
    vector, output = image_param("vector", LARGE, type_=hl.Int(32)), hl.Func("total")
    output[()] = 0
    output[()] += vector[hl.RDom([(0, vector.width())]).x]
    schedule = autoschedule.schedule(output, target="host-cuda-strict_float", device="h100")
    assert ".rfactor(" in schedule.header("total")


def test_nan_and_infinity_reach_just_the_points_that_read_them(target):
    def build():
        image = image_param("image", 2049, 2048)
        pairs, sums = hl.funcs("pairs sums")
        pairs[x, y] = image[x, y] + image[x + 1, y]
        sums[y] += image[hl.RDom([(0, image.width())]).x, y]
        return [estimated(pairs, 2048, 2048), estimated(sums, 2048)]

    image = floats(9, 1030)
    image[2, 1029], image[4, 0], image[6, 500] = np.nan, np.nan, np.inf
    pairs, sums = Checked(build, target).check((9, 1029), (9,), image=image)
    assert np.argwhere(np.isnan(pairs)).tolist() == [[2, 1028], [4, 0]]
    assert np.flatnonzero(~np.isfinite(sums)).tolist() == [2, 4, 6]


@pytest.mark.parametrize("rows", [1, 512])
def test_argmax_gives_the_first_of_equals(rows, target):
    def build():
        image, best = image_param("image", LARGE // rows, rows), hl.Func("best")
        best[y] = hl.argmax(image[hl.RDom([(0, image.width())]).x, y])
        return estimated(best, rows)

    image = integers(1000, 3, 50_021, dtype=np.float32)
    places, _ = Checked(build, target).check((3,), (3,), image=image)
    np.testing.assert_array_equal(places, image.argmax(axis=1))


def test_a_maximum_of_negative_numbers(target):
    def build():
        vector, peak = image_param("vector", LARGE), hl.Func("peak")
        peak[()] = hl.maximum(vector[hl.RDom([(0, vector.width())]).x])
        return peak

    checked = Checked(build, target)
    for length in (50_021, 1):
        checked.check((), vector=-1 - floats(length))


@pytest.mark.filterwarnings("ignore:.*float16")
def test_float16(target):
    def build():
        image = image_param("image", 2049, 2048, type_=hl.Float(16))
        pairs, sums = hl.funcs("pairs sums")
        pairs[x, y] = image[x, y] + image[x + 1, y]
        sums[y] += hl.f32(pairs[hl.RDom([(0, image.width() - 1)]).x, y])
        return [estimated(pairs, 2048, 2048), estimated(sums, 2048)]

    image = integers(500, 9, 301, dtype=np.float16)
    Checked(build, target).check((9, 300), (9,), image=image, on_gpu=False)
