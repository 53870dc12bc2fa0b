"""A scan that mixes extremes with sums, gains or fresh starts is cut into runs, and stays right."""

import halide as hl
import numpy as np
import pytest

from tests.support.oracle import Checked, estimated, floats, image_param, integers
from tests.support.rewritable import LONG, WHOLE, stepping
from tests.support.rewritten import for_cuda, kinds, predicted_us
from tests.support.sampling import sampled

REAL, BYTE = hl.Float(32), hl.UInt(8)
STEPS = {
    "saturating counter": (WHOLE, lambda s, v: hl.clamp(s + v - 4, -30, 50)),
    "huge steps": (WHOLE, lambda s, v: hl.clamp(s + (v - 2) * (1 << 27), -9, 1 << 29)),
    "segmented maximum": (WHOLE, lambda s, v: hl.select(v == 0, -5, hl.max(s, v * 7 % 10))),
    "spelled with a select": (WHOLE, lambda s, v: hl.select(s + v > 5, s + v, 5) - 5),
    "bytes that saturate": (
        BYTE,
        lambda s, v: hl.select(v < 4, hl.saturating_sub(s, v * 5), hl.saturating_add(s, v / 3)),
    ),
    "bytes that are widened": (
        BYTE,
        lambda s, v: hl.u8(hl.clamp(hl.max(hl.i32(s), hl.i32(v) * 99 - 700) - 1, 0, 255)),
    ),
    "bytes limited by words": (
        BYTE,
        lambda s, v: hl.u8(hl.clamp(hl.i32(s), 0, hl.clamp(hl.i32(v) * 99, 3, 255))),
    ),
    "peak follower": (REAL, lambda s, v: hl.max(v, s * (1023 / 1024))),
    "floor that creeps up": (REAL, lambda s, v: hl.min(v * 50 + 1, s * 1.03125 + 1 / 1024)),
    "gains of either sign": (REAL, lambda s, v: hl.clamp(s * (v - 0.75) + v, 0.125, 0.75)),
    "mask": (REAL, lambda s, v: hl.min(s * (1 - hl.floor(v + 0.125)) + v, 3)),
    "level between limits": (REAL, lambda s, v: hl.clamp(s + v - 0.5, -2, 3)),
    "level above zero": (REAL, lambda s, v: hl.max(s + v - 0.625, 0)),
    "segmented minimum": (REAL, lambda s, v: hl.select(v < 1 / 128, 1.0, hl.min(s, v))),
}
SIZES = 1, 2, 33, 34, 70_001


def data_of(type_, size):
    return floats(size) if type_ == REAL else integers(10, size, dtype=np.dtype(str(type_)))


@pytest.mark.parametrize("name", sampled(STEPS, ["huge steps", "gains of either sign"]))
def test_a_clamped_scan_is_parallel_and_right(name, target):
    type_, step = STEPS[name]
    checked = Checked(lambda: stepping(step, type_), target)
    assert kinds(checked.schedule) & {"clamps", "runs"}
    assert predicted_us(checked.schedule) < 400
    for size in SIZES:
        checked.check((size,), data=data_of(type_, size))


@pytest.mark.thorough
def test_a_saturating_sum_is_parallel_and_right(target):
    def build():
        data, x, total = image_param("data", LONG, type_=WHOLE), hl.Var("x"), hl.Func("total")
        r = hl.RDom([(0, data.width())])
        total[x] = x
        total[x] = hl.clamp(total[x] + data[r.x] - 4, -5000, 50_000)
        return estimated(total, 2)

    checked = Checked(build, target)
    assert kinds(checked.schedule) & {"folds", "clamps"}
    for size in SIZES:
        checked.check((2,), data=integers(10, size))


@pytest.mark.filterwarnings("ignore:slow schedule")
@pytest.mark.parametrize(
    ("type_", "step"),
    [
        (BYTE, lambda s, v: hl.min(s + v, hl.u8(200))),
        (BYTE, lambda s, v: hl.u8(hl.max(hl.i32(s) + 1, hl.i32(v)))),
        (WHOLE, lambda s, v: hl.max(v - s, 0)),
        (WHOLE, lambda s, v: hl.min(s + hl.max(s, v), 99)),
    ],
)
def test_a_step_that_may_wrap_or_is_no_clamp_stays_as_it_is(type_, step):
    assert "clamps" not in kinds(for_cuda(lambda: stepping(step, type_)))


def test_strict_floats_are_regrouped_only_where_nothing_rounds():
    def kinds_of(name):
        return kinds(for_cuda(lambda: stepping(STEPS[name][1], REAL), "host-cuda-strict_float"))

    assert "clamps" in kinds_of("segmented minimum")
    assert "clamps" not in kinds_of("peak follower")
