"""The files that the first release wrote open whole."""

import json
import re
import runpy
import shutil
import statistics
from pathlib import Path

import halide as hl
import pytest

import autoschedule
from autoschedule.api import record_of
from autoschedule.cli.main import main
from autoschedule.codegen.verifier import directives
from autoschedule.database import journal, sheet, store
from autoschedule.database.plans import read_plan
from autoschedule.devices.files import device_to_toml, load_device
from autoschedule.errors import ScheduleError
from autoschedule.frontend.copies import dump
from autoschedule.frontend.targets import resolve
from autoschedule.migration import PLAN, Format
from autoschedule.plan.options import Options
from autoschedule.plan.text import to_json as plan_json
from autoschedule.runtime.build.jobs import Dumped
from autoschedule.runtime.check.case import Case
from autoschedule.text import parse_toml
from autoschedule.tuning.job import Job, Request
from autoschedule.tuning.remote import advance
from autoschedule.tuning.rules import Rules, read_rules
from autoschedule.tuning.study import Study
from tests.support.oracle import Checked, floats

OLD = Path(__file__).parents[1] / "data" / "version1"
build = runpy.run_path(str(OLD / "centre.py"))["build"]


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(OLD, tmp_path / "old")


def study_of(database, top=1):
    target, device = resolve("host-opencl", OLD / "device.toml")
    job = Job("centre", Dumped(dump(hl.Pipeline(build())), {}), target, device, Options(), Case())
    rules = read_rules(OLD / "space.toml")
    return Study(job, Request(database, rules=rules, trials=6, top=top))


def test_a_schedule_keeps_its_directives_and_is_saved_in_the_present_version(tmp_path):
    path = OLD / "centre.schedule.json"
    sections = json.loads(path.read_text())["script"]
    schedule = autoschedule.load(path)
    record = record_of(schedule)
    verbs = [call["verb"] for section in sections for call in section["directives"]]
    assert [directive.verb for directive in directives(record.script)] == verbs
    assert record.back_ends == ("cuda", "opencl")
    schedule.save(tmp_path / "again.json")
    assert record_of(autoschedule.load(tmp_path / "again.json")) == record


@pytest.mark.parametrize("database", ["tuned", "results.csv"])
def test_a_result_is_found_and_computes_the_right_values(database, opencl):
    found = Checked(build, opencl, OLD / "device.toml", database=OLD / database)
    assert "Tuned for time on desktop at 4096x64: 1,284.7 us" in found.schedule.header("centre")
    found.check((9, 4096), image=floats(9, 4096))


def test_a_csv_imports_as_the_result_that_it_was_exported_from(tmp_path):
    [entry] = store.read_folder(OLD / "tuned")
    assert sheet.read_unedited(OLD / "results.csv") == [entry]
    assert main(["db", "import", str(OLD / "results.csv"), "--db", str(tmp_path)]) == 0
    assert store.read_folder(tmp_path) == [entry]


def test_every_trial_is_read_and_those_that_are_still_legal_are_resumed(old):
    stored = [line for each in journal.journals(old / "tuned") for line in each.trials()]
    study = study_of(old / "tuned")
    assert study.left.trials == 0 and len(stored) == 6
    assert all(read_plan(line["plan"]) for line in stored)
    # One Plan loads from more addresses in a step of its loop than is now allowed.
    legal = [line for line in stored if study.space.candidate(read_plan(line["plan"]))]
    resumed = [list(trial.reading.batches) for trial in study.history.trials]
    assert len(legal) >= 5 and resumed == [line["reading"]["batches"] for line in legal]


def test_a_batch_that_was_out_on_a_board_completes_its_search(old):
    [expected] = store.read_folder(old / "tuned")
    store.remove(old / "tuned", expected.key)
    [winner] = advance(study_of(old / "tuned"), old / "batch").placings
    assert (winner.entry.key, winner.entry.trials) == (expected.key, 6)
    assert winner.entry.figures["time"] == expected.figures["time"]
    # The winner's Plan also spells out what the old one left to the defaults.
    won, stored = read_plan(winner.entry.plan), read_plan(expected.plan)
    assert (won.factorings, won.placements) == (stored.factorings, stored.placements)
    assert {(key, each.splits) for key, each in stored.stages} <= {
        (key, each.splits) for key, each in won.stages
    }


def test_a_device_file_keeps_every_figure():
    path = OLD / "device.toml"
    stored, present = parse_toml(path.read_text()), parse_toml(device_to_toml(load_device(path)))
    del stored["version"]
    assert stored.items() <= present.items()


def test_a_space_file_keeps_every_rule():
    threads, widths = {"threads": [(64,), (128,), (256,)]}, {"vector_width": [(1,), (2,)]}
    assert read_rules(OLD / "space.toml") == Rules(threads, {"centred": widths})


def test_a_plan_is_written_with_its_version_and_a_later_one_is_passed_over():
    [entry] = store.read_folder(OLD / "tuned")
    written = plan_json(read_plan(entry.plan))
    assert written["version"] == PLAN.version
    assert read_plan(json.loads(json.dumps(written))) == read_plan(entry.plan)
    assert read_plan(written | {"version": PLAN.version + 1}) is None


def spoil_plan(batch, index):
    manifest = json.loads((batch / "batch.json").read_text())
    manifest["plans"][index]["version"] = PLAN.version + 1
    (batch / "batch.json").write_text(json.dumps(manifest))


def test_a_finalist_that_cannot_be_read_is_left_out(old):
    spoil_plan(old / "batch", 1)
    study = study_of(old / "tuned", top=3)
    results = json.loads((old / "batch" / "results.json").read_text())["readings"]
    times = {placing.entry.figures["time"] for placing in advance(study, old / "batch").placings}
    assert times == {statistics.median(results[n]["batches"]) for n in (0, 2)}


def test_a_last_batch_whose_start_cannot_be_read_is_refused(old):
    spoil_plan(old / "batch", 0)
    with pytest.raises(ScheduleError, match="out of date"):
        advance(study_of(old / "tuned"), old / "batch")


@pytest.mark.parametrize(("version", "taken"), [(1, "ab"), (2, "b"), (3, "")])
def test_a_document_takes_the_steps_after_its_version_in_order(version, taken):
    steps = (lambda d: {"taken": d["taken"] + "a"}, lambda d: {"taken": d["taken"] + "b"})
    assert Format(steps).upgrade({"version": version, "taken": ""}, "file") == {"taken": taken}


@pytest.mark.parametrize("pattern", ["tuned/*.json", "tuned/trials/*", "batch/*"])
@pytest.mark.parametrize(("version", "said"), [("99", "upgrade autoschedule"), ("0", "damaged")])
def test_an_unknown_version_is_refused(old, pattern, version, said):
    for path in old.glob(pattern):
        path.write_text(re.sub(r'("version": ?)1', rf"\g<1>{version}", path.read_text(), count=1))
    with pytest.raises(ScheduleError, match=said):
        advance(study_of(old / "tuned"), old / "batch")
