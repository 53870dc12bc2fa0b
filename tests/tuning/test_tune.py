"""Tuning for real, on OpenCL."""

import errno
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import halide as hl
import numpy as np
import pytest

import autoschedule
from autoschedule.api import record_of
from autoschedule.cli.main import main
from autoschedule.database import journal, store
from autoschedule.plugin.build import plugin_path
from pipelines import small_matmuls

ROOT = Path(__file__).parent.parent.parent
COMMAND = [sys.executable, "-m", "autoschedule.cli.main"]


def tune_matmuls(folder, *flags):
    file = str(ROOT / "pipelines" / "small_matmuls.py")
    return ["tune", file, "--set", "count=64", "--db", str(folder), *flags]


def trials_in(folder):
    return [trial for each in journal.journals(folder) for trial in each.trials()]


def test_tune_gives_a_schedule_that_later_builds_find(target, tmp_path):
    def build():
        x, squares = hl.Var("x"), hl.Func("squares")
        squares[x] = x * x
        return squares, {squares: [(0, 4096)]}

    squares, estimates = build()
    found = autoschedule.tune(
        squares, target=target, estimates=estimates, database=tmp_path, trials=3
    )
    assert np.array_equal(squares.realize([99], found.target), np.arange(99) ** 2)
    assert [trial["reading"]["status"] for trial in trials_in(tmp_path)] == ["ok"] * 3
    squares, estimates = build()
    later = autoschedule.schedule(squares, target=target, estimates=estimates, database=tmp_path)
    assert record_of(later).script == record_of(found).script
    assert "Tuned for time" in later.header("squares")


def test_outliers_let_a_pipeline_that_magnifies_rounding_be_tuned(opencl):
    def build():
        vector, x, wrapped = hl.ImageParam(hl.Float(32), 1, "vector"), hl.Var("x"), hl.Func("f")
        # The last bit of a sum, which depends on the order of its terms.
        total = hl.sum(vector[hl.RDom([(0, 4096)]).x] * hl.f32(x + 1))
        wrapped[x] = hl.reinterpret(hl.UInt(32), total) % 2 * 100
        return wrapped.set_estimates([(0, 64)])

    with pytest.raises(autoschedule.ScheduleError, match=r"does not pass.*outliers=0\.001"):
        autoschedule.tune(build(), target=opencl, trials=1)
    with pytest.raises(autoschedule.ScheduleError, match="outliers is 5"):
        autoschedule.tune(build(), target=opencl, outliers=5)
    assert "Tuned" in autoschedule.tune(build(), target=opencl, trials=1, outliers=0.9).header("f")


def test_a_killed_run_resumes(opencl, tmp_path):
    words = tune_matmuls(tmp_path, "--target", opencl, "--shapes", "4", "--trials", "6")
    with subprocess.Popen([*COMMAND, *words], env=os.environ | {"TMPDIR": str(tmp_path)}) as run:
        while len(trials_in(tmp_path)) < 2 and run.poll() is None:
            time.sleep(0.02)
        run.kill()
    before = trials_in(tmp_path)
    assert before
    assert store.read_folder(tmp_path) == []
    assert main([*words, "--top", "2", "-o", str(tmp_path / "out")]) == 0
    after = trials_in(tmp_path)
    assert all(trial in after for trial in before)
    assert len(after) == len({tuple(trial["kernels"]) for trial in after}) == 6
    assert len({path.read_text() for path in (tmp_path / "out").iterdir()}) == 2


def test_two_mpi_ranks_share_the_jobs(opencl, request, tmp_path):
    if not (shutil.which("mpirun") or request.config.getoption("--require-opencl")):
        pytest.skip("no MPI")
    words = [*COMMAND, *tune_matmuls("db", "--target", opencl, "--shapes", "2, 3", "--trials", "2")]
    command = ["mpirun", "--oversubscribe"]
    for rank in "01":  # as on two machines, with no folder in common
        (tmp_path / rank).mkdir()
        command += ["-n", "1", "--wdir", str(tmp_path / rank), *words, ":"]
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    subprocess.run(command[:-1], check=True, env=os.environ | as_root)
    first, second = (store.read_folder(tmp_path / rank / "db") for rank in "01")
    assert [entry.settings["m"] for entry in first] == ["2", "3"]
    assert [entry.settings["m"] for entry in second] == ["3"]
    assert len(trials_in(tmp_path / "0" / "db")) == 2


def test_a_board_times_batches_without_halide(opencl, tmp_path, capsys):
    batch, bare = tmp_path / "batch", tmp_path / "bare"
    words = tune_matmuls(tmp_path / "db", "--target", opencl, "--device", "rtx2060")
    words += ["--shapes", "5", "--trials", "2", "--batch", str(batch)]
    bare.mkdir()
    for path in Path(np.__file__).parent.parent.glob("numpy*"):
        (bare / path.name).symlink_to(path)
    # The runner's workers start with the site packages, so this must come ahead of those.
    (bare / "halide.py").write_text("raise ImportError")
    for _ in ("trials", "leaders"):
        assert main(words) == 0
        assert "on the board" in capsys.readouterr().out
        board = os.environ | {"PYTHONPATH": str(bare)}
        subprocess.run([sys.executable, "-S", batch], check=True, env=board, cwd=tmp_path)
        with (batch / "notes.txt").open("a") as notes:
            notes.write("timed\n")
    assert main(words) == 0
    assert {path.name: path.read_text() for path in batch.iterdir()} == {"notes.txt": "timed\n" * 2}
    outputs = small_matmuls.build(5, 5, 5, 64)
    found = autoschedule.schedule(
        outputs, target=opencl, device="rtx2060", database=tmp_path / "db"
    )
    assert "after 2 trials" in found.header("matmuls")


@pytest.mark.skipif(not shutil.which("c++"), reason="no C++ compiler")
@pytest.mark.thorough
def test_a_generator_is_tuned_and_its_build_takes_the_result(opencl, tmp_path):
    program = tmp_path / "generator"
    source = ROOT / "tests" / "data" / "scale_generator.py"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{source}" "$@"\n')
    program.chmod(0o755)
    words = ["tune", "--generator", str(program), "-g", "scale", "--param", "gain=2"]
    words += ["--target", opencl]
    assert main([*words, "--db", str(tmp_path / "db"), "--trials", "1"]) == 0
    command = [program, "-g", "scale", "-o", tmp_path, "-e", "schedule", "-p", plugin_path()]
    command += [f"target={opencl}", "autoscheduler=Autoschedule"]
    subprocess.run(command, check=True, env=os.environ | {"AUTOSCHEDULE_DATABASE": tmp_path / "db"})
    assert "Tuned for time" in (tmp_path / "scale.schedule.h").read_text()


def test_a_dry_run_lists_the_jobs_and_its_parts_cover_them(tmp_path, capsys):
    def listed(*flags):
        words = tune_matmuls(tmp_path / "db", "--shapes", "4 10 15, 6 7 8, 23, 4", "--dry-run")
        assert main([*words, *flags]) == 0
        return capsys.readouterr()

    jobs, expected = listed("--seconds", "12")
    assert len(jobs.splitlines()) == 55
    assert "55 jobs, about 11.0 minutes" in expected
    parts = [line for n in "123" for line in listed("--part", f"{n}/3").out.splitlines()]
    assert sorted(parts) == sorted(set(jobs.splitlines()))
    assert not (tmp_path / "db").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--shapes", "4 x"], "--shapes has 'x'"),
        (["--part", "3/2"], "--part"),
        (["--limit", "memory=lots"], "--limit"),
        (["--objective", "speed"], "'speed' is not"),
        (["--trials", "0"], "trials is 0"),
        (["--batch", "folder"], "--target and --device"),
        (["--target", "opencl", "--objective", "energy"], "no energy sensor"),
    ],
)
def test_a_mistake_is_one_line(flags, message, opencl, tmp_path, capsys):
    assert main(tune_matmuls(tmp_path, *flags)) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_file_is_tuned_with_the_lowering_passes_on_request(tmp_path):
    words = ["tune", str(ROOT / "pipelines" / "blur.py"), "--target", "cuda", "--device", "h100"]
    for flags in ([], ["--raise-registers"]):
        batch = tmp_path / f"batch{len(flags)}"
        where = ["--db", str(tmp_path / f"db{len(flags)}"), "--batch", str(batch)]
        assert main([*words, "--trials", "1", *where, *flags]) == 0
        built = b"".join(path.read_bytes() for path in batch.rglob("*.so"))
        assert b".entry" in built and (b"_streamlined" in built) == bool(flags)
    with pytest.raises(autoschedule.ScheduleError, match=r"needs the hl\.Pipeline"):
        autoschedule.tune(small_matmuls.build(), raise_registers=True)


@pytest.mark.gpu
def test_energy_is_measured(tmp_path):
    outputs = small_matmuls.build()
    autoschedule.tune(outputs, database=tmp_path, objective="energy", trials=2)
    (entry,) = store.read_folder(tmp_path)
    assert 1 < entry.figures["power"] < 2000


def test_a_full_disk_stops_tuning_with_the_cure(opencl, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    x, ramp = hl.Var("x"), hl.Func("ramp")
    ramp[x] = x
    monkeypatch.setattr(tempfile, "mkdtemp", full)
    with pytest.raises(autoschedule.ScheduleError, match=r"No space left.*have room"):
        autoschedule.tune(ramp.set_estimates([(0, 64)]), target=opencl, trials=1)
