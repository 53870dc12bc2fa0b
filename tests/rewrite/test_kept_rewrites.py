"""Rewrites reach a pipeline in every form that a schedule takes, from its live definitions."""

import re
import subprocess
import sys
from pathlib import Path

import halide as hl
import numpy as np
import pytest

import autoschedule
from autoschedule.frontend.fingerprint import algorithm
from autoschedule.frontend.read import read_quietly
from autoschedule.plugin.build import plugin_path
from autoschedule.rewrite.steps import FOLDER
from benchmarks.patterns import products
from fuzz.program import Placed, Program
from tests.support import loops, rewritable
from tests.support.kept import apply_module, compile_headers
from tests.support.oracle import as_pipeline, assert_close, estimated, floats, image_param, on_cpu
from tests.support.ptx import ptx_of
from tests.support.rewritten import for_cuda, kinds
from tests.support.sampling import sampled

pytestmark = [
    pytest.mark.xdist_group("rewritten headers"),
    pytest.mark.filterwarnings("ignore:slow schedule"),
]
DATA = Path(__file__).parent / "data"
x = hl.Var("x")


def smoothing(gain=0.75, feedback=lambda before: before):
    signal, out = image_param("signal", 1 << 20), hl.Func("smooth")
    r = hl.RDom([(1, signal.width() - 1)])
    out[x] = 0.25 * signal[x]
    out[r.x] += gain * feedback(out[r.x - 1])
    return estimated(out, 1 << 20)


def ones():
    words, out = image_param("words", 4096, type_=hl.UInt(32)), hl.Func("out")
    out[x] = hl.popcount(words[x])
    return estimated(out, 4096)


BUILDERS = {
    "areas": loops.SWEEPS["area"],
    "bands": rewritable.nearest,
    "bfloat": rewritable.in_bfloat,
    "bit_counts": ones,
    "buckets": rewritable.moving_averages,
    "buffers": loops.last_marks,
    "casts": loops.FOLDS["checksum"],
    "cells": lambda: rewritable.moving_averages(2000),
    "chains": loops.FOLDS["greatest stretch"],
    "clamps": lambda: rewritable.stepping(lambda s, v: hl.clamp(s + v, 0, 99)),
    "copies": rewritable.tally,
    "depths": loops.depth_buffer,
    "digits": lambda: rewritable.nearest(2048),
    "domain": rewritable.pairs,
    "edges": loops.clamped_path,
    "exponentials": rewritable.log_sum_exp,
    "extrema": lambda: rewritable.nearest(2048),
    "factors": loops.window,
    "firsts": loops.FOLDS["first hit"],
    "folds": rewritable.SPELLINGS["polynomial hash"],
    "futures": loops.SWEEPS["differences"],
    "guards": loops.FOLDS["improvements"],
    "inlines": rewritable.peak,
    "inverse_roots": rewritable.attraction,
    "keys": rewritable.embedding,
    "lags": lambda: rewritable.echo(20_000),
    "lanes": rewritable.SPELLINGS["tuple"],
    "parities": rewritable.odd_steps,
    "pins": rewritable.two_echoes,
    "prefixes": rewritable.word_in_a_text,
    "products": lambda: products.gemm((1500, 1300, 1001)),
    "proofs": rewritable.flattened,
    "ranges": rewritable.padded,
    "runs": smoothing,
    "scores": loops.FOLDS["furthest from fifty"],
    "siblings": rewritable.moments,
    "skews": rewritable.edit_distance,
    "spellings": loops.FOLDS["greatest stretch, negated"],
    "stencils": lambda: rewritable.written_out(steps=3),
    "tables": rewritable.sums_and_counts,
    "terms": rewritable.SPELLINGS["subtraction"],
    "units": rewritable.moments_with_a_unit,
    "winners": rewritable.painted,
}
WITH_PASSES = ("extrema", "products")  # A module cannot carry those.
# A header takes seconds to compile, so the others wait for the whole suite.
USUAL = ["bfloat", "bit_counts", "extrema", "keys", "lanes", "pins", "products", "runs", "siblings"]


def api_of(kind):
    return "opencl" if kind in ("bit_counts", "runs") else "cuda"


def state(pipeline):
    graph = read_quietly(pipeline)
    labels = [func.label for func in graph.funcs if func.kind == "func"]
    return algorithm(graph), [re.sub(r"^lambda_\d+", "lambda", label) for label in labels]


@pytest.fixture(scope="module")
def schedules(request):
    return {
        kind: for_cuda(BUILDERS[kind], api_of(kind), raise_registers=kind in WITH_PASSES)
        for kind in (BUILDERS if request.config.getoption("--whole-suite") else USUAL)
    }


@pytest.fixture(scope="module")
def apply_header(schedules, tmp_path_factory):
    return compile_headers(schedules, tmp_path_factory.mktemp("headers"))


def test_every_kind_is_here():
    declared = {
        path.stem for path in FOLDER.glob("*.h") if f"bool {path.stem}(" in path.read_text()
    }
    assert declared - {"cublas"} == BUILDERS.keys()  # No kept schedule can have that one.


@pytest.mark.parametrize("kind", sampled(BUILDERS, USUAL))
def test_each_form_makes_the_same_pipeline(kind, schedules, apply_header, tmp_path):
    schedule = schedules[kind]
    assert kind in kinds(schedule)
    live, by_header, by_module, by_json = (as_pipeline(BUILDERS[kind]()) for _ in range(4))
    schedule.apply(live)
    apply_header(kind, by_header, f"host-{api_of(kind)}")
    if kind in WITH_PASSES:
        by_module = live
    else:
        apply_module(schedule, by_module)
    schedule.save(tmp_path / "saved.json")
    autoschedule.load(tmp_path / "saved.json").apply(by_json)
    assert state(live) == state(by_header) == state(by_module) == state(by_json)


@pytest.mark.parametrize("kind", BUILDERS)
def test_a_file_that_was_saved_earlier_still_applies(kind):
    pipeline, saved = as_pipeline(BUILDERS[kind]()), autoschedule.load(DATA / f"{kind}.v2.json")
    before = state(pipeline)
    saved.apply(pipeline)
    assert kind in kinds(saved) and state(pipeline) != before


def test_a_header_carries_the_pass_that_its_rewrite_needs(schedules, apply_header, tmp_path):
    apply_header("extrema", pipeline := as_pipeline(BUILDERS["extrema"]()))
    code = ptx_of(pipeline, schedules["extrema"].target, tmp_path)
    assert "red.global.min" in code and "compile_the_pipeline" not in code


def test_a_header_and_a_module_carry_only_what_they_use(schedules):
    assert "bool runs(" in schedules["runs"].header("f")
    assert "bool lanes(" not in schedules["runs"].header("f")
    assert "from autoschedule" in schedules["runs"].python()
    plain = for_cuda(ones)
    assert "Rewriter" not in plain.header("f") and "from autoschedule" not in plain.python()


@pytest.mark.parametrize("form", ["header", "module", "json", "plugin"])
def test_a_changed_coefficient_is_not_baked_in(form, schedules, apply_header, opencl):
    pipeline, schedule = as_pipeline(smoothing(0.5)), schedules["runs"]
    if form == "plugin":
        hl.load_plugin(str(plugin_path()))
        options = hl.AutoschedulerParams("Autoschedule", {"device": "h100"})
        assert (
            "bool runs(" in pipeline.apply_autoscheduler(hl.Target(opencl), options).schedule_source
        )
    elif form == "header":
        apply_header("runs", pipeline, opencl)
    elif form == "module":
        apply_module(schedule, pipeline)
    else:
        schedule.apply(pipeline)
    values, like = {"signal": floats(5000)}, [Placed(floats(5000))]
    (got,) = Program(pipeline, schedule.target).run(values, like)
    assert_close(got, on_cpu(smoothing(0.5)).run(values, like)[0])


def test_a_recurrence_that_is_no_longer_linear_is_refused(schedules, apply_header):
    pipeline = as_pipeline(smoothing(feedback=hl.abs))
    before = state(pipeline)
    with pytest.raises(autoschedule.ScheduleError, match="smooth no longer has the form"):
        schedules["runs"].apply(pipeline)
    with pytest.raises(ValueError, match="smooth no longer has the form"):
        apply_module(schedules["runs"], pipeline)
    with pytest.raises(hl.HalideError, match="smooth no longer has the form"):
        apply_header("runs", pipeline, "host-opencl")
    assert state(pipeline) == before


def test_a_function_on_arrays_is_rewritten(opencl):
    function, signal = autoschedule.compile(smoothing(), target=opencl), floats(3000)
    wanted = on_cpu(smoothing()).run({"signal": signal}, [Placed(signal)])[0]
    assert_close(function(signal, shape=signal.shape), wanted)
    assert kinds(function.schedule) == {"runs"}


def test_a_tuned_result_keeps_its_rewrites(opencl, tmp_path):
    build, options = rewritable.SPELLINGS["xor"], {"target": opencl, "database": tmp_path}
    tuned = autoschedule.tune(build(), estimates={"data": [(0, 50_000)]}, trials=2, **options)
    assert kinds(tuned) == {"lanes"}
    pipeline = as_pipeline(build())
    found = autoschedule.schedule(pipeline, estimates={"data": [(0, 50_000)]}, **options)
    assert found.explain() == tuned.explain() and "Tuned for time" in found.header("f")
    values, like = {"data": np.arange(999, dtype=np.int32)}, [Placed(np.empty((), np.int32))]
    assert Program(pipeline, found.target).run(values, like) == on_cpu(build()).run(values, like)


def test_without_a_compiler_it_says_so_and_schedules_what_is_written(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("CXX", "no-such-compiler")
    script = "from tests.rewrite.test_kept_rewrites import *; print(kinds(for_cuda(smoothing)))"
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=DATA.parents[2]
    )
    assert result.stdout == "set()\n" and "a rewrite needs a C++ compiler" in result.stderr
