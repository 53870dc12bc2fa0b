"""Each reproducer is right while its quirk is worked round, and otherwise meets the defect."""

import multiprocessing
import os
import re
import resource
import signal
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import halide as hl
import numpy as np

import autoschedule
from autoschedule.analysis.inference import Analysis
from autoschedule.backends import quirks
from autoschedule.codegen.apply import apply_script
from autoschedule.frontend.copies import copy_pipeline, dump, restore
from autoschedule.frontend.read import as_pipeline, read
from autoschedule.frontend.serialized import serialize
from autoschedule.frontend.targets import resolve
from autoschedule.plan.options import Options
from autoschedule.plan.plan import SHARED, STORED, Cut, Plan
from autoschedule.rewrite import parities
from autoschedule.rewrite.steps import apply_rewrites
from autoschedule.runtime.build.targets import for_runtime
from autoschedule.scheduler import realize_plan
from benchmarks.patterns.parts import BYTE, c, func_of, input_of, output_of, x, y
from fuzz.dry_run import DryProgram
from fuzz.generator import generate
from fuzz.launches import native_output_to
from fuzz.program import Placed, Program
from tests.support.oracle import floats, integers
from tests.support.placed import splits
from tests.support.ptx import TARGET, keys_of
from tests.support.rewritable import odd_steps
from tests.support.shaders import shaders_of

INT = hl.Int(32)
_File = hl.OutputFileType


class Reproducer(NamedTuple):
    quirk: quirks.Quirk
    run: Callable[[], None]
    defect: str  # What the process prints without the workaround must match this.
    refusal: str  # If the workaround is to refuse the Plan, it gives this reason.
    traced: bool  # Halide prints the statement after each of its passes.


REPRODUCERS: dict[str, Reproducer] = {}


def reproduces(quirk, defect, *, refusal="", traced=False):
    def register(run):
        REPRODUCERS[run.__name__] = Reproducer(quirk, run, defect, refusal, traced)

    return register


def warm_up():
    """Builds the runtimes once, for all the children that this process forks."""
    out = output_of(func_of("warm", (x,), x), 8)
    out.realize([8])
    planned(out).dry_run(integers(1, 8))
    # Halide has read this by now, so it reaches only the children that are spawned.
    os.environ["HL_DEBUG_CODEGEN"] = "2"


def failure_of(name, ignored):
    """Runs a reproducer in a child, which may abort. Returns what that printed, if it failed."""
    context = multiprocessing.get_context("spawn" if REPRODUCERS[name].traced else "fork")
    with tempfile.NamedTemporaryFile("r", errors="replace") as log:
        child = context.Process(target=_reproduce, args=(name, ignored, Path(log.name)))
        child.start()
        child.join()
        end = signal.Signals(-child.exitcode).name if child.exitcode < 0 else "failed"
        return f"{log.read()}{end}" if child.exitcode else ""


def _reproduce(name, ignored, log):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if ignored:
        quirks.IGNORED.add(REPRODUCERS[name].quirk)
    with native_output_to(log):
        try:
            REPRODUCERS[name].run()
        except Exception as error:
            print(f"{type(error).__name__}: {error}", flush=True)
            raise SystemExit(1) from None


class Code(NamedTuple):
    pipeline: hl.Pipeline
    target: hl.Target

    def file(self, kind):
        target = self.target.with_feature(hl.TargetFeature.NoRuntime)
        target = target.with_feature(hl.TargetFeature.NoBoundsQuery)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "code")
            self.pipeline.compile_to(
                {kind: str(path)}, self.pipeline.infer_arguments(), "f", target
            )
            return path.read_text(errors="replace")

    def statement(self):
        return self.file(_File.conceptual_stmt)

    def kernels(self):
        """Returns the PTX, or the printed source."""
        return self.file(_File.device_code)

    def dry_run(self, like, **values):
        return DryProgram(self.pipeline, self.target).run(values, [Placed(like)])


def planned(outputs, placements=None, stages=None, back_end="cuda", factorings=None):
    """Applies a Plan in which Funcs go by name. A name may have the suffix of a Plan's key."""
    pipeline, (target, device) = as_pipeline(outputs), resolve(back_end, "h100")
    graph = read(pipeline, device=device)

    def key(name):
        stem, dot, suffix = name.partition(".")
        return keys_of(graph)[stem] + dot + suffix

    plan = Plan(
        tuple(((int(key(name)), 1), (cuts,)) for name, cuts in (factorings or {}).items()),
        tuple((key(name), each) for name, each in (placements or {}).items()),
        tuple(((key(name), stage), each) for (name, stage), each in (stages or {}).items()),
    )
    script = realize_plan(graph, device, Options(), plan).script
    apply_script(script, graph, pipeline, rehearse=False)
    return Code(pipeline, target)


def searched(outputs, back_end="cuda"):
    pipeline = as_pipeline(outputs)
    return Code(pipeline, autoschedule.schedule(pipeline, target=back_end, device="h100").target)


def lacks(pattern, text, meaning):
    assert not re.search(pattern, text, re.S), meaning


def factored(func):
    """Divides the Func's update into parts of four, if the Graph allows that, and realizes it."""
    if read(func).funcs[-1].stages[1].algebra != "none":
        r, part, step = func.rvars()[0], hl.RVar("part"), hl.RVar("step")
        func.update().split(r, part, step, 4).rfactor(part, y).compute_root()
    return func.realize()


def shifted_stencil(back_end):
    """No tile divides the stored Func, so its last one shifts in from a constant."""
    image = hl.BoundaryConditions.repeat_image(input_of("image", 256, 69))
    load = func_of("load", (x, y), image[x, y])
    blur = func_of("blur", (x, y), sum(load[x + i, y + j] for i in (-1, 0, 1) for j in (-1, 0, 1)))
    out = func_of("out", (x, y), blur[x - 2, y - 2] + blur[x + 2, y + 2])
    out = output_of(out.bound(x, 0, 257).bound(y, 0, 70), 257, 70)
    stages = {("blur", 0): splits(threads=(16, 4), unroll=(2, 4), cached=None)}
    return planned(out, {"blur": STORED}, stages, back_end)


@reproduces(quirks.RACY_SWAP, "loads the old value again", refusal="cannot be updated atomically")
def a_weighted_histogram():
    data, r, out = input_of("data", 4096), hl.RDom([(0, 4096)]), func_of("out", (x,), hl.f32(0))
    out[hl.clamp(hl.i32(data[r.x]), 0, 255)] += data[r.x]
    stages = {("out", 1): splits(threads=(128,), atomic=True)}
    ptx = planned(output_of(out, 256), {}, stages).kernels()
    lacks(r"casloop\.start.*ld\.global.*atom\S*cas", ptx, "the loop loads the old value again")


@reproduces(quirks.OPENCL_ATOMICS, "loads the old value twice", refusal="updated atomically")
def a_sum_of_floats():
    out, r = func_of("out", (x,), hl.f32(0)), hl.RDom([(0, 4096)])
    out[x] += input_of("data", 4096, 8)[r.x, x]
    stages = {("out", 1): splits(threads=(1, 128), atomic=True)}
    source = planned(output_of(out, 8), {}, stages, "opencl").kernels()
    lacks(r"old_val\.f = (_out\[\w+\]);[^}]*= \1;", source, "the loop loads the old value twice")


@reproduces(quirks.HEAP_ARRAYS, "an array is in device memory")
def an_array_in_a_shared_stage():
    gray = func_of("gray", (x, y), input_of("image", 1030, 1030)[x, y] * 2)
    edge = func_of("edge", (x, y), gray[x, y] + gray[x + 1, y + 1] + gray[x, y + 2])
    out = output_of(func_of("out", (x, y), edge[x, y] + edge[x + 2, y + 2]), 1024, 1024)
    stages = {
        ("edge", 0): splits(unroll=(2, 3), cached=None),
        ("out", 0): splits(threads=(124, 1), unroll=(1, 4), serial=(2, 1)),
    }
    text = planned(out, {"gray": STORED, "edge": SHARED}, stages).statement()
    lacks(r"gray_in_edge\S*\.buffer", text, "an array is in device memory")


def two_shared_funcs(first, second):
    """Returns the WGSL, in which each size is a formula, since the output's extent is not known."""
    image = input_of("image", 1100)
    one, two = (func_of(n, (x,), t(image[x])) for n, t in (("one", first), ("two", second)))
    out = output_of(func_of("out", (x,), one[x] + one[x + 9] + two[x] + two[x + 9]), 1000)
    stages = {("out", 0): splits(threads=(32,))}
    code = planned(out, dict.fromkeys(("one", "two"), SHARED), stages, "webgpu")
    return shaders_of(*code).text


@reproduces(quirks.TYPES_OF_SHARED, "each takes all the bytes", refusal="several types")
def shared_floats_beside_shared_integers():
    whole = r"array<[fi]32, workgroup_mem_bytes / 4>"
    lacks(f"{whole}.*{whole}", two_shared_funcs(hl.f32, hl.i32), "each takes all the bytes")


@reproduces(quirks.WORDS_OF_SHARED, "a word for each byte", refusal="a narrow type")
def shared_bytes():
    words = "array<u32, workgroup_mem_bytes / 1>"
    lacks(words, two_shared_funcs(hl.u8, hl.u8), "it takes a word for each byte")


@reproduces(quirks.SHARED_REUSE, "360 bytes are too few")
def bytes_whose_shared_space_is_reused_for_words():
    """A block has 231 bytes of `narrow` and 132 of `middle` at once."""
    narrow = func_of("narrow", (x,), input_of("image", 1024, kind=BYTE)[x] + 1)
    middle = func_of("middle", (x,), narrow[x] + narrow[x + 99])
    wide = func_of("wide", (x,), hl.i32(middle[4 * x]) + middle[4 * x + 3])
    out = output_of(func_of("out", (x,), wide[x] + wide[x + 1]).bound(x, 0, 128), 128)
    placements = dict.fromkeys(("narrow", "middle", "wide"), SHARED)
    code = planned(out, placements, {("out", 0): splits(threads=(32,))})
    (launch,) = code.dry_run(integers(1, 128), image=integers(9, 1024, dtype=np.uint8)).launches
    assert launch.shared_bytes >= 231 + 132, f"{launch.shared_bytes} bytes are too few"


@reproduces(quirks.SHARED_VECTORS, "is said to be aligned")
def a_vector_from_a_shared_buffer_that_follows_one_of_any_length():
    radius, (xo, xi, xu) = hl.Param(INT, "radius"), hl.vars("xo xi xu")
    first = func_of("first", (x,), hl.sin(x))
    second = func_of("second", (x,), first[x] + first[x + hl.clamp(radius, 0, 9)])
    out = func_of("out", (x,), second[x] + first[x]).bound(x, 0, 1024)
    out.split(x, x, xu, 4).gpu_tile(x, xo, xi, 32)
    first.compute_at(out, xo)
    second.compute_at(out, xo)
    (out.unroll if quirks.SHARED_VECTORS.applies() else out.vectorize)(xu)
    text = Code(hl.Pipeline(out), TARGET).statement()
    shifted = r"second\S*\[ramp[^\]]*\bt\d+[^\]]*aligned\(4, 0\)"
    lacks(shifted, text, "an address that the radius shifts is said to be aligned")


@reproduces(quirks.LIFTED_PREDICATE, "Input buffer image is accessed at -1")
def a_square_under_a_predicate():
    image, r = input_of("image", 512), hl.RDom([(0, 4)])
    r.where(r.x >= 1)
    stored = func_of("stored", (x,), image[x] * 2).compute_root()
    square, out = func_of("square", (x,), stored[x] * stored[x]), hl.Func("out")
    out[x] += square[x + r.x - 1]
    searched(output_of(out, 500)).dry_run(floats(500), image=floats(512))


@reproduces(quirks.LIFTED_MASK, "Input buffer mask is accessed at 13[12]")
def a_mask_in_an_unrolled_loop():
    mask, out = input_of("mask", 2048, kind=INT), func_of("out", (x,), 0)
    r = hl.RDom([(0, mask.width())])
    r.where(mask[r.x] != 0)
    out[x] = (3 * out[x] + r.x) % 251
    code = planned(output_of(out, 2048), {}, {("out", 1): splits(threads=(64, 1), unroll=(1, 3))})
    code.dry_run(integers(1, 64), mask=integers(2, 131))


@reproduces(quirks.UNLIMITED_VAR, "Input buffer image is accessed at 127")
def a_sum_over_a_triangle():
    image, r, out = input_of("image", 4096), hl.RDom([(0, 4096)]), hl.Func("out")
    r.where(r.x <= x)
    out[x] += image[r.x]
    code = planned(output_of(out, 4096), {}, {("out", 1): splits(threads=(32,))})
    code.dry_run(floats(100), image=floats(100))


@reproduces(quirks.NEGATIVE_ROOT, "The table has")
def a_table_at_the_root_of_a_square():
    image, table = input_of("image", 1920, kind=BYTE), func_of("table", (x,), hl.sin(x))
    step = hl.f32(image[x]) - hl.f32(image[x + 1])
    out = output_of(func_of("out", (x,), table[hl.i32(hl.sqrt(step * step + 0.5))]), 1919)
    code = planned(out, {} if Analysis(read(out)).inlined else {"table": STORED})
    for size in code.dry_run(floats(9), image=integers(9, 10, dtype=np.uint8)).allocations:
        assert 4 * 256 <= size <= 4 * 512, f"The table has {size} bytes for 256 floats"


@reproduces(quirks.LOOSE_QUOTIENT, "wider than its clamp", refusal="too much shared memory")
def a_shared_func_at_a_quotient():
    out = func_of("out", (x, y), func_of("table", (x,), hl.sin(x))[hl.clamp(x / (y + 1), 0, 4095)])
    out = output_of(out.bound(x, 0, 4096).bound(y, 0, 64), 4096, 64)
    code = planned(out, {"table": SHARED}, {("out", 0): splits(threads=(32, 4))})
    (launch,) = code.dry_run(floats(64, 4096)).launches
    assert launch.shared_bytes <= 4 * 4096, "the table is wider than its clamp"


@reproduces(quirks.KERNEL_NAMESAKES, "share a name")
def two_names_that_are_alike_in_c():
    outputs = [output_of(func_of(name, (x,), x + n), 512 << n) for n, name in enumerate("左右")]
    names = re.findall(r"__kernel void (\w+)", planned(outputs, back_end="opencl").kernels())
    assert len(set(names)) == len(names), "two kernels share a name"


@reproduces(quirks.INVERTED_BOOL, "C's ~")
def the_inverse_of_a_bool():
    out = func_of("out", (x,), hl.select(~(input_of("image", 512)[x] > 9), 1, 2))
    lacks(r"= ~", searched(output_of(out, 512), "opencl").kernels(), "it uses C's ~")


@reproduces(quirks.SCRAMBLED_BUFFER, "Arrays are not equal")
def a_copy_of_a_transposed_buffer():
    view = integers(99, 3, 4).T
    out = func_of("out", (x, y), hl.Buffer(view)[x, y])
    np.testing.assert_array_equal(copy_pipeline(hl.Pipeline(out)).realize([3, 4]), view)


@reproduces(quirks.REUSED_NAMES, "is made again")
def a_name_from_another_process():
    restore(dump(hl.Pipeline(func_of("earlier", (x,), x))).replace(b"earlier", b"another"))
    assert hl.Func("another").name() != "another", "the name is made again"


@reproduces(quirks.STALE_EXTERN_INPUT, "stays on the device")
def a_kernel_before_an_extern_stage():
    before, out = func_of("before", (x,), hl.sin(x)), hl.Func("out")
    out.define_extern("stage", [hl.ExternFuncArgument(before)], hl.Float(32), [x])
    before.set_estimates([(0, 512)])
    text = planned(output_of(out, 512)).statement()
    assert "gpu_block" not in text or "halide_copy_to_host" in text, "it stays on the device"


@reproduces(quirks.FALSE_SATURATION, "ACTUAL: array.1,")
def a_select_that_is_no_sum():
    last, r = func_of("last", (), hl.u8(0)), hl.RDom([(0, 8)])
    term = hl.Buffer(np.array([1, 1, 1, 200, 200, 1, 1, 1], np.uint8))[r.x]
    last[()] = hl.select(last[()] < -term, term, hl.u8(255))
    np.testing.assert_array_equal(factored(last), 255)


@reproduces(quirks.EMPTY_ARGMAX, "ACTUAL: array.0,")
def an_argmax_whose_last_part_is_empty():
    best, r = func_of("best", (), hl.Tuple([hl.u8(0), -1])), hl.RDom([(0, 16)])
    r.where(r.x % 8 < 4)
    term = hl.Buffer(np.zeros(16, np.uint8))[r.x]
    best[()] = hl.max(best[()][0], term), hl.select(term < best[()][0], best[()][1], r.x)
    np.testing.assert_array_equal(factored(best)[1], 11)


@reproduces(quirks.FACTORED_PREDICATE, "Input buffer image is accessed at -1")
def a_long_sum_under_a_predicate():
    image, r, out = input_of("image", 99_999), hl.RDom([(0, 100_000)]), hl.Func("out")
    r.where(r.x >= 1)
    out[()] += image[r.x - 1]
    searched(out).dry_run(np.empty((), np.float32), image=floats(99_999))


@reproduces(quirks.FUSED_START, "SIGSEGV")
def a_fused_loop_below_reductions_that_may_be_empty():
    placements = {"lambda_2": SHARED} | dict.fromkeys(("mix_2", "reduce_3", "mix_4"), STORED)
    stages = {("mix_2", 0): splits(threads=(16, 8))}
    planned(generate(20239).pipeline(), placements, stages).statement()


@reproduces(quirks.EMPTY_BUFFER, "no bytes")
def a_producer_that_two_params_may_empty():
    low, high, out = hl.Param(INT, "low"), hl.Param(INT, "high"), hl.Func("out")
    low.set_estimate(0)
    high.set_estimate(512)
    out[x] += func_of("terms", (x,), hl.sin(x))[hl.RDom([(low, high - low)]).x]
    asked = planned(output_of(out, 64), {"terms": STORED}).dry_run(floats(64), low=5, high=5)
    assert 0 not in asked.allocations, "it allocates no bytes"


@reproduces(quirks.MEMOIZED_INPUT, "Name not in Scope: kept")
def a_kernel_that_reads_a_memoized_func():
    kept = func_of("kept", (x,), hl.sin(x)).compute_root().memoize()
    planned(output_of(func_of("out", (x,), kept[x] * 2), 512)).file(_File.object)


@reproduces(quirks.OVERLAP_TEST, "in between GPU block loops")
def a_shared_scan_in_an_output_that_may_overwrite_its_input():
    image = input_of("image", 256, 1024)
    scan, r = func_of("scan", (x, y), image[x, y]), hl.RDom([(1, image.width() - 1)])
    scan[r.x, y] += scan[r.x - 1, y]
    out = output_of(func_of("out", (x, y), scan[x, y]), 256, 1024)
    stages = {("out", 0): splits(threads=(32, 4), whole=(True,))}
    planned(out, {"scan": SHARED}, stages).statement()


@reproduces(quirks.COPIED_ARRAYS, r"Repeated name: right\S*extent_realized")
def an_array_along_a_diagonal():
    left, right = (hl.BoundaryConditions.repeat_edge(input_of(n, 640, 480)) for n in "ab")
    right = func_of("right", (x, y), right[x, y])
    cost = func_of("cost", (x, y, c), hl.abs(left[x, y] - right[x + c, y]))
    tall = func_of("tall", (x, y, c), sum(cost[x, y + n, c] for n in range(3)))
    r = hl.RDom([(0, 16)])
    out = func_of("out", (x, y), hl.minimum(tall[x, y, r.x] + tall[x + 2, y, r.x]))
    stages = {
        ("tall", 0): splits(unroll=(2, 4, 2), cached=None, unrolls_rounds=True),
        ("out", 0): splits(threads=(32, 4)),
    }
    planned(output_of(out, 640, 480), {"right": SHARED, "tall": SHARED}, stages).kernels()


@reproduces(quirks.GUARDED_FUSION, "Repeated name", refusal="under a guard and a predicate")
def a_histogram_of_windows():
    image, taps = input_of("image", 130, 4096), hl.RDom([(0, 3)])
    window = func_of("window", (x, y), hl.f32(0))
    window[x, y] = hl.max(window[x, y], image[x + taps.x, y])
    counts, r = func_of("counts", (x,), 0), hl.RDom([(0, image.width() - 2), (0, image.height())])
    counts[hl.i32(window[r.x, r.y]) % 3] += 1
    out = output_of(func_of("out", (x,), counts[x]).bound(x, 0, 3), 3)
    stages = {
        ("counts.1.0", 1): splits(atomic=True),
        ("counts.1.0.in", 0): splits(threads=(3,), whole=(True,), team=512),
    }
    placements = {"counts.1.0": SHARED, "counts.1.0.in": STORED}
    planned(out, placements, stages, factorings={"counts": (Cut(), Cut("blocked", 32))}).kernels()


@reproduces(quirks.SHIFTED_ARRAY, "has a dynamic size")
def an_array_in_a_shifted_tile():
    shifted_stencil("cuda").kernels()


@reproduces(quirks.SHIFTED_ARRAY_CHECK, "storage_bound_too_small", refusal="an array's size")
def the_check_of_an_array_in_a_shifted_tile():
    shifted_stencil("metal").kernels()


@reproduces(quirks.BYTE_SHUFFLES, "Illegal bit extraction", refusal="shuffle bytes")
def a_transpose_of_bytes():
    staged = func_of("staged", (x, y), input_of("image", 1024, 1024, kind=BYTE)[x, y])
    out = output_of(func_of("out", (x, y), staged[y, x]), 1024, 1024)
    stages = {("out", 0): splits(threads=(8, 8), unroll=(4, 4), cached=None)}
    planned(out, {"staged": SHARED}, stages).kernels()


@reproduces(quirks.NESTED_SCOPES, "deeper than Clang allows", refusal="too many reductions")
def hundreds_of_sums_in_one_thread():
    image, r = input_of("image", 1024), hl.RDom([(0, 2)])
    out = func_of("out", (x,), sum(hl.sum(image[x + r.x + n]) for n in range(260)))
    source = planned(output_of(out, 512), back_end="opencl").kernels()
    depths = np.cumsum([(each == "{") - (each == "}") for each in source])
    assert max(depths) <= 256, "the braces nest deeper than Clang allows"


@reproduces(quirks.EMPTY_KERNEL, "begin with a comma", refusal="nothing to do")
def a_kernel_whose_only_work_may_be_empty():
    steps, out = hl.Param(INT, "steps"), hl.Func("out")
    steps.set_estimate(300)
    out[x] += func_of("terms", (x, y), hl.sin(x + y))[hl.RDom([(0, steps)]).x, x]
    placements = {"out.1.0.in": SHARED, "terms": STORED}
    stages = {("out", 1): splits(threads=(1,), team=32)}
    code = planned(output_of(out, 64), placements, stages, "opencl", {"out": (Cut("cyclic", 32),)})
    lacks(r"__kernel void \w+\(\s*,", code.kernels(), "its arguments begin with a comma")


@reproduces(quirks.CANCELLED_VAR, "lost steps")
def a_var_that_cancels_out_of_a_comparison():
    pipeline = as_pipeline(odd_steps())
    graph = read(pipeline)
    apply_rewrites(pipeline, parities.needed(graph, None, Options()))
    out, outer, inner = pipeline.outputs()[0], hl.RVar("outer"), hl.RVar("inner")
    out.update().split(out.rvars()[0], outer, inner, 8, hl.TailStrategy.GuardWithIf)
    (total,) = Program(pipeline, hl.get_host_target()).run(
        {"data": np.ones(69, np.float32)}, [Placed(np.empty((), np.float32))]
    )
    assert total == 34, "lost steps"


@reproduces(quirks.SELECTED_ARRAY, "dynamic size")
def an_array_that_is_read_further_only_at_the_edges():
    image = input_of("image", 1024, 1024, 4, 4)
    z, w, height = hl.Var("z"), hl.Var("w"), hl.Param(INT, "height")
    height.set_estimate(1024)
    root = func_of("root", (x, y, z, w), hl.sqrt(image[x, y, z, w]))
    above = hl.select(y == 0, root[x, y - 1, z, w] + root[x, y - 2, z, w], 0.0)
    below = hl.select(y == height - 1, root[x, y + 1, z, w] + root[x, y + 2, z, w], 0.0)
    out = func_of("out", (x, y, z, w), root[x, y, z, w] + above + below)
    searched(output_of(out, 1024, 1024, 4, 4)).kernels()


@reproduces(quirks.NARROWED_SUMS, "dynamic size|Repeated name")
def sums_that_a_triangle_reads():
    image, near, r = input_of("image", 1 << 21, 4), hl.RDom([(-5, 11)]).x, hl.RDom([(0, 4)])
    across = func_of("across", (x, y), hl.sum(image[x + near, y] * (1 + near % 3)))
    down = func_of("down", (x, y), hl.sum(across[x, y + near] * (1 + near % 3)))
    out = func_of("out", (x,), 1.0)
    r.where(r.x <= x)
    out[x] += down[x, r.x]
    searched(output_of(out, 1 << 21), "opencl").kernels()


@reproduces(quirks.BIT_COUNTS, "calls a function that it lacks")
def a_count_of_bits():
    out = func_of("out", (x,), hl.popcount(input_of("words", 512, kind=INT)[x]))
    source = searched(output_of(out, 512), "opencl").kernels()
    assert source.count("halide_popcount") != 1, "the source calls a function that it lacks"


@reproduces(quirks.BFLOAT_ARITHMETIC, "Invalid cast")
def a_product_of_bfloats():
    value = hl.cast(hl.BFloat(16), input_of("image", 512)[x])
    searched(output_of(func_of("out", (x,), hl.f32(value * value)), 512)).kernels()


@reproduces(quirks.BROKEN_COMMENT, "swallows the next line")
def a_name_that_ends_in_a_backslash():
    total = hl.Func("total\\")
    total[x] += input_of("image", 600)[x + hl.RDom([(0, 7)]).x]
    text = planned(output_of(func_of("out", (x,), total[x]), 512), back_end="opencl").kernels()
    lacks(r"//[^\n]*\\\n", text, "a comment swallows the next line")


@reproduces(quirks.STRICT_RUNTIME, "fast math flags")
def the_runtime_under_strict_float():
    with tempfile.TemporaryDirectory() as folder:
        target = for_runtime(hl.Target("host-strict_float"))
        hl.compile_standalone_runtime(f"{folder}/runtime.o", target)


@reproduces(quirks.DEEP_RECURSION, "SIGSEGV")
def a_sum_of_thousands_of_terms():
    serialize(hl.Pipeline(func_of("out", (x,), sum(x + n for n in range(20000)))))


@reproduces(quirks.IDLE_GUARD, "has a dynamic size")
def a_stored_func_of_whole_pairs_but_not_whole_blocks():
    stages = {("window_2.in", 0): splits(threads=(128, 1), unroll=(2, 1))}
    planned(generate(1032, 2**23).pipeline(), {"window_2.in": STORED}, stages).kernels()


@reproduces(quirks.TANGLED_BOUNDS, "one bound takes", refusal="too involved", traced=True)
def three_products_in_one_index():
    last, total = input_of("image", 1000, 1000), 0.0
    for _ in range(3):
        last = func_of("step", (x, y), last[hl.clamp(x * y, 0, 999), x])
        total += last[x, y]
    out = output_of(func_of("out", (x, y), total), 1000, 1000)
    code = planned(out, {}, {("out", 0): splits(threads=(32,), serial=(2,))})
    with tempfile.NamedTemporaryFile("r") as trace:
        with native_output_to(Path(trace.name)):
            code.statement()
        longest = max(map(len, trace))
    assert longest < 20_000, f"one bound takes {longest} characters"
