"""Idle threads help to merge a row's partial results, by warp shuffles."""

import halide as hl
import numpy as np
import pytest

from tests.support.kept import compile_headers
from tests.support.oracle import Checked, estimated, image_param, integers
from tests.support.ptx import ptx_of
from tests.support.rewritten import for_cuda

x, y = hl.vars("x y")
REDUCTIONS = {"sum": hl.sum, "maximum": hl.maximum, "minimum": hl.minimum, "product": hl.product}


def levelled(name="sum", type_=None, width=4096):
    rows, out = image_param("rows", width, 8192, type_=type_), hl.Func("out")
    level = hl.Func("level")
    level[y] = REDUCTIONS[name](rows[hl.RDom([(0, rows.width())]).x, y])
    out[x, y] = rows[x, y] - level[y]
    return estimated(out, width, 8192)


def test_a_header_merges_by_shuffles(tmp_path):
    schedule = for_cuda(levelled, raise_registers=True)
    apply_header = compile_headers({"rows": schedule}, tmp_path)
    apply_header("rows", pipeline := hl.Pipeline(levelled()), str(schedule.target))
    assert "shfl.sync.bfly" in ptx_of(pipeline, schedule.target, tmp_path)


def test_strict_float_gets_none():
    schedule = for_cuda(levelled, "host-cuda-strict_float", raise_registers=True)
    assert "shuffles" not in schedule.explain()


@pytest.mark.gpu
@pytest.mark.parametrize("width", [512, 4096])
@pytest.mark.parametrize(
    ("name", "type_", "dtype"),
    [
        ("sum", hl.Float(32), np.float32),
        ("maximum", hl.Float(32), np.float32),
        ("minimum", hl.Int(32), np.int32),
        ("product", hl.UInt(32), np.uint32),
    ],
)
def test_they_give_the_values_of_the_cpu_at_any_size(name, type_, dtype, width):
    checked = Checked(lambda: levelled(name, type_, width), "host-cuda", raise_registers=True)
    assert "with warp shuffles" in checked.schedule.explain()
    for shape in (64, width), (37, 2 * width + 5), (3, 100), (1, 1):
        checked.check(shape, rows=(2 * integers(1000, *shape) + 1).astype(dtype))
