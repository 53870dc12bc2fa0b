"""Tilings that the search must reach, and what it leaves behind."""

import gc
import math
from dataclasses import replace

import halide as hl
import pytest

from autoschedule.frontend.read import as_pipeline, read
from autoschedule.kernel.groups import group_of
from autoschedule.plan.options import Options
from autoschedule.plan.plan import Bind
from autoschedule.rules import sketches
from autoschedule.scheduler import no_collections, solve
from benchmarks.costmodel.plans import pipeline_named
from benchmarks.patterns.parts import func_of, input_of, output_of, over, x, y, z
from tests.support.ptx import H100


def solved(output):
    return solve(read(as_pipeline(output), device=H100), H100, Options())


def test_a_filter_of_a_buffers_size_is_unrolled_at_its_estimate():
    cube, taps = input_of("cube", 132, 132, 132), input_of("taps", 5, 5, 5)
    r = over(taps, 0, 1, 2)
    total = hl.sum(cube[x + r.x, y + r.y, z + r.z] * taps[r.x, r.y, r.z])
    kernel = solved(output_of(func_of("filtered", (x, y, z), total), 128, 128, 128)).kernels[-1]
    assert len(kernel.root.body.levels) <= 1


def test_a_product_of_unknown_size_keeps_several_steps_in_flight():
    kernel = solved(pipeline_named("matmul_dynamic")).kernels[-1]
    assert [serial.batch > 1 for serial in kernel.root.body.levels.values()] == [True]


def test_a_separable_filter_shares_the_loads_of_a_column():
    (kernel,) = solved(pipeline_named("top_hat")).kernels
    assert kernel.nests[0].axes[1].unroll >= 4


def test_a_thread_fills_a_short_dimension_that_shares_its_loads():
    shared = solved(pipeline_named("nl_means")).kernels[0].nests[0]
    assert 7 in [axis.unroll for axis in shared.axes]  # The shifts all compare the same pixel.


def test_the_collector_is_left_as_it_was():
    gc.freeze()
    try:
        frozen = gc.get_freeze_count()
        with no_collections():
            assert not gc.isenabled()
        assert gc.isenabled()
        assert frozen / 2 < gc.get_freeze_count() <= frozen
    finally:
        gc.unfreeze()
    with no_collections():
        pass
    assert gc.get_freeze_count() == 0


def test_a_few_long_scans_are_spread_over_the_multiprocessors():
    rows = input_of("rows", 16384, 256)
    r, sums = hl.RDom([(1, 16383)]).x, func_of("sums", (x, y), rows[x, y])
    sums[r, y] += sums[r - 1, y]
    assert solved(output_of(sums, 16384, 256)).kernels[-1].blocks > H100.multiprocessors / 2


def short_scan():
    rows = input_of("rows", 16, 2**20)
    r, sums = hl.RDom([(1, 15)]).x, func_of("sums", (x, y), rows[x, y])
    sums[r, y] += sums[r - 1, y]
    return output_of(func_of("copy", (x, y), sums[x, y]), 16, 2**20)


@pytest.mark.parametrize("name", ["short_scan", "iir_blur", "conv_layer", "equalize", "softmax"])
def test_sketches_fit_a_device_of_small_blocks(name):
    draft = solved(short_scan() if name == "short_scan" else pipeline_named(name)).draft
    for root in draft.roots():
        group = group_of(draft.dag, draft.placements, root)
        for sketch in sketches(draft, group, replace(H100, max_threads=32)):
            for plan in sketch.values():
                threads = math.prod(size for _, size, bind in plan.splits if bind is Bind.THREAD)
                assert max(threads, plan.team) <= 32
