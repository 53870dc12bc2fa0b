"""A quick share of the random pipelines. `python -m fuzz` runs more."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

import autoschedule
from autoschedule.codegen.apply import apply_script
from autoschedule.frontend.fingerprint import algorithm
from autoschedule.frontend.read import read
from autoschedule.kernel import sharing
from autoschedule.kernel.sharing import shared_buffer
from autoschedule.rewriting import script_of
from fuzz import predictions, trial
from fuzz.campaign import run_campaign
from fuzz.draft import SCENARIOS
from fuzz.edits import COUNTS, edits_for
from fuzz.generator import generate
from fuzz.respelling import Respelling
from fuzz.scale import KINDS
from fuzz.scale import build as build_chain
from fuzz.show import show
from fuzz.trial import Settings
from tests.support.oracle import Checked, floats
from tests.support.sampling import sampled


def campaign(settings, seeds, random_plans):
    summary = run_campaign(settings, seeds, random_plans=random_plans, jobs=1, seconds=600)
    assert summary["failures"] == []
    assert summary["runs"] >= summary["schedules"] == len(seeds) * (random_plans + 1)
    return summary


FIRSTS = 0, 10_000, 40_000, 120_000  # Each of these seeds brings more kinds of stage.


@pytest.mark.parametrize(
    ("device", "first"),
    sampled(
        [
            ("jetson-nano", 6),
            ("jetson-nano", 9),
            *(("h100", first + n) for first in FIRSTS for n in (0, 3)),
        ],
        quick=[("h100", 40_000)],
    ),
)
def test_random_pipelines_and_plans(device, first, opencl):
    campaign(Settings(opencl, device), range(first, first + 3), random_plans=1)


def test_random_pipelines_that_are_rewritten(opencl):
    summary = campaign(Settings(opencl, "h100"), range(70_001, 70_004), random_plans=1)
    assert any(move.startswith("rewrite") for move in summary["moves"])


def test_random_pipelines_under_oclgrind(opencl, oclgrind):
    campaign(Settings(opencl, "h100", oclgrind=True), range(12, 14), random_plans=1)


@pytest.mark.gpu
@pytest.mark.parametrize("first", [0, 40_000, 70_000, 120_000])
def test_random_pipelines_on_cuda(first):
    campaign(Settings("cuda", "local"), range(first, first + 6), random_plans=1)


@pytest.mark.parametrize(("back_end", "device"), [("cuda", "h100"), ("metal", "apple-m1")])
@pytest.mark.halved
def test_halide_lowers_random_pipelines_as_we_picture_them(back_end, device):
    campaign(Settings(back_end, device, dry_run=True), range(40_020, 40_028), random_plans=1)


@pytest.mark.parametrize(
    ("seed", "plan"),
    [
        (40081, 0),  # a scan in shared memory, in an output that may be written over its input
        (40083, 1),  # an index that is a Func, in a tile that would be rounded up
        (40213, 0),  # bounds that teach Halide a part of the fast path's condition
        (40270, 0),  # the remainder of a block's one point
        (40392, 1),  # products of products in an index
        (41458, 0),  # a thread's array in a tile that shifts within odd constant bounds
        (42078, 0),  # a predicate that empties a loop which Halide does not then drop
        (41135, 0),  # an index that is a Func, into a Func that the user stores
        (42103, 1),  # a stored Func that rounding up would take past the largest buffer
        (42150, 1),  # many points of a scan, each with its steps unrolled behind guards
        (42249, 0),  # a shared Func that is read at a quotient of two Vars
        (42585, 1),  # a stored one
        (45127, 1),  # hundreds of addresses in one step of a loop
        (47046, 1),  # a shared Func that the last of an uneven rfactor's lanes needs less of
        (47270, 1),  # a product in an index, unrolled within a loop of launches
        (51559, 0),  # nested sums, unrolled behind guards in a shared Func's last round
    ],
)
@pytest.mark.halved
def test_pipelines_that_halide_lowers_in_unexpected_ways(seed, plan, tmp_path):
    settings = Settings("cuda", "h100", dry_run=True)
    assert trial.run_trial(settings, seed, plan, tmp_path / "log")[:2] == ("passed", "")


@pytest.mark.parametrize("seed", [43744, 50132], ids=["too large to store", "too many to pass"])
def test_sums_on_the_cpu_stay_inline_if_they_must(seed, tmp_path):
    settings = Settings("metal", "apple-m1", dry_run=True)
    assert trial.run_trial(settings, seed, 0, tmp_path / "log")[:2] == ("passed", "")


@pytest.mark.parametrize(("seed", "plan"), [(20018, 1), (50550, 0)], ids=["held", "shared"])
def test_a_kernel_for_an_empty_reduction_has_an_argument(seed, plan, opencl, tmp_path):
    verdict = trial.run_trial(Settings(opencl, "h100"), seed, plan, tmp_path / "log")
    assert verdict.outcome == "passed"


@pytest.mark.parametrize(
    ("seed", "plan"),
    [
        pytest.param(124_043, 0, id="a select skips a column"),
        pytest.param(56_031, 1, id="the least int in a word"),
        pytest.param(56_051, 1, id="partials under a tail's guard"),
        pytest.param(111_116, 0, id="an array that a where narrows"),
        pytest.param(134_119, 0, id="no point has a step", marks=pytest.mark.thorough),
    ],
)
def test_pipelines_that_are_awkward_on_opencl(seed, plan, opencl, tmp_path):
    verdict = trial.run_trial(Settings(opencl, "h100"), seed, plan, tmp_path / "log")
    assert verdict[:2] == ("passed", "")


def test_an_empty_func_that_the_user_stores_on_the_cpu_has_a_buffer(opencl, tmp_path):
    assert trial.run_trial(Settings(opencl, "h100"), 51399, 0, tmp_path / "log").outcome == "passed"


def test_a_variant_runs_at_its_pinned_params_and_at_others(opencl, tmp_path):
    verdict = trial.run_trial(Settings(opencl, "h100"), 110_070, 0, tmp_path / "log")
    assert verdict.outcome == "passed" and "rewrite pins" in verdict.moves
    assert verdict.runs > len(SCENARIOS)


def test_a_wrong_picture_of_a_kernel_is_caught(monkeypatch, tmp_path):
    def shrunk(*arguments):
        return shared_buffer(*arguments)._replace(bytes=8)

    monkeypatch.setattr(sharing, "shared_buffer", shrunk)
    verdict = trial.run_trial(Settings("cuda", "h100", dry_run=True), 40022, 0, tmp_path / "log")
    assert verdict.outcome == "misjudged"
    assert "shared bytes" in verdict.detail


@pytest.mark.parametrize("seed", [7, 46340], ids=["on the GPU", "with bfloat16 on the CPU"])
def test_a_stall_is_caught(seed, monkeypatch, tmp_path):
    clock = iter([0, 30, 30, 31])  # the schedule's compile, and then the plain one's
    monkeypatch.setattr(trial, "time", SimpleNamespace(process_time=clock.__next__))
    settings = Settings("cuda", "h100", dry_run=True)
    assert trial.run_trial(settings, seed, 0, tmp_path / "log").outcome == "stalls"


def assert_compiles_to_kernels(pipeline, target, tmp_path):
    pipeline.compile_to_object(str(tmp_path / "code.o"), pipeline.infer_arguments(), "f", target)
    assert b"_kernel_" in (tmp_path / "code.o").read_bytes()


@pytest.mark.parametrize(
    ("back_end", "seed", "plan"),
    [
        ("cuda", 16, 0),
        ("cuda", 10072, 0),
        ("opencl", 27, 0),
        ("opencl", 29, 1),
        ("opencl", 290, 0),
        ("opencl", 1516, 0),
        ("opencl", 20239, 1),
    ],
)
@pytest.mark.halved
def test_pipelines_near_faults_of_halides_compile(back_end, seed, plan, tmp_path):
    settings, case = Settings(back_end, "h100"), generate(seed)
    pipeline = case.pipeline()
    graph, solution = trial.solution_for(case, pipeline, settings, plan)
    apply_script(script_of(solution), graph, pipeline)
    assert_compiles_to_kernels(pipeline, trial.resolved(settings)[0], tmp_path)


@pytest.mark.parametrize(
    ("seed", "points"),
    [
        (12095, 2**22),  # an update reaches past its output
        (12443, 2**22),  # tiles differ in the extents that they pin
        (13260, None),  # a block takes all that two outputs need of a scan
        (13956, None),  # a histogram's uneven runs each hold a window
    ],
)
@pytest.mark.halved
def test_awkward_regions_get_schedules_that_compile(seed, points, tmp_path):
    pipeline = generate(seed, points).pipeline()
    target = autoschedule.schedule(pipeline, target="cuda", device="h100").target
    assert_compiles_to_kernels(pipeline, target, tmp_path)


def test_a_wrong_result_is_caught(opencl, monkeypatch, tmp_path):
    def faulty(seed):
        """The seed's pipeline with a corner of its output overwritten."""
        case = generate(seed)
        output = case.outputs[0].func
        output[tuple(case.outputs[0].mins)] += 1
        return case

    trial._scenarios(7, False, False, ())  # the reference, before the fault is planted
    monkeypatch.setattr(trial, "generate", faulty)
    assert trial.run_trial(Settings(opencl, "h100"), 7, 0, tmp_path / "log").outcome == "wrong"


def test_a_seed_gives_the_same_pipeline_and_plan(capsys):
    texts = []
    for _ in range(2):
        show(Settings("cuda", "h100"), 10, 1)
        texts.append(re.sub(r"\$\d+|\b[rt]\d+|(?<=\d)_\d+", "", capsys.readouterr().out))
    assert "gpu_blocks" in texts[0]
    assert texts[0] == texts[1]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.halved
def test_inlining_a_long_chain_leaves_it_compilable(kind, opencl):
    Checked(lambda: build_chain(kind, 24), opencl).check((9, 33), image=floats(9, 33))


def test_respelled_pipelines_keep_their_values(opencl):
    campaign(Settings(opencl, "h100", respelled=True), range(70_004, 70_007), random_plans=0)


@pytest.mark.parametrize("kind", COUNTS)
def test_each_kind_of_edit_changes_the_spelling_and_not_the_values(kind):
    edits = [edit for edit in edits_for(generate(70_011)) if edit.kind == kind]
    plain, respelled = (Respelling(generate(70_011), each).case for each in ((), edits))
    assert algorithm(read(plain.pipeline())) != algorithm(read(respelled.pipeline()))
    ours, original = respelled.on_cpu(), generate(70_011).on_cpu()
    values, like = respelled.data(SCENARIOS.index("medium"), ours, original)
    np.testing.assert_equal(ours.run(values, like), original.run(values, like))


def test_a_sensitive_prediction_is_traced_to_one_edit(monkeypatch):
    def solved(case, _):
        """A scheduler that is twice as slow with a Param in place of a constant."""
        return SimpleNamespace(
            predicted_us=10 + 10 * any("constant" in p for p in case.draft.params)
        )

    monkeypatch.setattr(predictions, "_solved", solved)
    (finding,) = predictions.compare_spellings(Settings("cuda", "h100"), 70_011)
    assert finding["kind"].startswith("param in ")
    assert (finding["us"], len(finding["in"])) == ([10, 20], 1)


@pytest.mark.thorough
def test_the_pipelines_furthest_above_their_bound_come_first():
    summary = predictions.run_gaps(Settings("cuda", "h100"), range(6), jobs=1, seconds=600)
    ratios = [gap["ratio"] for gap in summary["furthest"]]
    assert len(ratios) == 6
    assert ratios == sorted(ratios, reverse=True)
    assert ratios[0] > ratios[-1] > 0.8


@pytest.mark.thorough
def test_a_scan_over_an_input_that_is_shorter_than_its_lag(opencl):
    campaign(Settings(opencl, "h100"), range(126_035, 126_036), random_plans=0)
