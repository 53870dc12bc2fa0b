"""A fast path bounds only the Params that set the size of shared memory."""

import halide as hl

from autoschedule.analysis import inference
from autoschedule.frontend.read import read
from autoschedule.plan.plan import SHARED
from tests.support.oracle import estimated, image_param
from tests.support.placed import chooser, splits
from tests.support.ptx import H100


def test_they_are_found_among_many_in_a_few_trials(monkeypatch):
    x, y = hl.vars("x y")
    params = [hl.Param(hl.Int(32), f"param_{n}") for n in range(64)]
    for param in params:
        param.set_estimate(5)
    image, (roots, out) = image_param("image", 1029, 1024), hl.funcs("roots out")
    roots[x, y] = hl.sqrt(image[x, y])
    out[x, y] = roots[x, y] + roots[x + params[40], y] + sum(params)
    graph = read(estimated(out, 1024, 1024), device=H100)
    trials, infer = [], inference.root_regions
    monkeypatch.setattr(inference, "root_regions", lambda *a: trials.append(a) or infer(*a))
    (kernel,) = chooser({"roots": SHARED}, {("out", 0): splits(threads=(32, 4))})(graph).kernels
    bounded = {c.symbol.owner for c in kernel.conditions if c.symbol.kind == "param"}
    assert [graph.params[owner].name for owner in bounded] == ["param_40"]
    assert len(trials) < 24
