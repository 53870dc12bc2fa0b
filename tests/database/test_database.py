"""Storing results, carrying them about, and finding them again."""

import csv
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

import autoschedule
from autoschedule import ScheduleError
from autoschedule.api import record_of
from autoschedule.cli.main import main
from autoschedule.database import journal, sheet, store
from autoschedule.database.entry import from_json
from autoschedule.ir.script import Directive, FuncRef, Section
from autoschedule.plugin.serve import read_options
from benchmarks.schedules import FOLDER
from tests.support.made_up import build, tuned


@pytest.fixture(scope="module")
def entry(tmp_path_factory):
    return tuned(tmp_path_factory.mktemp("tuned"))


@pytest.fixture
def folder(entry, tmp_path):
    store.add(tmp_path / "db", entry)
    return tmp_path / "db"


def looked_up(database, outputs=None, **options):
    options = {"device": "h100"} | options
    return record_of(autoschedule.schedule(outputs or build(), database=database, **options))


def timed(entry, us):
    return replace(entry, figures=entry.figures | {"time": us})


def test_a_build_takes_the_exact_result_and_says_so(entry, folder):
    found = autoschedule.schedule(build(name="renamed"), device="h100", database=folder)
    assert record_of(found).script == entry.schedule.script != looked_up(None).script
    assert "Tuned for time on h100" in found.header("pair")


def test_a_result_of_version_1_gets_the_present_checks(tmp_path):
    old = from_json(
        (Path(__file__).parents[1] / "data" / "pair.result.v1.json").read_bytes(), "old"
    )
    store.add(tmp_path, old)
    found = looked_up(tmp_path)
    assert found.provenance.startswith("Tuned for time")
    assert [part.comment for part in found.script] == [part.comment for part in old.schedule.script]
    assert found.definitions and not old.schedule.definitions


def test_lookup_and_the_db_command_need_no_extra(folder):
    script = (
        "import sys; sys.modules.update(sklearn=None, tqdm=None, matplotlib=None, mpi4py=None)\n"
        "from autoschedule.cli.main import main\n"
        "sys.exit(main(['db', 'list', '--db', sys.argv[1]]) or main(['emit', sys.argv[2]]))"
    )
    pipeline = Path(__file__).parents[2] / "pipelines" / "blur.py"
    environment = os.environ | {"AUTOSCHEDULE_DATABASE": str(folder)}
    command = [sys.executable, "-c", script, folder, pipeline]
    subprocess.run(command, check=True, env=environment, cwd=folder)
    assert "no tuned result" in (folder / "blur.schedule.h").read_text()


def test_the_variable_names_the_database_and_0_turns_it_off(folder, monkeypatch):
    monkeypatch.setenv("AUTOSCHEDULE_DATABASE", str(folder))
    assert looked_up(None).provenance.startswith("Tuned")
    assert looked_up(**read_options(["database=0"])).provenance == "Chosen by the cost model."
    monkeypatch.setenv("AUTOSCHEDULE_DATABASE", "0")
    assert looked_up(None).provenance == "Chosen by the cost model."


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({"gain": 4.0}, {}),
        ({"gain": 4.0, "m": 1100}, {}),
        ({}, {"device": "a100"}),
        ({}, {"target": "opencl"}),
        ({}, {"deterministic": True}),
    ],
)
def test_another_problem_takes_no_result(folder, settings, options):
    assert "no tuned result" in looked_up(folder, build(**settings), **options).provenance


def test_the_nearest_size_is_taken_only_if_it_is_predicted_better(entry, folder, tmp_path):
    far = {name: size * 8 for name, size in entry.key.sizes.items()}
    store.add(folder, replace(entry, key=replace(entry.key, sizes=far), size="far"))
    assert "nearest tuned size, a size" in looked_up(folder, build(m=1200)).provenance
    store.add(tmp_path / "worse", replace(entry, surprise=0.5))
    assert "no tuned result" in looked_up(tmp_path / "worse", build(m=1200)).provenance


@pytest.mark.parametrize("plan", [{"steps": []}, {"placements": {"99": ["root", "global"]}}])
def test_the_directives_outlive_their_plan(entry, plan, tmp_path):
    store.add(tmp_path, replace(entry, plan=entry.plan | plan if "placements" in plan else plan))
    assert looked_up(tmp_path).script == entry.schedule.script
    assert "no tuned result" in looked_up(tmp_path, build(m=1200)).provenance


def test_a_csv_applies_on_another_device_within_its_limits(entry, tmp_path):
    path = tmp_path / "results.csv"
    path.write_text(sheet.to_csv([entry]))
    assert looked_up(path, device="a100").script == entry.schedule.script
    path.write_text(sheet.to_csv([replace(entry, needs=replace(entry.needs, max_threads=1024))]))
    with pytest.warns(UserWarning, match="max_threads of jetson-nano"):
        assert "no tuned result" in looked_up(path, device="jetson-nano").provenance


def test_directives_that_halide_refuses_are_passed_over(entry, tmp_path):
    script = (Section("", (Directive(FuncRef("down", 0), 5, "unscheduled"),)),)
    store.add(tmp_path, replace(entry, schedule=replace(entry.schedule, script=script)))
    with pytest.warns(UserWarning, match="Halide refuses"):
        assert "no tuned result" in looked_up(tmp_path).provenance


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"version": 1', '"version": 2', "upgrade"), ('"trials": ', '"trials": 1', "damaged")],
)
def test_a_changed_record_is_refused(folder, old, new, message):
    (path,) = folder.glob("*.json")
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(ScheduleError, match=message):
        looked_up(folder)


def test_concurrent_writers_leave_the_best(entry, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda us: store.add(tmp_path, timed(entry, us)), [*range(24, 0, -1), 9, 1]))
    assert [found.figures["time"] for found in store.read_folder(tmp_path)] == [1]


def as_a_spreadsheet_saves_it(text):
    header, *rows = csv.reader(io.StringIO(text))
    rows = [[c.replace(".", ",") if c[:1].isdigit() else c for c in row] for row in rows]
    saved = io.StringIO()
    blank = [""] * len(header)
    total = ["Total", *blank[:7], "12,5"]
    csv.writer(saved, delimiter=";").writerows([[c.upper() for c in header], blank, *rows, total])
    return saved.getvalue().encode("utf-8-sig")


def test_a_csv_survives_a_spreadsheet_and_holds_no_formula(entry, tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "_CELL", 200)
    for device in ("=1+1", "-h100, the old one", "h100"):
        store.add(tmp_path / "a", replace(entry.on_device(device), name="@pair"))
    path = tmp_path / "results.csv"
    assert main(["db", "export", str(path), "--db", str(tmp_path / "a")]) == 0
    cells = [cell for row in csv.reader(path.open()) for cell in row]
    assert [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))] == []
    path.write_bytes(as_a_spreadsheet_saves_it(path.read_text()))
    assert main(["db", "import", str(path), "--db", str(tmp_path / "b")]) == 0
    assert store.read_folder(tmp_path / "b") == store.read_folder(tmp_path / "a")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("device", ["é", "Müller\u2019s GPU"])
def test_a_name_survives_the_encoding_of_its_csv(entry, tmp_path, device, encoding):
    text = sheet.to_csv([entry]).replace(",h100,", f",{device},")
    (tmp_path / "results.csv").write_text(text, encoding=encoding)
    assert sheet.read_csv(tmp_path / "results.csv") == [entry.on_device(device)]


def test_a_csv_with_a_cut_row_imports_nothing(entry, tmp_path, capsys):
    path = tmp_path / "results.csv"
    path.write_text(sheet.to_csv([entry, entry.on_device("a100")])[:-40])
    assert main(["db", "import", str(path), "--db", str(tmp_path / "db")]) == 1
    assert "line 3" in capsys.readouterr().err
    assert not (tmp_path / "db").exists()


def export(folder, path, *flags):
    return main(["db", "export", str(path), "--db", str(folder), *flags])


@pytest.mark.parametrize("database", ["missing", "empty"])
def test_no_results_are_not_exported_over_a_csv(folder, tmp_path, database, capsys):
    (tmp_path / "empty").mkdir()
    path = tmp_path / "results.csv"
    assert export(folder, path) == 0
    before = path.read_bytes()
    assert export(tmp_path / database, path, "--force") == 1
    assert database in capsys.readouterr().err
    assert path.read_bytes() == before


def test_an_export_is_replaced_when_the_database_has_moved_on(entry, folder, tmp_path):
    path = tmp_path / "results.csv"
    assert export(folder, path) == 0
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert main(["db", "rename-device", "h100", "mïne", "--db", str(folder)]) == 0
    assert export(folder, path) == 0
    store.add(folder, better := timed(entry, 0.5).on_device("mïne"))
    assert export(folder, path) == 0
    assert sheet.read_csv(path) == [better]


@pytest.mark.parametrize(
    ("text_of", "cause"),
    [
        (lambda e: sheet.to_csv([e]).replace("\n", ",my note\n"), "was edited"),
        (lambda e: sheet.to_csv([e]).replace(",h100,", ",mine,"), "was edited"),
        (lambda e: sheet.to_csv([e]) + "Ask before retuning\n", "was edited"),
        (lambda e: "month,rent\nMay,900\n", "not from `db export`"),
        (lambda e: sheet.to_csv([e, timed(e, 7).on_device("a100")]), "pair on a100"),
        (lambda e: sheet.to_csv([timed(e, 0.5)]), "pair on h100"),
    ],
)
def test_export_loses_no_edit_and_no_result(entry, folder, tmp_path, text_of, cause, capsys):
    (path := tmp_path / "results.csv").write_text(text_of(entry))
    assert export(folder, path) == 1
    assert cause in capsys.readouterr().err
    assert path.read_text() == text_of(entry)
    assert export(folder, path, "--force") == 0
    assert sheet.read_csv(path) == [entry]


def test_merging_keeps_the_better_and_renaming_moves_the_trials_too(
    entry, folder, tmp_path, capsys
):
    other = tmp_path / "other"
    store.add(other, timed(entry, 0.5))
    store.add(other, timed(entry, 1e6).on_device("mine"))
    journal.Journal.new(other, entry.key).append({"seconds": 1})
    assert main(["db", "merge", str(other), "--db", str(folder)]) == 0
    assert main(["db", "rename-device", "h100", "mine", "--db", str(folder)]) == 0
    (kept,) = store.read_folder(folder)
    assert kept == timed(entry, 0.5).on_device("mine")
    assert [each.trials() for each in journal.journals(folder, kept.key)] == [[{"seconds": 1}]]
    assert main(["db", "rename-device", "h100", "mine", "--db", str(folder)]) == 1
    assert main(["db", "list", "--db", str(folder)]) == 0
    assert " mine |" in capsys.readouterr().out


def test_results_are_listed_in_a_locale_that_lacks_their_letters(tmp_path):
    text = (FOLDER / "h100.csv").read_text(encoding="utf-8-sig").replace("\nblur,", "\nfloué,")
    (tmp_path / "renamed.csv").write_text(text, encoding="utf-8")
    db = [sys.executable, "-m", "autoschedule.cli.main", "db"]
    subprocess.run([*db, "import", tmp_path / "renamed.csv", "--db", tmp_path], check=True)
    narrow = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"flou\xe9" in subprocess.check_output([*db, "list", "--db", tmp_path], env=narrow)
