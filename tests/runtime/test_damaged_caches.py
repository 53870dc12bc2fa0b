"""A damaged file in the cache is built again, and a full disk is an error that leaves no trace."""

import contextlib
import os
import resource
import sys

import numpy as np
import pytest

import autoschedule
from autoschedule import ScheduleError
from autoschedule.plugin.build import cmake_dir, plugin_path
from autoschedule.runtime.build.builder import Builder
from autoschedule.runtime.build.jobs import AsWritten, Generator, Job, Ours
from autoschedule.runtime.build.outcomes import job_key
from autoschedule.runtime.run.dataset import from_arrays
from tests.support.specimens import dumped, gradient

NO_ROOM = "cannot write to the build cache .* make room"
DAMAGES = [lambda data: data[: len(data) // 2], lambda data: b"\xff" * len(data), lambda data: b""]


@contextlib.contextmanager
def full_disk(size=2000):
    """A limit on the size of files stands for it, in this process and in those that it starts."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def kept_in(folder):
    return [path for path in folder.iterdir() if path.suffix not in (".lock", ".sha256")]


def damage(path, how):
    """By a rename, since this process may have the file mapped."""
    (draft := path.with_name("damaged")).write_bytes(how(path.read_bytes()))
    draft.replace(path)


@pytest.mark.parametrize("how", DAMAGES)
def test_a_damaged_library_or_record_is_built_again(builder, cache, how):
    job = Job(dumped(gradient(gain=7)), AsWritten(), "host")
    (first,) = builder.build([job])
    size = first.library.stat().st_size
    for path in (first.library, cache / f"{job_key(job)}.json"):
        damage(path, how)
        assert builder.cached(job) is None
        assert builder.build([job])[0].library.stat().st_size == size
        assert builder.cached(job).status == "ok"


def test_a_damaged_runtime_is_built_again(builder):
    whole = builder.runtime("host").read_bytes()
    damage(builder.runtime("host"), DAMAGES[0])
    assert builder.runtime("host").read_bytes() == whole


@pytest.mark.parametrize("how", DAMAGES)
def test_a_damaged_plugin_or_cmake_package_is_made_again(tmp_path, monkeypatch, how):
    compiler = tmp_path / "quick-c++"
    compiler.write_text('#!/bin/sh\nwhile [ "$1" != -o ]; do shift; done\necho whole > "$2"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", str(compiler))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for made in (plugin_path, lambda: cmake_dir() / "AutoscheduleConfig.cmake"):
        whole = made().read_bytes()
        damage(made(), how)
        assert made().read_bytes() == whole


def test_compile_outlives_a_full_disk_and_a_damaged_cache(opencl, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    output, builds = gradient(), tmp_path / "autoschedule" / "builds"
    with pytest.raises(ScheduleError, match=NO_ROOM), full_disk():
        autoschedule.compile(output, target=opencl)
    assert kept_in(builds) == []
    autoschedule.compile(output, target=opencl)
    for path in kept_in(builds):
        damage(path, DAMAGES[0])
    image = np.arange(12, dtype=np.float32).reshape(3, 4)
    assert (autoschedule.compile(output, target=opencl)(image, shape=(3, 3)) == 2).all()


def test_a_full_disk_is_not_remembered_as_a_jobs_failure(tmp_path):
    script = os.path.join(os.path.dirname(__file__), "..", "data", "scale_generator.py")
    (program := tmp_path / "generator").write_text(
        f'#!/bin/sh\nexec "{sys.executable}" "{script}" "$@"\n'
    )
    program.chmod(0o755)
    jobs = [
        Job(dumped(gradient()), AsWritten(), "host"),
        Job(dumped(gradient()), Ours(), "host-opencl"),
        Job(Generator(program, "scale"), AsWritten(), "host"),
    ]
    with full_disk(), Builder(tmp_path / "builds") as builder:
        errors = [builder.submit(job).exception() for job in jobs]
        with pytest.raises(ScheduleError, match=NO_ROOM):
            builder.runtime("host")
    assert all(isinstance(error, ScheduleError) and "make room" in str(error) for error in errors)
    assert kept_in(tmp_path / "builds") == []


@pytest.mark.parametrize("make", [plugin_path, cmake_dir])
def test_the_plugin_says_that_the_disk_is_full(make, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(ScheduleError, match=NO_ROOM), full_disk():
        make()
    assert {path.name for path in tmp_path.glob("*/*/*")} <= {
        "libautoschedule.so.lock",
        "build.log",
    }


def test_data_that_does_not_fit_names_the_temporary_folder(tmp_path):
    with pytest.raises(ScheduleError, match="TMPDIR"), full_disk():
        from_arrays(tmp_path, {"image": np.zeros(1000)}, {})
