"""Trials on a made-up GPU refit the cost model, and builds of other pipelines use the refit."""

import json
import shutil
from dataclasses import replace

import pytest

import autoschedule
from autoschedule.api import origin_of, record_of
from autoschedule.cli.main import main
from autoschedule.cost.features import features_of
from autoschedule.cost.time import cost_of
from autoschedule.database import fits
from autoschedule.devices.files import load_device
from autoschedule.devices.weights import Weights
from autoschedule.tuning.reading import Reading
from autoschedule.tuning.refit import refit
from autoschedule.tuning.samples import samples_of
from pipelines import blur, harris, transpose, unsharp
from tests.support.made_up import build, conclude, search, study_of

pytestmark = pytest.mark.xdist_group("refit")
H100 = load_device("h100")
# This has few multiprocessors, on which a block is slow to start and an address is dear.
_WEIGHTS = H100.weights.values | {"dispatch_ns": 900, "address": 20}
ODD = replace(H100, multiprocessors=4, weights=Weights("odd", _WEIGHTS))


def read(candidate):
    return Reading("ok", batches=(sum(cost_of(part.counted, ODD).us for part in candidate.parts),))


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    for outputs in (build(), blur.build(), transpose.build()):
        assert fits.read(folder) == []
        study = study_of(folder, outputs, trials=21, strategy="random")
        search(study, read)
        conclude(study, read)
    return folder


@pytest.fixture
def folder(tuned, tmp_path):
    return shutil.copytree(tuned, tmp_path / "db")


def test_a_pipeline_that_was_never_tuned_gets_quicker(tuned):
    def us_and_provenance(database):
        found = autoschedule.schedule(unsharp.build(), device="h100", database=database)
        solution = origin_of(found).choice
        features = (features_of(solution.draft.dag, each, H100) for each in solution.kernels)
        return sum(cost_of(each, ODD).us for each in features), record_of(found).provenance

    (before, _), (after, provenance) = us_and_provenance("0"), us_and_provenance(tuned)
    assert before > 1.15 * after
    assert provenance == "Chosen by the cost model, refitted to 63 trials on h100."


def test_it_serves_its_own_device_and_back_end_and_moves_no_limit(tuned):
    small = replace(H100, name="small", max_threads=64)
    assert fits.refitted(tuned, small, any_device=False) == small
    lent = fits.refitted(tuned, small, any_device=True)
    assert lent.weights != H100.weights and (lent.name, lent.max_threads) == ("small", 64)
    found = autoschedule.schedule(blur.build(), target="opencl", database=tuned)
    assert "refitted" not in record_of(found).provenance


def test_a_refit_that_gains_nothing_is_not_used(folder, monkeypatch):
    rates, trials = samples_of(folder, "h100", "cuda")
    exact = [t._replace(us=sum(cost_of(each, H100).us for each in t.kernels)) for t in trials]
    monkeypatch.setattr("autoschedule.tuning.refit.samples_of", lambda *_: (rates, exact))
    assert "do not use" in str(refit(folder, "h100", "cuda"))
    assert fits.refitted(folder, H100, any_device=False) == H100


def test_the_tuner_starts_from_it_and_refits_only_once_the_trials_have_grown(folder):
    study = study_of(folder, harris.build())
    (part,) = study.space.start.parts
    assert part.predicted_us > 3 * cost_of(part.counted, H100).us
    assert refit(folder, "h100", "cuda", if_grown=True) is None


def test_the_commands_carry_it(folder, tmp_path, capsys):
    merged = str(tmp_path / "merged")
    assert main(["db", "merge", str(folder), "--db", merged]) == 0
    assert main(["db", "rename-device", "h100", "mine", "--db", merged]) == 0
    assert main(["db", "list", "--db", merged]) == 0
    assert "mine (cuda): refitting to 63 trials of 3 pipelines" in capsys.readouterr().out
    assert [fit.device for fit in fits.read(tmp_path / "merged")] == ["mine"]
    assert main(["db", "refit", "--db", str(tmp_path)]) != 0
    assert "holds no trials" in capsys.readouterr().err


def test_that_of_another_release_is_ignored_until_it_is_made_again(folder):
    fits.add(folder, replace(*fits.read(folder), model="other"), force=True)
    with pytest.warns(match="autoschedule db refit"):
        assert fits.refitted(folder, H100, any_device=False) == H100
    assert main(["db", "refit", "--db", str(folder)]) == 0
    assert fits.refitted(folder, H100, any_device=False) != H100


def test_an_edited_refit_is_refused(folder):
    (path,) = (folder / "fits").iterdir()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"trials": 1}))
    with pytest.raises(autoschedule.ScheduleError, match="damaged or was edited"):
        autoschedule.schedule(blur.build(), database=folder)


def test_trials_with_counts_that_this_release_lacks_are_left_out(folder):
    path = min((folder / "trials").iterdir())
    path.write_text(path.read_text().replace('"arithmetic"', '"sums"'))
    assert len(samples_of(folder, "h100", "cuda").trials) == 42
