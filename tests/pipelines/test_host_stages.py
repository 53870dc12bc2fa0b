"""Stages that only the CPU can run stay there, between kernels, and keep their effects."""

import ctypes
import subprocess
from pathlib import Path

import halide as hl
import pytest

from tests.support.oracle import Checked, estimated, floats, image_param

x, y = hl.vars("x y")

EXTERNS = """
#include "HalideRuntime.h"

extern "C" float my_triple(float value) { return 3 * value; }

extern "C" int negate_stage(halide_buffer_t *in, halide_buffer_t *out) {
    if (in->is_bounds_query()) {
        for (int d = 0; d < 2; d++) {
            in->dim[d].min = out->dim[d].min;
            in->dim[d].extent = out->dim[d].extent;
        }
        return 0;
    }
    for (int y = 0; y < out->dim[1].extent; y++) {
        for (int x = 0; x < out->dim[0].extent; x++) {
            int at[] = {out->dim[0].min + x, out->dim[1].min + y};
            *(float *)out->address_of(at) = -*(float *)in->address_of(at);
        }
    }
    out->set_host_dirty();
    return 0;
}
"""


@pytest.fixture(scope="module")
def externs(tmp_path_factory):
    library = tmp_path_factory.mktemp("externs") / "externs.so"
    include = Path(hl.install_dir(), "include")
    command = ["c++", "-std=c++17", "-shared", "-fPIC", f"-I{include}", "-xc++", "-", "-o", library]
    subprocess.run(command, input=EXTERNS, text=True, check=True)
    return ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)


def sandwich(define):
    """A Func that `define` fills in, between two stencils."""
    image = image_param("image", 1026, 1024)
    before, middle, after = hl.funcs("before middle after")
    before[x, y] = image[x, y] + image[x + 1, y]
    define(middle, before)
    after[x, y] = middle[x, y] + 2 * middle[x + 1, y]
    return estimated(after, 1024, 1024)


def with_warning(build, target):
    with pytest.warns(match="middle"):
        return Checked(build, target)


def test_require_still_fails(target):
    def define(middle, before):
        middle[x, y] = hl.require(before[x, y] < 5, before[x, y], hl.Expr("too bright"))

    checked = with_warning(lambda: sandwich(define), target)
    checked.check((9, 33), image=floats(9, 35))
    with pytest.raises(hl.HalideError, match="too bright"):
        checked.run((9, 33), image=floats(9, 35) + 5)


def test_print_prints_once(target):
    def define(middle, before):
        middle[x, y] = hl.print_when((x == 3) & (y == 2), before[x, y], "is the probe")

    checked = with_warning(lambda: sandwich(define), target)
    checked.check((9, 33), image=floats(9, 35))
    assert checked.log.count("is the probe") == 1


def test_memoize_follows_its_param(target):
    def build():
        image, gain = image_param("image", 1024, 1024), hl.Param(hl.Float(32), "gain")
        middle, output = hl.funcs("middle output")
        gain.set_estimate(1.0)
        middle[x] = hl.sin(x * gain)
        middle.compute_root().memoize()
        output[x, y] = image[x, y] * middle[x]
        return estimated(output, 1024, 1024)

    checked = with_warning(build, target)
    for gain in (0.5, 0.25, 0.5):
        checked.check((9, 33), image=floats(9, 33), gain=gain)


def test_a_call_of_a_c_function(externs, target):
    def define(middle, before):
        middle[x, y] = hl.atanh(before[x, y])

    def build():
        # Python cannot write such a call, so a built-in one is renamed.
        blob, params = hl.serialize_pipeline(hl.Pipeline(sandwich(define)), get_params=True)
        return hl.deserialize_pipeline(blob.replace(b"atanh_f32", b"my_triple"), params)

    with_warning(build, target).check((9, 33), image=floats(9, 35))


def test_an_extern_stage_between_kernels(externs, target):
    def define(middle, before):
        middle.define_extern("negate_stage", [hl.ExternFuncArgument(before)], hl.Float(32), 2)

    checked = Checked(lambda: sandwich(define), target)
    for height, width in [(45, 77), (1, 1)]:
        checked.check((height, width), image=floats(height, width + 2))
