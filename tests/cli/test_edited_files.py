"""No command replaces a file that the user has made or edited, unless it is forced to."""

import os
import resource
import shlex
from pathlib import Path

import pytest

import autoschedule
from autoschedule.cli import calibrate
from autoschedule.cli.main import main
from autoschedule.devices.files import load_device
from autoschedule.files import write_atomically, write_together
from autoschedule.frontend import targets

PIPELINE = """
import halide as hl

def build(width=64):
    x, output = hl.Var("x"), hl.Func("squares")
    output[x] = x * x
    return output.set_estimates([(0, width)])
"""
EMIT = "emit p.py --format h,py,json"
EMITTED = ["p.schedule.h", "p_schedule.py", "p.schedule.json"]


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.py").write_text(PIPELINE)
    monkeypatch.setattr(targets, "local_device", lambda _: load_device("a100"))
    monkeypatch.setattr(calibrate, "measure_rates", lambda *_: {"dram_gb_per_s": 1234.0})


def run(command):
    return main(shlex.split(command))


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_emit_replaces_its_own_files(newline):
    assert run(EMIT) == 0
    for path in map(Path, EMITTED):
        path.write_bytes(path.read_bytes().replace(b"\n", newline))
    before = contents()
    assert run(f"{EMIT} --set width=100000") == 0
    assert all(contents()[name] != before[name] for name in EMITTED)
    saved = autoschedule.load("p.schedule.json")
    assert Path("p.schedule.h").read_text() == saved.header("p")
    assert Path("p_schedule.py").read_text() == saved.python()


@pytest.mark.parametrize("name", EMITTED)
@pytest.mark.parametrize(
    "edit",
    [
        lambda data: data.replace(b"gpu_threads", b"gpu_lanes", 1),
        lambda data: data + b"// mine\n",
        lambda data: data.rstrip() + b" mine\n",
        lambda data: b"\xff written by hand",
    ],
)
def test_emit_writes_nothing_if_one_file_was_edited(name, edit, capsys):
    assert run(EMIT) == 0
    Path(name).write_bytes(edit(Path(name).read_bytes()))
    before = contents()
    assert run(f"{EMIT} --set width=100000") == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert name in message and "--force" in message
    assert contents() == before
    assert run(f"{EMIT} --force") == 0
    assert contents()[name] != before[name]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("explain p.py --html report.html", "report.html"),
        ("calibrate", "device.toml"),
        ("tune p.py --db tuned --trials 1 --target opencl -o .", "p.schedule.h"),
    ],
)
def test_the_other_commands_keep_edits_too(command, name, opencl):
    Path(name).touch()
    assert [run(command), run(command)] == [0, 0]
    Path(name).write_text(edited := "# mine\n" + Path(name).read_text())
    assert run(command) == 1
    assert Path(name).read_text() == edited
    assert run(f"{command} --force") == 0
    assert "# mine" not in Path(name).read_text()


def test_files_are_replaced_together_or_not_at_all():
    write_together({Path("a"): "old", Path("b"): "old"})
    before, limits = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(autoschedule.ScheduleError, match="cannot write b"):
            write_together({Path("a"): "new", Path("b"): "new" * 1000})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents() == before


def test_a_link_a_mode_and_a_pipe_outlive_a_write():
    Path("real").touch(0o600)
    Path("link").symlink_to("real")
    write_atomically(Path("link"), "text")
    assert (Path("real").read_text(), Path("real").stat().st_mode & 0o777) == ("text", 0o600)
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        write_atomically(Path("pipe"), "text")
        assert pipe.read() == "text"
