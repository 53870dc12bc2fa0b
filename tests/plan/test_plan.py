"""A Plan holds every decision, and survives JSON."""

import dataclasses
import json
import random

import pytest

from autoschedule.frontend.read import read
from autoschedule.kernel import build, promotion, sharing
from autoschedule.plan.options import Options
from autoschedule.plan.plan import SHARED, Bind, Plan, Split, StagePlan
from autoschedule.plan.text import from_json, to_json
from autoschedule.scheduler import realize_plan
from autoschedule.search.sampling import random_plan
from benchmarks.costmodel.plans import pipeline_named
from tests.support.placed import chooser, splits
from tests.support.ptx import H100
from tests.support.sampling import sampled

QUICK = ["harris", "transpose", "top_hat", "equalize"]


@pytest.mark.parametrize("name", sampled([*QUICK, "matmul"], QUICK))
def test_a_stored_plan_means_the_same_under_other_defaults(name, monkeypatch):
    graph = read(pipeline_named(name), device=H100)
    plans = [random_plan(graph, H100, Options(), random.Random(seed)) for seed in range(2)]
    solutions = [realize_plan(graph, H100, Options(), plan) for plan in plans]
    stored = [json.dumps(to_json(solution.plan)) for solution in solutions]
    monkeypatch.setattr(build, "_FEW_ROUNDS", 0)
    monkeypatch.setattr(sharing, "_WORTH_PADDING", 0)
    monkeypatch.setattr(promotion, "_REREADS", 1e9)
    for solution, text in zip(solutions, stored, strict=True):
        assert (
            realize_plan(graph, H100, Options(), from_json(json.loads(text))).script
            == solution.script
        )


def test_a_plan_overrules_each_default():
    graph = read(pipeline_named("transpose"), device=H100)
    staged, root = (func.label for func in graph.funcs[-2:])
    usual = chooser({staged: SHARED}, {(root, 0): splits(threads=(32, 8), serial=(1, 4))})(graph)
    stages = tuple((key, each._replace(unrolls_rounds=False)) for key, each in usual.plan.stages)
    plan = dataclasses.replace(
        usual.plan, stages=stages, padded=((usual.plan.padded[0][0], False),)
    )
    for solution, batch, row in (
        (usual, 4, 33),
        (realize_plan(graph, H100, Options(), plan), 1, 32),
    ):
        (kernel,) = solution.kernels
        assert [nest.batch for nest in kernel.nests] == [batch, batch]
        assert [max(buffer.layout.extents) for buffer in kernel.shared.values()] == [row]


def test_splits_have_one_spelling():
    one = StagePlan().split(1, 4, Bind.UNROLL).split(0, 32, Bind.THREAD).split(1, 2, Bind.THREAD)
    other = splits(threads=(32, 2), unroll=(8, 4)).split(0, 1, Bind.UNROLL)
    assert one == other == one.vectorize(1).vectorize(None)
    assert one.vectorize(1).split(1, 2, Bind.UNROLL).splits[-1] == Split(1, 2, Bind.VECTOR)


def test_version_1_upgrades_to_splits():
    tile = {"threads": [32, 1], "unroll": [4, 1], "whole": [False, True], "aligned": [True, False]}
    tiles = [["3", 0, tile | {"packed": True, "registers": True, "team": 64}]]
    old = {"factorings": [], "places": {"2": "block"}, "tiles": tiles, "innermost": {"2": 1}}
    pieces = Split(0, 32, Bind.THREAD), Split(0, 4, Bind.VECTOR), Split(1, None, Bind.SERIAL)
    stage = StagePlan(pieces, frozenset({0}), team=64, cached=None)
    assert from_json(old) == Plan((), (("2", SHARED),), ((("3", 0), stage),), (("2", 1),))
