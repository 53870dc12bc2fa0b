"""Reductions run in parallel however they are spelled, with exactly the CPU's ties."""

import operator

import halide as hl
import numpy as np
import pytest

from tests.support.oracle import Checked, estimated, floats, image_param, integers
from tests.support.rewritable import (
    LONG,
    SPELLINGS,
    first_largest,
    folded,
    pairs,
    peak,
)
from tests.support.rewritten import for_cuda, kinds, predicted_us

x, y = hl.Var("x"), hl.Var("y")


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_is_parallel_and_exact(name, target):
    checked = Checked(SPELLINGS[name], target)
    assert predicted_us(checked.schedule) < 200
    outputs = [()] * checked.pipeline.outputs()[0].outputs()
    for size in (1, 37, 300_001):
        checked.check(*outputs, data=integers(10, size))


def test_an_inline_argmax_of_an_image_takes_the_first_of_its_ties(target):
    def build():
        image, out = image_param("image", 3840, 2160), hl.Func("out")
        r = hl.RDom([(0, image.width()), (0, image.height())])
        out[x] = hl.argmax(image[r.x, r.y])
        return estimated(out, 1)

    checked = Checked(build, target)
    assert kinds(checked.schedule) == {"lanes"}
    for shape in ((1, 1), (700, 1301), (3, 5000)):
        checked.check((1,), (1,), (1,), image=integers(5000, *shape).astype(np.float32) // 10)
    checked.check((1,), (1,), (1,), image=np.full((9, 9), -np.inf, np.float32))


def test_a_sum_over_pairs_is_parallel_and_asks_no_more_of_its_inputs(target):
    checked = Checked(pairs, target)
    assert predicted_us(checked.schedule) < 200
    for size in (1, 2, 700):
        checked.check((), left=integers(9, max(size - 1, 1)), right=integers(9, size))


def test_a_last_tie_among_the_lowest_values_is_still_the_last(target):
    def last_largest(best, value, at):
        return hl.max(best[0], value), hl.select(value >= best[0], at, best[1])

    checked = Checked(folded(last_largest, (hl.u8(0), 5), hl.UInt(8)), target)
    assert checked.check((), (), data=np.zeros(6278, np.uint8))[1] == 6277


def test_an_argmax_is_exact_under_strict_float(target):
    def step(best, value, at):
        return tuple(hl.select(value > best[0], new, best[i]) for i, new in enumerate((value, at)))

    checked = Checked(folded(step, (-1.0, -1), hl.Float(32)), f"{target}-strict_float")
    data = np.floor(floats(500_000) * 100_000)
    assert checked.run((), (), data=data) == [data.max(), data.argmax()]


def test_an_argmax_may_keep_its_key_with_max_under_strict_float(target):
    checked = Checked(folded(first_largest, (-1.0, -1), hl.Float(32)), f"{target}-strict_float")
    assert predicted_us(checked.schedule) < 200
    data = np.floor(floats(500_000) * 100_000)
    assert checked.run((), (), data=data) == [data.max(), data.argmax()]


@pytest.mark.parametrize("hidden", ["key", "copy", "test", "part"])
def test_a_func_in_its_condition_hides_no_argmax(hidden, target):
    checked, data = Checked(lambda: peak(hidden), f"{target}-strict_float"), floats(100_003)
    assert "inlines" in kinds(checked.schedule) and predicted_us(checked.schedule) < 200
    checked.check((), (), data=data)
    data[[5, 77_777]] = np.nan
    assert checked.run((), (), data=data)[1] == 77_777


def sums_in_order():
    data, (plain, roots, out) = image_param("data", LONG), hl.funcs("plain roots out")
    r, some = (hl.RDom([(0, data.width())]) for _ in range(2))
    some.where(some.x % 3 != 1)
    plain[()], roots[()] = 1e6, 1e6
    plain[()] -= data[some.x]
    roots[()] += hl.sqrt(hl.f32(hl.i32(data[r.x] * 1e6) % 1009 * r.x % 251))
    out[()] = (plain[()], roots[()] + hl.sum(data[r.x]))
    return out


@pytest.mark.filterwarnings("ignore:slow schedule")
def test_sums_in_order_share_one_walk_over_terms_that_are_ready(target):
    checked, data = Checked(sums_in_order, f"{target}-strict_float"), floats(5003)
    assert kinds(checked.schedule) == {"terms", "siblings"}
    assert predicted_us(checked.schedule) < 200_000
    plain, _ = checked.check((), (), data=data)
    terms = np.concatenate([[1e6], -data[np.arange(5003) % 3 != 1]], dtype=np.float32)
    assert plain == np.add.accumulate(terms)[-1]


def sum_of_some(step):
    data, out = image_param("data", 1 << 16), hl.Func("out")
    r = hl.RDom([(0, data.width())])
    r.where(r.x * 2 % 3 != 1)
    out[()] = hl.f32(-0.0)
    out[()] = step(out[()], data[r.x])
    return out


@pytest.mark.filterwarnings("ignore:slow schedule")
@pytest.mark.parametrize(("step", "sign"), [(operator.add, 1), (operator.sub, -1)])
def test_a_step_that_a_sum_in_order_skips_adds_nothing(step, sign, target):
    checked = Checked(lambda: sum_of_some(step), f"{target}-strict_float")
    assert kinds(checked.schedule) == {"terms"} and predicted_us(checked.schedule) < 800
    data = floats(5003)
    data[2::3] = np.nan
    assert checked.run((), data=data)[0] == sign * np.add.accumulate(data[~np.isnan(data)])[-1]
    assert np.signbit(checked.run((), data=sign * np.float32([-0.0, -0.0, 1]))[0])


def test_a_negated_minimum_from_a_param_is_divided_and_keeps_its_zeros(target):
    def build():
        data, out = image_param("data", 1 << 20), hl.Func("out")
        start, count = hl.Param(hl.Float(32), "start", 0.0), hl.Param(hl.Int(32), "count")
        count.set_estimate(1 << 20)
        r = hl.RDom([(0, count)])
        out[()] = start
        out[()] = -hl.min(-out[()], -data[r.x])
        return out

    checked = Checked(build, f"{target}-strict_float")
    assert predicted_us(checked.schedule) < 100
    checked.check((), data=floats(5003), start=0.5, count=5003)
    for count in (0, 5003):
        (found,) = checked.run((), data=-floats(5003), start=-0.0, count=count)
        assert found == 0 and np.signbit(found) == (count == 0)


def test_a_reduction_that_is_an_index_keeps_its_bounds(target):
    def build():
        mask, out = folded(lambda f, v, at: f & ~v, hl.u32(126), hl.UInt(32))(), hl.Func("out")
        out[()] = image_param("table", 256)[hl.i32(mask[()]) % 256]
        return out

    checked = Checked(build, target)
    assert kinds(checked.schedule) == {"lanes"}
    checked.check((), data=integers(16, 999, dtype=np.uint32), table=floats(256))


def test_rows_of_a_length_that_may_be_zero(target):
    def build():
        rows, count = image_param("rows", 32000, 64), hl.Param(hl.Int(32), "count")
        count.set_estimate(32000)
        r, out = hl.RDom([(2, count)]), hl.Func("out")
        out[y] = hl.argmin(r, rows[r.x, y])[0]
        return estimated(out, 64)

    checked = Checked(build, target)
    assert kinds(checked.schedule) == {"lanes"}
    for count in (0, 1, 4998):
        checked.check((5,), rows=np.floor(floats(5, count + 2) * 50), count=count)


@pytest.mark.parametrize(
    "keeps", [lambda f, v: (f > v) | hl.is_nan(f), lambda f, v: (f >= v) | (f != f)]
)
def test_a_maximum_that_keeps_a_nan_is_parallel_under_strict_float(keeps, target):
    step = folded(lambda f, v, at: hl.select(keeps(f, v), f, v), -np.inf, hl.Float(32))
    checked = Checked(step, f"{target}-strict_float")
    assert predicted_us(checked.schedule) < 200
    data = floats(100_000)
    assert checked.run((), data=data)[0] == data.max()
    data[77_777] = np.nan
    assert np.isnan(checked.run((), data=data)[0])


def test_a_negated_minimum_is_parallel_under_strict_float(target):
    step = folded(lambda f, v, at: -hl.min(-f, -v), -np.inf, hl.Float(32))
    checked = Checked(step, f"{target}-strict_float")
    assert predicted_us(checked.schedule) < 200
    data = -floats(100_000) - 1
    assert checked.run((), data=data)[0] == data.max()
    data[77_777] = -0.0
    (found,) = checked.run((), data=data)
    assert found == 0 and not np.signbit(found)


def test_a_strict_argmin_may_negate_its_key_and_start_from_a_sum(target):
    def step(f, v, at):
        return hl.select(v <= f[1], at, f[0]), -hl.max(-f[1], -v)

    checked = Checked(folded(step, (-1, hl.f32(2) + 1), hl.Float(32)), f"{target}-strict_float")
    assert "lanes" in kinds(checked.schedule) and predicted_us(checked.schedule) < 200
    checked.check((), (), data=integers(900, 100_000, dtype=np.float32))


@pytest.mark.parametrize(
    ("step", "target"),
    [
        (lambda f, v, at: f - v, "host-cuda-strict_float"),
        (lambda f, v, at: hl.select(f > v, f, v), "host-cuda-strict_float"),
        (lambda f, v, at: v - f * f, "cuda"),
        (lambda f, v, at: hl.max(f + v, 0.0), "host-cuda-strict_float"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_what_order_would_change_is_left_as_it_is(step, target):
    assert not kinds(for_cuda(folded(step, 0.0, hl.Float(32)), target))


def triangle(compare, clamps):
    rows, out = image_param("rows", 1 << 20, 8, type_=hl.Int(32)), hl.Func("out")
    r, y = hl.RDom([(0, rows.width())]), hl.Var("y")
    r.where(compare(r.x, y))
    out[y] = 1
    out[y] += (hl.BoundaryConditions.repeat_edge(rows) if clamps else rows)[r.x, y]
    return estimated(out, 8)


def test_a_few_long_rows_that_each_start_at_their_own_step_are_divided(target):
    checked = Checked(lambda: triangle(operator.ge, clamps=True), target)
    assert "domain" in kinds(checked.schedule) and predicted_us(checked.schedule) < 100
    for width in (3, 5001):
        checked.check((8,), rows=integers(10, 8, width))


@pytest.mark.parametrize("starts_late", [True, pytest.param(False, marks=pytest.mark.thorough)])
def test_rows_that_are_divided_ask_no_more_of_an_input(starts_late, target):
    """The input lacks the three steps at one end, which no point takes."""

    def build():
        data, out = image_param("data", 1 << 20, type_=hl.Int(32)), hl.Func("out")
        r, lag = hl.RDom([(-3 * starts_late, data.width() + 3)]), hl.Var("lag")
        r.where(r.x >= lag if starts_late else r.x + lag < data.width())
        out[lag] = 1
        out[lag] += data[r.x] * (r.x + lag) % 7
        return estimated(out, 8)

    checked = Checked(build, target)
    assert "domain" in kinds(checked.schedule) and predicted_us(checked.schedule) < 100
    for width in (1, 3, 5001):
        checked.check((8,), data=integers(10, width))


def test_rows_that_have_no_steps_ask_nothing_of_an_input(target):
    def build():
        data, (dear, out) = image_param("data", 1 << 20, type_=hl.Int(32)), hl.funcs("dear out")
        lag, ahead = hl.Var("lag"), hl.Param(hl.Int(32), "ahead")
        ahead.set_estimate(100)
        r = hl.RDom([(0, 1 << 20)])
        r.where((r.x >= lag + ahead) & (r.x < data.width()))
        dear[lag] = sum(data[lag] % n for n in range(3, 12))
        out[lag] = 1
        out[lag] += dear[r.x] * lag
        return estimated(out, 64)

    checked = Checked(build, target)
    assert "domain" in kinds(checked.schedule)
    for ahead in (0, 480, 600):
        checked.check((64,), data=integers(100, 500), ahead=ahead)


def test_rows_that_end_at_their_own_step_are_known_to_be_short():
    assert predicted_us(for_cuda(lambda: triangle(operator.lt, clamps=False))) < 20


@pytest.mark.filterwarnings("ignore:slow schedule")
def test_a_strict_argmin_is_not_joined_to_a_sum_in_order():
    def build():
        data, (least, total, out) = image_param("data", 1 << 22), hl.funcs("least total out")
        r = hl.RDom([(0, data.width())])
        least[()], total[()] = (-1, 3.0), 0.0
        takes = data[r.x] <= least[()][1]
        least[()] = hl.select(takes, r.x, least[()][0]), hl.select(takes, data[r.x], least[()][1])
        total[()] += data[r.x]
        out[()] = least[()][0] + total[()]
        return out

    assert "lanes" in kinds(for_cuda(build, "host-cuda-strict_float"))
