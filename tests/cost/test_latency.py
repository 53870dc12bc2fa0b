"""The round trips to memory that the model counts for a thread, and the guards that cause them."""

import halide as hl
import pytest

from autoschedule.codegen.apply import apply_script
from autoschedule.frontend.read import as_pipeline, read
from autoschedule.frontend.targets import resolve
from autoschedule.plan.options import Options
from autoschedule.plan.plan import STORED, Cut, Plan
from autoschedule.scheduler import realize_plan
from benchmarks.patterns.parts import func_of, input_of, output_of, x, y
from fuzz.program import Placed, Program
from tests.support.oracle import assert_close, floats, on_cpu
from tests.support.placed import ROW, WARP, demand, far_waits, last_demand, splits
from tests.support.ptx import H100, kernels_of, keys_of, longest_run_of_loads

LANES = 64


def total_of(image, terms, value=lambda loaded: loaded):
    total = func_of("total", (x, y), hl.f32(0))
    total[x, y] += value(image[x, hl.RDom([(0, terms)]).x])
    return output_of(func_of("out", (x, y), total[x, y]), 1024, 4)


@pytest.mark.parametrize(("short", "expected"), [(True, 100 / 4), (False, 100)])
def test_the_compiler_overlaps_the_steps_of_a_short_loop(short, expected):
    image = input_of("image", 1024, 100)
    output = total_of(image, image.height(), lambda v: v if short else hl.pow(v, v))
    assert far_waits(demand(output, {}, ROW)) == expected


@pytest.mark.parametrize(("along_rows", "expected"), [(True, 1024 / 8), (False, 1024)])
def test_only_a_load_that_reaches_a_new_sector_goes_far(along_rows, expected):
    image, r = input_of("image", 1024, 1024), hl.RDom([(0, 1024)]).x
    value = image[r, x] if along_rows else image[x, r]
    output = output_of(func_of("out", (x, y), hl.sum(hl.pow(value, value))), 1024, 4)
    counts = demand(output, {}, ROW).counts
    assert counts.l2_waits + counts.dram_waits == pytest.approx(expected)


@pytest.mark.parametrize(("known", "expected"), [(True, 0), (False, 4)])
def test_an_update_of_rows_at_an_unknown_stride_waits_for_each(known, expected):
    out = func_of("out", (x, y), hl.f32(0))
    out[x, y] += input_of("image", 1024, 1024)[x, y]
    if known:
        out.output_buffer().dim(1).set_stride(1024)
    tiles = {("out", 1): splits(WARP, unroll=(1, 4))}
    assert demand(output_of(out, 1024, 1024), {}, tiles).counts.stalls == expected


@pytest.mark.parametrize(("constant", "expected"), [(True, 1), (False, 4)])
def test_unrolling_decides_a_predicate_of_rvars_alone(constant, expected):
    r, total = hl.RDom([(0, 4)]), func_of("total", (x, y), hl.f32(0))
    r.where((r.x if constant else r.x + x) % 3 != 1)
    total[x, y] += input_of("image", 1024, 1028)[x, y + r.x]
    output = output_of(func_of("out", (x, y), total[x, y]), 1024, 1024)
    assert far_waits(demand(output, {}, ROW)) == expected


def sum_to_a_param():
    terms = hl.Param(hl.Int(32), "terms")
    terms.set_estimate(4096)
    return total_of(input_of("image", 1024, 4096), terms)


def in_lanes(graph):
    total = keys_of(graph)["total"]
    merge = splits(unroll=(1, 1, 16))
    plan = Plan(
        factorings=(((int(total), 1), ((Cut("cyclic", LANES),),)),),
        placements=((f"{total}.1.0.in", STORED),),
        stages=(((total, 1), merge), ((keys_of(graph)["out"], 0), WARP)),
    )
    return realize_plan(graph, H100, Options(), plan)


def test_parts_are_merged_unguarded_once_a_param_gives_each_some_work(tmp_path):
    solution, code = kernels_of(sum_to_a_param(), in_lanes, tmp_path)
    assert longest_run_of_loads(code) == 16
    assert far_waits(last_demand(solution)) == LANES / 16


def test_and_are_still_right_where_it_does_not(target):
    pipeline = as_pipeline(sum_to_a_param())
    graph = read(pipeline, device=H100)
    apply_script(in_lanes(graph).script, graph, pipeline)
    programs = Program(pipeline, resolve(target, None)[0]), on_cpu(sum_to_a_param())
    for terms in (1, LANES - 1, LANES, 3 * LANES + 5):
        values = {"image": floats(terms, 40), "terms": terms}
        assert_close(*(p.run(values, [Placed(floats(2, 40))])[0] for p in programs))
