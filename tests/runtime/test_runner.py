import functools
import json
import subprocess
import sys

import halide as hl
import numpy as np
import pytest

from autoschedule.runtime.build.jobs import AsWritten, Job
from autoschedule.runtime.run.dataset import from_arrays
from autoschedule.runtime.run.halide_runtime import load_runtime
from autoschedule.runtime.run.resident import Resident
from autoschedule.runtime.run.runner import Runner
from autoschedule.runtime.run.timing import CHECK_ONLY, QUICK
from autoschedule.runtime.workers import Worker
from tests.support.specimens import dumped, gradient, on_gpu

IMAGE = np.random.default_rng(0).random((48, 65), np.float32)
GRADIENT = functools.partial(
    from_arrays, arguments={"image": IMAGE}, outputs={"gradient": 2 * np.diff(IMAGE)}
)


def libraries(builder, target, *outputs):
    builds = builder.build(Job(dumped(output), AsWritten(), target) for output in outputs)
    assert [build.message for build in builds] == [""] * len(builds)
    return [build.library for build in builds]


def calling(c_function):
    """The gradient, from an extern stage that is really that function of the C library."""
    output = hl.Func("gradient")
    output.define_extern(c_function, [], hl.Float(32), 2)
    return output


def test_the_run_goes_on_whatever_a_library_does(builder, target, tmp_path):
    x, y = hl.vars("x y")
    overreaching = hl.Func("gradient")
    overreaching[x, y] = hl.ImageParam(hl.Float(32), 2, "image")[x + 2, y]
    candidates = {
        "wrong": on_gpu(gradient(gain=3)),
        "failed": on_gpu(overreaching),
        "crashed": calling("abort"),
        "ok": on_gpu(gradient()),
    }
    built = libraries(builder, target, *candidates.values())
    with Runner(builder.runtime(target), log=tmp_path / "log") as runner:
        (dataset,) = runner.prepare_all([GRADIENT], built, workers=1)
        results = [runner.measure(dataset, path, QUICK, str(path)) for path in built]
        assert runner.measure(dataset, "copy", QUICK).seconds > 0
    assert [result.status for result in results] == list(candidates)
    assert "gradient differs in" in results[0].message
    assert "beyond the max" in results[1].message
    assert results[-1].seconds > 0
    logged = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert [(r["label"], r["status"]) for r in logged[:4]] == [
        *zip(map(str, built), candidates, strict=True)
    ]
    assert not dataset.folder.exists()


def test_a_hang_is_a_result(builder):
    x, y = hl.vars("x y")
    image, endless = hl.ImageParam(hl.Float(32), 2, "image"), hl.Func("gradient")
    r = hl.RDom([(0, 1 << 30), (0, 1 << 30)])
    endless[x, y] = image[x, y]
    endless[x, y] = hl.sin(endless[x, y] + r.x)
    hanging, good = libraries(builder, "host", endless, gradient())
    with Runner(builder.runtime("host"), trial_seconds=0.2) as runner:
        dataset = runner.prepare(GRADIENT)
        assert runner.measure(dataset, hanging).status == "timeout"
        runner.trial_seconds = 60
        assert runner.measure(dataset, good, CHECK_ONLY).status == "ok"


def test_nothing_is_run_past_the_deadline(builder, tmp_path):
    (library,) = libraries(builder, "host", gradient())
    with Runner(builder.runtime("host"), seconds=0) as runner:
        assert runner.measure(GRADIENT(tmp_path), library).status == "skipped"


def test_outputs_are_poisoned_between_libraries(builder, target):
    x, y = hl.vars("x y")
    image, lazy = hl.ImageParam(hl.Float(32), 2, "image"), hl.Func("gradient")
    r = hl.RDom([(0, 63), (0, 48)])
    lazy[x, y] = hl.undef(hl.Float(32))
    lazy[r.x, r.y] = 2 * (image[r.x + 1, r.y] - image[r.x, r.y])
    lazy.update().gpu_single_thread()
    built = libraries(builder, target, on_gpu(gradient()), gradient(), lazy)
    with Runner(builder.runtime(target)) as runner:
        dataset = runner.prepare(GRADIENT)
        device, host, partial = (runner.measure(dataset, path, CHECK_ONLY) for path in built)
    assert (device.status, host.status) == ("ok", "ok")
    assert "48 of 3,072 values" in partial.message
    assert "at (63, 0) it is unwritten" in partial.message


def screened(runtime, folder, got, wanted):
    """Whether the device alone finds two arrays close enough."""
    dataset = from_arrays(folder, {}, {"got": got, "wanted": wanted})
    resident = Resident(load_runtime(runtime), dataset)
    return resident._passes_screen(dataset.outputs[1], *resident._expected)


def test_the_screen_on_the_device_passes_only_what_is_right(builder, target, tmp_path):
    cases = [
        ("f4", 1.00005, 1, True),
        ("f4", 1.0002, 1, False),
        ("f4", np.nan, 1, False),
        ("u1", 200, 201, True),
        ("u1", 200, 202, False),
        ("u1", 255, 0, False),
        ("i1", -1, 0, True),
        ("i2", 32767, -32768, False),
        ("u4", 2**32 - 1, 2**32 - 3, False),
        ("f8", 1.5, 1, False),
    ]
    worker = Worker({})
    try:
        for dtype, got, wanted, close in cases:
            arrays = [np.full((1 << 20) + 3, wanted, dtype) for _ in range(2)]
            arrays[0][-1] = got
            answer = worker.call(screened, builder.runtime(target), tmp_path, *arrays)
            assert answer == close, (dtype, got, wanted)
    finally:
        worker.stop()


@pytest.mark.parametrize("module", ["autoschedule.runtime.run.runner", "benchmarks.__main__"])
def test_the_runner_needs_only_numpy(module, pytestconfig):
    others = ["charset_normalizer", "filelock", "halide", "matplotlib", "networkx", "platformdirs"]
    blocked = f"import sys; sys.modules.update(dict.fromkeys({others}))"
    command = [sys.executable, "-c", f"{blocked}; import {module}"]
    subprocess.run(command, cwd=pytestconfig.rootpath, check=True)
