import json
import os
import subprocess
import sys
import types

import numpy as np
import pytest

from autoschedule.runtime.check.comparison import Cell
from autoschedule.runtime.run.timing import Effort, Measurement
from benchmarks.__main__ import main
from benchmarks.compare import arrays
from benchmarks.compare.results import Result
from benchmarks.compare.summary import summarise
from benchmarks.suite import make_dataset
from pipelines import SUITE


def test_what_is_built_runs_elsewhere_without_halide(target, cache, tmp_path, pytestconfig):
    flags = ["--pipelines", "blur", "--columns", "ours,Li2018,copy", "--small", "--jobs", "1"]
    places = ["--cache", str(cache), "--folder", str(tmp_path / "here")]
    assert main(["build", "--target", target, *flags, *places]) == 0
    folder = (tmp_path / "here").rename(tmp_path / "there")
    (tmp_path / "halide.py").write_text("raise ImportError")
    subprocess.run(
        [sys.executable, "-m", "benchmarks", "run", "--quick", "--folder", folder, *flags[2:4]],
        cwd=pytestconfig.rootpath,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        check=True,
    )
    results = json.loads((folder / "results.json").read_text())
    timed, odd = results["rows"]
    assert {name for name, cell in timed["columns"].items() if cell["seconds"]} == {
        "ours",
        "Li2018",
        "copy",
    }
    assert (odd["size"], odd["columns"]["ours"]["status"]) == ("131x77", "ok")
    assert results["summary"]["best stock / ours"]["pipelines"] == 1
    assert "| blur" in (folder / "results.md").read_text()
    assert (folder / "results.png").read_bytes().startswith(b"\x89PNG")


def test_the_mean_is_against_the_best_correct_peer():
    def result(name, **cells):
        measured = {c: Cell(Measurement(s, batches=(t,))) for c, (s, t) in cells.items()}
        return Result(name, False, "", measured)

    results = [
        result("blur", ours=("ok", 1), Li2018=("ok", 3), Anderson2021=("ok", 2)),
        result("dot", ours=("ok", 1), Li2018=("ok", 8), Anderson2021=("wrong", 0.1)),
        result("softmax", ours=("ok", 1), Li2018=("crashed", 1)),
    ]
    ratio = summarise(results)["best stock / ours"]
    assert (ratio.mean, ratio.pipelines, ratio.lowest) == (pytest.approx(4), 2, (2, "blur"))
    assert ratio.median == 5


@pytest.mark.parametrize("name", arrays.JOBS["CuPy"])
def test_cupy_is_given_the_same_job(name, tmp_path, monkeypatch):
    stand_in = types.SimpleNamespace(**vars(np), asnumpy=np.asarray)
    stand_in.cuda = types.SimpleNamespace(Device=lambda: types.SimpleNamespace(synchronize=int))
    monkeypatch.setitem(sys.modules, "cupy", stand_in)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    dataset = make_dataset(name, SUITE[name].ODD, tmp_path)
    assert arrays.measure("CuPy", name, dataset, Effort(1, 1e-6)).status == "ok"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["run"], "holds no complete build"),
        (["build", "--pipelines", "blurr"], "has no 'blurr'"),
        (["build", "--columns", "theirs"], "has no 'theirs'"),
        (["build", "--generators", "missing.json"], "cannot use missing.json"),
    ],
)
def test_a_mistake_is_named(flags, message, tmp_path, capsys):
    assert main([*flags, "--folder", str(tmp_path)]) == 1
    assert message in capsys.readouterr().err
