"""What the model takes for granted about the PTX that Halide makes."""

import random
from dataclasses import replace

import halide as hl
import pytest

from autoschedule.cost.features import features_of
from autoschedule.cost.registers import accumulated_words
from autoschedule.errors import ScheduleError
from autoschedule.frontend.read import as_pipeline, read
from autoschedule.kernel.tree import OUTSIDE
from autoschedule.plan.options import Options
from autoschedule.plan.plan import FUSED, SHARED, STORED, Cut, Plan
from autoschedule.scheduler import realize_plan, solve
from autoschedule.search.sampling import random_plan
from benchmarks.costmodel.plans import pipeline_named
from pipelines import blur, dot, harris
from tests.support.oracle import estimated, image_param
from tests.support.placed import splits
from tests.support.ptx import H100, kernels_of, keys_of


@pytest.mark.parametrize(("registers", "loads"), [(False, 36), (True, 18)])
def test_unrolled_rows_share_their_loads_only_in_registers(registers, loads, tmp_path):
    tile = splits(threads=(32, 4), unroll=(1, 4), cached=None if registers else frozenset())

    def choose(graph):
        plan = Plan(stages=(((str(len(graph.funcs) - 1), 0), tile),))
        return realize_plan(graph, H100, Options(), plan)

    solution, code = kernels_of(blur.build(), choose, tmp_path)
    assert max(kernel.count("ld.global") for kernel in code) == loads
    assert features_of(solution.draft.dag, *solution.kernels, H100).counts.loads == 4 * loads


@pytest.mark.parametrize("seed", range(4))
def test_a_sum_of_unknown_length_compiles_under_any_plan(seed, tmp_path):
    def choose(graph):
        plan = random_plan(graph, H100, Options(), random.Random(seed))
        return realize_plan(graph, H100, Options(), plan)

    solution, code = kernels_of(dot.build(), choose, tmp_path)
    assert len(code) >= len(solution.kernels)
    assert all(held.lanes == 1 for k in solution.kernels for n in k.nests for held in n.body.arrays)


def test_what_threads_hold_in_a_shared_stage_stays_out_of_device_memory(tmp_path):
    def choose(graph):
        keys = keys_of(graph)
        root = splits(threads=(124, 1), unroll=(1, 4), serial=(2, 1))
        held = splits(unroll=(2, 3), cached=None)
        places = ((keys["gray"], STORED), (keys["dy"], SHARED))
        tiles = (((keys["dy"], 0), held), ((keys["harris"], 0), root))
        return realize_plan(graph, H100, Options(), Plan(placements=places, stages=tiles))

    solution, code = kernels_of(harris.build(), choose, tmp_path)
    assert solution.kernels[-1].nests[0].body.arrays
    assert max(kernel.count("st.global") for kernel in code) == 8


def test_a_sum_in_shared_memory_of_shared_values_is_stored_at_every_step(tmp_path):
    image, r = image_param("image", 1031, 1024), hl.RDom([(0, 8)])
    (x, y), (squares, total, out) = hl.vars("x y"), hl.funcs("squares total out")
    squares[x, y] = image[x, y] * image[x, y]
    total[x, y] = hl.f32(0)
    total[x, y] += squares[x + r.x, y]
    out[x, y] = total[x, y] + 1

    def choose(graph):
        keys = keys_of(graph)
        root = splits(threads=(32, 2))
        places = ((keys["squares"], SHARED), (keys["total"], SHARED))
        plan = Plan(placements=places, stages=(((keys["out"], 0), root),))
        return realize_plan(graph, H100, Options(), plan)

    solution, code = kernels_of(estimated(out, 1024, 1024), choose, tmp_path)
    counts = features_of(solution.draft.dag, *solution.kernels, H100).counts
    assert min(kernel.count("st.shared") for kernel in code) >= 8
    assert counts.shared_passes >= 2 * 2 * 8  # two warps load and store


def test_a_thread_may_hold_a_func_of_which_odd_points_need_more(tmp_path):
    image = hl.BoundaryConditions.repeat_edge(image_param("image", 512, 512))
    (x, y), (coarse, wide, fine, out) = hl.vars("x y"), hl.funcs("coarse wide fine out")
    coarse[x, y] = image[x, y] * image[x + 1, y]
    wide[x, y] = coarse[x / 2, y] + coarse[(x + 1) / 2, y]
    fine[x, y] = wide[x, y / 2] + wide[x, (y + 1) / 2]
    out[x, y] = fine[x / 2, y / 2] + fine[(x + 1) / 2, (y + 1) / 2]

    def choose(graph):
        keys = keys_of(graph)
        root = splits(threads=(64, 4), unroll=(1, 4), aligned=(True, True))
        held = splits(unroll=(4, 1), cached=None)
        places = ((keys["wide"], SHARED), (keys["fine"], STORED))
        tiles = (((keys["wide"], 0), held), ((keys["fine"], 0), root))
        return realize_plan(graph, H100, Options(), Plan(placements=places, stages=tiles))

    solution, code = kernels_of(estimated(out, 2000, 2000), choose, tmp_path)
    assert [held.resampled for held in solution.kernels[0].nests[0].body.arrays] == [(0,)]
    assert any("st.shared" in kernel for kernel in code)


def test_channels_that_are_divided_by_the_last_one_are_not_held_together(tmp_path):
    image = image_param("image", 512, 514, 4)
    (x, y, c), (weighted, out) = hl.vars("x y c"), hl.funcs("weighted out")
    weighted[x, y, c] = image[x, y, c] * image[x, y, 3]
    column = [weighted[x, y + tap, c] / weighted[x, y + tap, 3] for tap in range(3)]
    out[x, y, c] = sum(column)

    def choose(graph):
        keys = keys_of(graph)
        root = splits(threads=(32, 4, 1), unroll=(1, 4, 3), cached=None)
        tiles = (((keys["out"], 0), root.align(2)),)
        plan = Plan(placements=((keys["weighted"], STORED),), stages=tiles)
        return realize_plan(graph, H100, Options(), plan)

    solution, code = kernels_of(estimated(out, 512, 512, 3), choose, tmp_path)
    assert not solution.kernels[-1].root.body.arrays
    assert max(kernel.count("st.global") for kernel in code) == 12


def test_a_scatter_that_ends_early_holds_no_reduction_across_its_steps(tmp_path, monkeypatch):
    """A histogram of sums over a window, whose length is a Param."""
    monkeypatch.setattr("autoschedule.search.planner._EFFORT", 0)  # a longer search stores the sums

    def choose(graph):
        solution = solve(graph, H100, Options())
        tiles = [
            (key, splits(tile, unroll=(1, 4)) if tile.atomic else tile)
            for key, tile in solution.plan.stages
        ]
        with pytest.raises(ScheduleError, match="at too many points"):
            realize_plan(graph, H100, Options(), replace(solution.plan, stages=tuple(tiles)))
        return solution

    _, code = kernels_of(pipeline_named("random/1026"), choose, tmp_path)
    assert any("atom.shared" in kernel for kernel in code)


def test_a_stored_func_of_constant_size_holds_a_constant_amount(tmp_path):
    """Its 8,194 points are whole pairs, but not whole blocks of them."""

    def choose(graph):
        window = next(n for n, func in enumerate(graph.funcs) if len(func.stages) > 1)
        pairs = splits(threads=(128, 1), unroll=(2, 1))
        key = f"{window}.in"
        plan = Plan(placements=((key, STORED),), stages=(((key, 0), pairs),))
        return realize_plan(graph, H100, Options(), plan)

    solution, code = kernels_of(pipeline_named("random/1032"), choose, tmp_path)
    assert accumulated_words(solution.draft.dag, solution.kernels[0].arrays) == 4
    assert ".local" not in code[0]


def check_staged_transpose(kind, value, unroll, aborts, folder):
    """A Plan that would abort LLVM must be refused, and any other must compile as planned."""
    image, (x, y) = image_param("image", 1024, 1024, type_=kind), hl.vars("x y")
    out = hl.Func("out")
    out[x, y] = value(image[y, x])
    tile = splits(threads=(8, 8), unroll=unroll, cached=None)

    def choose(graph):
        plan = Plan(placements=(("1", SHARED),), stages=((("2", 0), tile),))
        return realize_plan(graph, H100, Options(), plan)

    if aborts:
        with pytest.raises(ScheduleError, match="shuffle bytes"):
            kernels_of(estimated(out, 1024, 1024), choose, folder)
    else:
        assert "ld.shared" in "".join(kernels_of(estimated(out, 1024, 1024), choose, folder)[1])


@pytest.mark.parametrize("kind", [hl.UInt(8), hl.UInt(16)])
@pytest.mark.parametrize("unroll", [(4, 2), (2, 4), (4, 4), (8, 8)])
@pytest.mark.parametrize("added", [0, 1])
def test_no_thread_transposes_words_of_bytes(kind, unroll, added, tmp_path):
    aborts = kind.bits() == 8 and min(unroll) >= 4 and not added
    check_staged_transpose(kind, lambda v: v + 1 if added else v, unroll, aborts, tmp_path)


@pytest.mark.parametrize(
    ("kind", "value", "aborts"),
    [
        (hl.Bool(), hl.u16, True),
        (hl.Bool(), lambda v: hl.u16(hl.u32(v)), True),
        (hl.Bool(), lambda v: hl.u8(hl.u8(v) > 0), True),
        (hl.Bool(), hl.i32, False),
        (hl.UInt(8), lambda v: ~v, True),
        (hl.UInt(8), lambda v: v % 4, True),
        (hl.Int(8), lambda v: hl.u16(v & 1), True),
        (hl.UInt(8), hl.u16, False),
        (hl.UInt(8), lambda v: hl.f32(v & 1), False),
    ],
)
def test_nor_does_one_transpose_some_of_their_bits(kind, value, aborts, tmp_path):
    check_staged_transpose(kind, value, (4, 4), aborts, tmp_path)


@pytest.mark.parametrize(
    ("kind", "bits", "stored"),
    [
        (hl.UInt(8), lambda v, r: (v >> 7) << r, hl.u8),
        (hl.UInt(8), lambda v, r: (v >> 7) << r, hl.u16),
        (hl.UInt(8), lambda v, _: v % 4, hl.u8),
        (hl.Bool(), lambda v, _: hl.u8(v), hl.u8),
    ],
)
@pytest.mark.parametrize("unroll", [2, 4])
def test_no_thread_packs_bits_into_a_whole_word(kind, bits, stored, unroll, tmp_path):
    """LLVM would abort on that too."""
    mask, (x, y) = image_param("mask", 8192, 1024, type_=kind), hl.vars("x y")
    out, r = hl.Func("out"), hl.RDom([(0, 8)]).x
    out[x, y] = stored(hl.sum(bits(mask[8 * x + r, y], hl.u8(r))))
    tile = splits(threads=(64, 2), unroll=(unroll, 2))

    def choose(graph):
        plan = Plan(stages=(((keys_of(graph)["out"], 0), tile),))
        return realize_plan(graph, H100, Options(), plan)

    if unroll == 4:
        with pytest.raises(ScheduleError, match="shuffle bytes"):
            kernels_of(estimated(out, 1024, 1024), choose, tmp_path)
    else:
        assert "st.global" in "".join(kernels_of(estimated(out, 1024, 1024), choose, tmp_path)[1])


@pytest.mark.parametrize(("spacing", "unroll"), [(1, (4, 4)), (3, (1, 4)), (3, (4, 4))])
def test_spaced_taps_meet_a_boundary_only_in_plain_rows(spacing, unroll):
    """Halide could otherwise take many minutes over the input's bounds."""
    image = hl.BoundaryConditions.repeat_edge(image_param("image", 1024, 1024))
    (x, y), out = hl.vars("x y"), hl.Func("out")
    out[x, y] = sum(image[x + spacing * tap, y] for tap in range(9))
    graph = read(estimated(out, 1024, 1024), device=H100)
    tile = splits(threads=(32, 4), unroll=unroll)
    plan = Plan(stages=(((keys_of(graph)["out"], 0), tile),))
    if spacing > 1 and unroll[0] > 1:
        with pytest.raises(ScheduleError, match="bounds would be too involved"):
            realize_plan(graph, H100, Options(), plan)
    else:
        assert realize_plan(graph, H100, Options(), plan).kernels[0].axes[0].unroll == unroll[0]


def test_dilated_taps_are_counted_whichever_factor_comes_first(tmp_path):
    for step in (lambda r: 4 * r, lambda r: r * 4):
        signal, x, out, r = image_param("signal", 4104), hl.Var("x"), hl.Func(), hl.RDom([(0, 3)])
        out[x] = hl.sum(signal[x + step(r.x)])
        solution, (code,) = kernels_of(
            estimated(out, 4096), lambda g: realize_plan(g, H100, Options(), Plan()), tmp_path
        )
        (site,) = solution.kernels[0].root.body.loads
        assert site.points == code.count("ld.global") == 3


def sum_of_rows(edges, place, estimate, unroll):
    """Its Solution, and the verbs that its update is given."""
    image, (x, y), out = image_param("image", 64, 64), hl.vars("x y"), hl.Func("out")
    source = getattr(hl.BoundaryConditions, edges)(image) if edges else image
    rows = hl.Param(hl.Int(32), "rows")
    rows.set_estimate(estimate)
    out[x, y] = hl.sum(source[x, y + hl.RDom([(0, rows)]).x])
    graph = read(as_pipeline(estimated(out, 8, 8)), device=H100)
    (total,) = (str(n) for n, func in enumerate(graph.funcs) if len(func.stages) > 1)
    tile = splits(unroll=(1, 1, unroll))
    plan = Plan(placements=((total, place),), stages=(((total, 1), tile),))
    solution = realize_plan(graph, H100, Options(), plan)
    return solution, {d.verb for section in solution.script for d in section.directives if d.stage}


@pytest.mark.parametrize(
    "edges", [None, "repeat_edge", "repeat_image", "mirror_image", "mirror_interior"]
)
@pytest.mark.parametrize("place", [FUSED, STORED])
def test_a_guarded_loop_is_partitioned_only_without_boundary_conditions(edges, place):
    _, verbs = sum_of_rows(edges, place, estimate=5, unroll=2)
    assert "unroll" in verbs
    assert ("partition" in verbs or "never_partition_all" not in verbs) == (edges is None)


def test_nor_is_one_that_is_unrolled_whole_at_its_estimate():
    solution, verbs = sum_of_rows("repeat_edge", FUSED, estimate=3, unroll=3)
    assert not solution.kernels[-1].root.body.levels
    assert "never_partition_all" in verbs


def test_a_shared_stage_that_holds_a_diagonal_compiles(tmp_path):
    def choose(graph):
        keys = keys_of(graph)
        root = splits(threads=(64, 4))
        piece = splits(unroll=(2, 4, 2), cached=None)
        right, tall = keys["repeat_edge_2"], f"{keys['sum']}.in"
        places = ((right, SHARED), (tall, SHARED))
        tiles = (((tall, 0), piece), ((keys["least"], 0), root))
        return realize_plan(graph, H100, Options(), Plan(placements=places, stages=tiles))

    solution, code = kernels_of(pipeline_named("block_match"), choose, tmp_path)
    nest = solution.kernels[0].nests[1]
    assert code
    assert nest.rounds > 1
    assert any(held.diagonal for held in nest.body.arrays)


def test_a_merge_that_ends_early_holds_no_parts_across_its_steps(tmp_path):
    image = image_param("image", 217, 64)
    r, total = hl.RDom([(0, image.width()), (0, image.height())]), hl.Func("total")
    total[()] += image[r.x, r.y]
    cuts = (Cut("cyclic", 217), Cut("cyclic", 37)), (Cut("cyclic", 128), Cut()), (Cut("cyclic", 2),)

    def choose(graph):
        key = keys_of(graph)["total"]
        plan = Plan(
            factorings=(((int(key), 1), cuts),),
            placements=tuple((f"{key}.1.{level}.in", STORED) for level in range(3)),
            stages=(
                ((f"{key}.1.2", 1), splits(unroll=(1, 4))),
                ((f"{key}.1.2.in", 0), splits(unroll=(2,), cached=None)),
            ),
        )
        return realize_plan(graph, H100, Options(), plan)

    solution, _ = kernels_of(total, choose, tmp_path)
    assert [held.level for held in solution.kernels[2].root.body.arrays] == [OUTSIDE]
