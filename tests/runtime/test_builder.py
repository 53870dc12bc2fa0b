import dataclasses

import halide as hl
import pytest

from autoschedule.errors import ScheduleError
from autoschedule.runtime.build.builder import Builder
from autoschedule.runtime.build.jobs import AsWritten, Job, Ours, Reference, Scripted, Stock
from autoschedule.runtime.build.outcomes import job_key
from tests.support.specimens import dumped, gradient, tiled

TARGET = "host-cuda"


def test_a_library_is_built_once(builder):
    job = Job(dumped(gradient()), Scripted(tiled()), TARGET)
    assert builder.cached(job) is None
    (first,) = builder.build([job])
    assert first.compile_seconds > 0
    assert b".entry" in first.library.read_bytes()  # PTX
    assert first.library.stat().st_size < 50_000  # so Halide's runtime is not in it
    assert builder.build([job]) == [first]
    first.library.unlink()
    assert builder.cached(job) is None


def test_what_goes_into_the_key(tmp_path):
    job = Job(dumped(gradient()), Scripted(tiled()), TARGET)
    commented = (dataclasses.replace(tiled()[0], comment="other words"),)
    assert job_key(dataclasses.replace(job, variant=Scripted(commented))) == job_key(job)
    device = tmp_path / "device.toml"
    keys = [job_key(job)]
    for text in ("a", "b"):
        device.write_text(text)
        keys.append(job_key(dataclasses.replace(job, variant=Ours(str(device)))))
    changes = (
        {"source": dumped(gradient(gain=3))},
        {"variant": Scripted(tiled("ShiftInwards"))},
        {"variant": Stock("Li2018")},
        {"variant": Stock("Li2018", {"parallelism": "2"})},
        {"target": "host-opencl"},
    )
    keys += [job_key(dataclasses.replace(job, **change)) for change in changes]
    assert len(set(keys)) == len(keys)


def test_a_refusal_by_halide_is_a_cached_result(builder):
    output = gradient()
    job = Job(dumped(output.unroll(output.args()[0])), AsWritten(), TARGET)
    (build,) = builder.build([job])
    assert (build.status, build.library) == ("failed", None)
    assert "unroll" in build.message
    assert builder.cached(job) == build


def test_a_time_out_is_cached_until_more_time_is_allowed(builder, cache):
    job = Job(dumped(gradient(gain=5)), Reference(), TARGET)
    with Builder(cache, cpu_seconds=1e-3) as hasty:
        (build,) = hasty.build([job])
        assert build.status == "timeout"
        assert hasty.cached(job) == build
    assert builder.build([job])[0].status == "ok"


def test_our_scheduler_is_measured_and_shares_equal_libraries(builder):
    source = dumped(gradient())
    variants = (Ours("h100"), Ours("h100", deterministic=True))
    first, second = builder.build(Job(source, variant, TARGET) for variant in variants)
    assert first.schedule_seconds > 0
    assert 10e6 < first.schedule_bytes < 500e6
    assert first.library == second.library


def test_a_missing_linker_is_named_and_not_remembered(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    job = Job(dumped(gradient()), AsWritten(), "host")
    with Builder(tmp_path) as builder:
        assert "no-such-compiler" in builder.build([job])[0].message
        assert builder.cached(job) is None


def test_an_unusable_cache_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ScheduleError, match="XDG_CACHE_HOME"):
        Builder(tmp_path / "file" / "builds")


def test_the_reference_knows_which_outputs_floats_reach(builder):
    image, x = hl.ImageParam(hl.UInt(8), 1, "image"), hl.Var("x")
    scaled, rounded, pair = hl.funcs("scaled rounded pair")
    scaled[x] = hl.u8(image[x] * 0.75)
    rounded[x] = scaled[x] + 1
    pair[x] = (image[x], image[x] // 2)
    source = dumped(*(output.set_estimates([(0, 100)]) for output in (rounded, pair)))
    (build,) = builder.build([Job(source, Reference(), "host")])
    assert build.integer_only == (False, True, True)
