"""One pipeline has a schedule for each size and layout, and a run takes just one of them."""

import re

import halide as hl
import numpy as np
import pytest

import autoschedule
from autoschedule.api import record_of
from autoschedule.codegen.verifier import directives
from fuzz.program import Placed
from tests.support.adopted import any_layout, dense_layer
from tests.support.lowering import lowered
from tests.support.oracle import Checked, estimated, floats, image_param

pytestmark = pytest.mark.filterwarnings("error")
x, y, c = hl.vars("x y c")


def served(outputs, **options):
    text = autoschedule.schedule(outputs, device="h100", apply=False, **options).explain()
    return re.findall(r"^The variant for (.*):$", text, re.MULTILINE)


def kernels(checked):
    return frozenset(launch.kernel for launch in checked.launches)


def copy(free=False):
    image, radius = image_param("image", 1920, 1080, 3), hl.Param(hl.Int(32), "radius")
    out = hl.Func("out")
    out[x, y, c] = image[x + radius, y, c]
    radius.set_estimate(2)
    for buffer in (image, out.output_buffer()) * free:
        buffer.dim(0).set_stride(hl.Expr())
    return estimated(out, 1920, 1080, 3), image, radius


def test_planar_interleaved_and_other_buffers_each_take_their_own_kernels(target):
    checked, taken = Checked(any_layout, target), set()
    planar, packed = floats(3, 41, 72), Placed(floats(41, 72, 3), interleaved=True)
    packed_output = Placed(np.empty((40, 70, 3), np.float32), interleaved=True)
    for image, output in ((planar, (3, 40, 70)), (packed, packed_output), (packed, (3, 40, 70))):
        checked.check(output, image=image)
        assert taken.isdisjoint(kernels(checked))
        taken |= kernels(checked)


def test_every_kernel_of_a_layout_knows_its_strides():
    image, (first, out) = hl.ImageParam(hl.Float(32), 1, "image"), hl.funcs("first out")
    first[x] = image[x]
    out[x] = first.compute_root()[x]
    image.dim(0).set_stride(hl.Expr())
    autoschedule.schedule(estimated(out, 100))
    stores = re.findall(r"^ *(first\w*)\[.*= image\[(.*)", lowered(out), re.MULTILINE)
    assert {(name.endswith("_v1"), "stride" in at) for name, at in stores} == {
        (False, True),
        (True, False),
    }


def test_each_size_gets_the_schedule_that_it_would_have_alone(target):
    def calls(record):
        return [step for step in directives(record.script) if step.verb != "serve"]

    checked = Checked(dense_layer, target, sizes=[(1024, 1)])
    together = record_of(checked.schedule)
    alone = autoschedule.schedule(dense_layer(1), target=target, device="h100", apply=False)
    assert calls(together.variants[0]) == calls(record_of(alone)) != calls(together)
    taken = []
    for batch in (1, 8, 9):
        checked.check((batch, 50), weights=floats(50, 300), rows=floats(batch, 300))
        taken.append(kernels(checked))
    assert taken[0] == taken[1] and taken[1].isdisjoint(taken[2])


def test_a_variant_may_have_other_stages_than_the_usual_schedule(target):
    def build():
        values, sums, last = image_param("values", 64, 4096), *hl.funcs("sums last")
        r = hl.RDom([(1, values.width() - 1)])
        sums[x, y] = values[x, y]
        sums[r, y] += sums[r - 1, y]
        last[y] = sums[values.width() - 1, y]
        return [estimated(sums, 64, 4096), estimated(last, 4096)]

    checked = Checked(build, target, sizes="sums:1000000x1")
    assert "cut into runs" in record_of(checked.schedule).variants[0].explanation
    for shape in ((1, 20_000), (100, 70)):
        checked.check(shape, shape[:1], values=floats(*shape))


@pytest.mark.parametrize(
    ("sizes", "conditions"),
    [
        ("1920x1080", []),
        ("480x540,7680x1080", ["out.extent(0) <= 960", "out.extent(0) >= 3841"]),
        ([{"radius": 8}], ["radius >= 5"]),
        ("image:480x1080x3+radius:2", ["image.extent(0) <= 960"]),
    ],
)
def test_a_run_takes_the_nearest_size(sizes, conditions):
    assert served(copy()[0], sizes=sizes, single_level=True) == conditions


def test_the_first_size_stands_in_for_missing_estimates():
    out = hl.Func("out")
    out[x] = x
    assert served(out, sizes="100,10000") == ["out.extent(0) >= 1001"]


def test_a_bare_branch_gets_a_schedule_for_what_it_knows():
    out, image, radius = copy(free=True)
    out.specialize(image.dim(0).stride() == 1)  # This one is a layout like any other.
    out.specialize((image.dim(0).stride() == 4) & (image.dim(2).stride() == 1) & (radius != 7))
    assert served(out) == [
        "image.stride(0) == 4, image.stride(2) == 1",
        "image.stride(0) == 1, out.stride(0) == 1",
        "image.stride(0) == 3, image.stride(2) == 1, out.stride(0) == 3, out.stride(2) == 1",
    ]
    out, _, radius = copy()
    out.specialize(radius < 1)
    assert served(out) == ["radius <= 0"]


@pytest.mark.parametrize(
    ("prepare", "sizes", "message"),
    [
        (None, "640*480", "sizes has '640\\*480': give a list such as"),
        (None, (640, 480), "give a list, of extents"),
        (None, "preview:640x480", "sizes names 'preview', which is not in the pipeline"),
        (None, "1x2x3x4", "give a list of 3"),
        (lambda out: out.bound(c, 0, 3), "640x480x4", "its bounds allow only 3"),
        (lambda out: out.parallel(y), "640x480", "set its schedule aside with replace"),
    ],
)
def test_sizes_that_cannot_be_served_are_refused(prepare, sizes, message):
    out = copy()[0]
    with pytest.raises(autoschedule.ScheduleError, match=message):
        served(prepare(out) if prepare else out, sizes=sizes)


def test_without_a_compiler_one_schedule_serves_every_layout(monkeypatch):
    def fail():
        raise autoschedule.ScheduleError("no C++ compiler was found")

    monkeypatch.setattr("autoschedule.api.load_library", fail)
    with pytest.warns(UserWarning, match="one schedule serves every layout"):
        assert served(copy(free=True)[0]) == []
    with pytest.raises(autoschedule.ScheduleError, match="several sizes need a C"):
        served(copy()[0], sizes="64x64")


def test_a_channel_multiplier_of_one_has_its_own_kernels(target):
    def build():
        image, gains = image_param("image", 16, 4096), image_param("gains", 2, 16)
        out, multiplier = hl.Func("out"), gains.dim(0).extent()
        out[c, x] = image[c // multiplier, x] * gains[c % multiplier, c // multiplier]
        return estimated(out, 32, 4096)

    assert served(build(), target="cuda") == ["gains.extent(0) == 1"]
    checked = Checked(build, target)
    for count in 1, 2, 3:
        checked.check((50, 16 * count), image=floats(50, 16), gains=floats(16, count))
