"""A loop that was written for one thread runs on many, and keeps its values at every size."""

import operator

import halide as hl
import numpy as np
import pytest

from tests.support import loops
from tests.support.loops import FOLDS, REAL, SWEEPS, clamped_path, depth_buffer, fold, sweep
from tests.support.oracle import Checked, floats, image_param, integers
from tests.support.rewritten import for_cuda, kinds, predicted_us
from tests.support.sampling import sampled

pytestmark = pytest.mark.filterwarnings("ignore:slow schedule")


def data_for(checked, shape):
    (data,) = checked.pipeline.infer_arguments()
    return floats(*shape) if data.type.is_float() else integers(100, *shape)


def rank_of(checked):
    return checked.pipeline.infer_arguments()[0].dimensions


@pytest.mark.parametrize("name", sampled(FOLDS, ["first hit", "greatest stretch, negated"]))
def test_a_fold_is_divided(name, target):
    checked = Checked(FOLDS[name], target)
    assert predicted_us(checked.schedule) < 400
    lines, images = [(70_001,), (33,), (2,), (1,)], [(131, 257), (2, 2), (70, 2), (1, 5), (5, 1)]
    for shape in lines if rank_of(checked) == 1 else images:
        checked.check(
            *[()] * checked.pipeline.outputs()[0].outputs(), data=data_for(checked, shape)
        )


@pytest.mark.parametrize("name", sampled(SWEEPS, ["differences"]))
def test_a_sweep_is_divided(name, target):
    checked = Checked(SWEEPS[name], target)
    assert kinds(checked.schedule) and predicted_us(checked.schedule) < 400
    lines, images = [(70_001,), (34,), (5,), (4,)], [(131, 257), (1, 1), (70, 1), (2, 33)]
    for shape in lines if rank_of(checked) == 1 else images:
        shapes = [shape] * checked.pipeline.outputs()[0].outputs()
        checked.check(*shapes, data=data_for(checked, shape))


@pytest.mark.parametrize("name", sampled(loops.REPEATS, ["weighted window"]))
def test_what_many_points_sum_alike_is_summed_once(name, target):
    checked = Checked(loops.REPEATS[name], target)
    assert "factors" in kinds(checked.schedule)
    for shape in [(131, 257), (1, 1), (70, 1), (2, 33)]:
        checked.check(shape, data=integers(100, *shape))


def test_a_window_whose_weights_are_no_product_is_left():
    def round_window():
        return loops.window(lambda total, value, r: total + value * (r.x * r.x + r.y * r.y))

    assert "factors" not in kinds(for_cuda(round_window))


@pytest.mark.thorough
@pytest.mark.parametrize("build", [loops.marks, loops.last_marks])
def test_a_scatter_that_overwrites_is_divided(build, target):
    checked = Checked(build, target)
    assert predicted_us(checked.schedule) < 400
    for count in (300_000, 500, 2):
        checked.check((10_000,), points=integers(100, count, 3))


@pytest.mark.thorough
def test_a_table_that_clamps_is_walked_along_its_diagonals(target):
    checked = Checked(clamped_path, target)
    assert kinds(checked.schedule) == {"edges", "skews"}
    for shape in [(131, 257), (1, 1), (70, 1), (2, 33)]:
        checked.check(shape, data=integers(100, *shape))


@pytest.mark.thorough
@pytest.mark.parametrize("by_predicate", [False, True])
@pytest.mark.parametrize("is_nearer", [operator.lt, operator.le, operator.gt, operator.ge])
def test_a_depth_buffer_breaks_ties_as_the_cpu_does(is_nearer, by_predicate, target):
    checked = Checked(lambda: depth_buffer(is_nearer, by_predicate), target)
    assert "depths" in kinds(checked.schedule)
    for count in (300_000, 500, 1):
        checked.check((10_000,), points=integers(100, count, 3))


@pytest.mark.thorough
def test_a_gap_that_is_filled_forgets_the_infinity_before_it(target):
    def filled(f, value, at):
        return hl.select(value > 0.5, value, f[at - 1])

    checked = Checked(sweep(filled, type_=REAL, margins=(1, 0)), target)
    assert "runs" in kinds(checked.schedule)
    data = floats(70_001)
    data[0] = np.inf
    checked.check(data.shape, data=data)


STUCK = {
    "a search that goes on": fold((-1,), lambda f, v, at: [hl.select(f[0] < 5, at * v, f[0])]),
    "a square of the state": fold((1, 0), lambda f, v, at: (f[0] * f[0] % 7 + v, f[1] + f[0])),
    "another table": sweep(
        lambda f, v, i, j: v + f[i - 1, j] + f[i, j - 1] - 2 * f[i - 1, j - 1],
        sizes=(64, 64),
        margins=(1, 0),
    ),
}


@pytest.mark.parametrize("name", STUCK)
def test_what_only_looks_alike_is_left(name):
    assert kinds(for_cuda(STUCK[name])) <= {"skews"}


def test_a_score_is_known_whatever_the_order_of_its_operands():
    def build():
        data, best = image_param("data", 1 << 22, type_=hl.Int(32)), hl.Func("best")
        value = data[hl.RDom([(0, data.width())]).x]
        best[()] = 50
        is_further = hl.max(50 - best[()], best[()] - 50) < hl.max(value - 50, 50 - value)
        best[()] = hl.select(is_further, value, best[()])
        return best

    assert {"scores", "lanes"} <= kinds(for_cuda(build))
