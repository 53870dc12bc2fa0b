"""What the model says of a kernel is what Halide lowers, and the search finds the usual shapes."""

import dataclasses
import functools
import gc
import math
import random
import re

import halide as hl
import pytest

from autoschedule.codegen.apply import apply_script
from autoschedule.frontend.read import as_pipeline, read
from autoschedule.frontend.targets import resolve
from autoschedule.kernel.tree import nests_in
from autoschedule.plan.options import Options
from autoschedule.plan.plan import SHARED, STORED, Plan
from autoschedule.plan.text import from_json, to_json
from autoschedule.scheduler import realize_plan, solve
from autoschedule.search.sampling import random_plan
from benchmarks.patterns import PATTERNS
from benchmarks.patterns.parts import func_of, input_of, output_of, x
from pipelines import SUITE
from tests.support.placed import chooser, splits

TARGET, H100 = resolve("cuda", "h100")
_BLOCK_LOOP = re.compile(r"gpu_block<CUDA> \(\S+block_id_x")
_THREAD_LOOP = re.compile(r"gpu_thread<CUDA> \(\S*thread_id_[xyz], 0, (\d+)\)")
_SHARED = re.compile(r"allocate \S+\[[a-z]+(\d+) \* (.+)\] in GPUShared")


@functools.cache
def solved(name, **options):
    return solve(read(SUITE[name].build(), device=H100), H100, Options(**options))


def largest_array(body):
    return max(math.prod(array.extents) for array in body.arrays if array.lanes == 1)


def lowered_kernels(pipeline, path):
    """Each kernel's threads and shared bytes; None for bytes that are not a constant."""
    target = TARGET.with_feature(hl.TargetFeature.NoRuntime)
    arguments = pipeline.infer_arguments()
    pipeline.compile_to_conceptual_stmt(str(path), arguments, hl.StmtOutputFormat.Text, target)
    for text in _BLOCK_LOOP.split(path.read_text())[1:]:
        sizes = [(int(bits) // 8, count) for bits, count in _SHARED.findall(text)]
        constant = all(count.isdigit() for _, count in sizes)
        shared = sum(size * int(count) for size, count in sizes) if constant else None
        yield math.prod(map(int, _THREAD_LOOP.findall(text))), shared


@pytest.mark.parametrize("seed", [None, 1, pytest.param(2, marks=pytest.mark.thorough)])
@pytest.mark.parametrize("name", ["unsharp", "harris", "equalize", "softmax", "transpose"])
@pytest.mark.halved
def test_block_shapes_and_shared_bytes_are_as_lowered(name, seed, tmp_path):
    pipeline = as_pipeline(SUITE[name].build())
    graph = read(pipeline, device=H100)
    plan = random_plan(graph, H100, Options(), random.Random(seed)) if seed else solved(name).plan
    solution = realize_plan(graph, H100, Options(), from_json(to_json(plan)))
    apply_script(solution.script, graph, pipeline, rehearse=False)
    lowered = list(lowered_kernels(pipeline, tmp_path / "stmt"))

    expected = {kernel.threads for kernel in solution.kernels}
    general = (kernel.branches[-1:] for kernel in solution.kernels if kernel.falls_back)
    expected |= {nest.threads for branch in general for nest in nests_in(branch)}
    assert {threads for threads, _ in lowered} == expected
    for kernel in solution.kernels:
        # Halide may reuse a dead buffer's space; the model counts each buffer, on either path.
        usual = {
            b: math.prod(b.layout.extents) * b.layout.element_bytes for b in kernel.shared.values()
        }
        least = max(usual.values(), default=0)
        sized_by_host = any(buffer.varying or size < buffer.bytes for buffer, size in usual.items())
        assert any(
            sized_by_host if size is None else least <= size <= kernel.shared_bytes
            for threads, size in lowered
            if threads == kernel.threads
        )


@pytest.mark.parametrize("name", ["blur", "unsharp", "harris", "softmax", "conv_layer", "matmul"])
def test_one_kernel_is_enough(name):
    assert len(solved(name).kernels) == 1


def test_a_contraction_keeps_a_tile_in_registers_and_loads_vectors():
    body = solved("matmul").kernels[0].root.body
    assert largest_array(body) >= 16
    assert any(held.lanes == 4 for held in body.arrays)


def test_a_sum_to_a_scalar_fills_the_device():
    first = solved("dot").kernels[0]
    assert first.blocks * first.threads >= H100.multiprocessors * 512


def test_a_long_contraction_with_few_sums_has_enough_parts_for_tiles_of_them():
    kernels = solve(read(PATTERNS["covariance"](), device=H100), H100, Options()).kernels
    most = max(kernels, key=lambda kernel: kernel.root.body.work.all * kernel.blocks)
    assert largest_array(most.root.body) >= 16
    assert most.blocks * most.threads >= H100.multiprocessors * 512


def test_a_large_table_is_still_filled_by_many_threads_without_atomics():
    device = dataclasses.replace(H100, atomics=False)
    kernels = solve(read(PATTERNS["joint_counts"](), device=device), device, Options()).kernels
    counting = max(kernels, key=lambda kernel: kernel.root.body.trips(kernel.root.body.store.level))
    assert counting.blocks * counting.threads >= 512


def pattern_kernels(name):
    return solve(read(PATTERNS[name](), device=H100), H100, Options()).kernels


def test_short_columns_are_scanned_side_by_side_in_one_kernel():
    (kernel,) = pattern_kernels("tridiagonal")
    assert kernel.shared
    assert kernel.axes[0].size >= 8


def test_a_short_row_is_reduced_by_many_threads():
    (kernel,) = pattern_kernels("layer_norm")
    assert max(max(buffer.layout.extents) for buffer in kernel.shared.values()) >= 16


def test_a_contraction_by_parity_has_aligned_tiles():
    (kernel,) = pattern_kernels("grow_layer")
    assert all(axis.alignment % 2 == 0 for axis in kernel.axes[:2])


def test_a_histogram_is_private_to_a_block():
    nests = [nest for kernel in solved("equalize").kernels for nest in kernel.nests[:-1]]
    assert any(nest.atomic for nest in nests)


@pytest.mark.parametrize("name", ["harris", "equalize", "softmax", "matmul"])
def test_single_level_gives_a_thread_one_point_and_adds_no_func(name):
    solution = solved(name, single_level=True)
    verbs = {directive.verb for section in solution.script for directive in section.directives}
    assert not verbs & {"in", "rfactor", "atomic", "vectorize"}
    assert all(axis.size == axis.threads for kernel in solution.kernels for axis in kernel.axes)


@pytest.mark.parametrize("enabled", [True, False])
def test_the_garbage_collector_is_left_as_it_was(enabled):
    graph = read(SUITE["transpose"].build(), device=H100)
    (gc.enable if enabled else gc.disable)()
    try:
        solve(graph, H100, Options())
        assert gc.isenabled() == enabled
    finally:
        gc.enable()


def test_names_do_not_change_the_plan():
    def plan(names):
        image = hl.ImageParam(hl.Float(32), 2, names[0])
        x, y, first, second = hl.Var(names[1]), hl.Var(names[2]), *map(hl.Func, names[3:])
        first[x, y] = hl.exp(image[x, y] + image[x + 1, y])
        second[x, y] = first[x, y - 2] + first[x, y] + first[x + 2, y + 2]
        second.set_estimates([(0, 4096), (0, 4096)])
        return solve(read(second, device=H100), H100, Options()).plan

    assert plan(["image", "x", "y", "blur_x", "blur"]) == plan(["z", "k", "c", "softmax", "matmul"])


@pytest.mark.parametrize(("rows", "advised"), [(2, False), (16, True)])
def test_raising_the_register_cap_is_advised_where_a_kernel_spills(rows, advised):
    plan = solved("matmul").plan
    *inner, (root, tile) = plan.stages
    tile = splits(tile, threads=(16, 4), unroll=(4, rows), serial=(1, 1))
    plan = dataclasses.replace(plan, stages=(*inner, (root, tile)))
    solution = realize_plan(read(SUITE["matmul"].build(), device=H100), H100, Options(), plan)
    assert ("raise_registers" in solution.explanation) == advised


def test_narrow_shared_buffers_are_padded_to_the_widest_element():
    image, (x, y) = hl.ImageParam(hl.UInt(8), 2, "image"), hl.vars("x y")
    narrow, wide, output = hl.funcs("narrow wide output")
    narrow[x, y] = image[x, y] + 1
    wide[x, y] = hl.i32(narrow[x, y]) + narrow[x + 1, y]
    output[x, y] = wide[x, y] + wide[x, y + 2]
    graph = read(output.set_estimates([(0, 1024), (0, 1024)]), device=H100)
    keys = {func.label: str(index) for index, func in enumerate(graph.funcs)}
    tile = splits(threads=(32, 5))
    places = tuple((keys[name], SHARED) for name in ("narrow", "wide"))
    plan = Plan(placements=places, stages=(((keys["output"], 0), tile),))
    (kernel,) = realize_plan(graph, H100, Options(), plan).kernels
    assert [buffer.layout.extents for buffer in kernel.shared.values()] == [(36, 7), (32, 7)]


@pytest.mark.parametrize(("scatters", "realigned"), [(False, True), (True, False)])
def test_nothing_widens_a_table_whose_length_a_fast_path_may_pin(scatters, realigned):
    table, r = func_of("table", (x,), hl.f32(x)), hl.RDom([(0, 1024)]).x
    if scatters:
        table[hl.i32(input_of("bins", 1024, kind=hl.UInt(8))[r])] += 1.0
    doubled = func_of("doubled", (x,), table[x] * 2)
    output = output_of(func_of("out", (x,), doubled[x - 3] + doubled[x + 3]), 256)
    tile = splits(threads=(32,), unroll=(4,), aligned=(True,))
    places = {"table": STORED, "doubled": STORED}
    solution = chooser(places, {("doubled", 0): tile})(read(as_pipeline(output), device=H100))
    assert solution.kernels[-2].axes[0].realign == realigned


def test_an_array_in_a_shared_stage_has_a_size_where_only_a_fast_path_pins_it():
    x, y, c = hl.vars("x y c")
    image = hl.ImageParam(hl.Float(32), 3, "image")
    first, second, third, output = hl.funcs("first second third output")
    first[x, y, c] = hl.sqrt(image[x, y, c])
    second[x, y, c] = first[x, y, c] + first[x, y + 1, c]
    third[x, y, c] = second[x, y, c] + second[x + 1, y, c]
    output[x, y, c] = third[x, y, c] + third[x + 1, y, c]
    graph = read(output.set_estimates([(0, 1024), (0, 1024), (0, 4)]), device=H100)
    keys = {func.label: str(index) for index, func in enumerate(graph.funcs)}
    filling = splits(unroll=(1, 2, 4))._replace(cached=frozenset({keys["first"]}))
    tile = splits(threads=(32, 8, 1), unroll=(1, 1, 4)).align(2)
    plan = Plan(
        placements=((keys["second"], SHARED), (keys["third"], STORED)),
        stages=(((keys["second"], 0), filling), ((keys["third"], 0), tile)),
    )
    script = realize_plan(graph, H100, Options(), plan).script
    bounds = [d.args[1] for part in script for d in part.directives if d.verb == "bound_storage"]
    assert bounds == [3, 4]
