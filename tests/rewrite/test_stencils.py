"""A stencil that is written out tap by tap becomes two passes, if its weights are a product."""

import halide as hl
import numpy as np
import pytest

from autoschedule.ir.script import FuncRef, Rewrite
from autoschedule.rewrite.steps import attempt
from fuzz.program import Placed
from tests.support.oracle import assert_close, floats, integers, on_cpu
from tests.support.rewritable import written_out

BELL = np.exp(-(np.linspace(-2, 2, 5, dtype=np.float32) ** 2))
PRODUCTS = {
    "shorts": (np.outer([1, 2, 3, 4, 5], [300, 600, 900, 1200, 1500]), hl.UInt(16)),
    "signs": (np.outer([-2, -4, 6, 2], [2, -3, 5, 7]), hl.Int(32)),
    "a bell": (np.outer(BELL, BELL), hl.Float(32)),
}


def separated(weights, type_, is_exact=False):
    pipeline = hl.Pipeline(written_out(weights, type_))
    position = next(n for n in range(9) if pipeline.get_func(n).name().startswith("smooth"))
    step = Rewrite("stencils", (FuncRef("smooth", position),), 0, (0, 1, int(is_exact)))
    return pipeline if attempt(pipeline, [step]) else None


@pytest.mark.parametrize("name", PRODUCTS)
def test_it_keeps_the_values_and_asks_no_more_of_the_input(name):
    weights, type_ = PRODUCTS[name]
    shape = 20 + weights.shape[0] - 1, 30 + weights.shape[1] - 1
    image = floats(*shape) if type_.is_float() else integers(1 << 16, *shape, dtype=str(type_))
    programs = on_cpu(separated(weights, type_)), on_cpu(written_out(weights, type_))
    like = [Placed(np.empty((20, 30), image.dtype))]
    assert_close(*(program.run({"image": image}, like)[0] for program in programs))


def test_it_declines_other_weights_and_floats_that_must_be_exact():
    weights, type_ = PRODUCTS["shorts"]
    assert not separated(weights + np.eye(5, dtype=int), type_)
    assert not separated(PRODUCTS["a bell"][0] + 1e-5, hl.Float(32))
    assert not separated(*PRODUCTS["a bell"], is_exact=True)
    assert separated(weights, type_, is_exact=True)
