"""A thread walks only its own segment of an RVar, as in a row of a sparse matrix."""

import halide as hl
import numpy as np
import pytest

from tests.support.oracle import Checked, estimated, floats, image_param, integers
from tests.support.rewritten import predicted_us

pytestmark = pytest.mark.filterwarnings("error")
y = hl.Var("y")
ROWS = 1 << 18


def sparse_product(mean):
    starts = image_param("starts", ROWS + 1, type_=hl.Int(32))
    columns = image_param("columns", mean * ROWS, type_=hl.Int(32))
    values, vector = image_param("values", mean * ROWS), image_param("vector", ROWS)
    r, out = hl.RDom([(0, values.width())]), hl.Func("out")
    r.where((r.x >= starts[y]) & (starts[y + 1] > r.x))
    out[y] = 0.0
    out[y] += values[r.x] * vector[hl.clamp(columns[r.x], 0, vector.width() - 1)]
    return estimated(out, ROWS)


@pytest.mark.parametrize("mean", [16, 256])
def test_a_sparse_product_costs_what_its_values_do(mean, target):
    checked = Checked(lambda: sparse_product(mean), target)
    copy_us = 8 * mean * ROWS / 3e6
    assert copy_us < predicted_us(checked.schedule) < 5 * copy_us
    for rows, count in (512, 9000), (77, 5), (1, 300):
        # Some of these are empty, and unsorted ones overlap or reach past the ends.
        for starts in np.sort(integers(count, rows + 1)), integers(2 * count, rows + 1) - 3:
            data = {"values": floats(count), "columns": integers(50, count), "vector": floats(50)}
            checked.check((rows,), starts=starts, **data)
