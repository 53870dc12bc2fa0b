"""Of several GPUs, the same one is described, probed, run on, metered and locked."""

import functools
import subprocess
import sys
from types import SimpleNamespace

import cupy
import halide as hl
import pytest
from recorded import DRIVER, seen

import autoschedule
from autoschedule.cache import cache_root
from autoschedule.cli.main import main
from autoschedule.frontend.copies import dump
from autoschedule.frontend.targets import resolve
from autoschedule.runtime.build.builder import Builder
from autoschedule.runtime.build.jobs import AsWritten, Dumped, Job
from autoschedule.runtime.probe import find_backend
from autoschedule.runtime.run.dataset import from_arrays
from autoschedule.runtime.run.runner import Runner
from autoschedule.runtime.run.timing import CHECK_ONLY
from autoschedule.tuning.energy import open_counter
from autoschedule.tuning.job import local_machine
from autoschedule.tuning.ranks import Ranks
from autoschedule.tuning.turns import turn
from tests.support.array_specimens import random, smooth, vector_copy

NAMES = ["Large", "Large", "Small"]
TARGET = "host-cuda-cuda_capability_75"
COPY = Job(Dumped(dump(hl.Pipeline(vector_copy()))), AsWritten(), TARGET)


@pytest.fixture
def choose(monkeypatch):
    """Sets the two variables, after this process has started the driver with neither."""
    DRIVER.cuInit(0)

    def set_both(visible, named):
        for variable, value in (("CUDA_VISIBLE_DEVICES", visible), ("HL_GPU_DEVICE", named)):
            monkeypatch.setenv(variable, value or "")  # so that it is restored whoever sets it
            if value is None:
                monkeypatch.delenv(variable)

    return set_both


@pytest.mark.parametrize(
    ("visible", "named", "gpu"),
    [(None, None, 0), (None, "2", 2), ("2,1,0", None, 1), ("2,1,0", "-1", 1), ("1,2", "1", 2)],
)
def test_a_tuner_has_one_gpu(choose, events, visible, named, gpu):
    choose(visible, named)
    assert local_machine("cuda", "local")[1].name == NAMES[gpu]
    backend = find_backend()
    assert (backend.device, backend.address) == (NAMES[gpu], f"0000:0{gpu}:00.0")
    assert backend.target.endswith("75" if gpu == 2 else "86")
    open_counter("cuda")
    recipe = functools.partial(
        from_arrays, arguments={"values": random(1024)}, outputs={"copy": random(1024)}
    )
    with Builder(workers=1) as builder, Runner(builder.runtime(TARGET)) as runner:
        runner.measure(runner.prepare(recipe), builder.build([COPY])[0].library, CHECK_ONLY)
    assert set(events()) - {("free", gpu)} == {("meter", gpu), ("allocate", gpu), ("launch", gpu)}


def test_local_is_the_model_that_a_program_of_the_users_runs_on(choose, events):
    choose("2,0", None)
    program = """
import halide as hl, autoschedule
from autoschedule.api import record_of
x, f = hl.Var("x"), hl.Func("f")
f[x] = x
found = autoschedule.schedule(f.set_estimates([(0, 64)]), target="cuda", device="local")
f.realize([64], found.target)
print(record_of(found).device)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "Large\n", done.stderr
    assert ("launch", 0) in events()


def test_two_names_for_one_gpu_share_its_turns(choose, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    counts = []
    for visible, named in (("1", None), (None, "1"), (None, "0")):
        choose(visible, named)
        with turn(find_backend("cuda")):
            counts.append(len(list(cache_root().glob("*.lock"))))
    assert counts == [1, 1, 2]


@pytest.mark.parametrize(("rank", "named", "gpu"), [(0, None, 2), (3, None, 1), (0, "1", 1)])
def test_a_rank_takes_the_next_visible_gpu_unless_one_is_named(
    choose, monkeypatch, rank, named, gpu
):
    choose("2,1", named)
    world = SimpleNamespace(rank=rank, size=4, Split_type=lambda kind: world)
    mpi = SimpleNamespace(COMM_WORLD=world, COMM_TYPE_SHARED=0)
    monkeypatch.setitem(sys.modules, "mpi4py.MPI", mpi)
    monkeypatch.setenv("PMI_SIZE", "4")
    Ranks().take_gpu("cuda")
    assert find_backend("cuda").address == f"0000:0{gpu}:00.0"


@pytest.mark.parametrize(("named", "gpu"), [(None, 0), ("2", 2)])
def test_numpy_arrays_go_to_the_gpu_that_was_planned_for(choose, named, gpu):
    choose(None, named)
    f = autoschedule.compile(smooth(), target="cuda")
    f(random(4, 8))
    assert seen("last_context") == 100 + gpu
    assert autoschedule.api.record_of(f.schedule).device == NAMES[gpu]


def test_arrays_on_another_model_get_code_for_it(choose):
    choose(None, None)
    f = autoschedule.compile(vector_copy(), target="cuda")
    for gpu, capability in ((0, 86), (2, 75), (1, 86)):
        with cupy.cuda.Device(gpu):
            f(cupy.asarray(random(1024)))
        assert (seen("last_context"), seen("last_capability")) == (100 + gpu, capability)


def test_calibrate_measures_the_gpu_that_it_describes(choose, tmp_path, capsys):
    choose(None, "2")
    assert main(["calibrate", "-o", str(tmp_path / "mine.toml")]) == 1
    assert "GPU 2 has no compiler" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ("3", r"is 3, and the visible CUDA devices are 0 \(Large\)"),
        ("one", "give one GPU's number"),
    ],
)
def test_a_gpu_that_is_not_there_is_refused(choose, named, message):
    choose(None, named)
    for attempt in (find_backend, lambda: resolve("cuda", "local")):
        with pytest.raises(autoschedule.ScheduleError, match=f"HL_GPU_DEVICE.*{message}"):
            attempt()


@pytest.mark.parametrize("command", ["doctor", "calibrate"])
def test_a_command_names_a_gpu_that_is_not_there(choose, capsys, command):
    choose(None, "3")
    main([command])
    assert "HL_GPU_DEVICE is 3" in "".join(capsys.readouterr())
