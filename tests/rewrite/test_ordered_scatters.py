"""A long scatter whose order matters is sorted by cell, and keeps every bit of its result."""

import halide as hl
import numpy as np
import pytest

from fuzz.program import POISON, Placed
from tests.support.oracle import (
    Checked,
    Scheduled,
    estimated,
    floats,
    image_param,
    integers,
    on_cpu,
)
from tests.support.rewritten import for_cuda, kinds, predicted_us, rewritten_on_cpu
from tests.support.sampling import sampled

pytestmark = pytest.mark.filterwarnings("ignore:slow schedule")
x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")
WHOLE = hl.Int(32)


def whole_param(name, estimate):
    param = hl.Param(WHOLE, name)
    param.set_estimate(estimate)
    return param


def hashes(bins=5000, start=None):
    """Each cell hashes its words, so any two steps out of order give another value."""
    words, out = image_param("words", 1024, 1024, type_=WHOLE), hl.Func("out")
    size, rows = whole_param("size", bins), whole_param("rows", 1024)
    r = hl.RDom([(1, words.width() - 1), (0, rows)])
    r.where((r.x + r.y < 1500) & (words[r.x, r.y] % 5 != 0))
    at = hl.clamp(words[r.x, r.y] - 3, 2, size - 1)
    out[x] = hl.u32(x) if start is None else start
    out[at] = out[at] * 31 + hl.u32(words[r.x - 1, r.y])
    return estimated(out, bins)


def particles():
    """Each is blended over those before it, in a picture of a million pixels."""
    places, colours = image_param("places", 2, 1 << 20), image_param("colours", 4, 1 << 20)
    r, out = hl.RDom([(0, places.height())]), hl.Func("out")
    i, j = (hl.clamp(hl.i32(places[d, r.x] * 1024), 0, 1023) for d in (0, 1))
    out[x, y, c] = 0.5
    out[i, j, c] = hl.lerp(out[i, j, c], colours[c, r.x], colours[3, r.x])
    return estimated(out, 1024, 1024, 3)


def last_two_of_each_row():
    words, table = image_param("words", 1 << 16, 8, type_=WHOLE), hl.Func("table")
    r, out = hl.RDom([(0, words.width())]), hl.Func("out")
    at = words[r.x, y] % 300 - 20
    table[y, x] = (hl.i16(-1), hl.u8(y))
    table[y, at] = (hl.i16(table[y, at][1]), hl.u8(words[r.x, y] + r.x))
    out[x, y] = hl.i32(table[y, x - 25][0]) * 256 + table[y, x - 25][1]
    return estimated(out, 310, 8)


@pytest.mark.parametrize("bins", sampled([7, 5000], [5000]))
def test_each_cell_takes_its_steps_in_order_at_any_size(bins, target):
    checked = Checked(lambda: hashes(bins), target)
    assert "buckets" in kinds(checked.schedule)
    for size, rows, width in (
        (bins, 300, 1300),
        (40_000, 90, 700),
        (3, 1, 33),
        (9, 0, 2),
        (9, -2, 1),
    ):
        words = integers(size + 9, max(rows, 1), width)
        checked.check((size + 2,), words=words, size=size, rows=rows)


@pytest.mark.thorough
def test_each_line_has_a_sort_of_its_own(target):
    checked = Checked(last_two_of_each_row, target)
    assert "buckets" in kinds(checked.schedule)
    checked.check((5, 330), words=integers(999, 5, 4099))


@pytest.mark.thorough
def test_particles_are_blended_in_order(target):
    scheduled = Scheduled(particles(), target)
    assert "buckets" in kinds(scheduled.schedule) and predicted_us(scheduled.schedule) < 400
    values = {"places": floats(60_000, 2) ** 4, "colours": floats(60_000, 4)}
    (got,) = scheduled.run((3, 1024, 1030), **values)
    (wanted,) = on_cpu(particles()).run(values, scheduled.like([got.shape]))
    np.testing.assert_allclose(got, wanted, atol=1e-6)


def test_an_output_that_starts_as_undef_keeps_what_it_held():
    def build():
        return hashes(start=hl.undef(hl.UInt(32)))

    schedule = for_cuda(build)
    assert "buckets" in kinds(schedule)
    values = {"words": integers(900, 40, 70), "size": 800, "rows": 40}
    got, wanted = (
        program.run(values, [Placed(np.empty(810, np.uint32))])[0]
        for program in (rewritten_on_cpu(build, schedule), on_cpu(build()))
    )
    np.testing.assert_array_equal(got, wanted)
    assert got[809:].tobytes() == bytes([POISON] * 4)
