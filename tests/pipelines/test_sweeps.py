"""Updates that take a launch for each step of an outer RVar, and scans along an output."""

import itertools
import random
import re

import halide as hl
import pytest

import autoschedule
from autoschedule.analysis.dag import StageDag
from autoschedule.analysis.inference import Analysis
from autoschedule.analysis.wavefronts import wavefront_of
from autoschedule.frontend.read import as_pipeline, read
from autoschedule.plan.options import Options
from fuzz.dry_run import DryProgram
from fuzz.program import Placed
from tests.support.kept import compile_headers
from tests.support.oracle import Checked, estimated, floats, image_param, integers
from tests.support.ptx import H100, ptx_of
from tests.support.rewritable import edit_distance
from tests.support.rewritten import for_cuda

x, y, z, t = hl.vars("x y z t")


def seam_costs():
    energy = image_param("energy", 1920, 1080, type_=hl.Int(32))
    r, cost = hl.RDom([(0, energy.width()), (1, energy.height() - 1)], "r"), hl.Func("cost")
    cost[x, y] = energy[x, y]
    above = (cost[hl.clamp(r.x + i, 0, energy.width() - 1), r.y - 1] for i in (-1, 0, 1))
    cost[r.x, r.y] += hl.min(*above)
    return estimated(cost, 1920, 1080)


def heat():
    """Two planes take turns."""
    start, field, result = image_param("start", 1024, 1024), hl.Func("field"), hl.Func("result")
    r = hl.RDom([(1, start.width() - 2), (1, start.height() - 2), (0, 6)], "r")
    field[x, y, t] = start[x, y]
    near = [(r.x - 1, r.y), (r.x + 1, r.y), (r.x, r.y - 1), (r.x, r.y + 1)]
    field[r.x, r.y, (r.z + 1) % 2] = sum(field[i, j, r.z % 2] for i, j in near) / 4
    result[x, y] = field[x, y, 0]
    return estimated(result, 1024, 1024)


def doubling():
    """The maximum of 16 rows, in four steps."""
    image, peak, result = image_param("image", 512, 1024, 3), hl.Func("peak"), hl.Func("result")
    r = hl.RDom([(0, image.height()), (1, 4)], "r")
    peak[x, y, z, t] = hl.BoundaryConditions.repeat_edge(image)[x, y, z]
    further = r.x + hl.clamp(1 << (r.y - 1), 0, 8)
    peak[x, r.x, z, r.y] = hl.max(peak[x, r.x, z, r.y - 1], peak[x, further, z, r.y - 1])
    result[x, y, z] = peak[x, y, z, 4]
    return estimated(result, 512, 1024, 3)


def backwards():
    """A tuple, from the last plane to the first, with a producer and steps that a Param counts."""
    cube, steps = image_param("cube", 200, 100, 40, type_=hl.Int(32)), hl.Param(hl.Int(32), "steps")
    steps.set_estimate(30)
    edged, gain, best = hl.BoundaryConditions.repeat_edge(cube), hl.Func("gain"), hl.Func("best")
    gain[x, y, z] = edged[x - 1, y, z] * edged[x + 1, y, z] % 17
    r = hl.RDom([(0, 200), (0, cube.height()), (1, steps)], "r")
    r.where(edged[r.x, r.y, 0] % 5 != 0)
    best[x, y, z] = (edged[x, y, z], 0)
    here, before = best[r.x, r.y, steps - r.z], best[r.x + 1, r.y - 1, steps + 1 - r.z]
    total = before[0] + gain[r.x, r.y, r.z] + gain[r.x + 1, r.y, r.z]
    best[r.x, r.y, steps - r.z] = (hl.max(here[0], total), before[1] + 1)
    result = hl.Func("result")
    result[x, y] = best[x, y, 0][0] + best[x, y, 0][1]
    return estimated(result, 200, 100)


def likeliest_path():
    """Each state takes the best of all the states before it."""
    seen, moves = image_param("seen", 64, 50, 256), image_param("moves", 64, 64)
    r = hl.RDom([(0, moves.width()), (0, moves.width()), (1, seen.height() - 1)], "r")
    best = hl.Func("best")
    best[x, t, z] = seen[x, t, z]
    best[r.y, r.z, z] = hl.max(best[r.y, r.z, z], best[r.x, r.z - 1, z] + moves[r.y, r.x])
    return estimated(best, 64, 50, 256)


def slanting(slant=1):
    """Each pixel scans its labels, and follows a pixel of the row above."""
    cost = image_param("cost", 16, 1920, 1080, type_=hl.Int(32))
    r, best = hl.RDom([(0, 16), (0, cost.height()), (0, cost.channels())], "r"), hl.Func("best")
    best[t, x, y] = 0
    cheapest = hl.min(best[r.x, r.y - slant, r.z - 1], best[r.x - 1, r.y, r.z] + 3)
    best[r.x, r.y, r.z] = cheapest + cost[r.x, r.y, r.z]
    result = hl.Func("result")
    result[x, y] = best[15, x, y]
    return estimated(result, 1920, 1080)


def swept(build, target):
    checked = Checked(build, target)
    assert "launches:  one for each" in checked.schedule.explain()
    return checked


def test_each_row_follows_the_one_above(target):
    checked = swept(seam_costs, target)
    for shape in [(40, 1920), (9, 2500), (7, 33), (1, 5), (4, 1)]:
        checked.check(shape, energy=integers(100, *shape))


def test_two_planes_take_turns(target):
    checked = swept(heat, target)
    for shape in [(67, 301), (5, 3), (9, 2), (1, 9)]:
        checked.check(shape, start=floats(*shape))
    checked.check((67, 301), start=floats(67, 301))
    assert len(checked.launches) == (1 + 6 + 1 if "opencl" in target else 0)  # CUDA keeps no log


def test_the_reach_doubles_at_each_step(target):
    checked = swept(doubling, target)
    for shape in [(3, 50, 512), (2, 7, 19), (1, 1, 1)]:
        checked.check(shape, image=floats(*shape))


def test_a_sweep_backwards_may_have_no_steps(target):
    checked = swept(backwards, target)
    for steps in (30, 1, 0):
        checked.check((20, 210), cube=integers(100, 9, 17, 50), steps=steps)


def test_a_step_may_hold_a_reduction(target):
    checked = swept(likeliest_path, target)
    for batch, steps, states in [(9, 12, 64), (3, 5, 7), (1, 1, 1)]:
        shape = batch, steps, states
        checked.check(shape, seen=floats(*shape), moves=floats(states, states))


@pytest.mark.parametrize("slant", [1, -2])
def test_a_step_may_hold_a_scan(slant, target):
    checked = swept(lambda: slanting(slant), target)
    for shape in [(9, 1920), (7, 33), (1, 1)]:
        checked.check(shape, cost=integers(100, *shape, 16))


def test_a_header_takes_the_steps_of_a_thin_sweep_in_one_launch(tmp_path):
    schedule = for_cuda(seam_costs, raise_registers=True)
    apply_header = compile_headers({"seams": schedule}, tmp_path)
    apply_header("seams", pipeline := hl.Pipeline(seam_costs()), str(schedule.target))
    dry = DryProgram(pipeline, schedule.target)
    for width, launches in (1920, 2), (9000, 40):  # Far wider rows are worth a launch each.
        energy, cost = (Placed(integers(9, 40, width)) for _ in range(2))
        assert len(dry.run({"energy": energy}, [cost]).launches) == launches


@pytest.mark.filterwarnings("ignore:slow schedule")
def test_a_block_loads_for_eight_steps_before_it_takes_them(tmp_path):
    costs = hl.Pipeline(edit_distance(sizes=(500, 400)))
    schedule = autoschedule.schedule(costs, target="cuda", device="h100", raise_registers=True)
    between_barriers = ptx_of(costs, schedule.target, tmp_path).split("bar.sync")
    assert max(part.count("ld.global.nc") for part in between_barriers[1:]) >= 8


def test_steps_in_one_launch_are_no_quicker_than_their_lower_bound():
    text = for_cuda(seam_costs, raise_registers=True).explain().replace(",", "")
    predicted, bound = map(float, re.findall(r"([\d.]+) us", text)[:2])
    assert bound < predicted


@pytest.mark.gpu
def test_steps_in_one_launch_follow_each_other():
    seams, paths = (Checked(f, "cuda", raise_registers=True) for f in (seam_costs, likeliest_path))
    assert all("barriers:" in each.schedule.explain() for each in (seams, paths))
    for shape in [(500, 1920), (90, 5000), (9, 9000), (7, 33), (1, 5), (4, 1)]:
        seams.check(shape, energy=integers(100, *shape))
    for batch, steps, states in [(300, 50, 64), (9, 12, 200), (3, 5, 7), (1, 1, 1)]:
        shape = batch, steps, states
        paths.check(shape, seen=floats(*shape), moves=floats(states, states))


def random_index(rng, axis):
    """A function of three RVars, or of three integers."""
    slope, shift, other = rng.choice((1, 1, 1, -1, 2, 0)), rng.randint(-1, 1), rng.randrange(3)
    return rng.choice(
        [lambda r: slope * r[axis] + shift] * 4
        + [lambda r: r[axis] + shift] * 8
        + [lambda r: (r[axis] + 2 * shift) % 2, lambda r: (r[axis] + shift) % 2]
        + [lambda r: r[axis] / 2 if isinstance(r[axis], hl.Expr) else r[axis] // 2]
        + [lambda r: r[axis] + shift * r[other]]
    )


def test_no_two_points_of_a_step_meet():
    found = 0
    for seed in range(200):
        rng, r, f = random.Random(seed), hl.RDom([(0, 4)] * 3), hl.Func()
        store, load = ([random_index(rng, axis) for axis in range(3)] for _ in range(2))
        rvars = [hl.Expr(rvar) for rvar in (r.x, r.y, r.z)]
        f[x, y, z] = x
        f[tuple(at(rvars) for at in store)] = f[tuple(at(rvars) for at in load)] + sum(rvars)
        graph = read(as_pipeline(estimated(f, 8, 8, 8)), device=H100)
        sweep = wavefront_of(StageDag(Analysis(graph), Options(), {}).nodes[-1], 1)
        found += sweep is not None
        points = itertools.product(range(4), repeat=3) if sweep else ()
        for a, b in itertools.permutations(points, 2):
            same_thread = all(a[n] == b[n] for n in sweep.inner)
            if all(a[step] == b[step] for step in sweep.steps) and not same_thread:
                others = [at(b) for at in store], [at(b) for at in load]
                assert [at(a) for at in store] not in others, f"seed {seed}"
    assert found > 40


def test_a_step_that_reads_its_own_row_stays_serial():
    r, f = hl.RDom([(1, 1023), (1, 1023)]), hl.Func()
    f[x, y] = x
    f[r.x, r.y] = f[r.x - 1, r.y] + f[r.x, r.y - 1]
    graph = read(as_pipeline(estimated(f, 1024, 1024)), device=H100)
    assert wavefront_of(StageDag(Analysis(graph), Options(), {}).nodes[-1], 1) is None


@pytest.mark.parametrize("width", [640, 641, 3])
def test_a_scan_down_an_output_counts_on_its_stride_only_on_the_fast_path(target, width):
    def build():
        rows, sums = image_param("rows", 640, 64, type_=hl.Int(32)), hl.Func("sums")
        r = hl.RDom([(1, rows.height() - 1)])
        sums[x, y] = rows[x, y]
        sums[x, r.x] += sums[x, r.x - 1]
        return estimated(sums, 640, 64)

    checked = Checked(build, target)
    assert ".stride(1) == 640" in checked.schedule.explain()
    for height in (480, 37, 1):
        checked.check((height, width), rows=integers(100, height, width))
