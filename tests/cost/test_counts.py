"""The model's counts of one block's work, against the PTX or against counting by hand."""

import halide as hl
import pytest

from autoschedule.frontend.read import as_pipeline, read
from autoschedule.plan.plan import SHARED
from benchmarks.patterns.parts import c, func_of, input_of, output_of, x, y
from tests.support.placed import ROW, WARP, chooser, demand, far_waits, last_demand, splits
from tests.support.ptx import H100, kernels_of


def counted(output, places, tiles, instruction, path):
    """The Features, and how often the fast path's kernel has the instruction."""
    solution, code = kernels_of(output, chooser(places, tiles), path)
    return last_demand(solution), max(kernel.count(instruction) for kernel in code)


def test_a_star_leaves_out_the_corners_of_its_box(tmp_path):
    image = input_of("image", 1026, 1026)
    image.dim(1).set_stride(1026)
    star = sum(image[x + i, y + j] for i, j in ((1, 0), (0, 1), (1, 1), (2, 1), (1, 2)))
    output = output_of(func_of("out", (x, y), star), 1024, 1024)
    tiles = {("out", 0): splits(WARP, unroll=(1, 8))}
    found, loads = counted(output, {}, tiles, "ld.global", tmp_path)
    assert found.counts.loads == pytest.approx(loads) == 3 * 8 + 2


def test_clamped_rows_are_loaded_once(tmp_path):
    image = hl.BoundaryConditions.repeat_edge(input_of("image", 64, 64))
    column = sum(image[x, y + j] for j in range(5))
    output = output_of(func_of("out", (x, y), column), 64, 64)
    tiles = {("out", 0): splits(WARP, unroll=(1, 8))}
    found, loads = counted(output, {}, tiles, "ld.global", tmp_path)
    assert found.counts.loads == loads == 8 + 4


def two_shared_stages(path, **flags):
    """The second fills a column of four points a thread, from five taps of the first."""
    first = func_of("first", (x, y), hl.exp(input_of("image", 1025, 1028)[x, y]))
    second = func_of("second", (x, y), sum(first[x, y + j] for j in range(5)))
    output = output_of(func_of("out", (x, y), second[x, y] * second[x + 1, y]), 1024, 1024)
    places = {"first": SHARED, "second": SHARED}
    tiles = {("second", 0): splits(unroll=(1, 4), **flags)}
    tiles["out", 0] = splits(WARP, threads=(31, 4))
    return counted(output, places, tiles, "ld.shared", path)


def test_a_store_to_shared_memory_makes_the_next_point_load_again(tmp_path):
    found, loads = two_shared_stages(tmp_path)
    assert loads == 4 * 5 + 2
    assert found.counts.shared_passes == 8 + (4 * 5 + 4) + 2 * 4 * 2  # Rows of 31 conflict.


def test_each_index_that_is_scaled_by_a_loaded_value_is_another(tmp_path):
    table, turn = input_of("table", 4096), input_of("turn", 2, 180)
    index = hl.clamp(hl.i32(x * turn[0, c] + y * turn[1, c]), 0, 4095)
    output = output_of(func_of("out", (x, y, c), table[index]), 1024, 1024, 180)
    tiles = {("out", 0): splits(threads=(32, 1, 1), unroll=(2, 4, 1))}
    found, loads = counted(output, {}, tiles, "ld.global", tmp_path)
    assert found.counts.loads == loads == 2 * 4 + 2


def test_a_recurrence_works_at_every_step():
    def arithmetic(steps):
        state = func_of("state", (x, y), input_of("seeds", 1024, 1024)[x, y])
        state[x, y] = hl.tanh(state[x, y]) + hl.f32(hl.RDom([(0, steps)]).x)
        tiles = {("state", 1): splits(threads=(32, 1, 1))}
        return demand(output_of(state, 1024, 1024), {}, tiles).counts.arithmetic

    assert arithmetic(200) == 2 * arithmetic(100)


def test_a_block_fetches_only_the_rows_that_it_looks_up():
    table, tokens = input_of("table", 32, 65536), input_of("tokens", 4096, kind=hl.UInt(16))
    output = output_of(func_of("out", (x, y), table[x, hl.i32(tokens[y])]), 32, 4096)
    found = demand(output, {}, {("out", 0): splits(WARP, threads=(32, 4))})
    assert 4 * 128 <= found.footprint < 6 * 128


@pytest.mark.parametrize("places", [2, 4, 16, 64])
def test_a_block_fetches_every_row_that_a_loaded_offset_can_reach(places):
    image, offsets = input_of("image", 1024, 1088), input_of("by", 1024, 1024, kind=hl.UInt(8))
    moved = func_of("out", (x, y), image[x, y + hl.i32(offsets[x, y] / (256 // places))])
    tiles = {("out", 0): splits(WARP, threads=(32, 4), unroll=(1, 8))}
    found = demand(output_of(moved, 1024, 1024), {}, tiles)
    assert found.counts.displaced == pytest.approx((32 + places - 1) * 128, rel=0.15)


def test_a_scattered_load_asks_for_more_runs_than_a_dense_one():
    def requests(*at):
        output = output_of(func_of("out", (x, y), input_of("image", 4096, 4096)[at]), 4096, 4096)
        return demand(output, {}, {("out", 0): WARP}).requests

    assert (requests(x, y), requests(y, x)) == pytest.approx((1, 32), rel=0.01)


def test_points_behind_a_guard_that_fails_cost_nothing():
    image = input_of("image", 1024, 1024, 3)
    output = output_of(func_of("out", (x, y, c), image[x, y, c]), 1024, 1024, 3)
    tile = splits(threads=(32, 1, 1), unroll=(1, 1, 8))
    assert demand(output, {}, {("out", 0): tile}).counts.stores == 3


def test_a_piece_that_loads_first_reads_each_shared_value_once(tmp_path):
    found, loads = two_shared_stages(tmp_path, cached=None)
    assert loads == (4 + 4) + 2
    assert found.counts.shared_passes == 8 + (8 + 4) + 2 * 4 * 2


def test_a_scan_in_shared_memory_waits_at_every_step_unless_it_is_unrolled():
    def waits(steps):
        sums, r = func_of("sums", (x, y), input_of("rows", 257, 4096)[x, y]), hl.RDom([(1, 256)]).x
        sums[r, y] += sums[r - 1, y]
        output = output_of(func_of("out", (x, y), sums[x, y] * 2), 257, 4096).bound(x, 0, 257)
        tiles = {("sums", 1): splits(unroll=(1, steps))}
        tiles["out", 0] = splits(WARP, whole=(True, False))
        return demand(output, {"sums": SHARED}, tiles).counts.shared_waits

    assert waits(1) - waits(16) == 256 - 16


@pytest.mark.parametrize(
    ("known", "rounds", "expected"), [(False, 2, 16), (False, 1, 0), (True, 2, 0)]
)
def test_offsets_at_an_unknown_stride_are_kept_for_a_threads_next_piece(known, rounds, expected):
    planes, total = input_of("planes", 256, 256, 64), func_of("total", (x, y), hl.f32(0))
    if known:
        planes.dim(2).set_stride(256 * 256)
    total[x, y] += planes[x, y, hl.RDom([(0, planes.channels())]).x]
    output = output_of(func_of("out", (x, y), total[x, y]), 256, 256)
    tiles = {("total", 1): splits(unroll=(1, 1, 16))}
    tiles["out", 0] = splits(WARP, serial=(rounds, 1))
    assert demand(output, {}, tiles).pressures[0].offsets == expected


@pytest.mark.parametrize(("known", "expected"), [(True, 1), (False, 4)])
def test_guarded_steps_of_a_thread_wait_one_after_another(known, expected):
    out = func_of("out", (x, y), input_of("image", 1000, 1024)[x, y])
    out[x, y] += 1
    if known:
        out.bound(x, 0, 1024)
    tiles = {("out", 1): splits(WARP, serial=(4, 1))}
    assert far_waits(demand(output_of(out, 1024 if known else 1000, 1024), {}, tiles)) == expected


@pytest.mark.parametrize(("by_row", "expected"), [(False, 1), (True, 4)])
def test_unrolled_points_share_a_predicate_that_is_the_same_for_them(by_row, expected):
    image = hl.BoundaryConditions.repeat_edge(input_of("image", 1024, 1024))
    r, total = hl.RDom([(0, 100)]), func_of("total", (x, y), hl.f32(0))
    r.where((r.x + y if by_row else r.x) % 3 != 0)
    total[x, y] += image[x + r.x, y]
    output = output_of(func_of("out", (x, y), total[x, y]), 1024, 1024)
    found = demand(output, {}, {("out", 0): splits(WARP, unroll=(1, 4))})
    assert far_waits(found) == pytest.approx(100 * expected)


def test_a_scan_in_device_memory_waits_at_every_step():
    sums, r = func_of("sums", (x, y), input_of("rows", 257, 4096)[x, y]), hl.RDom([(1, 256)]).x
    sums[r, y] += sums[r - 1, y]
    assert far_waits(demand(output_of(sums, 257, 4096), {}, {("sums", 1): WARP})) == 256


def test_too_many_addresses_at_an_unknown_stride_keep_a_loops_loads_apart():
    def waits(steps):
        planes, total = input_of("planes", 256, 256, 96), func_of("total", (x, y), hl.f32(0))
        total[x, y] += planes[x, y, hl.RDom([(0, planes.channels())]).x]
        output = output_of(func_of("out", (x, y), total[x, y]), 256, 256)
        tiles = {("total", 1): splits(unroll=(1, 1, steps)), ("out", 0): WARP}
        counts = demand(output, {}, tiles).counts
        return counts.l2_waits + counts.dram_waits

    assert (waits(16), waits(32)) == pytest.approx((96 / 16, 96 / 3))


def test_taps_that_are_clamped_apart_share_one_footprint():
    def footprint(taps):
        image = input_of("image", 1024, 1024)
        total = sum(image[hl.clamp(x + tap, 0, 1023), y] for tap in range(taps))
        return demand(output_of(func_of("out", (x, y), total), 1024, 1024), {}, ROW).footprint

    assert footprint(4) == footprint(1) > 0


@pytest.mark.parametrize(("width", "skewed"), [(1024, 0), (1026, 1), (1032, 0)])
def test_rows_that_start_within_a_sector_are_skewed(width, skewed):
    copy = func_of("out", (x, y), input_of("image", width, 64)[x, y])
    found = demand(output_of(copy, width, 64), {}, ROW).counts
    assert found.skewed_loads == skewed * found.loads


@pytest.mark.parametrize(("kind", "narrow"), [(hl.UInt(16), 1), (hl.UInt(32), 0)])
def test_a_store_of_less_than_a_word_is_narrow(kind, narrow):
    found = demand(
        output_of(func_of("out", (x, y), hl.cast(kind, x + y)), 1024, 64), {}, ROW
    ).counts
    assert found.narrow_sectors == narrow * found.store_sectors


@pytest.mark.parametrize(("values", "merged"), [(1, 3 / 4), (2, 0)])
def test_a_tuples_stores_come_between_each_others(values, merged):
    output = output_of(func_of("out", (x, y), hl.Tuple([x + y] * values)), 1024, 64)
    found = demand(output, {}, {("out", 0): splits(WARP, unroll=(4, 1))}).counts
    assert found.merging_sectors == merged * found.store_sectors


def test_every_thread_clamps_however_far_from_the_edge_it_is(tmp_path):
    image = hl.BoundaryConditions.repeat_edge(input_of("image", 4096, 4096))
    output = output_of(func_of("out", (x, y), sum(image[x + i, y] for i in range(5))), 4096, 4096)
    found, loads = counted(output, {}, ROW, "ld.global", tmp_path)
    assert loads == 5  # a second copy for the interior would make it ten
    assert found.counts.addresses == 5 + 1


@pytest.mark.parametrize(("threads", "rows"), [((32, 1), 1), ((8, 4), 4)])
def test_lanes_that_load_the_same_index_gather_from_the_same_row(threads, rows):
    picks, table = input_of("picks", 1024, kind=hl.UInt(8)), input_of("table", 1024, 256)
    output = output_of(func_of("out", (x, y), table[x, picks[y]]), 1024, 1024)
    found = demand(output, {}, {("out", 0): splits(WARP, threads=threads)})
    assert found.counts.extra_lines == rows - 1


def test_an_input_is_as_wide_as_what_is_read_of_it():
    image = input_of("image", 1024, 64)
    output = output_of(func_of("out", (x, y), image[x, y] + image[x + 3, y]), 1024, 64)
    solution = chooser({}, ROW)(read(as_pipeline(output), device=H100))
    assert {each.layout.strides for each in solution.kernels[0].buffers.values()} == {
        (1, 1024),
        (1, 1027),
    }


@pytest.mark.parametrize(("shares_the_first", "live"), [(False, 2 * 4), (True, 3 * 4)])
def test_an_array_leaves_its_registers_after_its_last_reader(shares_the_first, live):
    sums, r = [input_of("image", 1024, 1024)], hl.RDom([(0, 2)]).x
    for _ in range(3):
        sums.append(func_of("total", (x, y), hl.f32(0)))
        sums[-1][x, y] += sums[-2][x, y] * r
    out = func_of("out", (x, y), sums[-1][x, y] + (sums[1][x, y] if shares_the_first else 0))
    found = demand(output_of(out, 1024, 1024), {}, {("out", 0): splits(WARP, unroll=(1, 4))})
    assert found.pressures[0].live == live
