"""A scatter of extrema or of float64 gets CUDA's own atomics, wherever a lowering pass can go."""

import operator
import re
from functools import partial

import halide as hl
import numpy as np
import pytest

from tests.support.oracle import Checked, estimated, image_param, integers
from tests.support.ptx import ptx_of
from tests.support.rewritten import for_cuda, kinds, predicted_us, with_rewrites

x, y = hl.Var("x"), hl.Var("y")
POINTS, SIDE = 2_000_000, 1024
OLD_TARGET, STRICT = "host-cuda-cuda_capability_50", "host-cuda-strict_float"


def extremes(kind, choose):
    places = image_param("places", POINTS, type_=hl.Int(32))
    values, table = image_param("values", POINTS, type_=kind), hl.Func("table")
    r = hl.RDom([(0, places.width())])
    at = places[r.x] % SIDE, hl.clamp(places[r.x] // SIDE, 0, SIDE - 1)
    table[x, y] = hl.cast(kind, 5)
    table[at] = choose(table[at], values[r.x])
    return hl.Pipeline(estimated(table, SIDE, SIDE))


CASES = {
    "min.s32 max.u32": (np.float32, partial(extremes, hl.Float(32), hl.min)),
    "max.s32 min.u32": (np.float32, partial(extremes, hl.Float(32), hl.max)),
    "min.s32": (np.int32, partial(extremes, hl.Int(32), hl.min)),
    "max.u32": (np.uint32, partial(extremes, hl.UInt(32), hl.max)),
    "min.s64": (np.int64, partial(extremes, hl.Int(64), hl.min)),
    "min.s64 max.u64": (np.float64, partial(extremes, hl.Float(64), hl.min)),
    "add.f64": (np.float64, partial(extremes, hl.Float(64), operator.add)),
}


def atomics_in(code):
    return set(re.findall(r"\b(?:red|atom)\.global\.(\w+\.\w+)", code))


@pytest.mark.halved
@pytest.mark.parametrize("instructions", CASES)
def test_it_takes_one_instruction_and_no_swaps(instructions, tmp_path):
    build = CASES[instructions][1]
    found = for_cuda(build, raise_registers=True)
    assert kinds(found) == {"extrema"} and predicted_us(found) < 60
    found.apply(pipeline := build())
    assert atomics_in(ptx_of(pipeline, found.target, tmp_path)) == set(instructions.split())


def test_without_the_pass_a_call_stays_undefined(tmp_path):
    build = CASES["min.s32"][1]
    found = for_cuda(build, raise_registers=True)
    assert "compile_the_pipeline" in ptx_of(with_rewrites(build, found), found.target, tmp_path)


@pytest.mark.filterwarnings("ignore:slow schedule")
@pytest.mark.thorough
def test_it_needs_the_pass_and_leave_to_reorder_floats():
    build = CASES["min.s32 max.u32"][1]
    assert "extrema" not in kinds(for_cuda(build))
    strict = for_cuda(CASES["add.f64"][1], STRICT, raise_registers=True)
    assert "extrema" not in kinds(strict)
    sums = for_cuda(CASES["add.f64"][1], raise_registers=True, deterministic=True)
    assert "extrema" not in kinds(sums)


def test_strict_floats_may_have_true_minima(tmp_path):
    build = CASES["min.s32 max.u32"][1]
    found = for_cuda(build, STRICT, raise_registers=True)
    found.apply(pipeline := build())
    code = ptx_of(pipeline, found.target, tmp_path)
    assert atomics_in(code) == {"min.s32", "max.u32"} and "compile_the_pipeline" not in code


def test_an_old_target_adds_doubles_by_swaps(tmp_path):
    build = CASES["add.f64"][1]
    found = for_cuda(build, OLD_TARGET, raise_registers=True)
    found.apply(pipeline := build())
    assert atomics_in(ptx_of(pipeline, found.target, tmp_path)) == {"cas.b64"}


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("instructions", "target"),
    [
        *((each, "host-cuda") for each in CASES),
        ("add.f64", OLD_TARGET),
        ("min.s32 max.u32", STRICT),
    ],
)
def test_no_update_is_lost(instructions, target):
    dtype, build = CASES[instructions]
    checked = Checked(build, target, raise_registers=True)
    for count, cells in (POINTS, SIDE * SIDE), (POINTS, 300), (77, 5000):
        values = (integers(1 << 20, count) - (1 << 19)).astype(dtype)
        checked.check((SIDE, SIDE), places=integers(cells, count), values=values)
