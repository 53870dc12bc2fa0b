"""The device memory of intermediates: kept, bounded and given back."""

import functools
import gc
from concurrent.futures import ThreadPoolExecutor

import cupy
import halide as hl
import numpy as np
import pytest
from recorded import seen

import autoschedule
from autoschedule.arrays.compiler import Compiler
from autoschedule.arrays.function import Function
from autoschedule.arrays.lending import Lender
from autoschedule.arrays.libraries import gpu_library_of
from autoschedule.frontend.copies import dump
from autoschedule.runtime.build.builder import Builder
from autoschedule.runtime.build.jobs import AsWritten, Dumped, Job
from autoschedule.runtime.run.dataset import from_arrays
from autoschedule.runtime.run.runner import Runner
from autoschedule.runtime.run.timing import QUICK
from tests.support.array_specimens import INTERMEDIATES, TABLE, many_stages, random, shares


@pytest.fixture(scope="module")
def compiler():
    """Builds the pipeline once, however many functions are made from it."""
    found = Compiler(hl.Pipeline(many_stages()), "cuda", None, None, {"database": None})
    built = found.library({})
    found.library = lambda _: built
    return found


@pytest.fixture
def f(compiler):
    """It starts with no memory, and must end with none, all of it freed after its kernels."""
    live, function = seen("live_allocations"), [Function(compiler)]
    yield lambda values: function[0](values, shape=values.shape)
    function.clear()
    gc.collect()
    assert (seen("live_allocations"), seen("unsafe_frees")) == (live, 0)


def values_of(size):
    return cupy.ndarray((size,), np.float32)


def allocations_in(work):
    before = seen("allocations")
    work()
    return seen("allocations") - before


def test_intermediates_are_reused_and_given_back():
    f, rows = autoschedule.compile(shares(), target="cuda"), cupy.asarray(random(8, 8))
    f(rows, shape=(8, 8))
    allocations, live = seen("allocations"), seen("live_allocations")
    for _ in range(10_000):
        f(rows, shape=(8, 8))
    assert seen("allocations") == allocations
    for _ in range(100):
        f(rows.values, shape=(8, 8))
    assert seen("live_allocations") == live + 2
    del f
    gc.collect()
    assert seen("live_allocations") == live - 1  # the embedded Buffer stays


@pytest.mark.parametrize("values", [values_of(1000), random(1000)], ids=["CuPy", "NumPy"])
def test_a_repeated_call_neither_allocates_nor_frees(f, values):
    assert allocations_in(lambda: f(values)) >= INTERMEDIATES
    live = seen("live_allocations")
    assert allocations_in(lambda: [f(values) for _ in range(3)]) == 0
    assert seen("live_allocations") == live


def test_sizes_and_streams_that_take_turns_each_keep_their_own(f, monkeypatch):
    def one_round():
        for stream in range(10, 26):
            monkeypatch.setattr(cupy.current, "stream", stream)
            for size in (1000, 3000):
                f(values_of(size))

    assert allocations_in(one_round) == 32 * INTERMEDIATES
    assert allocations_in(one_round) == 0


def test_ever_new_streams_keep_a_bounded_number_of_blocks(f, monkeypatch):
    live = seen("live_allocations")
    for stream in range(10, 110):
        monkeypatch.setattr(cupy.current, "stream", stream)
        f(values_of(64))
    assert seen("live_allocations") - live == 33 * INTERMEDIATES


def test_ever_new_sizes_keep_a_quarter_of_the_gpu(f, setting):
    start, memory = seen("live_bytes"), 64 << 20
    setting("memory_bytes", memory)
    for size in range(1 << 16, 0, -1000):
        f(values_of(size))
        assert seen("live_bytes") - start <= memory / 4 + INTERMEDIATES * 4 * (1 << 16)


def test_a_call_that_fills_the_gpu_takes_the_spare_memory_and_keeps_it(f, setting):
    setting("memory_bytes", seen("live_bytes") + INTERMEDIATES * 4 * (1 << 16))
    f(values_of(1 << 13))
    f(values_of(1 << 16))
    assert allocations_in(lambda: f(values_of(1 << 16))) == 0
    with pytest.raises(autoschedule.ScheduleError, match="OUT_OF_MEMORY"):
        f(values_of(1 << 17))


def test_threads_lose_no_block(f):
    live = seen("live_allocations")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: f(values_of(1000 << n % 2)), range(400)))
    assert seen("live_allocations") - live <= 2 * 4 * INTERMEDIATES


def test_the_runner_times_calls_that_neither_allocate_nor_free(events):
    target = "host-cuda-cuda_capability_75"
    recipe = functools.partial(
        from_arrays, arguments={"values": random(1000)}, outputs={"total": random(1000)}
    )
    with Builder(workers=1) as builder, Runner(builder.runtime(target)) as runner:
        (build,) = builder.build(
            [Job(Dumped(dump(hl.Pipeline(many_stages()))), AsWritten(), target)]
        )
        assert runner.measure(runner.prepare(recipe), build.library, QUICK).batches
    names = [name for name, _ in events()]
    launches = [n for n, name in enumerate(names) if name == "launch"]
    assert set(names[launches[INTERMEDIATES] : launches[-1]]) == {"launch"}
    assert names.count("free") == names.count("allocate")


def test_a_library_may_lend_the_memory(monkeypatch):
    lent, failures = {}, []

    def allocate(size, stream):
        if failures:
            raise failures[0]
        block = np.empty(size, np.uint8)
        lent[block.ctypes.data] = block
        streams.append(stream)
        return block.ctypes.data

    rows, streams = cupy.asarray(random(8, 8)), []
    monkeypatch.setattr(cupy.current, "stream", 0x40)
    monkeypatch.setattr(type(gpu_library_of(rows)), "lender", lambda *_: Lender(allocate, lent.pop))
    f, live = autoschedule.compile(shares(TABLE + 7), target="cuda"), seen("live_allocations")
    f(rows, shape=(8, 8))
    assert (streams, seen("live_allocations")) == ([], live + 1)  # The embedded Buffer stays.
    assert allocations_in(lambda: f(rows, shape=(8, 8))) == 0
    assert (streams, lent) == ([0x40], {})
    failures.append(MemoryError("the lender's own"))
    with pytest.raises(MemoryError, match="the lender's own"):
        f(rows, shape=(8, 8))
