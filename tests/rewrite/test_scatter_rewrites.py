"""Scatters get true atomic adds, or atomics in shared memory, through whatever makes their keys."""

import random
import re

import halide as hl
import numpy as np
import pytest

from autoschedule.codegen.apply import apply_script
from autoschedule.frontend.read import read
from autoschedule.frontend.targets import resolve
from autoschedule.plan.options import Options
from autoschedule.rewriting import best_solution, graph_of, script_of
from autoschedule.scheduler import realize_plan
from autoschedule.search.sampling import random_plan
from fuzz.program import Placed
from tests.support.oracle import (
    Checked,
    assert_close,
    estimated,
    floats,
    image_param,
    integers,
    on_cpu,
)
from tests.support.rewritable import (
    embedding,
    moving_averages,
    nearest,
    painted,
    sums_and_counts,
    tally,
)
from tests.support.rewritten import for_cuda, kinds, predicted_us, rewritten_on_cpu
from tests.support.sampling import sampled

pytestmark = pytest.mark.filterwarnings("ignore:slow schedule")
x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")


def warp_gradient():
    image, flow, seed = (image_param(name, 256, 256, 3) for name in ("image", "flow", "seed"))
    source, warped, incoming = hl.Func("source"), hl.Func("warped"), hl.Func("incoming")
    source[x, y, c], incoming[x, y, c] = image[x, y, c], seed[x, y, c]
    u, v = x + flow[x, y, 0], y + flow[x, y, 1]
    i, j = (hl.clamp(hl.i32(hl.floor(t)), 0, 254) for t in (u, v))
    rows = [hl.lerp(source[i, j + n, c], source[i + 1, j + n, c], u - i) for n in (0, 1)]
    warped[x, y, c] = hl.lerp(*rows, v - j)
    box = [hl.Range(0, last) for last in (255, 255, 2)]  # Halide takes these for min and max.
    return estimated(hl.propagate_adjoints(warped, incoming, box)[source], 256, 256, 3)


def brightest_of_each_label():
    labels, values = (image_param(n, 1 << 22, type_=hl.Int(32)) for n in ("labels", "values"))
    r, out = hl.RDom([(0, labels.width())]), hl.Func("out")
    at = hl.clamp(labels[r.x], 0, 999)
    out[x] = -1
    out[at] = hl.select(values[r.x] > out[at], values[r.x], out[at])
    return estimated(out, 1000)


def totals_of_three_classes():
    values = image_param("values", 2_795_520, 3, type_=hl.Int(32))
    tiled = hl.BoundaryConditions.repeat_image(values)
    r, out = hl.RDom([(0, values.width()), (0, values.height())]), hl.Func("out")
    out[x] = 0.0
    out[(tiled[r.x, r.y] % 251 * 37 + r.x % 4099) % 3] += hl.f32(tiled[r.x, r.y])
    return estimated(out, 3)


def test_a_few_bins_are_each_a_reduction(target):
    checked = Checked(totals_of_three_classes, target)
    assert "cells" in kinds(checked.schedule)
    for shape in [(3, 70_001), (1, 1), (5, 2)]:
        checked.check((3,), values=integers(10, *shape))


def test_the_last_store_to_a_point_wins(target):
    checked = Checked(painted, target)
    assert "winners" in kinds(checked.schedule) and predicted_us(checked.schedule) < 400
    checked.check(
        (1003,), colours=integers(4, 90, 700) * integers(99, 700), shifts=integers(9, 90, 700)
    )


def painted_in_part(by_where, clamps=True):
    colours, out = image_param("colours", 1024, 1024, type_=hl.Int(32)), hl.Func("out")
    rows = hl.Param(hl.Int(32), "rows")
    rows.set_estimate(1000)
    r = hl.RDom([(0, colours.width()), (0, colours.height() if by_where else rows)])
    if by_where:
        r.where(r.x + r.y < rows)
    colour = (hl.BoundaryConditions.repeat_edge(colours) if clamps else colours)[r.x, r.y]
    out[x] = -x
    out[(r.x + colour) % 1000] = colour
    return estimated(out, 1000)


@pytest.mark.parametrize("by_where", [True, False])
def test_the_last_store_wins_in_a_domain_that_may_be_empty(by_where, target):
    checked = Checked(lambda: painted_in_part(by_where), target)
    assert "winners" in kinds(checked.schedule) and predicted_us(checked.schedule) < 400
    for rows in (-3, 0, 1, 60, 2000):
        checked.check((1003,), colours=integers(999, 90, 700), rows=rows)


@pytest.mark.parametrize("by_where", [True, False])
def test_no_gather_asks_more_of_an_input_than_its_scatter_did(by_where):
    def build():
        return painted_in_part(by_where, clamps=False)

    schedule, like = for_cuda(build), [Placed(np.empty(1003, np.int32))]
    assert "winners" in kinds(schedule)
    rewritten, plain = rewritten_on_cpu(build, schedule), on_cpu(build())
    for rows, height in (-3, 1), (0, 1), (1, 1), (60, 60):
        values = {"colours": integers(999, height, 70), "rows": rows}
        np.testing.assert_array_equal(rewritten.run(values, like), plain.run(values, like))


ROWS = {"grads": floats(3000, 256), "words": integers(50, 3000)}
PICTURES = {
    "image": floats(3, 256, 256),
    "flow": floats(3, 256, 256) * 9,
    "seed": floats(3, 256, 256),
}
LABELLED = {"labels": integers(1200, 500_000), "values": integers(10**9, 500_000)}


def brightest_in_each_row():
    labels, out = image_param("labels", 16384, 64, type_=hl.Int(32)), hl.Func("out")
    r = hl.RDom([(0, labels.width())])
    at = hl.clamp(labels[r.x, y], -2, 3997) + 2
    out[y, x] = 3
    out[y, at] = hl.max(out[y, at], labels[r.x, y] * r.x % 1000)
    return estimated(out, 64, 4000)


def residues():
    data, out = image_param("data", 174_720, 2, 3, type_=hl.Int(32)), hl.Func("out")
    r = hl.RDom([(0, hl.Param(hl.Int(32), f"n{n}", n)) for n in (174_720, 2, 3)])
    out[x] = 0
    out[(data[r.x, r.y, r.z] + r.x) % 256] += data[r.x, r.y, r.z] % 7
    return estimated(out, 256)


@pytest.mark.parametrize(
    ("build", "kind"), [(brightest_in_each_row, "bands"), (residues, "copies")]
)
def test_a_small_table_that_rfactor_divides_badly_is_quick(build, kind):
    schedule = for_cuda(build)
    assert kind in kinds(schedule) and predicted_us(schedule) < 60


WEIGHTED = {"weights": floats(50_000), "labels": integers(300, 50_000)}
SCATTERS = {
    "a table a row": (brightest_in_each_row, (4001, 5), {"labels": integers(5000, 5, 900)}),
    "few bins": (tally, (260,), WEIGHTED),
    "key in a Func": (embedding, (5000, 256), ROWS),
    "subtraction": (lambda: embedding(-1), (5000, 256), ROWS),
    "gradient": (warp_gradient, (3, 256, 256), PICTURES),
    "minimum": (nearest, (515, 513), {"points": floats(3, 400_000)}),
    "tuple of narrow types": (sums_and_counts, (65540,), LABELLED),
    "maximum": (brightest_of_each_label, (1000,), LABELLED),
}


@pytest.mark.parametrize("name", SCATTERS)
def test_the_rewrites_keep_the_values(name):
    build, shape, values = SCATTERS[name]
    schedule, like = for_cuda(build), [Placed(np.empty(shape, next(iter(values.values())).dtype))]
    assert kinds(schedule) and predicted_us(schedule) < 400
    (got,), (wanted,) = (
        program.run(values, like)
        for program in (rewritten_on_cpu(build, schedule), on_cpu(build()))
    )
    assert_close(got, wanted)


@pytest.mark.parametrize(
    "build", [embedding, lambda: embedding(-1), warp_gradient, lambda: nearest(2048), tally]
)
@pytest.mark.parametrize("plan", sampled(range(8), quick=[0]))
def test_each_add_is_a_true_atomic(build, plan, tmp_path):
    pipeline, (target, device) = hl.Pipeline(build()), resolve("cuda", "h100")
    graph = read(pipeline, device=device)
    found = best_solution(pipeline, graph, device, Options())
    if plan:
        chosen = random_plan(graph_of(found), device, Options(), random.Random(plan))
        found = realize_plan(graph_of(found), device, Options(), chosen)
    apply_script(script_of(found), graph, pipeline)
    target = target.with_feature(hl.TargetFeature.NoRuntime)
    pipeline.compile_to_object(str(tmp_path / "code.o"), pipeline.infer_arguments(), "f", target)
    code = (tmp_path / "code.o").read_bytes()
    assert b".cas." not in code
    assert plan or re.search(rb"\.(global|shared)\.add\.", code)


def test_the_indices_of_a_warp_take_no_memory():
    text = for_cuda(warp_gradient).explain()
    assert re.search(r"registers: .*_key", text) and not re.search(r"Kernel \d+: .*_key", text)


@pytest.mark.parametrize("size", [1, 513, 5000])
def test_copies_of_a_table_cover_every_step_once(size):
    schedule, like = for_cuda(tally), [Placed(np.empty(256, np.float32))]
    assert "copies" in kinds(schedule)
    values = {"weights": integers(9, size, dtype=np.float32), "labels": integers(300, size)}
    got = rewritten_on_cpu(tally, schedule).run(values, like)
    np.testing.assert_array_equal(got, on_cpu(tally()).run(values, like))


@pytest.mark.parametrize(("kind", "steps"), [("cells", 2000), ("buckets", 1 << 20)])
@pytest.mark.parametrize("build", [moving_averages, tally])
def test_a_scatter_whose_order_matters_keeps_it(build, kind, steps, target):
    checked = Checked(lambda: build(steps=steps), f"{target}-strict_float")
    assert kinds(checked.schedule) - {"terms"} == {kind}
    for size in (1, 5000):
        weights, labels = floats(size), integers(300, size)
        (got,) = checked.run((260,), weights=weights, labels=labels)
        wanted = np.arange(260, dtype=np.float32)
        for step in range(size - 1):
            at = min(labels[step] + step % 3, 255)
            old, weight = wanted[at], weights[step]
            wanted[at] = old - weight if build is tally else old / 2 + weight
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.thorough
def test_extremes_in_a_large_table_need_only_integer_adds(target):
    checked = Checked(lambda: nearest(2048), target)
    assert "digits" in kinds(checked.schedule) and predicted_us(checked.schedule) < 4000
    points = floats(3, 200_000) * np.float32([[0.1], [1], [3]]) - np.float32([[0], [0], [1]])
    (got,) = checked.check((2048, 2048), points=points)
    assert np.isin(got, [0.75, *points[2]]).all()


@pytest.mark.gpu
@pytest.mark.parametrize("name", SCATTERS)
def test_no_update_is_lost(name):
    build, shape, values = SCATTERS[name]
    Checked(build, "host-cuda").check(shape, **values)
