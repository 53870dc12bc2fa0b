"""Patterns that no step by itself would reach have a sketch."""

import halide as hl

from benchmarks.patterns import PATTERNS
from pipelines import SUITE
from tests.support.oracle import Checked, estimated, floats, image_param
from tests.support.rewritten import for_cuda, predicted_us

x, y, c, n = hl.vars("x y c n")


def test_a_thread_takes_all_nine_directions_of_a_lattice():
    text = for_cuda(PATTERNS["lattice"], raise_registers=True).explain()
    assert "9 points each, 0 shared bytes" in text


def test_a_block_holds_one_channel_of_a_large_lookup_table():
    assert "shared:    cube_im" in for_cuda(PATTERNS["grade"], raise_registers=True).explain()


def test_the_columns_of_short_rows_of_any_length_are_summed_apart(target):
    def build():
        batch, out = image_param("batch", 56, 56, 128, 64), hl.Func("out")
        r = hl.RDom([(0, batch.dim(d).extent()) for d in (0, 1, 3)])
        out[c] = hl.sum(batch[r.x, r.y, c, r.z])
        return estimated(out, 128)

    checked = Checked(build, target)
    assert "batch.extent(0) <=" in checked.schedule.explain()
    for shape in [(56, 56, 5, 3), (1, 1, 1, 1), (5000, 3, 2, 2), (7, 60, 3, 70)]:
        checked.check(shape[2:3], batch=floats(*shape))


def test_the_lowering_passes_never_lead_the_search_to_a_slower_plan():
    build = PATTERNS["depthwise"]
    assert predicted_us(for_cuda(build, raise_registers=True)) <= predicted_us(for_cuda(build))


def test_a_batch_of_small_products_shares_an_operand():
    assert "shared:    a_im" in for_cuda(SUITE["small_matmuls"].build).explain()
