"""Outputs over one domain share a kernel, and each still has a size and a place of its own."""

import halide as hl
import numpy as np
import pytest

import autoschedule
from autoschedule.api import origin_of, record_of
from autoschedule.plugin.build import plugin_path
from autoschedule.report.page import page
from fuzz.program import Placed, Program
from tests.support.kept import apply_module, compile_headers
from tests.support.oracle import Checked, assert_close, estimated, floats, image_param, on_cpu

SIZES = {1: (1 << 22,), 2: (2048, 2048), 4: (56, 56, 64, 32)}


def optimizer_step(rank=1):
    at = tuple(hl.vars("x y z w")[:rank])
    weight, slope, mean, power = (image_param(name, *SIZES[rank]) for name in "abcd")
    means, powers, *outputs = hl.funcs("means powers new_weight new_mean new_power")
    means[at] = 0.875 * mean[at] + 0.125 * slope[at]
    powers[at] = 0.75 * power[at] + 0.25 * slope[at] * slope[at]
    values = weight[at] - means[at] / (hl.sqrt(powers[at]) + 0.125), means[at], powers[at]
    for output, value in zip(outputs, values, strict=True):
        output[at] = value
    return [estimated(output, *SIZES[rank]) for output in outputs]


@pytest.mark.parametrize("rank", SIZES)
def test_they_are_right_at_unequal_sizes_and_places(rank, target):
    checked, random = Checked(lambda: optimizer_step(rank), target), np.random.default_rng(rank)
    assert checked.schedule.explain().startswith("1 kernel")
    for _ in range(6):
        shapes = random.integers(1, [4, 4, 9, 700][-rank:], (3, rank))
        mins = random.integers(0, 3, (3, rank))
        like = [
            Placed(np.empty(shape, np.float32), start[::-1].tolist())
            for shape, start in zip(shapes, mins, strict=True)
        ]
        covering = (shapes + mins).max(axis=0).tolist()
        checked.check(*like, **{name: floats(*covering) + n for n, name in enumerate("abcd")})


@pytest.mark.parametrize("bounded", ["c", "yc", "y", "xc", "x", "xy", "xyc"])
def test_outputs_may_have_constant_bounds(bounded, target):
    shape = (4, 64, 16)

    def build():
        image, at = image_param("image", *shape[::-1]), tuple(hl.vars("x y c"))
        outputs = hl.funcs("doubled raised")
        outputs[0][at], outputs[1][at] = image[at] * 2, image[at] + 1
        for name, var, extent in zip("xyc", at, shape[::-1], strict=True):
            for output in outputs * (name in bounded):
                output.bound(var, 0, extent)
        return [estimated(output, *shape[::-1]) for output in outputs]

    Checked(build, target).check(shape, shape, image=floats(*shape))


def test_more_rows_than_a_grid_has(target):
    checked, shape = Checked(lambda: optimizer_step(2), target), (70_000, 2)
    checked.check(shape, shape, shape, **dict.fromkeys("abcd", floats(*shape)))


@pytest.mark.parametrize("form", ["header", "module", "plugin"])
def test_each_form_joins_them(form, opencl, tmp_path):
    pipeline = hl.Pipeline(optimizer_step(2))
    schedule = autoschedule.schedule(pipeline, target=opencl, device="h100", apply=False)
    if form == "header":
        compile_headers({"joined": schedule}, tmp_path)("joined", pipeline, opencl)
    elif form == "module":
        apply_module(schedule, pipeline)
    else:
        hl.load_plugin(str(plugin_path()))
        options = hl.AutoschedulerParams("Autoschedule", {"device": "h100"})
        source = pipeline.apply_autoscheduler(hl.Target(opencl), options).schedule_source
        assert ".compute_with(" in source
    values, like = dict.fromkeys("abcd", floats(30, 300)), [Placed(floats(30, 300))] * 3
    got = Program(pipeline, schedule.target).run(values, like)
    assert_close(np.array(got), np.array(on_cpu(optimizer_step(2)).run(values, like)))


def test_an_unsafe_back_end_is_still_refused():
    pipeline = hl.Pipeline(optimizer_step())
    autoschedule.schedule(pipeline, target="cuda", device="h100")
    with pytest.raises(hl.HalideError, match="CUDA"):
        pipeline.compile_to_module(
            pipeline.infer_arguments(), "f", hl.Target("x86-64-linux-webgpu")
        )


def test_the_report_and_the_tuner_take_them(opencl):
    found = autoschedule.schedule(optimizer_step(), target=opencl, device="h100")
    assert "new_power" in page("step", record_of(found), origin_of(found), None)
    assert "new_power" in autoschedule.tune(optimizer_step(), target=opencl, trials=2).explain()
