"""A streamlined kernel is right at any size and alignment, and does what the pass promises."""

import random
import re
from dataclasses import replace

import halide as hl
import numpy as np
import pytest

import autoschedule
from autoschedule.codegen.apply import apply_script
from autoschedule.frontend.read import read
from autoschedule.frontend.targets import resolve
from autoschedule.plan.options import Options
from autoschedule.plan.plan import Bind
from autoschedule.rewrite.steps import add_passes
from autoschedule.scheduler import realize, solve
from autoschedule.search.descent import Tiler
from autoschedule.search.sampling import retile
from fuzz.program import Placed, Program
from tests.support.kept import compile_headers
from tests.support.oracle import assert_close, estimated, floats, image_param, integers, on_cpu
from tests.support.ptx import ptx_of

x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")
SIZE = 2048, 512
OPTIONS = {"target": "cuda", "device": "h100", "raise_registers": True}


def smoothed_bytes():
    image, out = image_param("image", *SIZE, type_=hl.UInt(8)), hl.Func("out")
    edged = hl.BoundaryConditions.repeat_edge(image)
    taps = (hl.u16(edged[x + i, y + j]) * (3 + i + 2 * j) for i in (-1, 0, 1) for j in (-1, 0, 1))
    out[x, y] = hl.u8(sum(taps) // 27)
    return estimated(out, *SIZE)


def two_steps():
    image, slope, out = image_param("image", *SIZE), hl.Func("slope"), hl.Func("out")
    edged = hl.BoundaryConditions.constant_exterior(image, 0.5)
    slope[x, y] = hl.sqrt(edged[x + 1, y] + edged[x - 2, y + 1]) / (1 + edged[x, y - 1])
    out[x, y] = hl.max(hl.exp(-slope[x - 1, y]), slope[x + 1, y + 2] - slope[x, y - 2])
    return estimated(out, *SIZE)


def resampled_shorts():
    image, out = image_param("image", *SIZE, type_=hl.Int(16)), hl.Func("out")
    edged = hl.BoundaryConditions.mirror_interior(image)
    halved = edged[(x - 3) // 2, y] * 5 - edged[2 * x + 1, y // 3]
    wrapped = image[(x + image.width() - 1) % image.width(), (y + 1) % image.height()]
    out[x, y] = hl.select(x % 2 == 0, halved, wrapped >> 2)
    return estimated(out, *SIZE)


DATA = {
    smoothed_bytes: lambda *shape: integers(256, *shape, dtype=np.uint8),
    two_steps: floats,
    resampled_shorts: lambda *shape: integers(1 << 16, *shape, dtype=np.int16),
}


def streamlined(pipeline, target, seed):
    """Streamlines every kernel, in tiles with rows of 8 and then `seed` random changes."""
    resolved, device = resolve(target, "h100")
    graph, device = read(pipeline, device=device), replace(device, raises_registers=True)
    draft = solve(graph, device, Options()).draft.edited()
    tiler = Tiler(draft.dag, device)
    for root in draft.roots():
        if not tiler.present(draft, root).kernel.shared:
            plan = draft.stage(root).split(0, 8, Bind.UNROLL)
            draft.stages[root] = plan.split(0, 16, Bind.THREAD).split(1, 4, Bind.THREAD)
        retile(draft, tiler, root, random.Random(seed), seed)
        draft.stages[root] = draft.stage(root)._replace(streamlined=True)
    apply_script(realize(draft, device, tiler.builder).script, graph, pipeline)
    add_passes(pipeline, resolved, {})
    return resolved


@pytest.mark.parametrize("seed", [0, pytest.param(3, marks=pytest.mark.thorough)])
@pytest.mark.parametrize("build", DATA)
def test_it_is_right_at_any_size_and_origin(build, seed, target):
    pipeline = hl.Pipeline(build())
    program, cpu = Program(pipeline, streamlined(pipeline, target, seed)), on_cpu(build())
    runs = [(SIZE, SIZE, (0, 0)), ((1001, 77), (1001, 77), (0, 0)), (SIZE, (1500, 96), (-3, 5))]
    for given, wanted, origin in [*runs, ((3, 2), (700, 40), (-8, 0))]:
        image = DATA[build](*given)
        like = [Placed(np.empty(wanted, image.dtype), origin)]
        assert_close(*program.run({"image": image}, like), *cpu.run({"image": image}, like))


def test_rows_of_bytes_move_in_words(tmp_path):
    pipeline = hl.Pipeline(smoothed_bytes())
    kernels = ptx_of(pipeline, streamlined(pipeline, "cuda", 0), tmp_path).split(".entry")
    quick = "".join(each for each in kernels if "streamlined" in each.partition("(")[0])
    assert re.search(r"ld\.global(\.nc)?\.(v2\.b32|b64)", quick)
    assert re.search(r"st\.global\.(v2\.b32|b64)", quick)


@pytest.mark.parametrize("features", ["", "-strict_float"])
def test_only_strict_float_keeps_the_slow_arithmetic(features, tmp_path):
    pipeline = hl.Pipeline(two_steps())
    code = ptx_of(pipeline, streamlined(pipeline, f"host-cuda{features}", 0), tmp_path)
    assert ("ex2.approx" in code) == ("rcp.approx" in code) == (not features)


@pytest.mark.gpu
def test_exact_quotients_and_roots_stay_exact():
    def build():
        a, b, out = image_param("a", *SIZE), image_param("b", *SIZE), hl.Func("out")
        out[x, y] = (a[x, y] * b[x, y] / b[y % 7, y], hl.sqrt(a[x, y] * a[x, y]))
        return estimated(out, *SIZE)

    pipeline = hl.Pipeline(build())
    program = Program(pipeline, streamlined(pipeline, "cuda", 0))
    a = integers(4000, *SIZE).astype(np.float32)
    b = np.tile(1 + np.arange(SIZE[0], dtype=np.float32)[:, None], (1, SIZE[1]))
    for found in program.run({"a": a, "b": b}, [Placed(np.empty_like(a)) for _ in range(2)]):
        np.testing.assert_array_equal(found, a)


def test_a_header_and_saved_json_carry_the_pass_and_the_sizes(tmp_path):
    """The rows are 4 bytes short of a multiple of 8, and only `estimates` says so."""

    def build():
        image, out = hl.ImageParam(hl.UInt(8), 2, "image"), hl.Func("out")
        out[x, y] = image[x, y] // 2 + image[x, y + 1] // 2
        return hl.Pipeline(out)

    estimates = {"out": [(0, 4100), (0, 4096)]}
    found = autoschedule.schedule(build(), estimates=estimates, apply=False, **OPTIONS)
    assert "streamlined" in found.explain()
    found.save(tmp_path / "saved.json")
    autoschedule.load(tmp_path / "saved.json").apply(loaded := build())
    compile_headers({"words": found}, tmp_path)("words", included := build(), str(found.target))
    for pipeline in loaded, included:
        widths = re.findall(r"st\.global\.(\S+)", ptx_of(pipeline, found.target, tmp_path))
        assert set(widths) == {"b8", "b32"}


def test_a_small_pipeline_is_spared_the_pass():
    image, out = image_param("image", 64, 64), hl.Func("out")
    out[x, y] = 2 * image[x, y]
    found = autoschedule.schedule(estimated(out, 64, 64), apply=False, **OPTIONS)
    assert "Streamlining" not in found.header("doubled")


@pytest.mark.gpu
def test_quotients_and_roots_hold_over_the_whole_range_of_floats():
    def build():
        a, b, out = image_param("a", *SIZE), image_param("b", *SIZE), hl.Func("out")
        out[x, y] = (a[x, y] / b[x, y], hl.sqrt(hl.abs(a[x, y])))
        return estimated(out, *SIZE)

    pipeline = hl.Pipeline(build())
    program = Program(pipeline, streamlined(pipeline, "cuda", 0))
    a, b = integers(1 << 32, 2, *SIZE, dtype=np.uint32).view(np.float32)
    ends = np.array([0, 1e-45, 1e-40, 1, 3e38, np.inf], np.float32)
    a[:6, :6], b[:6, :6] = np.meshgrid(ends, ends)
    found = program.run({"a": a, "b": b}, [Placed(np.empty_like(a)) for _ in range(2)])
    with np.errstate(all="ignore"):
        for values, wanted in zip(found, (a / b, np.sqrt(abs(a))), strict=True):
            np.testing.assert_allclose(values, wanted, rtol=3e-7, atol=1e-44)
