"""An update that data steers, by a mask or by keys, keeps within that data at any size."""

import halide as hl
import numpy as np
import pytest

from autoschedule.analysis.inference import Analysis
from autoschedule.codegen.apply import apply_script
from autoschedule.frontend.read import read
from autoschedule.frontend.targets import resolve
from autoschedule.plan.options import Options
from autoschedule.plan.plan import Plan
from autoschedule.scheduler import realize_plan
from fuzz.program import Placed, Program
from tests.support.oracle import Checked, estimated, image_param, integers, on_cpu
from tests.support.placed import splits

x, y = hl.Var("x"), hl.Var("y")


def masked(kind):
    image, mask = (image_param(name, 2048, 2048, type_=hl.Int(32)) for name in ("image", "mask"))
    out, whole = hl.Func("out"), [(0, image.width()), (0, image.height())]
    out[x] = 0
    if kind == "columns":
        r = hl.RDom(whole[1:])
        r.where(mask[x, r.x] != 0)
        out[x] += image[x, r.x]
    elif kind == "in order":
        r = hl.RDom(whole[1:])
        r.where(mask[0, r.x] != 0)
        out[x] = (3 * out[x] + image[x, r.x]) % 251
    elif kind == "rows":
        r = hl.RDom(whole[:1])
        r.where(mask[r.x, x] != 0)
        out[x] += image[r.x, x]
    else:
        r = hl.RDom(whole)
        r.where(mask[r.x, r.y] != 0)
        bins = 100 if kind == "few bins" else 100_000
        out[hl.clamp(image[r.x, r.y], 0, bins - 1)] += 1
        return estimated(out, bins)
    return estimated(out, 2048)


def test_an_unrolled_loop_reads_no_more_of_a_mask(opencl):
    pipeline, (target, device) = hl.Pipeline(masked("in order")), resolve(opencl, "h100")
    graph = read(pipeline, device=device)
    tile = splits(threads=(64, 1), unroll=(1, 3))
    plan = Plan(stages=(((str(len(graph.funcs) - 1), 1), tile),))
    apply_script(realize_plan(graph, device, Options(), plan).script, graph, pipeline)
    values = {"image": integers(100, 131, 131), "mask": integers(2, 131, 131)}
    like = [Placed(integers(1, 131))]
    expected = on_cpu(masked("in order")).run(values, like)
    np.testing.assert_array_equal(Program(pipeline, target).run(values, like), expected)


def test_a_scatter_through_a_stored_func_is_not_computed_past_its_region():
    edge, (key, table, out) = image_param("image", 4096, 7), hl.funcs("key table out")
    r = hl.RDom([(0, 4096)])
    key[x, y] = hl.clamp(hl.i32(hl.BoundaryConditions.repeat_edge(edge)[x, y]), 0, 255)
    table[x, y] = 0
    table[key[r.x, y], y] += 1
    out[x, y] = table[x, y]
    graph = read(estimated(out, 256, 7))
    assert Analysis(graph).safe[-3:-1] == [(True, True), (True, False)]


@pytest.mark.parametrize(
    ("kind", "size"),
    [("columns", 131), ("in order", 131), ("rows", 131), ("few bins", 100), ("many bins", 100_000)],
)
def test_a_mask_is_read_no_further_than_its_domain(kind, size, target):
    checked = Checked(lambda: masked(kind), target)
    checked.check((size,), image=integers(100, 131, 131), mask=integers(2, 131, 131))
