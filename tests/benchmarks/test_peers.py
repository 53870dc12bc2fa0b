"""Settings that one peer gets and no other side does."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from autoschedule.cli.main import main
from autoschedule.errors import ScheduleError
from autoschedule.runtime.build.jobs import Build, Dumped, Generator
from autoschedule.runtime.build.peers import Setting, contenders
from autoschedule.runtime.check.comparison import Entry, compare
from autoschedule.runtime.run.runner import Runner
from autoschedule.runtime.run.timing import CHECK_ONLY, Measurement
from benchmarks.__main__ import main as benchmarks
from benchmarks.compare import manifest, subjects

TARGET = "x86-64-linux-cuda-cuda_capability_86"
SOURCE = Generator(Path("program"), "blur", {"radius": "2"})
REGISTERS = {"HL_CUDA_JIT_MAX_REGISTERS": "256"}

# Its GPU schedule is right only with both a GeneratorParam and a feature.
FUSSY = """
import halide as hl

@hl.generator(name="fussy")
class Fussy:
    error = hl.GeneratorParam(1)
    image = hl.InputBuffer(hl.UInt(8), 1)
    output = hl.OutputBuffer(hl.UInt(8), 1)

    def generate(self):
        x, block, thread = hl.vars("x block thread")
        on_gpu = self.target().has_gpu_feature()
        error = self.error + (not self.target().has_feature(hl.TargetFeature.NoAsserts))
        self.output[x] = self.image[x] + (9 * error if on_gpu else 0)
        self.output.set_estimates([(0, 1000)])
        if on_gpu:
            self.output.gpu_tile(x, block, thread, 8)

hl.main()
"""


@pytest.fixture
def fussy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(subjects, "plugin_path", lambda: None)
    monkeypatch.setattr("autoschedule.cli.subject.plugin_path", lambda halide: None)
    program = tmp_path / "fussy"
    program.write_text(f"#!{sys.executable}{FUSSY}")
    program.chmod(0o755)
    return program


def test_a_peer_is_tried_as_usual_and_under_each_setting():
    settings = [Setting(REGISTERS), Setting({}, {"tile": "8"}, ["cuda_capability_50"])]
    usual, roomy, older = contenders("hand", SOURCE, TARGET, settings)
    assert (usual.job.source, usual.job.target, usual.environment) == (SOURCE, TARGET, {})
    assert (roomy.job, roomy.environment) == (usual.job, REGISTERS)
    assert older.job.source.params == {"radius": "2", "tile": "8"}
    assert older.job.target == "x86-64-linux-cuda-cuda_capability_50"
    assert older.setting == "tile=8 cuda_capability_50"


def test_an_autoschedulers_option_joins_its_usual_ones():
    setting = Setting(params={"autoscheduler.parallelism": "4096"})
    *usual, added = contenders("Mullapudi2016", Dumped(b""), TARGET, [setting])
    assert usual == contenders("Mullapudi2016", Dumped(b""), TARGET)
    assert added.job.variant.params == {"experimental_gpu_schedule": "1", "parallelism": "4096"}


@pytest.mark.parametrize(
    ("peer", "source", "setting", "message"),
    [
        ("hand", SOURCE, {"features": ["quick"]}, "'quick' is not a target feature"),
        ("hand", SOURCE, {"features": ["opencl"]}, "'opencl' is not a target feature"),
        ("hand", SOURCE, {"features": ["no_asserts-metal"]}, "is not a target feature"),
        ("hand", SOURCE, {"environment": {"": "1"}}, "cannot be set"),
        ("hand", SOURCE, {"params": {"autoscheduler.balance": "1"}}, "has no autoscheduler"),
        ("Li2018", Dumped(b""), {"params": {"parallelism": "1"}}, "autoscheduler.parallelism"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(peer, source, setting, message):
    with pytest.raises(ScheduleError, match=message):
        contenders(peer, source, TARGET, [Setting(**setting)])


def test_a_setting_that_does_not_build_is_not_hidden():
    _, mistyped = contenders("hand", SOURCE, TARGET, [Setting(params={"tiel": "8"})])
    with pytest.warns(UserWarning, match="hand does not build with tiel=8: no such param"):
        mistyped.entry(Build("failed", message="no such param"))


class Probe(Runner):
    """In place of a measurement, it notes the worker's process and its cap on registers."""

    def measure(self, dataset, candidate, effort, label=None):
        found = self._call(60, os.getpid), self._call(60, os.getenv, *REGISTERS)
        dataset.append(found)
        return Measurement("ok")


def test_an_environment_reaches_its_own_side_alone(tmp_path, monkeypatch):
    monkeypatch.delenv(*REGISTERS, raising=False)
    (library := tmp_path / "library").touch()
    build, seen = Build("ok", library), []
    entries = [Entry("hand", "", build), Entry("hand", "", build, REGISTERS)]
    with Probe(library) as runner:
        compare(runner, seen, entries, CHECK_ONLY)
        runner.measure(seen, "copy", CHECK_ONLY)
    processes, caps = zip(*seen, strict=True)
    assert caps == (None, "256", None)
    assert len(set(processes)) == 3


def test_a_listing_gives_the_hand_schedule_its_settings(fussy, opencl, cache, pytestconfig):
    setting = {"environment": {"HL_NUM_THREADS": "1"}, "params": {"error": 0}}
    peers = {"hand": [setting, setting | {"features": ["no_asserts"]}]}
    Path("apps.json").write_text(json.dumps({"fussy": {"program": "fussy", "peers": peers}}))
    flags = f"--generators apps.json --pipelines {fussy.parent.name}/fussy --columns hand --jobs 1"
    command = f"build --folder out --target opencl {flags}"
    assert benchmarks([*command.split(), "--cache", str(cache)]) == 0
    subprocess.run(
        [sys.executable, "-m", "benchmarks", "run", "--same-buffers", "--folder", "out"],
        env=os.environ | {"PYTHONPATH": str(pytestconfig.rootpath)},
        check=True,
    )
    log = map(json.loads, Path("out/measurements.jsonl").read_text().splitlines())
    assert [line["status"] for line in log if "hand" in line["label"]] == ["wrong", "wrong", "ok"]
    assert "| error=0 HL_NUM_THREADS=1 no_asserts |" in Path("out/results.md").read_text()
    assert json.loads(Path("out/results.json").read_text())["buffers"] == "same"

    # A folder that was built before entries had an environment still opens.
    record = json.loads(Path("out/manifest.json").read_text())
    environments = [entry.pop("environment") for entry in record["rows"][0]["entries"]]
    assert environments == [{}, setting["environment"], setting["environment"]]
    Path("out/manifest.json").write_text(json.dumps(record))
    assert [entry.environment for entry in manifest.load(Path("out")).rows[0].entries] == [{}] * 3


@pytest.mark.parametrize(
    ("peers", "message"),
    [
        ({"hnad": []}, "'hnad' is not one of"),
        ({"hand": {"environment": REGISTERS}}, "takes a list"),
        ({"hand": [{"env": REGISTERS}]}, "'env'"),
    ],
)
def test_a_mistake_in_a_listing_is_named(fussy, peers, message):
    Path("apps.json").write_text(json.dumps({"fussy": {"program": "fussy", "peers": peers}}))
    with pytest.raises(ScheduleError, match=message):
        subjects.from_generators(Path("apps.json"))


def test_bench_gives_a_peer_its_settings(fussy, opencl, capsys):
    flags = "--peer-env hand:HL_NUM_THREADS=1 --peer-set hand:error=0"
    flags += " --peer-feature hand:no_asserts --peers none --same-buffers"
    main(shlex.split(f"bench --generator fussy -g fussy --target opencl {flags}"))
    out = capsys.readouterr().out
    assert "its own schedule: error=0 HL_NUM_THREADS=1 no_asserts\n" in out
    # Without a plugin, our side is the same schedule with none of the settings.
    assert "wrong" in next(line for line in out.splitlines() if "| autoschedule" in line)


@pytest.mark.thorough
def test_bench_takes_a_generator_that_insists_on_no_bounds_query(tmp_path, opencl, capsys):
    insists = "assert self.target().has_feature(hl.TargetFeature.NoBoundsQuery)\n        "
    source = Path(__file__).parents[1].joinpath("data", "scale_generator.py").read_text()
    program = tmp_path / "generator"
    source = source.replace("self.scaled[x, y] =", f"{insists}self.scaled[x, y] =")
    program.write_text(f"#!{sys.executable}\n{source}")
    program.chmod(0o755)
    # Without asserts, a bounds query that is taken for a run would read null buffers.
    flags = f"--target {opencl}-no_bounds_query-no_asserts --peers none --param gain=2"
    assert main(shlex.split(f"bench --generator {program} -g scale {flags}")) == 0
    out = capsys.readouterr().out
    assert "its own schedule" in out and "crashed" not in out and "failed" not in out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--peer-env hand:A=1", "'hand' has a setting but is not among the peers"),
        ("--peers none --peer-feature Li2018:no_asserts", "'Li2018' has a setting"),
        ("--peer-env A=1", "PEER:NAME=VALUE"),
        ("--peer-set Li2018:parallelism", "PEER:NAME=VALUE"),
        ("--peer-feature Li2018:quick", "'quick' is not a target feature"),
    ],
)
def test_bench_names_a_mistaken_setting(flags, message, capsys):
    with pytest.raises(SystemExit) as stop:
        sys.exit(main(["bench", "blur.py", *flags.split()]))
    assert stop.value.code
    assert message in capsys.readouterr().err
