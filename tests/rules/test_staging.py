"""A product with its operands staged in shared memory is right at any size, and is chosen."""

import random
from dataclasses import replace
from functools import partial

import halide as hl
import numpy as np
import pytest

import autoschedule
from autoschedule.api import record_of
from autoschedule.codegen.apply import apply_script
from autoschedule.frontend.read import read
from autoschedule.frontend.targets import resolve
from autoschedule.kernel.groups import kernels_around
from autoschedule.plan.options import Options
from autoschedule.rewrite import products as rewrite
from autoschedule.rewrite.steps import add_passes, graph_after
from autoschedule.rewrite.subject import Subject
from autoschedule.rewriting import script_of
from autoschedule.rules import staging
from autoschedule.scheduler import realize, solve
from autoschedule.search.descent import Tiler
from autoschedule.search.sampling import retile
from benchmarks.patterns import products
from fuzz.program import Placed, Program
from tests.support.kept import compile_headers
from tests.support.oracle import Checked, assert_close, estimated, floats, image_param, on_cpu
from tests.support.sampling import sampled


def staged(pipeline, device, seed=0):
    """Stages every product that can be, in one of the ways that the rule proposes."""
    graph, rng = read(pipeline, device=device), random.Random(seed)
    first = solve(graph, device, Options())
    steps = rewrite.propose(Subject(first.draft.dag.analysis, device, Options(), lambda: first))[0]
    draft = solve(graph_after(pipeline, steps, graph, device), device, Options()).draft
    tiler = Tiler(draft.dag, device)
    for node in draft.dag.nodes:
        for move in sorted(staging.moves(draft, node, True), key=lambda _: rng.random()):
            changed = draft.edited(move)
            roots = kernels_around(draft.dag, changed.placements, move.funcs)
            if all(tiler.sketched(changed, root).kernel for root in roots):
                draft = changed
    for root in draft.roots():
        retile(draft, tiler, root, rng, seed)
    return graph, realize(draft, device)


def gemm_run(width, height, depth, transposed=""):
    a, b = floats(depth, height), floats(width, depth)
    inputs = {"a": a.T if "a" in transposed else a, "b": b.T if "b" in transposed else b}
    return (width, height), inputs


def convolution_run(side, stride=1, interleaved=False):
    order = (2, 0, 1, 3) if interleaved else (0, 1, 2, 3)
    image, weights = floats(side * stride, side * stride, 64, 2), floats(3, 3, 64, 64)
    inputs = {"image": image.transpose(order), "weights": weights.transpose(order)}
    return tuple((side, side, 64, 2)[d] for d in order), inputs


def perceptron_run(batch):
    shapes = {"data": (128, batch), "bias": (256,), "first": (128, 256), "second": (256, 128)}
    return (128, batch), {name: floats(*shape) for name, shape in shapes.items()}


SIZES = [(256, 128, 32), (260, 131, 37), (132, 200, 1), (7, 3, 17)]
CASES = {
    "fixed": (partial(products.gemm, (512, 256, 64), fixed=True), [gemm_run(512, 256, 64)]),
    "open": (partial(products.gemm, transposed="a"), [gemm_run(*s, "a") for s in SIZES]),
    "gram": (
        partial(products.gram, 1500, 999),
        [((n, n), {"a": floats(k, n)}) for n, _, k in SIZES],
    ),
    "perceptron": (partial(products.perceptron, 4096, 128, 256), [*map(perceptron_run, (130, 3))]),
    "strided": (
        partial(products.convolution, 32, 64, stride=2),
        [convolution_run(side, 2) for side in (32, 5)],
    ),
    "interleaved": (
        partial(products.convolution, 32, 64, interleaved=True),
        [convolution_run(side, interleaved=True) for side in (33, 2)],
    ),
}


@pytest.mark.parametrize("name", sampled(CASES, quick=["open"]))
def test_a_staged_product_is_right_at_any_size(name, target):
    (build, runs), (target, device) = CASES[name], resolve(target, "h100")
    pipeline, device = (
        hl.Pipeline(build()),
        replace(device, raises_registers=True, skips_barriers=True),
    )
    graph, solution = staged(pipeline, device, [*CASES].index(name))
    assert any(kernel.staging for kernel in solution.kernels)
    apply_script(script_of(solution), graph, pipeline)
    add_passes(pipeline, target, {})
    programs = Program(pipeline, target), on_cpu(build())
    for shape, inputs in runs:
        arrays = {name: np.ascontiguousarray(each.T) for name, each in inputs.items()}
        found, wanted = (p.run(arrays, [Placed(np.empty(shape[::-1], "f"))]) for p in programs)
        assert_close(found[0], wanted[0])


@pytest.fixture(scope="module")
def chosen():
    options = {"target": "cuda", "device": "h100", "raise_registers": True, "apply": False}
    return autoschedule.schedule(products.gemm(transposed="a"), **options)


def test_a_header_keeps_the_sums_in_registers(chosen, tmp_path):
    assert "staged:" in chosen.explain()
    apply_header = compile_headers({"staged": chosen}, tmp_path)
    pipeline = hl.Pipeline(products.gemm(transposed="a"))
    apply_header("staged", pipeline, str(chosen.target))
    pipeline.compile_to_assembly(
        str(tmp_path / "f.s"), pipeline.infer_arguments(), "f", chosen.target
    )
    text = (tmp_path / "f.s").read_text()
    assert "ld.shared.v4" in text and "st.local" not in text


def test_an_edit_that_would_give_a_thread_the_sums_of_another_is_refused(chosen, tmp_path):
    script, pipeline = record_of(chosen).script, hl.Pipeline(products.gemm(transposed="a"))

    def edited(step):
        is_ours = step.func.label == "out" and step.verb == "fuse"
        return replace(step, args=(step.args[1], step.args[0], step.args[2])) if is_ours else step

    script = tuple(replace(s, directives=tuple(map(edited, s.directives))) for s in script)
    apply_script(script, read(pipeline), pipeline)
    add_passes(pipeline, chosen.target, {})
    with pytest.raises(hl.HalideError, match="split among threads alike"):
        pipeline.compile_to_module(pipeline.infer_arguments(), "f", chosen.target)


def channels_first():
    image, weights = image_param("image", 128, 102, 82, 5), image_param("weights", 128, 3, 3, 128)
    r, (c, x, y, n) = hl.RDom([(0, 128), (0, 3), (0, 3)]), hl.vars("c x y n")
    out, total = hl.funcs("out total")
    total[c, x, y, n] = 0.0
    total[c, x, y, n] += weights[c, r.y, r.z, r.x] * image[r.x, x + r.y, y + r.z, n]
    out[c, x, y, n] = hl.max(total[c, x, y, n], 0.0)
    return estimated(out, 128, 100, 80, 5)


@pytest.mark.gpu
def test_a_tile_that_runs_along_the_taps_is_right_at_any_size():
    checked = Checked(channels_first, "cuda", raise_registers=True)
    assert "40 points each" in checked.schedule.explain()
    for height, width in (32, 20), (19, 13), (1, 1):
        image, weights = floats(2, height + 2, width + 2, 128), floats(128, 3, 3, 128)
        checked.check((2, height, width, 128), image=image, weights=weights)
