"""The plugin, through Pipeline.apply_autoscheduler and a Python generator."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import halide as hl
import numpy as np
import pytest

import autoschedule
from autoschedule.frontend.copies import copy_pipeline
from autoschedule.frontend.fingerprint import algorithm
from autoschedule.frontend.read import read
from autoschedule.plugin.build import plugin_path
from autoschedule.plugin.fallback import OWN, Fallback, fallback_for
from fuzz.program import Placed, Program
from pipelines import SUITE
from tests.support import adopted, every_directive
from tests.support.lowering import lowered, outline_of
from tests.support.oracle import assert_close, floats, on_cpu
from tests.support.sampling import sampled
from tests.support.shaders import shaders_of

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="no C++ compiler")

TESTS = Path(__file__).parents[1]
COMMAND = Path(sys.executable).with_name("autoschedule")


@pytest.fixture(scope="module")
def plugin():
    path = plugin_path()
    hl.load_plugin(str(path))
    return path


@pytest.fixture
def replace_solve(tmp_path, monkeypatch):
    """Give the plugin's own Python another solve(), as source code that defines it."""

    def replace(source):
        hook = f"{source}\nimport autoschedule.api\nautoschedule.api.best_solution = solve\n"
        (tmp_path / "sitecustomize.py").write_text(hook)
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join((str(tmp_path), str(TESTS.parent))))

    return replace


def through_plugin(pipeline, target="host-cuda", **options):
    parameters = hl.AutoschedulerParams("Autoschedule", options)
    return pipeline.apply_autoscheduler(hl.Target(target), parameters).schedule_source


def blur():
    return hl.Pipeline(SUITE["blur"].build())


@pytest.mark.parametrize("name", sampled(["bilateral_grid", "matmul_dynamic"], ["bilateral_grid"]))
def test_it_gives_the_schedule_that_the_api_does_and_prints_nothing(plugin, capfd, name):
    live = hl.Pipeline(SUITE[name].build())
    bridged = copy_pipeline(live)
    source = through_plugin(bridged, device="h100", parallelism="132")
    header = autoschedule.schedule(live, device="h100", raise_registers=True).header(name)
    advice, statements = source.split("using ", 1)
    assert "".join(statements.split()) in "".join(header.split())
    assert "keep a copy" in advice and "Edit it freely" not in source  # Halide says DO NOT EDIT.
    # The length of the PTX, which a raised cap shows, depends on Halide's counters.
    texts = [re.sub(r"(initialize_kernels\(.*), \d+", r"\1", lowered(p)) for p in (bridged, live)]
    assert texts[0].splitlines() == texts[1].splitlines()
    assert capfd.readouterr() == ("", "")


def test_it_mends_the_shaders(plugin):
    pipeline, target = blur(), "x86-64-windows-d3d12compute"
    assert "ShaderMends::add_to" in through_plugin(pipeline, target)
    assert "65535" in shaders_of(pipeline, hl.Target(target)).launches[0].blocks[0]


def test_branches_and_variants_cross_the_bridge(plugin):
    live, options = hl.Pipeline(adopted.branched()), adopted.OPTIONS["branched"]
    bridged = copy_pipeline(live)
    through_plugin(bridged, device="h100", **{key: str(value) for key, value in options.items()})
    autoschedule.schedule(live, device="h100", **options)
    assert (found := outline_of(lowered(bridged))) == outline_of(lowered(live))
    assert any(re.fullmatch(r"produce picked\w*_v1", line) for line in found)


def test_a_target_with_no_gpu_goes_to_one_of_halides_autoschedulers(plugin, capfd):
    pipeline, data = hl.Pipeline(adopted.cpu_scheduled()), floats(66, 71)
    source = through_plugin(pipeline, "host", replace="1", **{"cpu.parallelism": "4"})
    assert "so Mullapudi2016 schedules it for the CPU" in capfd.readouterr().err
    assert source.index("set_aside(pipeline);") < source.index(".parallel(")
    assert "gpu_" not in source
    like = [Placed(np.empty((64, 64), np.float32))]
    expected = on_cpu(adopted.cpu_scheduled(is_scheduled=False)).run({"image": data}, like)
    assert_close(Program(pipeline, hl.get_host_target()).run({"image": data}, like)[0], expected[0])


def test_a_target_with_no_gpu_keeps_its_schedule_or_takes_whichever_accepts_it():
    host = hl.get_host_target()
    assert fallback_for(hl.Pipeline(adopted.cpu_scheduled()), host, None, False, {}) == Fallback(
        OWN
    )
    image, x = hl.ImageParam(hl.Float(32), 1, "image"), hl.Var("x")
    table, out = hl.funcs("table out")
    table[x] = hl.sqrt(image[x])
    out[x] = table[x % 16]
    table.bound(x, 0, 16)
    pipeline = hl.Pipeline(out.set_estimates([(0, 4096)]))
    with pytest.warns(UserWarning, match="Li2018 schedules it"):
        assert ("image", None, 0, (0, 16)) in fallback_for(
            pipeline, host, None, False, {}
        ).estimates
    with pytest.raises(autoschedule.ScheduleError, match=r"refused by Mullapudi2016 .*bounds"):
        fallback_for(pipeline, host, "Mullapudi2016", False, {})


def test_every_directive_crosses_the_bridge(plugin, replace_solve, monkeypatch):
    replace_solve("from tests.support.every_directive import solve")
    monkeypatch.setattr("autoschedule.api.best_solution", every_directive.solve)
    live = hl.Pipeline(every_directive.build().out)
    bridged = copy_pipeline(live)
    through_plugin(bridged)
    autoschedule.schedule(live)
    assert lowered(bridged).splitlines() == lowered(live).splitlines()


def test_estimates_constraints_and_options_cross_the_bridge(plugin, replace_solve, monkeypatch):
    image, bound = hl.ImageParam(hl.UInt(8), 2, 'a "b"'), hl.ImageParam(hl.Int(16), 1)
    radius, pitch = hl.Param(hl.Int(32), "radius"), hl.Param(hl.Int(32), "pitch")
    shift, data = hl.Param(hl.Int(16), "shift", 3), hl.Buffer(hl.Int(16), [77])
    x, y, out, r = hl.Var(), hl.Var(), hl.Func(), hl.RDom([(0, radius)])
    out[x, y] = hl.sum(image[x + r, y]) + bound[x] + shift
    radius.set_estimate(9)
    radius.set_range(1, 20)
    pitch.set_estimate(4096)
    bound.set(data)
    image.set_host_alignment(16)
    image.dim(0).set_stride(hl.Expr()).set_min(0).set_estimate(0, 1000)
    image.dim(1).set_stride(pitch * 2).set_extent(out.output_buffer().dim(1).extent())
    out.output_buffer().dim(0).set_bounds(0, 64)
    out.set_estimate(y, 0, 500)
    graph = read(out)

    replace_solve(
        "from autoschedule import ScheduleError\n"
        "from autoschedule.frontend.fingerprint import algorithm\n"
        "def solve(pipeline, graph, device, options):\n"
        "    sizes = {k: v for k, v in graph.estimates.items() if k.kind != 'stride'}\n"
        "    raise ScheduleError(f'{algorithm(graph)} {sizes} {device.name} {options}')"
    )
    monkeypatch.setenv("AUTOSCHEDULE_DEVICE", "h100")
    monkeypatch.setenv("AUTOSCHEDULE_DETERMINISTIC", "1")
    with pytest.raises(hl.HalideError) as seen:
        through_plugin(hl.Pipeline(out), "host-cuda-strict_float", device="a100", single_level="on")
    sizes = {k: v for k, v in graph.estimates.items() if k.kind != "stride"}
    assert {9, 4096, 3, 77, 1000, 64, 500} <= set(sizes.values())
    assert f"{algorithm(graph)} {sizes} a100 " in str(seen.value)
    assert "single_level=True, deterministic=True, strict_float=True" in str(seen.value)


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        ("host", {"cpu": "Halide"}, "cpu is 'Halide': give one of Mullapudi2016"),
        ("host-cuda", {"paralelism": "8"}, "autoscheduler.paralelism is not an option"),
        ("host-cuda", {"single_level": "maybe"}, "single_level is 'maybe': give true or false"),
    ],
)
def test_a_refusal_is_an_error_that_changes_nothing(plugin, target, options, cause):
    pipeline = blur()
    before = hl.serialize_pipeline(pipeline)
    with pytest.raises(hl.HalideError, match=cause):
        through_plugin(pipeline, target, **options)
    assert hl.serialize_pipeline(pipeline) == before


def test_a_python_generator_needs_no_activated_environment(plugin, tmp_path):
    (tmp_path / "temporary").mkdir()
    command = [sys.executable, TESTS / "data" / "scale_generator.py", "-g", "scale", "-o", tmp_path]
    command += ["-e", "schedule,hlpipe", "-p", plugin, "target=host-metal-no_runtime"]
    result = subprocess.run(
        [*command, "autoscheduler=Autoschedule"],
        env={"AUTOSCHEDULE_DEVICE": "apple-m1", "TMPDIR": str(tmp_path / "temporary")},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    text = (tmp_path / "scale.schedule.h").read_text()
    assert "for apple-m1 (metal)" in text
    assert ".gpu_threads(" in text
    assert not list((tmp_path / "temporary").iterdir())


def test_parallel_jobs_compile_it_once(tmp_path):
    compiler = tmp_path / "slow-c++"
    compiler.write_text(
        f'#!/bin/sh\necho ran >> {tmp_path}/runs\nwhile [ "$1" != -o ]; do shift; done\n'
        'printf half > "$2"; sleep 1; printf whole > "$2"\n'
    )
    compiler.chmod(0o755)
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "CXX": str(compiler)}
    read_it = f'cat "$({COMMAND} plugin)"'
    jobs = [
        subprocess.Popen(read_it, shell=True, env=environment, stdout=subprocess.PIPE, text=True)
        for _ in range(3)
    ]
    assert [job.communicate()[0] for job in jobs] == ["whole"] * 3
    assert (tmp_path / "runs").read_text() == "ran\n"


@pytest.mark.parametrize(
    ("environment", "header", "cause"),
    [
        ({"PATH": "/nowhere"}, None, "no C++ compiler"),
        ({"CXX": "false"}, None, "could not build the plugin"),
        ({}, "#define HALIDE_VERSION_MAJOR 19", "holds Halide 19"),
        ({}, "", "does not exist"),
    ],
)
def test_a_plugin_that_cannot_be_built_gets_one_line(tmp_path, environment, header, cause):
    if header:
        (tmp_path / "include").mkdir()
        (tmp_path / "include" / "Halide.h").write_text(header)
    result = subprocess.run(
        [COMMAND, "plugin", *([] if header is None else ["--halide", tmp_path])],
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path), "CXX": ""} | environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode != 0
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1
    assert cause in result.stderr
