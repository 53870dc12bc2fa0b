"""The same algorithm, written another way, gets about as quick a schedule."""

import itertools
import re

import halide as hl
import pytest

import autoschedule
from benchmarks.costmodel.plans import pipeline_named
from benchmarks.patterns.parts import c, func_of, input_of, output_of, x, y
from tests.support.oracle import Checked, floats, integers
from tests.support.sampling import sampled


def predicted(output, target="cuda"):
    text = autoschedule.schedule(output, target=target, device="h100", apply=False).explain()
    return float(re.search(r"predicted ([\d,.]+) us", text)[1].replace(",", ""))


def assert_alike(outputs, within=1.3):
    times = [predicted(output) for output in outputs]
    assert max(times) < within * min(times), times


def energy(*shape):
    image = input_of("image", *shape, kind=hl.Int(32))
    r, total = hl.RDom([(0, n) for n in shape]), func_of("total", (x,), 0)
    value = image[tuple(r[d] for d in range(len(shape)))]
    total[x] += value * value
    return output_of(func_of("energy", (x,), total[0]), 1)


def test_an_rvar_of_one_step_changes_nothing():
    assert_alike(
        energy(*s) for s in [(2048, 2048), (2048, 2048, 1), (1, 2048, 2048), (2048, 1, 2048)]
    )


@pytest.mark.parametrize("shape", [(300, 200, 1), (1, 300, 200)])
def test_a_sum_with_an_rvar_of_one_step_is_right(shape, target):
    Checked(lambda: energy(*shape), target).check((1,), image=integers(100, *shape[::-1]))


def row_sums(*, turned):
    image, total = input_of("image", 1 << 17, 32), func_of("total", (x,), 1.0)
    r, term = hl.RDom([(0, image.width())]), hl.Func("term")
    term[(y, x) if turned else (x, y)] = image[x, y]
    total[x] += term[(x, r.x) if turned else (r.x, x)]
    return output_of(total, 32)


def test_a_sum_reads_along_memory_through_a_func_that_turns_its_data():
    assert_alike([row_sums(turned=False), row_sums(turned=True)], within=1.05)


def channel_sums(*, by_rvar, size=2048):
    image, total = input_of("image", size, size, 3, kind=hl.Int(32)), func_of("total", (c,), 0)
    r = hl.RDom([(0, image.width()), (0, image.height()), (0, 3)][: 2 + by_rvar])
    channel = r.z if by_rvar else c
    total[channel] += image[r.x, r.y, channel]
    return output_of(total, 3)


def test_a_channel_may_be_an_rvar(target):
    assert_alike([channel_sums(by_rvar=True), channel_sums(by_rvar=False)], within=1.5)
    checked = Checked(lambda: channel_sums(by_rvar=True, size=300), target)
    for shape in [(3, 300, 300), (3, 7, 5)]:
        checked.check((3,), image=integers(100, *shape))


def plane_sums(order):
    image, r = input_of("image", 2048, 2048, 3), hl.RDom([(0, 2048), (0, 2048)])
    return output_of(func_of("sums", (c,), hl.sum(image[r[order[0]], r[order[1]], c])), 3)


def counts(order, size=4096):
    image = input_of("image", size, size, kind=hl.UInt(8))
    r, table = hl.RDom([(0, size), (0, size)]), func_of("table", (x,), 0)
    table[hl.i32(image[r[order[0]], r[order[1]]])] += 1
    return output_of(table, 256)


@pytest.mark.parametrize("build", [plane_sums, counts])
def test_a_reduction_walks_along_rows_whichever_rvar_is_first(build):
    assert_alike(map(build, [(0, 1), (1, 0)]))


def test_a_histogram_by_columns_is_right(target):
    checked = Checked(lambda: counts((1, 0), 700), target)
    checked.check((256,), image=integers(256, 700, 700, dtype="uint8"))


def smoothed(order):
    """Every Func between the input and the output has its Vars in the given order."""
    image = hl.BoundaryConditions.repeat_edge(input_of("image", 2048, 2048, 3))

    def stage(value):
        func = func_of("stage", tuple((x, y, c)[d] for d in order), value)
        return lambda *at: func[tuple(at[d] for d in order)]

    last = stage(image[x, y, c])
    for reach in (9, 17, 33):
        last = stage(hl.sqrt(last(x - reach, y, c) + last(x, y + reach, c) + last(x + reach, y, c)))
    return output_of(func_of("smoothed", (x, y, c), last(x, y, c)), 2048, 2048, 3)


def test_the_order_of_vars_hardly_matters(target):
    assert_alike(map(smoothed, itertools.permutations(range(3))))
    Checked(lambda: smoothed((1, 2, 0)), target).check((3, 50, 70), image=floats(3, 50, 70))


def filtered_down(*, weight_first):
    """sum() orders its Vars by their first mention."""
    image, weights = input_of("image", 3840, 2200), input_of("weights", 24, 540)
    r = hl.RDom([(0, 24)])
    terms = [weights[r.x, y], image[x, 4 * y + r.x]]
    rows = func_of("rows", (x, y), hl.sum(terms[not weight_first] * terms[weight_first]))
    return output_of(func_of("small", (x, y), hl.sum(rows[4 * x + r.x, y])), 950, 540)


def test_the_order_of_operands_hardly_matters():
    assert_alike(filtered_down(weight_first=first) for first in (True, False))


def blurred(radius, passes=2):
    last = hl.BoundaryConditions.repeat_edge(input_of("image", 4096, 4096))
    r = hl.RDom([(-radius, 2 * radius + 1)])
    bell = func_of("bell", (x,), hl.exp(-x * x / hl.f32(200)))
    weight = func_of("weight", (x,), bell[x] / hl.sum(bell[r.x]))
    for n in range(passes):
        tap = last[x + r.x, y] if n % 2 else last[x, y + r.x]
        last = func_of("blurred", (x, y), hl.sum(weight[r.x] * tap))
    return output_of(last, 4096, 4096)


def estimated_param(kind, estimate):
    param = hl.Param(kind, "size")
    param.set_estimate(estimate)
    return param


RADII = {
    "an integer": lambda: estimated_param(hl.Int(32), 20),
    "a byte": lambda: hl.i32(estimated_param(hl.UInt(8), 20)),
    "a float": lambda: hl.i32(hl.ceil(4 * estimated_param(hl.Float(32), 5.0))),
    "a root": lambda: hl.i32(hl.sqrt(estimated_param(hl.Float(32), 400.0))),
    "a quotient": lambda: hl.i32(hl.round(1 / estimated_param(hl.Float(32), 0.05))),
    "a power": lambda: 5 << estimated_param(hl.Int(32), 2),
    "a buffer's length": lambda: input_of("taps", 41).width() // 2,
}


@pytest.mark.parametrize("passes", sampled([2, 3], quick=[2]))
@pytest.mark.parametrize("radius", RADII)
def test_a_window_of_a_run_time_radius_is_not_recomputed_for_each_tap(radius, passes):
    assert_alike([blurred(20, passes), blurred(RADII[radius](), passes)], within=3)


def cheapest_path(*, names_gain):
    """One thread walks it, and each Func before it is too cheap to be worth storing by itself."""
    image = input_of("costs", 1 << 20, 3)
    costs = hl.BoundaryConditions.repeat_edge(image)
    gain, r = hl.i32(estimated_param(hl.Float(32), 2.0)), hl.RDom([(0, image.width()), (0, 3)])
    gain = func_of("gain", (), gain)[()] if names_gain else gain
    scaled, path = func_of("scaled", (x, y), hl.i32(costs[x, y]) * gain), func_of("path", (x, y), 0)
    path[r.x, r.y] = hl.min(path[r.x - 1, r.y - 1], path[r.x - 1, r.y] + 3) + scaled[r.x, r.y] % 8
    return output_of(func_of("total", (x,), hl.sum(path[r.x, r.y])), 1)


@pytest.mark.filterwarnings("ignore:slow schedule")
def test_trivial_work_is_taken_out_of_a_long_walk():
    assert_alike(cheapest_path(names_gain=named) for named in (True, False))


def extreme(pick, kind):
    values = input_of("values", 1 << 22, kind=kind)
    r = hl.RDom([(0, values.width())])
    return output_of(func_of("extreme", (x,), pick(values[r.x])), 1)


@pytest.mark.parametrize(
    ("pick", "kind"),
    [(hl.maximum, hl.Float(32)), (hl.minimum, hl.Float(32)), (hl.sum, hl.Int(32))],
)
def test_strict_float_divides_what_no_order_can_change(pick, kind, target):
    strict = predicted(extreme(pick, kind), "host-cuda-strict_float")
    assert strict < 1.3 * predicted(extreme(pick, kind))
    checked = Checked(lambda: extreme(pick, kind), f"{target}-strict_float")
    values = floats(100_003) - 0.5 if kind.is_float() else integers(100, 100_003)
    checked.check((1,), values=values)


@pytest.mark.filterwarnings("ignore")
def test_strict_float_keeps_the_order_of_a_float_sum():
    schedule = autoschedule.schedule(
        extreme(hl.sum, hl.Float(32)), target="host-cuda-strict_float", device="h100", apply=False
    )
    assert "rfactor" not in schedule.header("total")


def test_the_layout_as_spelled_is_still_tried(monkeypatch):
    free = predicted(pipeline_named("tile_levels"))
    monkeypatch.setattr("autoschedule.search.grouping.natural_innermost", lambda _: {})
    assert free < 1.05 * predicted(pipeline_named("tile_levels"))


def test_a_where_that_trims_a_short_window_changes_nothing():
    def window(*, by_where):
        image, term = input_of("image", 1 << 22), hl.Func("term")
        r = hl.RDom([(0, 5)] if by_where else [(1, 4)])
        if by_where:
            r.where(r.x >= 1)
        term[x] = func_of("scaled", (x,), image[x] * 2)[x] + 1
        total = func_of("total", (x,), 0.0)
        total[x] += term[x + r.x]
        return output_of(func_of("window", (x,), total[x]), 1 << 22)

    assert_alike([window(by_where=True), window(by_where=False)], within=1.1)


def test_a_modulus_may_be_a_param():
    def hashes(modulus):
        state = hl.i32(input_of("bytes", 1 << 24, kind=hl.UInt(8))[x])
        for _ in range(4):
            state = (state * 37 + x) % modulus
        return output_of(func_of("hashes", (x,), hl.u8(state)), 1 << 24)

    (param := hl.Param(hl.Int(32), "modulus")).set_estimate(251)
    text = autoschedule.schedule(hashes(param), target="cuda", device="h100", apply=False).explain()
    assert "modulus == 251" in text


def test_a_func_that_is_updated_at_parallel_rvars_keeps_its_rows():
    def doubled_pairs(*, by_rvar):
        image = input_of("image", 1024, 1024, kind=hl.Int(32))
        pairs, cost = func_of("pairs", (x, y), image[x, y]), func_of("cost", (x, y), 0)
        if by_rvar:
            even = 2 * hl.RDom([(0, 512)]).x
            pairs[even, y] += image[even + 1, y]
        else:
            pairs[x, y] += image[x ^ 1, y]
        r = hl.RDom([(0, 1024), (0, 128)])
        cost[r.x, r.y] = cost[r.x - 2, r.y - 1] + pairs[r.x, r.y]
        return output_of(func_of("costs", (x, y), cost[x, y]), 1024, 1024)

    assert_alike([doubled_pairs(by_rvar=True), doubled_pairs(by_rvar=False)])


@pytest.mark.parametrize("bins", [3, 7])
def test_a_few_bins_may_be_counted_by_a_param(bins):
    def counts(last):
        data, r = input_of("data", 1 << 23, kind=hl.Int(32)), hl.RDom([(0, 1 << 23)])
        key = func_of("key", (x,), hl.clamp(data[x] % 251 / 30, 0, last))
        table = func_of("table", (x,), 0.0)
        table[key[r.x]] += hl.f32(data[r.x])
        return output_of(func_of("counts", (x,), table[x]), bins)

    (param := hl.Param(hl.Int(32), "last")).set_estimate(bins - 1)
    texts = [
        autoschedule.schedule(counts(last), target="cuda", device="h100", apply=False).explain()
        for last in (bins - 1, param)
    ]
    times = [min(map(float, re.findall(r"for h100, predicted ([\d.]+) us", t))) for t in texts]
    assert max(times) < 1.3 * min(times) < 60


@pytest.mark.filterwarnings("ignore:slow schedule")
@pytest.mark.parametrize("has_another", [False, True])
def test_a_small_gain_is_worth_a_rewrite_only_beside_another(has_another):
    data, r = input_of("data", 1 << 20, kind=hl.Int(32)), hl.RDom([(1, (1 << 14) - 1)])
    state, sums = func_of("state", (x,), data[x]), func_of("sums", (x,), data[x])
    state[r.x] = state[r.x - 1] * state[r.x - 1] % 1009 + data[r.x]
    first, bits = hl.RDom([(1, 2999)]), func_of("bits", (x,), 0)
    sums[first.x] += sums[first.x - 1]
    bits[x] ^= data[hl.RDom([(0, 1 << 20 if has_another else 2)]).x]
    both = output_of(func_of("both", (x,), state[x] + sums[x % 3000] + bits[0]), 1 << 14)
    text = autoschedule.schedule(both, target="cuda", device="h100", apply=False).explain()
    assert ("the scan in sums is cut into runs" in text) == has_another


def test_a_histogram_may_count_down():
    def counts(step):
        data, r = input_of("data", 1 << 23, kind=hl.UInt(8)), hl.RDom([(0, 1 << 23)])
        table = func_of("table", (x,), 0)
        key = (data[r.x] + r.x) % 256
        table[key] = step(table[key])
        return output_of(func_of("counts", (x,), table[x]), 256)

    assert_alike([counts(lambda count: count + 1), counts(lambda count: count - 1)])


def test_a_scan_may_read_backwards_through_a_name():
    def smoothed(*, is_named):
        data, state = input_of("data", 1 << 22), hl.Func("state")
        last, r = data.width() - 1, hl.RDom([(1, data.width() - 1)])
        term = func_of("term", (x,), data[last - x])[r.x] if is_named else data[last - r.x]
        state[x] = data[x]
        state[last - r.x] = term + 0.5 * state[last - r.x + 1]
        return output_of(func_of("smoothed", (x,), state[x] * 2), 1 << 22)

    assert_alike([smoothed(is_named=True), smoothed(is_named=False)], within=1.1)
