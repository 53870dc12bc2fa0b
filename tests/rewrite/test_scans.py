"""A scan along few lines is cut into runs, and keeps its values at every size."""

import itertools
import re

import halide as hl
import numpy as np
import pytest

from autoschedule.frontend.read import read
from fuzz.program import wrap
from tests.support.oracle import Checked, estimated, floats, image_param, integers
from tests.support.rewritable import (
    LONG,
    WHOLE,
    echo,
    edit_distance,
    padded,
    scrambled,
    two_echoes,
    word_in_a_text,
)
from tests.support.rewritten import for_cuda, kinds, predicted_us, with_rewrites
from tests.support.sampling import sampled

x, y = hl.Var("x"), hl.Var("y")


def line(step, *, lag=1, backwards=False, type_=WHOLE, is_output=True):
    def build():
        data, scan = image_param("data", LONG, type_=type_), hl.Func("scan")
        r = hl.RDom([(lag, data.width() - lag)])
        at, back = (data.width() - 1 - r.x, -1) if backwards else (r.x, 1)
        scan[x] = data[x]
        scan[at] = step(lambda n: scan[at - back * n], data[at], at)
        if is_output:
            return estimated(scan, LONG)
        out = hl.Func("out")
        out[x] = scan[x] * 3
        return estimated(out, LONG)

    return build


REAL = hl.Float(32)
LINES = {
    "sum": line(lambda f, v, at: f(0) + f(1)),
    "sum of the input": line(lambda f, v, at: f(1) + v, is_output=False),
    "difference backwards": line(lambda f, v, at: f(1) - f(0), backwards=True, is_output=False),
    "maximum": line(lambda f, v, at: hl.max(f(1), f(0) * at % 1000)),
    "negated minimum": line(lambda f, v, at: -hl.min(-f(1), -(f(0) * at % 1000))),
    "xor": line(lambda f, v, at: f(0) ^ f(1), backwards=True),
    "segmented sum": line(lambda f, v, at: hl.select(v == 0, 0, f(1) + v), is_output=False),
    "smoothing": line(lambda f, v, at: hl.lerp(f(1), v, 0.0625), type_=REAL),
    "varying gain": line(lambda f, v, at: v * f(1) + f(0), type_=REAL, is_output=False),
    "second order": line(lambda f, v, at: 1.5 * f(1) - 0.625 * f(2) + f(0), lag=2, type_=REAL),
    "second order backwards": line(
        lambda f, v, at: (f(1) + f(2) / 2) / 2 + v, lag=2, backwards=True, type_=REAL
    ),
}


@pytest.mark.parametrize("name", sampled(LINES, ["sum of the input", "xor", "second order"]))
def test_a_long_scan_is_parallel_and_right(name, target):
    checked = Checked(LINES[name], target)
    assert kinds(checked.schedule) == {"runs", *["spellings"] * (name == "negated minimum")}
    assert predicted_us(checked.schedule) < 400
    is_real = checked.pipeline.outputs()[0].type().is_float()
    for size in (1, 2, 3, 33, 34, 70_001):
        checked.check((size,), data=floats(size) if is_real else integers(10, size))


@pytest.mark.parametrize(("shift", "updates"), [(0, 0), (1, 1)])
def test_a_scan_keeps_an_update_only_if_an_empty_one_would_read_too_much(shift, updates, target):
    def build():
        data, (state, out) = image_param("data", LONG, type_=WHOLE), hl.funcs("state out")
        r = hl.RDom([(2, data.width() - 2 - shift)])
        state[x] = data[x]
        state[r.x] = data[r.x + shift] + state[r.x - 1] - state[r.x - 2]
        out[x] = state[x] * 3
        return estimated(out, LONG)

    checked = Checked(build, target)
    funcs = read(with_rewrites(build, for_cuda(build))).funcs
    assert [len(func.stages) - 1 for func in funcs if func.label == "state"] == [updates]
    for size in (1, 2, 3, 4, 5003):
        checked.check((size,), data=integers(10, size))


def test_an_integral_image_is_cut_both_ways(target):
    def build():
        image, out = image_param("image", 3840, 2160, type_=hl.UInt(8)), hl.Func("out")
        across, down = hl.RDom([(1, image.width() - 1)]), hl.RDom([(1, image.height() - 1)])
        out[x, y] = hl.i32(image[x, y])
        out[across.x, y] += out[across.x - 1, y]
        out[x, down.x] += out[x, down.x - 1]
        return estimated(out, 3840, 2160)

    checked = Checked(build, target)
    assert kinds(checked.schedule) == {"runs"}
    for shape in ((1, 1), (70, 1), (131, 257)):
        checked.check(shape, image=integers(256, *shape, dtype=np.uint8))


def test_lines_that_an_rvar_picks_and_tuples(target):
    def build():
        rows, scan = image_param("rows", 100_000, 4, type_=hl.Int(32)), hl.Func("scan")
        r = hl.RDom([(0, rows.width()), (1, 2)])
        scan[x, y] = (x, 5)
        before, value = scan[r.x - 1, r.y], rows[r.x, r.y]
        scan[r.x, r.y] = (before[0] + value, hl.min(before[1], value * r.x % 77))
        out = hl.Func("out")
        out[x, y] = scan[x, y][0] + scan[x, y][1]
        return estimated(out, 100_000, 4)

    checked = Checked(build, target)
    assert kinds(checked.schedule) == {"runs"}
    checked.check((4, 5003), rows=integers(10, 4, 5000))


@pytest.mark.parametrize("is_simplified", [False, True])
def test_a_unit_rvar_and_a_floor_of_zero_hide_no_scan(is_simplified, target):
    checked = Checked(lambda: padded(is_simplified), target)
    assert "runs" in kinds(checked.schedule)
    for size in (2, 3, 9000):
        checked.check((size,), data=integers(10, size))


def between(keeps_all):
    """Its length is the difference of two Params, which no branch can test."""
    data, out = image_param("data", LONG, type_=WHOLE), hl.Func("out")
    start, end = hl.Param(WHOLE, "start"), hl.Param(WHOLE, "end")
    start.set_estimate(1)
    end.set_estimate(LONG)
    r, clamped = hl.RDom([(start, end - start)]), hl.BoundaryConditions.repeat_edge(data)
    if keeps_all:
        out[x] = clamped[x]
        out[r.x] = out[r.x - 1] + clamped[r.x]
        return estimated(out, LONG)
    out[x] = hl.u32(7)
    out[x] = out[x] * 31 + hl.u32(clamped[r.x])
    return estimated(out, 1)


@pytest.mark.parametrize("keeps_all", [True, False])
def test_a_scan_of_clamped_reads_may_run_between_two_params(keeps_all, target):
    checked = Checked(lambda: between(keeps_all), target)
    assert predicted_us(checked.schedule) < 400
    for start, end in ((1, 5003), (40, 41), (70, 4000), (9, 9), (900, 3)):
        checked.check((5003 if keeps_all else 1,), data=integers(10, 3000), start=start, end=end)


def test_one_line_in_shared_memory_is_unrolled(target):
    checked = Checked(scrambled, target)
    assert "shared:    state" in for_cuda(scrambled).explain()
    for size in (1, 1024):
        checked.check((size,), data=integers(1024, 3, 1024))


@pytest.mark.parametrize(("reach", "backwards"), [(-1, False), (2, True)])
@pytest.mark.filterwarnings("ignore:slow schedule")
def test_a_table_that_is_filled_row_by_row_runs_along_its_diagonals(reach, backwards, target):
    checked = Checked(lambda: edit_distance(reach, backwards), target)
    assert kinds(checked.schedule) == {"skews"} and predicted_us(checked.schedule) < 40_000
    for width, height in ((70, 41), (5, 90), (1, 1), (33, 1)):
        words = {"first": integers(4, width), "second": integers(4, height)}
        checked.check((height + 2, width + 1), **words)


@pytest.mark.gpu
@pytest.mark.parametrize(("reach", "backwards"), [(-1, False), (2, True)])
def test_a_block_that_loads_ahead_fills_a_table_of_any_size(reach, backwards):
    def build():
        return edit_distance(reach, backwards, (500, 400))

    checked = Checked(build, "cuda", raise_registers=True)
    assert "barriers:" in checked.schedule.explain()
    for width, height in (500, 400), (2100, 700), (4000, 3100), (9, 2), (5, 90), (1, 1):
        words = {"first": integers(4, width), "second": integers(4, height)}
        checked.check((height + 2, width + 1), **words)


def test_a_table_with_a_side_of_one_point_leaves_other_scans_their_rewrites():
    def build():
        data, (sums, cost, out) = image_param("data", 1 << 20), hl.funcs("sums cost out")
        s, r = hl.RDom([(2, hl.max(data.width() - 2, 0))]), hl.RDom([(0, 1 << 20), (0, 1), (0, 3)])
        sums[x] = hl.BoundaryConditions.repeat_edge(data)[x]
        sums[s.x] += 0.5 * sums[s.x - 1] + 0.25 * sums[s.x - 2]
        cost[x, y, z] = 0.0
        cost[r.x, r.y, r.z] = sums[r.x] + hl.min(cost[r.x - 1, r.y, r.z], cost[r.x, r.y, r.z - 1])
        out[x] = cost[x, 0, 2]
        return estimated(out, 1 << 20)

    z = hl.Var("z")
    assert kinds(for_cuda(build)) >= {"runs", "prefixes"}


@pytest.mark.parametrize(("reach", "backwards"), [(-1, False), (2, True)])
def test_the_few_long_rows_of_a_table_are_each_scanned_in_parallel(reach, backwards, target):
    checked = Checked(lambda: word_in_a_text(reach, backwards), target)
    assert kinds(checked.schedule) == {"prefixes"} and predicted_us(checked.schedule) < 10_000
    for width, height in ((4097, 3), (64, 9), (65, 1), (2, 2), (1, 4)):
        words = {"first": integers(4, width), "second": integers(4, height)}
        checked.check((height + 2, width + 1), **words)


@pytest.mark.parametrize(
    ("kind", "step"),
    [
        ("clamps", lambda f, v, at: hl.min(f(1) + 1, hl.select(v == 0, v, 2**31 - 2))),
        ("prefixes", lambda f, v, at: 3 - hl.min(v * 30 - f(1), 2**30 - 2**20 * v)),
    ],
    ids=["distance to a zero", "greatest, negated"],
)
def test_a_scan_of_least_or_greatest_costs_is_parallel(kind, step, target):
    checked = Checked(line(step), target)
    assert kinds(checked.schedule) == {kind}
    for size in (1, 2, 9, 10, 5003):
        checked.check((size,), data=integers(700, size))


def test_a_variant_has_constants_for_the_params_that_shape_a_scan(target):
    with pytest.warns(UserWarning, match="slow schedule"):
        checked = Checked(two_echoes, target)
    _, variant = checked.schedule.explain().split("The variant for delay == 1")
    assert float(re.search(r"predicted ([\d.]+) us", variant)[1]) < 400
    for delay in (1, 2, 3):
        checked.check((3001,), data=integers(3, 3001), delay=delay)


@pytest.mark.thorough
def test_a_lag_that_is_a_param_may_have_any_value(target):
    checked = Checked(lambda: echo(backwards=True), target)
    assert kinds(checked.schedule) == {"lags", "runs"} and predicted_us(checked.schedule) < 400
    for size, delay in itertools.product((1, 2, 5003), (-2, 0, 1, 3, 70, 6000)):
        checked.check((size + 2,), data=integers(10, size), delay=delay)


@pytest.mark.parametrize("build", [LINES["sum"], padded, lambda: echo(20_000, is_output=True)])
def test_a_scan_may_be_written_over_its_input(build, target):
    checked, data = Checked(build, target), integers(10, 200_000)
    (expected,), buffer = checked.check(data.shape, data=data), wrap(data)
    run = checked.pipeline.compile_to_callable(
        checked.pipeline.infer_arguments(), checked.schedule.target
    )
    run(buffer, buffer)
    buffer.copy_to_host()
    np.testing.assert_array_equal(data, expected)


@pytest.mark.parametrize(
    ("build", "target"),
    [
        (LINES["smoothing"], "host-cuda-strict_float"),
        (line(lambda f, v, at: f(1) * f(1) + v, type_=REAL), "cuda"),
        (line(lambda f, v, at: f(1) / 2 + v), "cuda"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_what_cannot_be_regrouped_stays_in_order(build, target):
    assert not kinds(for_cuda(build, target))
