"""Vector loads and stores: that CUDA gets them, and that the values are right on every path."""

import re
from collections import Counter
from dataclasses import replace
from unittest import mock

import halide as hl
import pytest

from autoschedule.analysis.index_sets import Shape
from autoschedule.codegen import apply
from autoschedule.frontend.read import as_pipeline, read
from autoschedule.frontend.targets import resolve
from autoschedule.plan.options import Options
from autoschedule.plan.plan import SHARED, STORED, Plan
from autoschedule.scheduler import realize_plan
from fuzz.program import Placed, Program, dtype_of
from tests.support.oracle import assert_close, estimated, image_param, integers, on_cpu
from tests.support.placed import splits
from tests.support.ptx import kernels_of

H100 = resolve("cuda", "h100")[1]
FLOAT, BYTE, SHORT = hl.Float(32), hl.UInt(8), hl.UInt(16)
x, y = hl.vars("x y")


def promised(alignment, output, *inputs):
    for buffer in (output.output_buffer(), *inputs) if alignment else ():
        buffer.set_host_alignment(alignment)
    return estimated(output, 64, 32)


def stencil(kind, alignment=0, taps=3, clamped=False):
    a, out = image_param("a", 68, 36, type_=kind), hl.Func("out")
    source = hl.BoundaryConditions.repeat_edge(a) if clamped else a
    out[x, y] = sum((source[x + tap, y] for tap in range(1, taps)), source[x, y + 1] * 2)
    return promised(alignment, out, a)


def transposed():
    a, out = image_param("a", 32, 64), hl.Func("out")
    out[x, y] = a[y, x]
    return estimated(out, 64, 32)


def product(alignment=0, length=None):
    a, b, out = image_param("a", 68, 36), image_param("b", 68, 68), hl.Func("out")
    r = hl.RDom([(0, length or a.width())])
    out[x, y] = hl.sum(a[r.x, y] * b[x, r.x])
    return promised(alignment, out, a, b)


def planner(unroll, steps=1):
    def choose(graph):
        root = splits(threads=(8, 2), unroll=unroll, aligned=(True, True))
        tiles = [((str(len(graph.funcs) - 1), 0), splits(root, cached=None, vector=0))]
        for index, func in enumerate(graph.funcs):
            if len(func.stages) > 1:
                tiles.append(((str(index), 1), splits(unroll=(1, 1, steps))))
        return realize_plan(graph, H100, Options(), Plan(stages=tuple(tiles)))

    return choose


# The pipeline, its Plan, and the bits of each load and store on the fast path.
CASES = {
    "floats": (lambda: stencil(FLOAT, taps=1), planner((4, 2)), {128: 2}, {128: 2}),
    "pairs": (lambda: stencil(FLOAT, 8, taps=1), planner((2, 2)), {64: 2}, {64: 2}),
    "pairs, unpromised": (lambda: stencil(FLOAT, taps=1), planner((2, 2)), {32: 4}, {32: 4}),
    "bytes": (lambda: stencil(BYTE, 4, taps=1), planner((4, 2)), {32: 2}, {32: 2}),
    "bytes, unpromised": (lambda: stencil(BYTE, taps=1), planner((4, 2)), {8: 8}, {8: 8}),
    "shorts": (lambda: stencil(SHORT, 8, taps=1), planner((4, 1)), {64: 1}, {64: 1}),
    "a stencil": (lambda: stencil(FLOAT), planner((4, 1)), {32: 9}, {128: 1}),
    "a transpose": (transposed, planner((4, 4)), {128: 4}, {128: 4}),
    "edges": (lambda: stencil(FLOAT, clamped=True), planner((4, 1)), {32: 9}, {32: 4}),
    "two steps": (lambda: product(8, 64), planner((4, 8), 2), {64: 8, 128: 2}, {128: 8}),
    "an open length": (product, planner((4, 4), 4), {128: 8}, {128: 4}),
    "too many rows to join": (product, planner((4, 8), 4), {128: 7, 32: 56}, {128: 8}),
}


def widths(code, verb):
    found = re.findall(rf"\b{verb}\.global(?:\.nc)?(?:\.v(\d))?\.[a-z](\d+)", code)
    return Counter(int(lanes or 1) * int(bits) for lanes, bits in found)


@pytest.mark.parametrize("name", CASES)
def test_cuda_gets_the_vectors_that_the_model_counts(name, tmp_path):
    build, choose, loads, stores = CASES[name]
    solution, code = kernels_of(build(), choose, tmp_path)
    fast = max(code, key=lambda kernel: sum(b * n for b, n in widths(kernel, "st").items()))
    assert widths(fast, "st") == stores
    assert widths(fast, "ld") == loads
    assert ".local" not in fast
    (kernel,) = solution.kernels
    element_bits = 8 * kernel.layout(kernel.root.stage[0]).element_bytes
    assert {kernel.root.body.store.lanes * element_bits} == stores.keys()


@pytest.mark.parametrize("name", CASES)
def test_the_values_are_right_on_and_off_the_fast_path(name, target):
    assert_values(*CASES[name][:2], target, [((32, 64), 68), ((32, 64), 67), ((7, 13), 68)])


def assert_values(build, choose, target, sizes):
    pipeline = as_pipeline(build())
    graph = read(pipeline, device=H100)
    # OpenCL has no addresses to test, and would never take the fast path.
    with mock.patch.object(apply, "address", lambda buffer: hl.u64(0)):
        apply.apply_script(choose(graph).script, graph, pipeline, rehearse=False)
    programs = Program(pipeline, resolve(target, "h100")[0]), on_cpu(build())
    dtype = dtype_of(pipeline.outputs()[0].types()[0])
    for shape, width in sizes:
        values = {"a": integers(9, 64, width, dtype=dtype), "b": integers(9, 68, 68, dtype=dtype)}
        got, wanted = (p.run(values, [Placed(integers(9, *shape, dtype=dtype))]) for p in programs)
        assert_close(*got, *wanted)


@pytest.mark.parametrize(("width", "loads"), [(64, {128: 1}), (66, {32: 4})])
def test_a_stored_func_is_loaded_as_vectors_if_its_rows_are_even(width, loads, tmp_path, target):
    def build():
        a, stored, out = image_param("a", 68, 36), *hl.funcs("stored out")
        stored[x, y] = a[x, y] * 2
        out[x, y] = stored[x, y] + 1
        out.output_buffer().dim(0).set_bounds(0, width)
        return estimated(out, width, 32)

    def choose(graph):
        plan, stored = planner((4, 1))(graph).plan, str(len(graph.funcs) - 2)
        return realize_plan(graph, H100, Options(), replace(plan, placements=((stored, STORED),)))

    _, (_, *reading) = kernels_of(build(), choose, tmp_path)
    assert loads in [widths(kernel, "ld") for kernel in reading]
    assert_values(build, choose, target, [((32, width), 68), ((7, width), 67)])


def test_points_behind_a_rounding_are_not_taken_for_neighbours(target):
    def build():
        a, out, r = image_param("a", 68, 36), hl.Func("out"), hl.RDom([(0, 8)])
        out[x, y] = hl.sum(a[x // 8 * 8 + r.x, y] * hl.f32(r.x + x % 8))
        return estimated(out, 64, 32)

    def choose(graph):
        plan = planner((4, 1), 8)(graph).plan
        tiles = [(key, splits(t, aligned=(False, False))) for key, t in plan.stages]
        return realize_plan(graph, H100, Options(), replace(plan, stages=tuple(tiles)))

    (kernel,) = choose(read(as_pipeline(build()), device=H100)).kernels
    assert all(site.indices[0].shape == Shape.NONLINEAR for site in kernel.root.body.loads)
    assert_values(build, choose, target, [((32, 64), 68), ((7, 13), 68)])


def test_a_kernel_with_shared_memory_stores_no_vectors():
    graph = read(as_pipeline(stencil(FLOAT)), device=H100)
    direct = planner((4, 1))(graph)
    staged = replace(direct.plan, placements=((str(len(graph.funcs) - 2), SHARED),))
    (kernel,) = realize_plan(graph, H100, Options(), staged).kernels
    assert direct.kernels[0].root.body.store.lanes == 4
    assert kernel.shared and kernel.root.body.store.lanes == 1
