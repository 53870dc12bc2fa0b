"""bfloat16 and the counts of bits run on the GPU."""

import halide as hl
import numpy as np
import pytest

from fuzz.program import Placed
from tests.support.oracle import Checked, estimated, floats, image_param, on_cpu
from tests.support.rewritable import BFLOAT, in_bfloat
from tests.support.rewritten import for_cuda, kinds, rewritten_on_cpu

x, y = hl.Var("x"), hl.Var("y")


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.ulonglong])
def test_bits_are_counted_on_the_gpu(dtype, target):
    info = np.iinfo(dtype)

    def build():
        type_ = (hl.Int if info.min else hl.UInt)(info.bits)
        words, out = image_param("words", 4096, type_=type_), hl.Func("out")
        counts = hl.popcount, hl.count_leading_zeros, hl.count_trailing_zeros
        out[x] = tuple(count(words[x]) for count in counts)
        return estimated(out, 4096)

    random = np.random.default_rng(0)
    words = random.integers(info.min, info.max, 500, dtype) >> random.integers(
        0, info.bits, 500, dtype
    )
    words[:3] = 0, info.min, info.max
    Checked(build, target).check((500,), (500,), (500,), words=words.view(dtype))


def test_a_count_is_still_an_index_and_the_inverse_of_a_bool_is_right(target):
    def build():
        words, table = image_param("words", 4096, type_=hl.UInt(32)), image_param("table", 33)
        out = hl.Func("out")
        out[x] = hl.select(~(words[x] > 99), 0.0, table[hl.i32(hl.popcount(words[x]))])
        return estimated(out, 4096)

    words = np.arange(500, dtype=np.uint32)
    Checked(build, target).check((500,), words=words, table=floats(33))


@pytest.mark.parametrize("target", ["cuda", "metal"])
def test_bfloat16_is_rounded_as_on_the_cpu_and_compiles(target, tmp_path):
    pipeline = hl.Pipeline(in_bfloat())
    schedule = for_cuda(lambda: pipeline, target)
    assert "bfloat" in kinds(schedule) and "On the CPU" not in schedule.explain()
    values, like = {"image": floats(50, 300)}, [Placed(np.empty((50, 300), np.uint16))]
    got = rewritten_on_cpu(in_bfloat, schedule).run(values, like)
    np.testing.assert_array_equal(got, on_cpu(in_bfloat()).run(values, like))
    schedule.apply(pipeline)
    pipeline.compile_to_object(
        str(tmp_path / "f.o"), pipeline.infer_arguments(), "f", schedule.target
    )


@pytest.mark.gpu
def test_bfloat16_on_cuda():
    Checked(in_bfloat, "host-cuda").check((50, 300), image=floats(50, 300))


def test_a_sum_of_bfloat16_is_rounded_once():
    def build():
        data, out = image_param("data", 1 << 20), hl.Func("out")
        r = hl.RDom([(0, data.width())])
        out[()] = hl.f32(hl.sum(hl.cast(BFLOAT, data[r.x])))
        return out

    program = rewritten_on_cpu(build, for_cuda(build))
    like = [Placed(np.empty((), np.float32))]
    assert program.run({"data": np.ones(4096, np.float32)}, like) == [4096]
