"""Groupings that no move of one Func leads to."""

import halide as hl
import numpy as np
import pytest

from autoschedule import rules
from autoschedule.analysis.dag import StageDag
from autoschedule.analysis.inference import Analysis
from autoschedule.errors import ScheduleError
from autoschedule.frontend.read import as_pipeline, read
from autoschedule.kernel.draft import Draft, Move
from autoschedule.plan.options import Options
from autoschedule.plan.plan import SHARED
from autoschedule.scheduler import realize, solve
from autoschedule.search import planner
from autoschedule.search.descent import Tiler
from autoschedule.search.grouping import Grouping
from benchmarks.costmodel.plans import pipeline_named
from benchmarks.patterns.parts import func_of, input_of, output_of, x, y
from tests.support.oracle import Checked, integers
from tests.support.ptx import H100
from tests.support.sampling import sampled


def solved(output):
    return solve(read(as_pipeline(output), device=H100), H100, Options())


def sorted_window(side, *, named):
    """An odd-even transposition sort, with or without a Func for each comparison."""
    image = input_of("image", 1920 + side, 1080 + side, kind=hl.UInt(8))
    values = [image[x + i, y + j] for i in range(side) for j in range(side)]
    for turn in range(len(values)):
        for n in range(turn % 2, len(values) - 1, 2):
            pair = [pick(values[n], values[n + 1]) for pick in (hl.min, hl.max)]
            values[n : n + 2] = [func_of("step", (x, y), v)[x, y] if named else v for v in pair]
    return values


def median(side, *, named=True):
    values = sorted_window(side, named=named)
    return output_of(func_of("median", (x, y), values[len(values) // 2]), 1920, 1080)


@pytest.mark.parametrize("side", sampled([3, 5], [3]))
def test_a_sorting_network_is_one_kernel_however_it_is_named(side):
    named, plain = solved(median(side)), solved(median(side, named=False))
    assert len(named.kernels) == 1
    assert named.predicted_us < 1.3 * plain.predicted_us


@pytest.mark.thorough
def test_a_sorting_network_of_funcs_sorts(target):
    checked = Checked(lambda: median(4), target)
    checked.check((37, 70), image=integers(256, 41, 74, dtype=np.uint8))


@pytest.mark.thorough
def test_a_network_that_feeds_two_stencils_is_not_taken_apart():
    values = sorted_window(4, named=True)
    low, high = (func_of("quartile", (x, y), values[n]) for n in (4, 11))
    spread = high[x, y] + high[x + 3, y] - low[x, y] - low[x, y + 3]
    assert len(solved(output_of(func_of("spread", (x, y), spread), 1900, 1000)).kernels) <= 3


def test_a_chain_too_deep_for_halide_to_inline_is_cut():
    last = input_of("image", 512, 512)
    for step in range(400):
        last = func_of("step", (x, y), hl.sqrt(last[x, y] + step))
    assert 1 < len(solved(output_of(last, 512, 512)).kernels) < 10


def diamond():
    """A costly Func with two costly readers, which meet again."""
    edged = hl.BoundaryConditions.repeat_edge(input_of("image", 4096, 4096))
    base = func_of("base", (x, y), hl.exp(hl.sin(edged[x, y]) + hl.cos(edged[x + 1, y])))
    across = func_of("across", (x, y), hl.exp(hl.sin(base[x - 1, y] + base[x + 1, y])))
    down = func_of("down", (x, y), hl.exp(hl.cos(base[x, y - 1] + base[x, y + 1])))
    taps = [(-1, -1), (1, -1), (-1, 1), (1, 1)]
    both = sum(across[x + i, y + j] * down[x + i, y + j] for i, j in taps)
    return output_of(func_of("both", (x, y), both), 4096, 4096)


def test_one_move_joins_a_diamond_that_no_move_of_its_top_can():
    dag = StageDag(Analysis(read(as_pipeline(diamond()), device=H100)), Options(), {})
    apart = Draft(dag, next(rules.starts(dag)))
    (base,) = (node for node in dag.nodes if node.func.label == "base")
    with pytest.raises(ScheduleError, match="another kernel reads"):
        realize(apart.edited(Move(((base.index, SHARED),))), H100)
    joined = apart.edited(next(rules.region_moves(apart, base)))
    (root,) = joined.roots()
    assert len(Tiler(dag, H100).sketched(joined, root).kernel.shared) == 3


def test_moves_of_regions_find_quicker_plans(monkeypatch):
    name = "attend_to_places"
    free = solved(pipeline_named(name)).predicted_us
    monkeypatch.setattr(rules, "region_moves", lambda *_: ())
    assert free < 0.9 * solved(pipeline_named(name)).predicted_us


@pytest.mark.parametrize("name", ["camera", "deconvolve", "block_match"])
def test_the_second_look_finds_what_the_sketches_hide(name, monkeypatch):
    thorough = solved(pipeline_named(name)).predicted_us
    monkeypatch.setattr(planner, "_EFFORT", 0)
    assert thorough < 0.9 * solved(pipeline_named(name)).predicted_us


@pytest.mark.parametrize("name", ["harris", "unsharp", "blur", "wavelet"])
def test_no_plain_start_beats_the_search(name):
    best = solved(pipeline_named(name))
    dag = StageDag(Analysis(read(pipeline_named(name), device=H100)), Options(), {})
    starts = [Grouping(dag, H100).restarted(places, 1e9) for places in [*rules.starts(dag)][1:]]
    assert any(starts)
    assert all(best.predicted_us <= start.objective for start in starts if start)
