"""Halide's solver cuts a split loop short where a Var cancels out of a comparison."""

import operator

import halide as hl
import numpy as np
import pytest

import autoschedule
from fuzz.program import Placed, Program
from tests.support.oracle import as_pipeline, estimated, image_param
from tests.support.rewritable import odd_steps
from tests.support.rewritten import for_cuda, kinds


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_every_step_is_counted(name, opencl):
    test, steps = getattr(operator, name), np.arange(1, 999)
    pipeline = as_pipeline(odd_steps(test))
    found = autoschedule.schedule(pipeline, target=opencl)
    values, like = {"data": np.ones(999, np.float32)}, [Placed(np.empty((), np.float32))]
    (total,) = Program(pipeline, found.target).run(values, like)
    assert total == test((steps + 5) // 2 * 2 - 3, steps + 1).sum()


@pytest.mark.parametrize("test", [lambda x: x / 2 * 2 == x, lambda x: x / 2 < x - 7])
def test_other_comparisons_are_left_alone(test):
    def build():
        x, out = hl.Var("x"), hl.Func("out")
        out[x] = hl.select(test(x), image_param("data", 4096)[x / 2], 0.0)
        return estimated(out, 4096)

    assert not kinds(for_cuda(build))
