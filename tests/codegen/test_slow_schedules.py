"""A schedule that is far above its lower bound gets a warning with the cause and the cure."""

import re
import shutil
import warnings

import halide as hl
import pytest

import autoschedule
from autoschedule.analysis.inference import Analysis
from autoschedule.analysis.recurrences import Kind, recurrence_of
from autoschedule.cli.main import main
from autoschedule.cost.lower_bound import lower_bound
from autoschedule.frontend.read import read
from autoschedule.frontend.targets import resolve
from autoschedule.plugin.build import plugin_path
from benchmarks.patterns import PATTERNS
from benchmarks.patterns.parts import c, func_of, input_of, output_of, x, y
from tests.support.rewritable import edit_distance, nearest, tally

H100 = resolve("cuda", "h100")[1]
LONG = 1 << 22


def bound_of(output):
    return lower_bound(Analysis(read(output)), H100)


def explained(output, target="cuda", **options):
    with warnings.catch_warnings(action="ignore"):
        return autoschedule.schedule(output, target=target, device="h100", **options).explain()


def fold(step):
    values, r = input_of("values", LONG), hl.RDom([(0, LONG)])
    total = func_of("total", (), hl.f32(0))
    total[()] = step(total[()], values[r.x])
    return total


def scan(step, backwards=False):
    line, r = func_of("line", (x,), input_of("values", LONG)[x]), hl.RDom([(1, LONG - 1)])
    here, before = (LONG - 1 - r.x, LONG - r.x) if backwards else (r.x, r.x - 1)
    line[here] = step(line[before], line[here])
    return output_of(line, LONG)


def scatter(step):
    keys, weights = input_of("keys", LONG, kind=hl.Int(32)), input_of("weights", LONG)
    table, r = func_of("table", (x,), hl.f32(0)), hl.RDom([(0, LONG)])
    cell = hl.clamp(keys[r.x], 0, LONG - 1)
    table[cell] = step(table[cell], weights[r.x])
    return output_of(table, LONG)


def lagging():
    """Its state is of six values."""
    value, r = input_of("values", LONG)[x], hl.RDom([(3, LONG - 3)])
    line = func_of("line", (x,), (value, value))
    line[r.x] = (line[r.x - 1][0] - line[r.x - 3][1], line[r.x - 1][1] + line[r.x - 3][0])
    return output_of(line, LONG)


def wavefront():
    table = func_of("table", (x, y), input_of("costs", 2048, 2048)[x, y])
    r = hl.RDom([(1, 2047), (1, 2047)])
    table[r.x, r.y] += hl.min(table[r.x - 1, r.y], table[r.x, r.y - 1], table[r.x - 1, r.y - 1])
    return output_of(table, 2048, 2048)


def cube_of_fronts():
    table = func_of("table", (c, x, y), input_of("costs", 200, 200, 200)[c, x, y])
    i, j, k = (r := hl.RDom([(1, 199)] * 3)).x, r.y, r.z
    r.where((i + j + k) % 7 != 0)
    table[i, j, k] += hl.min(table[i - 1, j, k], table[i, j - 1, k], table[i, j, k - 1])
    return output_of(table, 200, 200, 200)


def paths(slant):
    """Each row follows from the last, and holds a short scan over disparities."""
    best = func_of("best", (c, x, y), input_of("costs", 16, 1920, 1080)[c, x, y])
    r = hl.RDom([(1, 15), (1, 1919), (1, 1079)])
    best[r.x, r.y, r.z] += hl.min(best[r.x, r.y - slant, r.z - 1], best[r.x - 1, r.y, r.z] + 3)
    return output_of(best, 16, 1920, 1080)


def test_a_copy_is_bound_by_the_bytes_that_it_touches():
    def every(stride):
        image = input_of("image", 4096 * stride, 4096)
        return bound_of(output_of(func_of("out", (x, y), image[stride * x, y]), 4096, 4096))

    assert every(1) == every(8)
    assert (every(1).limit, every(1).bytes) == ("bytes", 2 * 4 * 4096**2)


def test_a_product_is_bound_by_its_multiply_adds():
    a, b, k = input_of("a", 2048, 2048), input_of("b", 2048, 2048), hl.RDom([(0, 2048)]).x
    bound = bound_of(output_of(func_of("out", (x, y), hl.sum(a[k, y] * b[x, k])), 2048, 2048))
    assert (bound.limit, bound.instructions) == ("arithmetic", 2048**3)


@pytest.mark.parametrize(
    ("build", "kind", "regroups"),
    [
        (lambda: fold(lambda total, term: total - term), Kind.REDUCTION, True),
        (lambda: fold(lambda top, term: hl.select(term > top, term, top)), Kind.REDUCTION, True),
        (lambda: fold(lambda z, term: z * z + term), Kind.REDUCTION, False),
        (lambda: fold(lambda z, term: hl.select(z > 1, term, z + term)), Kind.REDUCTION, False),
        (lambda: scan(lambda before, here: 0.5 * before + here), Kind.SCAN, True),
        (lambda: scan(hl.max, backwards=True), Kind.SCAN, True),
        (lambda: scan(lambda before, here: hl.sin(before) + here), Kind.SCAN, False),
        (lambda: scatter(hl.min), Kind.SCATTER, True),
        (lambda: scatter(lambda _, weight: weight), Kind.OVERWRITE, True),
    ],
)
def test_only_a_true_dependence_raises_the_bound(build, kind, regroups):
    analysis = Analysis(read(build()))
    found = recurrence_of(analysis, len(analysis.graph.funcs) - 1, 1)
    assert (found.kind, found.regroups) == (kind, regroups)
    assert (lower_bound(analysis, H100).us < 50) == regroups


@pytest.mark.parametrize(
    ("build", "chain"),
    [
        (lambda: fold(lambda total, term: total + term), LONG),
        (lambda: scan(lambda before, here: 0.5 * before + here), LONG - 1),
        (lambda: fold(lambda total, term: total + 1 - term), 2 * LONG),
        (lambda: fold(lambda total, term: total + (1 - term)), LONG),
        (lambda: fold(hl.max), 0),
        (lambda: scatter(lambda total, term: total + term), 0),
    ],
)
def test_strict_float_raises_the_bound_only_by_the_roundings_of_one_point(build, chain):
    analysis = Analysis(read(build()))
    free, strict = (lower_bound(analysis, H100, is_strict).us for is_strict in (False, True))
    assert strict == pytest.approx(max(free, H100.launch_us + chain * 4e-3 / H100.clock_ghz))


def test_a_rewrite_that_adds_work_does_not_raise_the_bound():
    text = explained(tally(bins=30_000), "host-cuda-strict_float")
    bound = lower_bound(Analysis(read(tally(bins=30_000))), H100, True)
    assert "out are sorted by cell" in text and f"Lower bound: {bound.us:,.1f} us" in text
    assert "because strict_float" in text


def test_the_explanation_gives_the_bound_with_strict_float_and_without():
    text = explained(strict_sum(), "host-cuda-strict_float")
    assert re.search(r"Lower bound: \d,\d{3}.*dependences; \d+\.\d us without strict_float", text)
    assert "times its lower bound without strict_float; take" in text


@pytest.mark.parametrize(
    ("build", "options", "words"),
    [
        (
            lambda: fold(lambda total, term: total + term),
            {"target": "host-cuda-strict_float"},
            r"total.update\(0\) takes 4,194,304 steps .* one thread, because strict_float .*; take",
        ),
        (
            lambda: fold(lambda total, term: total + term),
            {"single_level": True},
            "total.* because single_level=True .*; leave that option out",
        ),
        (
            lambda: scatter(lambda total, term: total + term),
            {"deterministic": True},
            "table.* because deterministic=True .*; leave that option out",
        ),
        (lagging, {}, "line.* cannot cut into runs, .*; have each step reach back by"),
        (
            wavefront,
            {"target": "opencl"},
            "table_diagonals.* of 4,096 short launches, .*; do the work of many",
        ),
        (cube_of_fronts, {}, "table.* a step reads its own row, .*; skew its RDom"),
    ],
)
def test_a_slow_schedule_names_the_stage_the_cause_and_the_cure(build, options, words):
    with pytest.warns(match=f"^slow schedule: {words}"):
        autoschedule.schedule(build(), device="h100", **options)


@pytest.mark.parametrize(
    "build",
    [
        lambda: fold(lambda total, term: total + term),
        lambda: fold(lambda z, term: z * z + term),
        lambda: scan(lambda before, here: hl.sin(before) + here),
        lambda: paths(slant=0),
        lambda: paths(slant=1),
        PATTERNS["run_lengths"],
        PATTERNS["running_sums"],
    ],
)
def test_what_is_near_its_bound_is_not_called_slow(build):
    text = explained(build())
    assert "Lower bound: " in text
    assert "Slow" not in text


def strict_sum():
    return fold(lambda total, term: total + term)


def test_compile_warns_once_whether_it_builds_or_finds_its_cache(opencl):
    for _ in range(2):
        with pytest.warns(match="slow schedule: total.* strict_float") as seen:
            autoschedule.compile(strict_sum(), target=f"{opencl}-strict_float")
        assert len(seen) == 1


@pytest.mark.skipif(not shutil.which("c++"), reason="no C++ compiler")
def test_the_plugin_warns(capfd):
    hl.load_plugin(str(plugin_path()))
    target, options = (
        hl.Target("host-cuda-strict_float"),
        hl.AutoschedulerParams("Autoschedule", {}),
    )
    hl.Pipeline(strict_sum()).apply_autoscheduler(target, options)
    assert "autoschedule: warning: slow schedule: total" in capfd.readouterr().err


def test_a_command_warns_and_its_report_says_so_too(tmp_path, capsys):
    (tmp_path / "loss.py").write_text(f"from {__name__} import strict_sum as build\n")
    flags = ["--target", "host-cuda-strict_float", "--html", str(tmp_path / "page.html")]
    assert main(["explain", str(tmp_path / "loss.py"), *flags]) == 0
    printed = capsys.readouterr()
    assert "warning: slow schedule: total" in printed.err
    assert "Slow: total" in printed.out
    assert "strict_float forbids" in (tmp_path / "page.html").read_text()


def test_a_stage_with_a_cpu_schedule_is_not_free():
    kept = (
        func_of("kept", (x,), hl.sqrt(input_of("values", LONG)[x])).compute_root().vectorize(x, 8)
    )
    text = explained(output_of(func_of("out", (x,), kept[x] + 1), LONG))
    assert "Slow: kept runs on the CPU" in text


def test_a_stage_on_the_cpu_costs_its_work_and_its_copies():
    def times(size):
        kept = func_of("kept", (x,), hl.sqrt(input_of("values", size)[x])).memoize()
        text = explained(output_of(func_of("out", (x,), kept[x] + 1), size))
        found = re.search(
            r"predicted (\S+) us.*CPU: kept\n  predicted: (\S+) us, of which (\S+)", text, re.S
        )
        return text, *(float(number.replace(",", "")) for number in found.groups())

    _, total, on_cpu, copies = times(16)
    assert total > on_cpu >= copies > 0
    text, _, more, more_copies = times(LONG)
    assert more > more_copies > 2 * 4 * LONG / 64e3  # The fastest link moves 64 GB/s.
    assert "Slow: kept runs on the CPU" in text


@pytest.mark.parametrize(
    ("build", "words"),
    [(edit_distance, "a launch for each of its steps"), (lambda: nearest(2048), "no true atomics")],
)
def test_the_cure_is_a_lowering_pass_where_that_would_help(build, words):
    assert re.search(f"Slow: .*{words}.*; allow lowering passes", explained(build(), "cuda"))


def test_rows_that_read_the_one_before_at_loaded_places_are_no_long_chain():
    weights, r = input_of("weights", 200, kind=hl.Int(32)), hl.RDom([(0, 100_000), (1, 199)])
    best = func_of("best", (x, y), 0)
    lighter = best[hl.clamp(r.x - weights[r.y], 0, 99_999), r.y - 1]
    best[r.x, r.y] = hl.max(best[r.x, r.y - 1], lighter + 1)
    assert bound_of(output_of(best, 100_000, 200)).us < 200 * H100.launch_us
