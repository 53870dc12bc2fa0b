"""The model ranks timed Plans well, and the fit finds a machine's weights from them."""

import dataclasses
import json

import pytest

from autoschedule.cost.time import cost_of
from autoschedule.devices.weights import Weights
from autoschedule.errors import ScheduleError
from autoschedule.frontend.copies import dump
from autoschedule.plan.text import to_json
from benchmarks.costmodel.fit import fit, left_out
from benchmarks.costmodel.plans import (
    FITTED,
    UNFITTED,
    pipeline_named,
    sample_contenders,
    sample_plans,
)
from benchmarks.costmodel.replay import (
    CONTENDERS,
    DEVICE,
    ON_AN_H200,
    RECORD,
    STREAMLINED,
    UNSEEN,
    VERSION,
    Timed,
    lines_of,
    load,
    quality,
)


def changed(**values):
    return Weights("changed", DEVICE.weights.values | values)


# A made-up GPU, on which scattered loads and waiting cost far more than the model thinks.
OTHER = dataclasses.replace(DEVICE, weights=changed(extra_line=5, block_start=4000, address=8))


def timed_on_the_other(plan):
    kernels = [k._replace(us=cost_of(k.features, OTHER).us) for k in plan.kernels]
    return plan._replace(us=sum(kernel.us for kernel in kernels), kernels=tuple(kernels))


def test_fitting_mends_the_ranking(tmp_path):
    lines = [
        {"version": VERSION, "pipeline": name, "plan": to_json(sample.plan), "us": 1}
        | {"kernels": [[1, 32, 0]] * len(sample.shapes)}
        for name in ("blur", "transpose", "small_matmuls")
        for sample in sample_plans(dump(pipeline_named(name)), "h100", 30, seed=0)
    ]
    record = tmp_path / "record.jsonl"
    record.write_text("\n".join(map(json.dumps, [*lines, {**lines[0], "fault": "wrong"}])))
    plans = [timed_on_the_other(plan) for plan in load(record)]
    assert len(plans) == len(lines)

    fitted = fit(plans)
    assert quality(plans).rank_correlation < 0.9 < quality(plans, lambda _: fitted).rank_correlation


def test_no_fold_learns_from_what_it_leaves_out(monkeypatch):
    fits = []
    monkeypatch.setattr(
        "benchmarks.costmodel.fit.fit", lambda *given: fits.append(given) or len(fits)
    )
    plans = [Timed(name, 1, ()) for name in "abcdef"]
    for name, number in left_out(plans).items():
        assert name not in {plan.pipeline for plan in fits[number - 1][0]}
    left_out(plans, changed(spill=1.1 * DEVICE.weights.spill))
    assert fits[0][1] == fits[-1][1] != DEVICE.weights


@pytest.mark.thorough
def test_the_model_picks_well_among_the_plans_that_an_h100_timed():
    plans = load(RECORD)
    assert len(plans) > 0.9 * len(lines_of(RECORD)), "few of its Plans are legal; record it again"
    assert quality(plans).first_choice < 1.06

    blind = changed(spill=1e-3, loop_spill=1e-3, address=1e-3)
    assert quality(plans, lambda _: blind).first_choice > 1.06


@pytest.mark.thorough
def test_it_picks_well_among_the_plans_that_searches_chose():
    plans = load(CONTENDERS)
    assert len(plans) > 0.9 * len(lines_of(CONTENDERS))
    assert quality(plans).first_choice < 1.06


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:.*bfloat16")
def test_it_picks_well_among_streamlined_plans():
    plans = load(STREAMLINED)
    assert len(plans) > 0.9 * len(lines_of(STREAMLINED))
    assert quality(plans).first_choice < 1.08


def test_contenders_are_distinct_and_start_with_the_searchs_own_plan():
    data = dump(pipeline_named("transpose"))
    plans = [sample.plan for sample in sample_contenders(data, "h100", 4, seed=0)]
    assert len(set(plans)) == len(plans) > 1
    assert plans[0] == sample_plans(data, "h100", 2, seed=0)[0].plan


@pytest.mark.thorough
def test_it_picks_well_among_those_of_pipelines_that_no_fit_has_seen():
    plans = load(UNSEEN)
    assert len(plans) > 0.9 * len(lines_of(UNSEEN))
    assert {plan.pipeline for plan in plans} <= set(UNFITTED)
    assert quality(plans).first_choice < 1.08


def test_the_fit_sees_none_of_the_pipelines_that_judge_it():
    paths = RECORD, CONTENDERS, ON_AN_H200, STREAMLINED
    recorded = {line["pipeline"] for path in paths for line in lines_of(path)}
    assert recorded <= set(FITTED)
    assert not recorded & set(UNFITTED)


def test_a_newer_record_is_refused(tmp_path):
    (tmp_path / "record.jsonl").write_text(json.dumps({"version": VERSION + 1}))
    with pytest.raises(ScheduleError, match="record it again"):
        load(tmp_path / "record.jsonl")
