"""An update in place runs in parallel wherever its steps can be proved never to meet."""

import halide as hl
import pytest

from tests.support.oracle import Checked, estimated, floats, image_param
from tests.support.rewritable import flattened
from tests.support.rewritten import for_cuda, kinds, predicted_us
from tests.support.sampling import sampled

x, y, t = hl.vars("x y t")
SIDE = 1024


def in_place(update):
    def build():
        data, field = image_param("data", SIDE, SIDE), hl.Func("field")
        field[x, y] = data[x, y]
        update(field, data, data.width(), data.height())
        return estimated(field, SIDE, SIDE)

    return build


def around(f, i, j, *rest):
    return (f[i - 1, j, *rest] + f[i + 1, j, *rest] + f[i, j - 1, *rest] + f[i, j + 1, *rest]) / 4


def two_colours(f, data, width, height):
    for colour in range(2):
        r = hl.RDom([(1, width - 2), (1, height - 2)])
        r.where((r.x + r.y) % 2 == colour)
        f[r.x, r.y] = around(f, r.x, r.y)


def colours_in_turn(f, data, width, height):
    r = hl.RDom([(1, width - 2), (1, height - 2), (0, 6)])
    r.where((r.x + r.y + r.z) & 1 == 0)
    f[r.x, r.y] = around(f, r.x, r.y)


def every_other_point(f, data, width, height):
    r = hl.RDom([(0, width / 2 - 1), (1, height - 2), (0, 6)])
    column = 1 + 2 * r.x + (r.y + r.z) % 2
    f[column, r.y] = around(f, column, r.y)


def symmetric(f, data, width, height):
    r = hl.RDom([(0, width), (0, height)])
    r.where(r.x > r.y)
    f[r.x, r.y] = f[r.y, r.x] * 2


def depth_to_space(f, data, width, height):
    r = hl.RDom([(0, width / 2), (0, height / 2), (0, 4)])
    f[2 * r.x + r.z % 2, 2 * r.y + r.z / 2] = data[r.x, r.y] + r.z


def elimination(f, data, width, height):
    r = hl.RDom([(0, width), (0, height), (0, 8)])
    r.where((r.x > r.z) & (r.y > r.z) & (r.z < hl.min(width, height)))
    f[r.x, r.y] -= f[r.x, r.z] * f[r.z, r.y] / (f[r.z, r.z] + 100) + data[r.x, r.y]


def flipped(f, data, width, height, past_the_middle=0):
    r = hl.RDom([(0, height / 2 + past_the_middle)])
    other = height - 1 - r.x
    f[x, hl.scatter([r.x, other])] = f[x, hl.gather([other, r.x])]


UPDATES = [two_colours, colours_in_turn, every_other_point, symmetric, depth_to_space, elimination]


@pytest.mark.parametrize("update", sampled(UPDATES, [symmetric, colours_in_turn]))
def test_steps_that_never_meet_share_a_launch(update, target):
    checked = Checked(in_place(update), target)
    assert predicted_us(checked.schedule) < 200
    for side in (150, 33, 8):
        checked.check((side, side), data=floats(side, side))


@pytest.mark.thorough
def test_two_planes_take_turns_however_they_are_numbered(target):
    def build():
        data, field, result = image_param("data", SIDE, SIDE), hl.Func("field"), hl.Func("result")
        r = hl.RDom([(1, data.width() - 2), (1, data.height() - 2), (0, 6)])
        field[x, y, t] = data[x, y]
        field[r.x, r.y, 1 - r.z % 2] = around(field, r.x, r.y, r.z % 2)
        result[x, y] = field[x, y, 0]
        return estimated(result, SIDE, SIDE)

    checked = Checked(build, target)
    assert predicted_us(checked.schedule) < 200
    for shape in [(67, 301), (5, 3)]:
        checked.check(shape, data=floats(*shape))


def test_rows_are_laid_end_to_end(target):
    checked = Checked(flattened, target)
    assert kinds(checked.schedule) == {"proofs"}
    for height, width in [(67, 301), (5, 1)]:
        checked.check((height * width,), data=floats(height, width))


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:slow schedule")
def test_rows_that_overlap_keep_their_order():
    assert "proofs" not in kinds(for_cuda(lambda: flattened(-1), target="metal"))


def test_swaps_of_different_pairs_run_at_once(target):
    checked = Checked(in_place(flipped), target)
    assert kinds(checked.schedule) == {"proofs"}
    for shape in (150, 33), (33, 8), (1, 5):
        checked.check(shape, data=floats(*shape))


def test_swaps_that_undo_each_other_keep_their_order():
    assert "proofs" not in kinds(for_cuda(in_place(lambda *given: flipped(*given, 1))))
