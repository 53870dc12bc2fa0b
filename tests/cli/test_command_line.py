import dataclasses
import json
import re
import shlex
import shutil
import sys

import numpy as np
import pytest

from autoschedule.api import record_of
from autoschedule.cli import bench, check
from autoschedule.cli.main import main
from autoschedule.plugin.build import plugin_path
from tests.support.specimens import tiled

PIPELINE = """
import halide as hl

def build(width=64, estimated=True):
    image, gain = hl.ImageParam(hl.Float(32), 2, "image"), hl.Param(hl.Float(32), "gain")
    x, y = hl.vars("x y")
    output = hl.Func("scaled")
    output[x, y] = image[x, y] * gain
    gain.set_estimate(2)
    return output.set_estimates([(0, width), (0, 48)]) if estimated else output

def broken():
    return 1 / 0

def nothing():
    return None
"""

GENERATOR = """
import halide as hl

@hl.generator(name="{name}")
class Shift:
    amount = hl.GeneratorParam(1)
    image = hl.InputBuffer(hl.UInt(8), 1)
    output = hl.OutputBuffer(hl.UInt(8), 1)

    def generate(self):
        x, block, thread = hl.vars("x block thread")
        self.output[x] = self.image[x + self.amount] + 3 * self.target().has_gpu_feature()
        self.output.set_estimates([(0, 1000)])
        if not self.using_autoscheduler() and self.target().has_gpu_feature():
            self.output.gpu_tile(x, block, thread, 8)

if __name__ == "__main__":
    hl.main()
"""

LONG_SUM = """
import halide as hl

@hl.generator(name="total")
class Total:
    terms = hl.InputBuffer(hl.Float(32), 1)
    output = hl.OutputBuffer(hl.Float(32), 0)

    def generate(self):
        self.output[()] = hl.sum(1 + self.terms[hl.RDom([(0, 1 << 19)]).x] / 100)

if __name__ == "__main__":
    hl.main()
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scale.py").write_text(PIPELINE)

    def run(command):
        try:
            status = main(shlex.split(command))
        except SystemExit as stop:
            status = stop.code
        return (status, *capsys.readouterr())

    return run


def test_emit_writes_each_format(run, tmp_path):
    status, out, err = run("emit scale.py --target metal --format h,py,json -o out/deep")
    assert (status, err) == (0, "")
    assert "scaled" in out
    files = {path.name: path.read_text() for path in (tmp_path / "out/deep").iterdir()}
    assert files.keys() == {"scale.schedule.h", "scale_schedule.py", "scale.schedule.json"}
    assert "apply_schedule_scale(" in files["scale.schedule.h"]
    assert "def apply_schedule(" in files["scale_schedule.py"]
    assert "metal" in json.dumps(json.loads(files["scale.schedule.json"]))


def test_emit_takes_a_python_generator(run, tmp_path):
    (tmp_path / "generator.py").write_text(GENERATOR.format(name="shift_to_emit"))
    assert run("emit generator.py --set amount=3")[::2] == (0, "")
    assert "gpu_threads" in (tmp_path / "shift_to_emit.schedule.h").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("emit missing.py", "no file missing.py"),
        ("emit empty.py", "has no pipeline"),
        ("emit scale.py:other", "no function other"),
        ("emit scale.py:broken", "scale.py, line 13: ZeroDivisionError"),
        ("emit scale.py:nothing", "NoneType"),
        ("emit scale.py --set height=3", "takes width, estimated"),
        ("emit scale.py --set estimated=False", "estimate"),
        ("emit scale.py --set width", "NAME=VALUE"),
        ("emit scale.py --format c", "'c' is not one of"),
        ("emit scale.py --target host", "no GPU"),
        ("emit scale.py --device h9000", "h9000"),
        ("emit scale.py -o empty.py/out", "cannot make"),
        ("check scale.py --input image=missing.npy", "no file missing.npy"),
        ("check scale.py --size scaled=0x3", "NAME=WxH"),
        ("check scale.py --param gain=much", "NAME=VALUE"),
        ("bench", "give either"),
        ("bench scale.py --peers Adams2019", "is not one of"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(run, tmp_path, command, message):
    (tmp_path / "empty.py").touch()
    status, out, err = run(command)
    assert (bool(status), out, err.count("\n")) == (True, "", 1)
    assert message in err
    assert {path.name for path in tmp_path.iterdir()} <= {"scale.py", "empty.py", "__pycache__"}


def test_check_takes_the_users_data(run, opencl):
    np.save("image.npy", np.ones((30, 40), np.uint8))
    data = "--input image=image.npy --param gain=0.5 --size scaled=40x30"
    status, out, _ = run(f"check scale.py --set estimated=False --target opencl {data}")
    assert status == 0
    assert "on OpenCL (" in out
    assert "40x30: matches" in out


def test_check_fails_on_a_tail_fault_and_says_where_it_ran(run, monkeypatch):
    def faulty(schedule):
        return dataclasses.replace(record_of(schedule), script=tiled("RoundUp"))

    monkeypatch.setattr(check, "record_of", faulty)
    monkeypatch.setattr(check, "find_backend", lambda: None)
    status, out, err = run("check scale.py")
    assert status == 1
    assert "GPU loops as plain loops" in out
    assert "64x48: matches" in out
    assert "23x19: failed" in out
    assert "the check of scale failed" in err


def test_bench_needs_a_device(run, monkeypatch):
    monkeypatch.setattr(bench, "find_backend", lambda api: None)
    status, _, err = run("bench scale.py --target cuda")
    assert status == 1
    assert "no cuda device" in err


def timed_rows(out):
    return re.findall(r"^\| ([\w ]+?) +\| +[\d.,]+ \|", out, re.MULTILINE)


def test_bench_compares_with_a_peer(run, target):
    status, out, _ = run(f"bench scale.py --target {target.removeprefix('host-')} --peers Li2018")
    assert status == 0
    assert timed_rows(out) == ["autoschedule", "Li2018", "copying its bytes"]


@pytest.fixture(scope="module")
def plugin():
    """From the user's own cache, where the other tests have it, since it is slow to compile."""
    return plugin_path()


@pytest.fixture
def write_generator(plugin, tmp_path, monkeypatch):
    monkeypatch.setattr("autoschedule.cli.subject.plugin_path", lambda halide: plugin)

    def write(source):
        program = tmp_path / "generator"
        program.write_text(f"#!{sys.executable}{source}")
        program.chmod(0o755)

    return write


@pytest.mark.skipif(not shutil.which("c++"), reason="no C++ compiler")
def test_bench_takes_a_generator_program(run, opencl, write_generator):
    write_generator(GENERATOR.format(name="shift"))
    flags = "--target opencl --peers Li2018 --set amount=2 --size output=5000"
    status, out, _ = run(f"bench --generator generator -g shift {flags}")
    assert status == 0
    assert "shift, 5000," in out
    assert "Checked against its own schedule for this target, since its algorithm depends" in out
    assert timed_rows(out) == ["autoschedule", "its own schedule", "Li2018", "copying its bytes"]
    status, _, err = run("bench --generator generator -g other --target opencl")
    assert status == 1
    assert "other" in err
    status, out, _ = run("check --generator generator -g shift --target opencl")
    assert status == 0
    assert "  1000: matches the CPU" in out


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("c++"), reason="no C++ compiler")
def test_bench_does_not_blame_us_for_a_generators_sum(run, opencl, write_generator):
    write_generator(LONG_SUM)
    status, out, _ = run("bench --generator generator -g total --target opencl --peers none")
    assert status == 0
    assert "Checked against this target's algorithm, computed plainly" in out
    assert timed_rows(out) == ["autoschedule", "copying its bytes"]
