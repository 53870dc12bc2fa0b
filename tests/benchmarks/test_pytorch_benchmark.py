"""What can be checked of the comparison with PyTorch where there is neither PyTorch nor a GPU."""

import ast
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from autoschedule.analysis.inference import Analysis
from autoschedule.analysis.regions import estimated_extent
from autoschedule.frontend.read import read_quietly
from benchmarks.pytorch import device_time, halide_jobs
from benchmarks.pytorch.halide_jobs import JOBS
from benchmarks.pytorch.halide_unseen import UNSEEN
from benchmarks.pytorch.results import Results


@pytest.mark.parametrize("name", JOBS | UNSEEN)
def test_a_job_builds_and_reads_just_its_inputs_shapes(name):
    job = (JOBS | UNSEEN)[name](4)
    shapes = {image.name(): shape for image, shape in job.inputs}
    estimates = {**shapes, job.output.name(): job.shape}
    graph = read_quietly(
        job.output, {n: [(0, size) for size in s[::-1]] for n, s in estimates.items()}
    )
    needed = {
        func.name: tuple(map(estimated_extent, region.required))[::-1]
        for func, region in zip(graph.funcs, Analysis(graph).estimates, strict=True)
        if func.kind == "input"
    }
    assert needed == shapes


@pytest.mark.parametrize(("file", "jobs"), [("torch_jobs.py", JOBS), ("torch_unseen.py", UNSEEN)])
def test_each_job_is_written_in_pytorch_too(file, jobs):
    module = ast.parse(Path(halide_jobs.__file__).with_name(file).read_text())
    names = {node.name for node in module.body if isinstance(node, ast.FunctionDef)}
    names |= {node.targets[0].id for node in module.body if isinstance(node, ast.Assign)}
    assert {name for name in names if not name.startswith("_")} == set(jobs)


class Stream:
    """A simulated torch.cuda, whose queue holds so many launches before the host must wait."""

    def __init__(self, room):
        self.now = self.idle_at = 0.0
        self.room, self.ends = room, []

    def launch(self, host_seconds, device_seconds):
        self.now = max([self.now, *self.ends[-self.room : 1 - self.room]]) + host_seconds
        self.idle_at = max(self.idle_at, self.now) + device_seconds
        self.ends.append(self.idle_at)

    def _sleep(self, cycles):
        self.launch(0, cycles / 2e9)

    def synchronize(self):
        self.now = max(self.now, self.idle_at)

    def Event(self, enable_timing):
        event = SimpleNamespace(synchronize=self.synchronize)
        event.record = lambda: setattr(event, "at", max(self.idle_at, self.now))
        event.query = lambda: self.now >= event.at
        event.elapsed_time = lambda other: 1e3 * (other.at - event.at)
        return event


@pytest.mark.parametrize(("room", "waits"), [(1000, False), (8, False), (1000, True)])
def test_the_hosts_time_is_left_out_or_else_owned_up_to(room, waits, monkeypatch):
    stream = Stream(room)
    monkeypatch.setattr(device_time, "time", SimpleNamespace(perf_counter=lambda: stream.now))

    def call():
        stream.launch(host_seconds=80e-6, device_seconds=10e-6)
        if waits:
            stream.synchronize()

    times = device_time.device_times([call], stream)
    assert times.includes_host == waits
    assert times.batches == pytest.approx([10e-6] * 9)


def test_only_right_results_make_a_ratio(tmp_path):
    results = Results(tmp_path, ["good", "bad"], ["ours", "eager", "compile"])
    for job, side, status, us in [
        ("good", "ours", "ok", 10),
        ("good", "eager", "ok", 30),
        ("good", "compile", "wrong", 5),
        ("bad", "ours", "wrong", 1),
        ("bad", "eager", "ok", 30),
    ]:
        results.add(job, side, {"status": status, "us": us, "includes_host": False})
    assert "over 1 of 2 jobs: 3.00" in (tmp_path / "pytorch.md").read_text()
    assert json.loads((tmp_path / "pytorch.json").read_text())["jobs"] == results.jobs
