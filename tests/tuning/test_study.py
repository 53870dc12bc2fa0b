"""The search, on a made-up GPU."""

import itertools
import math
import random
from dataclasses import replace

import halide as hl
import pytest

from autoschedule import ScheduleError
from autoschedule.database import store
from autoschedule.tuning import log
from autoschedule.tuning.candidate import differences
from autoschedule.tuning.energy import mean_watts
from autoschedule.tuning.goal import Goal
from autoschedule.tuning.job import STRATEGY_NAMES
from autoschedule.tuning.learned import Example, Learned
from autoschedule.tuning.reading import Reading
from autoschedule.tuning.rules import knobs, read_rules
from pipelines import bilateral_grid, equalize, matmul
from tests.support.made_up import conclude, kernel_us, reading_of, search, study_of, tuned


@pytest.mark.parametrize("strategy", STRATEGY_NAMES)
def test_each_strategy_gains_within_its_trials_and_repeats_none(strategy, tmp_path):
    study = study_of(tmp_path, strategy=strategy, trials=40)
    search(study)
    scripts = [study.script(trial.candidate) for trial in study.history.trials]
    assert len(scripts) == len(set(scripts)) == 40
    assert conclude(study).placings[0].entry.speedup > 1.05


@pytest.mark.parametrize("target", ["cuda", "opencl"])
def test_the_default_finds_what_the_model_does_not_know(target, tmp_path):
    """On OpenCL it has only each trial's total to go by."""
    study = study_of(tmp_path, target=target, trials=30)
    search(
        study, lambda c: reading_of(c) if target == "cuda" else replace(reading_of(c), launches=())
    )
    start, best = study.history.trials[0], study.history.ranked()[0]
    ideal = sum(part.predicted_us for part in start.candidate.parts)
    assert best.reading.us - ideal < (start.reading.us - ideal) / 2


def test_the_best_of_each_kernel_are_timed_together(tmp_path):
    study = study_of(tmp_path, strategy="grid", trials=40)  # which varies one kernel at a time
    search(study)
    fastest = {}
    for part in study.history.parts.values():
        fastest[part.slot] = min(fastest.get(part.slot, 1e9), kernel_us(part))
    wanted = sum(fastest[slot] for slot in study.space.start.slots)
    *others, last = study.history.trials
    assert last.reading.us <= wanted * 1.01 < min(trial.reading.us for trial in others)


def test_the_differences_turn_one_candidate_into_the_other(tmp_path):
    space, rng = study_of(tmp_path, equalize.build()).space, random.Random(0)
    samples = [space.sample(rng) for _ in range(12)]
    assert len({sample.plan.factorings for sample in samples}) > 1
    for base, other in itertools.pairwise(samples):
        assert space.changed(base, list(differences(base, other))).signature == other.signature


def test_a_failure_is_a_result_and_cannot_win(tmp_path):
    def read(candidate):
        is_wrong = any(part.launch[1] == 64 for part in candidate.parts)
        return Reading("wrong", "differs", (0.1,)) if is_wrong else reading_of(candidate)

    study = study_of(tmp_path, trials=16)
    search(study, read)
    assert "wrong" in {trial.reading.status for trial in study.history.trials}
    assert conclude(study, read).placings[0].entry.figures["time"] > 1


@pytest.mark.parametrize(
    "rival", [Reading("ok", "", (8, 9.9, 12)), Reading("wrong", "at an odd size", (1,))]
)
def test_the_start_stays_unless_it_is_clearly_beaten_again(rival, tmp_path):
    study = study_of(tmp_path, trials=8)
    search(study)
    start = Reading("ok", "", (9.5, 10, 10.5))
    outcome = conclude(study, lambda candidate: start if candidate is study.space.start else rival)
    assert outcome.placings[0].entry.schedule.script == study.script(study.space.start)


def test_a_search_resumes_and_is_never_paid_for_twice(tmp_path):
    search(study_of(tmp_path, trials=5))
    (journal,) = tmp_path.glob("trials/*")
    journal.write_bytes(journal.read_bytes()[:-20])  # a kill in mid-line
    study = study_of(tmp_path, trials=9)
    left = study.left.trials
    assert left == 9 - len(study.history.trials) < 7
    search(study)
    best = conclude(study).placings[0].entry
    assert study_of(tmp_path, trials=9).finished().placings[0].entry == best
    assert study_of(tmp_path, trials=20).finished() is None
    again = study_of(tmp_path, trials=9, retune=True)
    assert again.finished() is None
    assert again.left.trials == 9


def test_retuning_starts_from_a_result_that_came_without_its_trials(tmp_path):
    entry = tuned(tmp_path / "there")
    store.add(tmp_path / "here", entry)
    study = study_of(tmp_path / "here", retune=True)
    assert study.script(study.ask(2)[1]) == entry.schedule.script


def test_a_limit_holds_or_nothing_is_stored(tmp_path):
    assert tuned(tmp_path / "free").figures["power"] > 500
    limited = tuned(tmp_path / "limited", goal=Goal(limits={"power": 500}))
    assert limited.figures["power"] <= 500
    with pytest.raises(ScheduleError, match="limit on power"):
        tuned(tmp_path / "never", goal=Goal(limits={"power": 50}), trials=3)
    assert store.read_folder(tmp_path / "never") == []


def test_two_objectives_give_a_front(tmp_path):
    study = study_of(tmp_path, goal=Goal(("time", "power")), trials=40)
    search(study)
    front = [placing.entry.figures for placing in conclude(study).placings]
    times, powers = ([point[name] for point in front] for name in ("time", "power"))
    assert len(front) > 1
    assert times == sorted(set(times))
    assert powers == sorted(set(powers), reverse=True)


@pytest.mark.thorough
def test_tuning_for_memory_lowers_it(tmp_path):
    study = study_of(tmp_path, bilateral_grid.build(), goal=Goal(("memory",)), trials=20)
    search(study)
    assert conclude(study).placings[0].entry.figures["memory"] < study.space.start.peak_bytes


def space_of(folder, text):
    (folder / "space.toml").write_text(text)
    return study_of(folder, rules=read_rules(folder / "space.toml"), trials=10)


def test_a_space_file_holds_for_every_trial(tmp_path):
    text = 'version = 1\ngrouping = "pinned"\nthreads = [32, 512]\n[kernel.down]\noutputs = 2'
    study = space_of(tmp_path, text)
    search(study)
    assert len(study.history.trials) > 5
    for trial in study.history.trials:
        across, down = map(knobs, study.space.solution(trial.candidate).kernels)
        assert {across["threads"], down["threads"]} <= {(32,), (512,)}
        assert down["outputs"] == (2,)
        assert trial.candidate.plan.placements == study.space.start.plan.placements


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("threads = 64", "no version"),
        ("version = 2", "upgrade"),
        ("version = 1\nthread = 64", "thread is not a knob"),
        ("version = 1\nthreads = [0]", "threads cannot be 0"),
        ("version = 1\nblock = '32 by 4'", "shapes such as"),
        ("version = 1\n[kernel.up]\nthreads = 64", "names up"),
        ("version = 1\nthreads = 4096", "cannot take the threads"),
    ],
)
def test_a_bad_space_file_is_refused(text, message, tmp_path):
    with pytest.raises(ScheduleError, match=message):
        space_of(tmp_path, text).ask(1)


def test_the_classifier_learns_from_other_searches_on_the_device(tmp_path):
    key = tuned(tmp_path, trials=20).key
    assert log.examples(tmp_path, key) == []
    assert log.examples(tmp_path, replace(key, sizes={}, device="a100")) == []
    stored = log.examples(tmp_path, replace(key, sizes={}))
    learned = Learned([Example(f"{n} {e.rivals}", *e[1:]) for e in stored for n in range(10)])

    space, rng = study_of(tmp_path).space, random.Random(1)
    parts = [part for _ in range(30) for part in space.sample(rng).parts]
    small = min(parts, key=lambda part: abs(part.launch[1] - 64))
    dropped = learned.hopeless(parts)
    assert dropped
    assert small.signature not in dropped


def test_power_is_taken_from_tick_to_tick_at_the_end_of_the_run():
    idle = [(-3 + n / 10, 7.0 * n) for n in range(18)]
    busy = [(-1.25 + n / 10, 200 + 30.0 * n) for n in range(13)]
    assert mean_watts(idle + busy) == pytest.approx(300)
    assert mean_watts(idle + busy[-2:]) is None


def test_a_pattern_that_the_model_passed_over_is_timed_early(tmp_path):
    study = study_of(tmp_path, matmul.build())
    bodies = [study.space.solution(each).kernels[-1].root.body for each in study.ask(3)]
    assert {math.prod(body.arrays[0].extents) for body in bodies} >= {16, 32}


@pytest.mark.filterwarnings("ignore:.*on the CPU")
@pytest.mark.parametrize("strategy", STRATEGY_NAMES)
def test_a_pipeline_with_no_kernel_has_just_its_start(strategy, tmp_path):
    x, out = hl.Var("x"), hl.Func("out")
    out[x] = x
    study = study_of(tmp_path, [out.parallel(x).set_estimates([(0, 64)])], strategy=strategy)
    assert study.ask(4) == [study.space.start]
