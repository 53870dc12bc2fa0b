"""schedule(), Schedule and load(), as a user calls them."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path
from unittest import mock

import halide as hl
import numpy as np
import pytest

import autoschedule
from autoschedule import ScheduleError
from autoschedule.devices.files import load_device
from tests.support import every_directive
from tests.support.lowering import lowered

GOLDEN = Path(__file__).parents[1] / "data" / "smooth.v1.json"


def smooth(weight=0.5, reach=1, estimates=True):
    image, x, y = hl.ImageParam(hl.Float(32), 2), hl.Var(), hl.Var()
    rows, out = hl.Func("rows"), hl.Func("smooth")
    rows[x, y] = (image[x, y] + image[x + reach, y]) * weight
    out[x, y] = rows[x, y] + rows[x, y + 1]
    if estimates:
        out.set_estimates([(0, 1024), (0, 1024)])
    return out, rows, image


def state(out):
    return hl.serialize_pipeline(hl.Pipeline(out))


def test_a_func_that_has_already_run_takes_the_schedule(target):
    out, _, image = smooth()
    data = np.random.default_rng(0).random((34, 22), np.float32)
    image.set(hl.Buffer(data))
    resolved = autoschedule.schedule(smooth()[0], target=target, apply=False).target
    on_cpu = out.realize([21, 33], resolved)
    autoschedule.schedule(out, target=target)
    on_gpu = hl.Buffer(hl.Float(32), [21, 33])
    out.realize(on_gpu, resolved)
    assert on_gpu.device_dirty()
    on_gpu.copy_to_host()
    np.testing.assert_allclose(on_gpu, on_cpu, rtol=1e-6)


def test_apply_false_waits_and_applying_twice_changes_nothing():
    out, *_ = smooth()
    before = state(out)
    schedule = autoschedule.schedule(out, apply=False)
    assert state(out) == before
    schedule.apply(out)
    once = state(out)
    assert once != before
    schedule.apply([out])
    assert autoschedule.schedule(hl.Pipeline(out)) is schedule
    assert state(out) == once


def test_a_second_different_schedule_is_refused():
    out, *_ = smooth()
    tiny = autoschedule.schedule(out, estimates={out: [(0, 1), (0, 1)]}, apply=False)
    autoschedule.schedule(out)
    once = state(out)
    with pytest.raises(ScheduleError, match=r"smooth.* already has a different schedule"):
        tiny.apply(out)
    with pytest.raises(ScheduleError, match="already has a different schedule"):
        autoschedule.schedule(out, target="metal")
    assert state(out) == once


def transposed(inner):
    x, y, outer = hl.Var(), hl.Var(), hl.Func("outer")
    outer[x, y] = inner[y, x]
    outer.set_estimates([(0, 1024), (0, 1024)])
    return outer


def test_a_scheduled_func_can_feed_a_new_pipeline():
    inner, *_ = smooth()
    autoschedule.load(GOLDEN).apply(inner)
    outer = transposed(inner)
    autoschedule.schedule(outer)
    assert "gpu_block<CUDA> (outer" in lowered(outer)


def test_an_output_with_a_fast_path_cannot_feed_a_new_pipeline():
    inner = every_directive.build().out
    with mock.patch("autoschedule.api.best_solution", every_directive.solve):
        autoschedule.schedule(inner)
    with pytest.raises(ScheduleError, match=r"pipeline\S* was scheduled as an output"):
        autoschedule.schedule(transposed(inner))


def test_texts_are_the_same_for_a_second_build():
    first, second = (autoschedule.schedule(smooth()[0], device="h100") for _ in range(2))
    assert first.header("smooth") == second.header("smooth")
    assert first.python() == second.python()
    assert first.explain() == second.explain()


def test_the_header_asks_for_registers_only_where_the_device_has_more():
    stock = load_device("h100")
    for device, asks in ((stock, False), (dataclasses.replace(stock, max_registers=255), True)):
        text = autoschedule.schedule(smooth()[0], device=device).header("smooth")
        assert ("HL_CUDA_JIT_MAX_REGISTERS=255" in text) == asks


@pytest.mark.parametrize("name", ["", "my-blur", "2x", "a::", "é"])
def test_a_header_needs_a_cpp_name(name):
    with pytest.raises(ScheduleError, match=r"cannot name a C\+\+ function"):
        autoschedule.load(GOLDEN).header(name)


def test_the_package_imports_without_halide():
    code = "import sys, autoschedule; autoschedule.ScheduleError; sys.exit('halide' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_version_1_file_applies_to_funcs_with_other_names_coefficients_and_no_estimates(opencl):
    out, _, image = smooth(weight=0.25, estimates=False)
    autoschedule.load(GOLDEN).apply(out)
    assert "gpu_thread" in lowered(out)
    data = np.ones((8, 8), np.float32)
    image.set(hl.Buffer(data))
    np.testing.assert_array_equal(out.realize([7, 7], hl.Target(opencl)), np.ones((7, 7)))


def test_a_loaded_schedule_prints_and_saves_as_the_first_did(tmp_path):
    made = autoschedule.schedule(smooth()[0], target="metal")
    made.save(tmp_path / "a.json")
    loaded = autoschedule.load(str(tmp_path / "a.json"))
    loaded.save(tmp_path / "b.json")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()
    assert (loaded.header("f"), loaded.python()) == (made.header("f"), made.python())
    assert (loaded.target, loaded.explain()) == (made.target, made.explain())


def other_algorithm():
    x, out = hl.Var(), hl.Func("smooth")
    out[x] = x
    return out


def partly_scheduled():
    out, rows, _ = smooth()
    rows.compute_root()
    return out


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: smooth(reach=2)[0], "smooth.* differs in structure or access patterns"),
        (other_algorithm, "differs in structure"),
        (partly_scheduled, "rows.* is already scheduled"),
    ],
)
def test_a_stored_schedule_refuses_another_pipeline(build, cause):
    out = build()
    before = state(out)
    with pytest.raises(ScheduleError, match=cause):
        autoschedule.load(GOLDEN).apply(out)
    assert state(out) == before


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "not whole JSON"),
        (lambda data: data[: len(data) // 2], "not whole JSON"),
        (lambda data: b"\xff" + data, "not whole JSON"),
        (lambda data: b"[" * 100_000, "not whole JSON"),
        (lambda data: b"[1, 2]", "not a schedule"),
        (lambda data: data.replace(b'"version": 1', b'"version": 99'), "upgrade autoschedule"),
        (lambda data: data.replace(b'"version": 1', b'"version": null'), "damaged"),
        (lambda data: data.replace(b"GuardWithIf", b"RoundUp"), "damaged"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, spoil, cause):
    path = tmp_path / "bad.json"
    path.write_bytes(spoil(GOLDEN.read_bytes()))
    with pytest.raises(ScheduleError, match=rf"^\S*bad.json [^\n]*{cause}[^\n]*$"):
        autoschedule.load(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_reformatted_file_opens(tmp_path, encoding):
    text = json.dumps(json.loads(GOLDEN.read_text()), indent=4, sort_keys=True)
    (tmp_path / "s.json").write_text(text, encoding=encoding, newline="\r\n")
    assert autoschedule.load(tmp_path / "s.json").python() == autoschedule.load(GOLDEN).python()


def test_a_bad_path_is_refused_and_nothing_is_left_behind(tmp_path):
    with pytest.raises(ScheduleError, match="cannot read"):
        autoschedule.load(tmp_path / "absent.json")
    (tmp_path / "folder").mkdir()
    for path in (tmp_path / "folder", tmp_path / "absent" / "s.json"):
        with pytest.raises(ScheduleError, match="cannot write"):
            autoschedule.load(GOLDEN).save(path)
    assert [path.name for path in tmp_path.rglob("*")] == ["folder"]
