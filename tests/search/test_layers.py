"""A deep network's reductions are divided by trying one layer of each shape."""

import halide as hl

from autoschedule.frontend.read import read
from autoschedule.frontend.targets import resolve
from autoschedule.plan.options import Options
from autoschedule.scheduler import solve
from autoschedule.search import layers, planner
from tests.support.oracle import estimated, image_param

H100 = resolve("cuda", "h100")[1]


def network(depth):
    """Each layer has too few points to fill the GPU, and several ways to divide its sum."""
    c, x, layer = hl.Var("c"), hl.Var("x"), image_param("image", 1024, 49)
    for n in range(depth):
        r, (total, rectified) = hl.RDom([(0, 1024)]), hl.funcs("total rectified")
        total[c, x] += image_param(f"weights{n}", 1024, 1024)[c, r] * layer[r, x]
        rectified[c, x] = hl.max(total[c, x], 0)
        layer = rectified
    return read(estimated(layer, 1024, 49))


def as_deep(monkeypatch):
    monkeypatch.setattr(planner, "_MANY_FUNCS", 0)
    monkeypatch.setattr(planner, "_MANY_REDUCTIONS", 0)


def test_the_way_that_is_chosen_beats_the_first_that_the_rules_offer(monkeypatch):
    as_deep(monkeypatch)
    chosen = solve(network(2), H100, Options())
    monkeypatch.setattr(planner, "best_ways", lambda _, ways, __: {s: ways[s][0] for s in ways})
    first = solve(network(2), H100, Options())
    assert chosen.predicted_us < 0.9 * first.predicted_us


def test_only_one_layer_of_each_shape_is_tried(monkeypatch):
    tried, time_alone = [], layers._time_alone

    def counted(dag, func, device):
        tried.append(func)
        return time_alone(dag, func, device)

    as_deep(monkeypatch)
    monkeypatch.setattr(layers, "_time_alone", counted)
    factorings = solve(network(3), H100, Options()).draft.dag.factorings
    assert len(tried) > 1 and len(set(tried)) == 1
    assert len(factorings) == 3 and len(set(factorings.values())) == 1
