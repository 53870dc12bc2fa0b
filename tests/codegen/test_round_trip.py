"""schedule.h, the Python module and the JSON each lower as the live schedule does."""

import shutil
from unittest import mock

import halide as hl
import pytest

import autoschedule
from pipelines import SUITE
from tests.support import adopted, every_directive
from tests.support.kept import apply_module, compile_headers
from tests.support.lowering import lowered, outline_of
from tests.support.sampling import sampled
from tests.support.shaders import shaders_of

pytestmark = [
    pytest.mark.skipif(not shutil.which("c++"), reason="no C++ compiler"),
    pytest.mark.xdist_group("headers"),
]


def partly_by_hand():
    image, x, xi = hl.ImageParam(hl.Int(32), 1), hl.Var("x"), hl.Var("xi")
    tiled, placed, out = hl.Func("tiled"), hl.Func("placed"), hl.Func("out")
    outside, shared = hl.Func("outside"), hl.Func("shared")
    shared[x] = image[x] + 1
    outside.define_extern("sort_values", [shared], hl.Int(32), [x])
    tiled[x] = outside[x] * shared[x]
    placed[x] = tiled[x] + tiled[x + 1]
    out[x] = placed[x] + placed[x + 1]
    tiled.compute_root().gpu_tile(x, xi, 64, hl.TailStrategy.GuardWithIf)
    placed.compute_root()
    image.in_(shared).compute_root().gpu_tile(hl._0, xi, 64, hl.TailStrategy.GuardWithIf)
    out.set_estimates([(0, 1 << 20)])
    return out


BUILDERS = {name: module.build for name, module in SUITE.items()} | {
    "partly_by_hand": partly_by_hand,
    "for_vulkan": SUITE["blur"].build,
    "every_directive": lambda: every_directive.build().out,
    "replaced": adopted.cpu_scheduled,
    "branched": adopted.branched,
}
OPTIONS = adopted.OPTIONS | {"for_vulkan": {"target": "vulkan"}}


def build(name):
    outputs = BUILDERS[name]()
    return outputs if isinstance(outputs, hl.Pipeline) else hl.Pipeline(outputs)


@pytest.fixture(scope="module")
def schedules(pytestconfig):
    def make(name):
        return autoschedule.schedule(
            build(name), device="h100", apply=False, **OPTIONS.get(name, {})
        )

    with mock.patch("autoschedule.api.best_solution", every_directive.solve):
        made = {"every_directive": make("every_directive")}
    skipped = set() if pytestconfig.getoption("--whole-suite") else SLOW
    return made | {name: make(name) for name in BUILDERS if name not in {*made, *skipped}}


@pytest.fixture(scope="module")
def apply_header(schedules, tmp_path_factory):
    return compile_headers(schedules, tmp_path_factory.mktemp("headers"))


@pytest.fixture(params=["header", "module"])
def apply_text(request, schedules, apply_header):
    if request.param == "header":
        return apply_header
    return lambda name, pipeline: apply_module(schedules[name], pipeline)


LOWERED = [name for name in BUILDERS if name != "for_vulkan"]
SLOW = {"local_laplacian", "nl_means", "camera", "conv_layer", "matmul", "small_matmuls"}


@pytest.mark.parametrize("name", sampled(LOWERED, quick={*LOWERED} - SLOW))
@pytest.mark.halved
def test_each_form_lowers_as_the_live_schedule_does(name, schedules, apply_header, tmp_path):
    # In a second build, Halide's generated names differ from those that the schedule saw.
    live = build(name)
    schedules[name].save(tmp_path / "s.json")
    loaded = autoschedule.load(tmp_path / "s.json")
    assert loaded.header(name) == schedules[name].header(name)

    # Copying and resetting use up Halide's temporaries, which can change the order of its lets.
    lines_of = outline_of if name in adopted.OPTIONS else str.splitlines
    expected = lines_of(lowered(live, loaded.apply))
    assert any("gpu_block" in line for line in expected)
    assert lines_of(lowered(live, lambda each: apply_header(name, each))) == expected
    assert lines_of(lowered(live, lambda each: apply_module(loaded, each))) == expected


def test_a_kept_schedule_mends_its_shaders(apply_text, schedules):
    pipeline = build("for_vulkan")
    apply_text("for_vulkan", pipeline)
    launches = shaders_of(pipeline, schedules["for_vulkan"].target).launches
    assert all("65535" in launch.blocks[0] for launch in launches)


def test_a_changed_coefficient_is_not_stale(apply_text):
    out = every_directive.build(coefficient=7).out
    apply_text("every_directive", hl.Pipeline(out))
    assert "gpu_block" in lowered(out)


def with_an_update(built):
    built.out[0, 0] = 0
    return built.out


def with_one_more_func(built):
    x, y, out = hl.Var(), hl.Var(), hl.Func("pipeline")
    out[x, y] = built.out[x, y]
    return out


@pytest.mark.parametrize("change", [with_an_update, with_one_more_func])
def test_a_changed_structure_stops_before_any_directive(apply_text, change):
    pipeline = hl.Pipeline(change(every_directive.build()))
    before = hl.serialize_pipeline(pipeline)
    with pytest.raises((hl.HalideError, ValueError), match="is stale"):
        apply_text("every_directive", pipeline)
    assert hl.serialize_pipeline(pipeline) == before


def test_the_same_funcs_wired_in_another_way_are_stale(apply_text):
    image, x = hl.ImageParam(hl.Float(32), 2, "image"), hl.Var("x")
    y, blur_x, blur = hl.Var("y"), hl.Func("blur_x"), hl.Func("blur")
    blur_x[x, y] = hl.f32(x)
    blur[x, y] = blur_x[x, y] + image[x, y]
    with pytest.raises((hl.HalideError, ValueError), match="is stale"):
        apply_text("blur", hl.Pipeline(blur))


def test_a_scheduled_func_is_named(apply_text):
    built = every_directive.build()
    built.table.vectorize(built.table.args()[0], 4)
    with pytest.raises((hl.HalideError, ValueError), match=r"linux\S* is already scheduled"):
        apply_text("every_directive", hl.Pipeline(built.out))


def test_the_header_sees_a_lone_compute_root(apply_header):
    built = every_directive.build()
    built.table.compute_root()
    with pytest.raises(hl.HalideError, match=r"linux\S* is already scheduled"):
        apply_header("every_directive", hl.Pipeline(built.out))


def test_the_header_refuses_a_cpu_target(apply_header):
    with pytest.raises(hl.HalideError, match="add cuda, metal or opencl"):
        apply_header("blur", build("blur"), "host")
