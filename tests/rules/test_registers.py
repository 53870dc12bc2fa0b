"""A kernel's raised register cap reaches its PTX through every entry point that can carry it."""

import re

import halide as hl
import pytest

import autoschedule
from autoschedule.plugin.build import plugin_path
from benchmarks.costmodel.plans import pipeline_named
from pipelines import matmul
from tests.support.kept import compile_headers

OPTIONS = {"target": "cuda", "device": "h100"}


def caps(pipeline, target, folder):
    pipeline.compile_to_assembly(str(folder / "out.s"), pipeline.infer_arguments(), "f", target)
    return {int(cap) for cap in re.findall(r"\.maxnreg (\d+)", (folder / "out.s").read_text())}


@pytest.fixture(scope="module")
def raised():
    return autoschedule.schedule(matmul.build(), raise_registers=True, apply=False, **OPTIONS)


@pytest.fixture
def expected(raised):
    found = {int(cap) for cap in re.findall(r"up to (\d+) registers", raised.explain())}
    assert found
    return found


def test_a_saved_schedule_raises_the_cap_of_a_pipeline(raised, expected, tmp_path):
    raised.save(tmp_path / "saved.json")
    pipeline = hl.Pipeline(matmul.build())
    autoschedule.load(tmp_path / "saved.json").apply(pipeline)
    assert caps(pipeline, raised.target, tmp_path) == expected


@pytest.mark.thorough
def test_the_plugin_raises_it(raised, expected, tmp_path):
    hl.load_plugin(str(plugin_path()))
    pipeline, options = hl.Pipeline(matmul.build()), {"device": "h100"}
    pipeline.apply_autoscheduler(raised.target, hl.AutoschedulerParams("Autoschedule", options))
    assert caps(pipeline, raised.target, tmp_path) == expected


def test_a_header_raises_it(raised, expected, tmp_path):
    apply_header = compile_headers({"product": raised}, tmp_path)
    apply_header("product", pipeline := hl.Pipeline(matmul.build()), str(raised.target))
    assert caps(pipeline, raised.target, tmp_path) == expected


@pytest.mark.thorough
def test_every_path_of_every_raised_kernel_has_its_cap(tmp_path):
    pipeline = pipeline_named("job/attention")
    found = autoschedule.schedule(pipeline, raise_registers=True, **OPTIONS)
    caps(pipeline, found.target, tmp_path)
    kernels = (tmp_path / "out.s").read_text().split(".entry ")[1:]
    marks = [re.match(r"\w*registers_(\d+)", kernel) for kernel in kernels]
    assert any(marks)
    for mark, kernel in zip(marks, kernels, strict=True):
        assert re.findall(r"\.maxnreg (\d+)", kernel) == ([mark[1]] if mark else [])


def test_what_cannot_carry_the_pass_is_refused(raised):
    with pytest.raises(autoschedule.ScheduleError, match=r"only an hl\.Pipeline"):
        raised.apply(matmul.build())
    with pytest.raises(autoschedule.ScheduleError, match="without raise_registers"):
        raised.python()


@pytest.mark.parametrize("options", [OPTIONS, {"target": "opencl", "raise_registers": True}])
def test_no_cap_is_raised_unasked_or_off_cuda(options):
    assert "registers_" not in autoschedule.schedule(matmul.build(), **options).header("product")
