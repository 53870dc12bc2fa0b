"""A kept schedule refuses each edit that it may not survive, and each unsafe back end."""

import shutil
from pathlib import Path

import halide as hl
import numpy as np
import pytest

import autoschedule
from fuzz.program import Placed, Program
from tests.support.kept import apply_module, compile_headers
from tests.support.oracle import estimated, image_param, integers, on_cpu

pytestmark = [
    pytest.mark.skipif(not shutil.which("c++"), reason="no C++ compiler"),
    pytest.mark.xdist_group("edits"),
]
REFUSALS = (hl.HalideError, ValueError, autoschedule.ScheduleError)
x, y = hl.vars("x y")


def sweep(tap=(1, -1), cost=1, rows=63):
    image, (seam, out) = image_param("image", 1024, 64, type_=hl.Int(32)), hl.funcs("seam out")
    r = hl.RDom([(1, 1022), (1, rows)])
    seam[x, y] = image[hl.clamp(x, 0, 1023), hl.clamp(y, 0, 63)] * cost
    seam[r.x, r.y] += hl.min(seam[r.x - 1, r.y - 1], seam[r.x + tap[0], r.y + tap[1]]) + cost
    out[x, y] = seam[x, y]
    return estimated(out, 1024, 64)


def stencil(reach=3, weight=0.5, root=hl.sqrt, width=1920, kind=hl.f32, bound=False, stride=1):
    image, (rows, out) = image_param("image", 1930, 1090), hl.funcs("rows out")
    image.dim(0).set_stride(stride)
    rows[x, y] = hl.f32(sum(root(kind(image[x + i, y])) * weight for i in range(7)))
    out[x, y] = sum(rows[x, y + i] for i in (0, 1, 2, reach))
    if bound:
        rows.bound(x, 0, 1920)
    return estimated(out, width, 1080)


def window(largest=4, name="radius"):
    image, (squares, out) = image_param("image", 2048, 2048), hl.funcs("squares out")
    radius = hl.Param(hl.Int(32), name)
    radius.set_range(1, largest)
    radius.set_estimate(4)
    r = hl.RDom([(0, radius), (0, radius)])
    squares[x, y] = hl.exp(hl.sin(image[x, y]))
    out[x, y] = hl.sum(squares[x + r.x, y + r.y])
    return estimated(out, 2000, 2000)


def warp(limit=2, gain=1.5, scale=1.0):
    image, flow = image_param("image", 2048, 2048), image_param("flow", 2000, 2000)
    costly, shift, out = hl.funcs("costly shift out")
    costly[x, y] = hl.exp(hl.sin(image[x, y])) * hl.cos(image[x, y] * gain)
    shift[x, y] = hl.clamp(hl.i32(flow[x, y] * scale), 0, limit)
    out[x, y] = sum(costly[x + shift[x, y] + i, y + j] for i in range(3) for j in range(3))
    return estimated(out, 2000, 2000)


def histogram(count=1.0, red=0.25, threshold=0.5, first=0):
    image, (luma, bins) = image_param("image", 1024, 1024), hl.funcs("luma bins")
    r = hl.RDom([(0, image.width()), (0, image.height())])
    r.where((image[r.x, r.y] > threshold) & ((r.x * r.y) >= first))
    luma[x, y] = image[x, y] * red
    bins[x] = 0.0
    bins[hl.clamp(hl.i32(luma[r.x, r.y] * 255), 0, 255)] += count
    return bins.bound(x, 0, 256)


def total(scale=2.0, keeps_last=False):
    values, out = image_param("values", 1 << 20), hl.Func("total")
    r = hl.RDom([(0, 1 << 20)])
    out[()] = 0.0
    term = values[r.x] * scale
    out[()] = hl.select(term > 0, term, out[()]) if keeps_last else out[()] + term
    return out


BUILDERS = {build.__name__: build for build in (sweep, stencil, window, warp, histogram, total)}


@pytest.fixture(scope="module")
def schedules():
    return {
        f"edited_{name}": autoschedule.schedule(build(), device="h100", apply=False)
        for name, build in BUILDERS.items()
    } | {"edited_version_1": autoschedule.load(Path(__file__).parents[1] / "data" / "bins.v1.json")}


@pytest.fixture(scope="module")
def apply_header(schedules, tmp_path_factory):
    return compile_headers(schedules, tmp_path_factory.mktemp("headers"))


@pytest.fixture(params=["header", "module", "json"])
def apply(request, schedules, apply_header, tmp_path):
    def applied(name, output, target="host-cuda"):
        pipeline, schedule = hl.Pipeline(output), schedules[f"edited_{name}"]
        if request.param == "header":
            apply_header(f"edited_{name}", pipeline, target)
        elif request.param == "module":
            apply_module(schedule, pipeline)
        else:
            schedule.save(tmp_path / "kept.json")
            autoschedule.load(tmp_path / "kept.json").apply(output)
        return pipeline

    return applied


def test_the_schedules_use_what_the_edits_would_break(schedules):
    for name, verb in (("sweep", "allow_race"), ("histogram", "atomic"), ("total", "rfactor")):
        assert f".{verb}" in schedules[f"edited_{name}"].python()
    for name in ("stencil", "window"):
        assert "shared: " in schedules[f"edited_{name}"].explain()


@pytest.mark.parametrize(
    ("name", "edit", "changed"),
    [
        ("sweep", {"tap": (-1, 0)}, "seam"),
        ("sweep", {"rows": 40}, "seam"),
        ("stencil", {"reach": 400}, "out"),
        ("stencil", {"bound": True}, "rows"),
        ("stencil", {"kind": hl.f64}, "rows"),
        ("stencil", {"stride": 3}, "image|out"),
        ("window", {"largest": 400}, "sum|out"),
        ("warp", {"limit": 20_000}, "shift"),
        ("histogram", {"count": -1.0}, "bins"),
        ("histogram", {"first": 5}, "bins"),
        ("total", {"keeps_last": True}, "total"),
    ],
)
def test_an_edit_that_may_be_unsafe_is_refused_by_name(apply, name, edit, changed):
    output = BUILDERS[name](**edit)
    before = hl.serialize_pipeline(hl.Pipeline(output))
    with pytest.raises(REFUSALS, match=rf"\b({changed})\S* (is new, or|differs in)"):
        apply(name, output)
    assert hl.serialize_pipeline(hl.Pipeline(output)) == before


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("sweep", {"cost": 3}),
        ("stencil", {"weight": -2.0, "width": 640}),
        ("stencil", {"root": hl.exp}),
        ("warp", {"gain": 0.25, "scale": 4.0}),
        ("histogram", {"count": 0.5, "red": 0.75, "threshold": 0.125}),
        ("total", {"scale": -0.5}),
    ],
)
def test_a_coefficient_or_an_estimate_may_change(apply, name, edit):
    pipeline = apply(name, BUILDERS[name](**edit))
    assert _has_kernels(pipeline, "host-cuda")


def _has_kernels(pipeline, target):
    module = pipeline.compile_to_module(pipeline.infer_arguments(), "f", hl.Target(target))
    return any("gpu_source" in buffer.name() for buffer in module.buffers())


def test_the_json_still_applies_once_an_input_is_renamed(schedules):
    output = window(name="size")
    schedules["edited_window"].apply(output)
    assert _has_kernels(hl.Pipeline(output), "host-cuda")


def test_the_fingerprint_in_the_message_mends_a_module(schedules):
    text, names = schedules["edited_stencil"].python(), {}
    exec(text, names)
    with pytest.raises(ValueError, match="stale") as caught:
        names["apply_schedule"](hl.Pipeline(stencil(reach=4)))
    names["_FINGERPRINT"] = int(str(caught.value).split()[-1])
    names["apply_schedule"](pipeline := hl.Pipeline(stencil(reach=4)))
    assert _has_kernels(pipeline, "host-cuda")


@pytest.mark.parametrize("name", ["histogram", "version_1"])
@pytest.mark.parametrize("target", ["host-opencl", "host-opencl-no_asserts", "host-metal"])
def test_an_unsafe_back_end_is_refused_with_both_names(apply, name, target):
    with pytest.raises(hl.HalideError, match="CUDA") as caught:
        _has_kernels(apply(name, histogram(), target), target)
    assert target.split("-")[1] in str(caught.value)


def test_a_file_of_version_1_applies_in_every_form(apply):
    assert _has_kernels(apply("version_1", histogram()), "host-cuda")


def test_a_back_end_that_has_all_that_it_needs_runs_it(apply, opencl):
    values = {"image": integers(100, 64, 1024)}
    like = [np.empty((64, 1024), np.int32)]
    ours = Program(apply("sweep", sweep(), opencl), hl.Target(opencl))
    got, wanted = (each.run(values, [*map(Placed, like)]) for each in (ours, on_cpu(sweep())))
    np.testing.assert_array_equal(got, wanted)
