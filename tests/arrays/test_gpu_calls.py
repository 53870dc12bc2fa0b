"""`compile` on CuPy arrays and PyTorch tensors."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import halide as hl
import numpy as np
import pytest
from numpy.testing import assert_allclose

import autoschedule
from pipelines import matmul_dynamic
from tests.support.array_specimens import (
    INTERMEDIATES,
    chain,
    compiled,
    many_stages,
    on_the_cpu,
    random,
    shared_out,
    shares,
    smooth,
    smoothed,
    vector_copy,
)

pytestmark = pytest.mark.gpu


def _cupy(cupy):
    spin = "long long start = clock64(); while (clock64() - start < 100000000) {}"
    kernel = cupy.RawKernel(f'extern "C" __global__ void spin() {{ {spin} }}', "spin")
    return SimpleNamespace(
        upload=cupy.asarray,
        download=lambda array: array.get(),
        new_stream=lambda: cupy.cuda.Stream(non_blocking=True),
        stall=lambda: kernel((1,), (1,), ()),
        wait=cupy.cuda.runtime.deviceSynchronize,
    )


def _torch(torch):
    return SimpleNamespace(
        upload=lambda array: torch.from_numpy(array).cuda(),
        download=lambda tensor: tensor.cpu().numpy(),
        new_stream=lambda: torch.cuda.stream(torch.cuda.Stream()),
        stall=lambda: torch.cuda._sleep(100_000_000),
        wait=torch.cuda.synchronize,
    )


@pytest.fixture(params=["cupy", "torch"])
def library(request):
    return {"cupy": _cupy, "torch": _torch}[request.param](pytest.importorskip(request.param))


def test_arrays_and_their_views_go_in_and_come_out(library):
    f, image = compiled(smooth, "cuda"), random(70, 301)
    there = library.upload(image)
    for view in (np.s_[:], np.s_[1:], np.s_[1:, 1:], np.s_[::2, ::3]):
        result = f(there[view], gain=2.0)
        assert type(result) is type(there)
        assert_allclose(library.download(result), smoothed(image[view], 2), 1e-6)
    assert_allclose(library.download(f(there.T)), smoothed(image.T), 1e-6)
    frame = library.upload(np.zeros((70, 600), np.float32))
    for out in (frame[:, 1:300], frame[:, 2::2]):
        assert f(there, out=out) is out
        assert_allclose(library.download(out), smoothed(image), 1e-6)
    with pytest.raises(ValueError, match="overlaps image"):
        f(there, out=there[:, 2:])
    with pytest.raises(TypeError, match="image holds float64"):
        f(library.upload(image.astype(float)))


def test_vector_loads_survive_a_misaligned_view(library):
    values = random(1025)
    result = compiled(vector_copy, "cuda")(library.upload(values)[1:])
    assert np.array_equal(library.download(result), values[1:])


def test_a_fast_path_survives_a_misaligned_view():
    cupy = pytest.importorskip("cupy")
    f = autoschedule.compile(matmul_dynamic.build())
    flat = random(256 * 256 + 1)
    for start in (0, 1):
        a, there = (
            each[start:][: 256 * 256].reshape(256, 256) for each in (flat, cupy.array(flat))
        )
        assert_allclose(f(there, there, shape=a.shape).get(), a @ a, 1e-4)


def test_a_call_waits_its_turn_on_the_current_stream(library):
    f, image = compiled(smooth, "cuda"), random(64, 258)
    source, there = library.upload(image), library.upload(0 * image)
    with library.new_stream():
        for turn in range(2):  # the first loads every kernel, which waits for the device
            library.wait()
            if turn:
                there[...] = library.upload(0 * image)
            library.stall()
            there[...] = source
            result = f(there)
        assert_allclose(library.download(result), smoothed(image), 1e-6)


def test_threads_with_and_without_streams_get_their_own_results(library):
    f = compiled(shares, "cuda")

    def work(n):
        rows = random(200, 512) + n
        with library.new_stream() if n % 2 else contextlib.nullcontext():
            there = library.upload(rows)
            results = [f(there, shape=rows.shape) for _ in range(50)]
            assert_allclose(library.download(results[-1]), shared_out(rows), 1e-4)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(16)))


def test_ten_thousand_calls_leak_no_device_memory():
    cupy = pytest.importorskip("cupy")
    f, rows = autoschedule.compile(shares()), cupy.asarray(random(1 << 18, 4))
    f(rows, shape=rows.shape)
    free = cupy.cuda.runtime.memGetInfo()[0]
    for _ in range(10_000):
        f(rows, shape=rows.shape)
    # A leak of the intermediate would be 10 GB. Other processes may take some.
    assert cupy.cuda.runtime.memGetInfo()[0] > free - (6 << 30)


def test_kept_memory_serves_many_intermediates_sizes_and_streams(library):
    f = compiled(many_stages, "cuda")

    def work(n):
        with library.new_stream() if n % 2 else contextlib.nullcontext():
            # There are enough sizes that some blocks are freed while other threads' kernels run.
            inputs = [random(int(500 * 1.15**step)) + n for step in range(40)]
            results = [f(library.upload(values), shape=values.shape) for values in inputs]
            for values, result in zip(inputs, results, strict=True):
                expected = INTERMEDIATES * values + sum(range(INTERMEDIATES))
                assert_allclose(library.download(result), expected, 1e-5)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_graph_of_short_kernels_follows_each_calls_arguments(library):
    f = compiled(chain, "cuda")

    def work(n):
        with library.new_stream() if n % 2 else contextlib.nullcontext():
            inputs = [random(1000 + 300 * (step // 3)) + step for step in range(30)]
            arrays = [*map(library.upload, inputs)]
            library.stall()  # The graph is then updated while its earlier launches are waiting.
            results = [f(each, bias=n + k, shape=each.shape) for k, each in enumerate(arrays)]
            for k, (values, result) in enumerate(zip(inputs, results, strict=True)):
                assert_allclose(library.download(result), values + 5 + n + k, 1e-5)

    work(1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


@pytest.mark.filterwarnings("ignore:doubled will run on the CPU")
def test_a_stage_on_the_cpu_reads_and_writes_device_arrays(library):
    with library.new_stream():
        result = compiled(on_the_cpu, "cuda")(library.upload(random(8)))
        assert np.array_equal(library.download(result), 2 * random(8))


def test_libraries_mix():
    cupy, torch = pytest.importorskip("cupy"), pytest.importorskip("torch")
    f, image = compiled(smooth, "cuda"), random(5, 37)
    tensor, array = torch.from_numpy(image).cuda(), cupy.asarray(image)
    bare = SimpleNamespace(__cuda_array_interface__=array.__cuda_array_interface__)
    for given in (image, tensor, array, bare):
        for out in (cupy.zeros((5, 35), "f4"), torch.zeros(5, 35, device="cuda")):
            assert f(given, out=out) is out
            assert_allclose(out.tolist(), smoothed(image), 1e-6)


def interface_of(array, **entries):
    interface = array.__cuda_array_interface__ | entries
    return SimpleNamespace(__cuda_array_interface__=interface, owner=array)


def dlpack_of(array):
    return SimpleNamespace(__dlpack__=array.__dlpack__, __dlpack_device__=array.__dlpack_device__)


@pytest.mark.parametrize("slow", ["theirs", "ours"])
def test_the_interfaces_stream_is_kept_in_order_with_the_call(library, slow):
    cupy = pytest.importorskip("cupy")
    f, image, producer = compiled(smooth, "cuda"), random(64, 258), _cupy(cupy)
    source, there, theirs = (
        cupy.asarray(image),
        cupy.zeros(image.shape, "f4"),
        producer.new_stream(),
    )
    for _ in range(2):  # the first loads every kernel, which waits for the device
        out = library.upload(np.zeros((64, 256), np.float32))
        library.wait()
        with theirs:
            if slow == "theirs":
                producer.stall()
            there[...] = source
        with library.new_stream():
            if slow == "ours":
                library.stall()
            f(interface_of(there, stream=theirs.ptr), out=out)
        with theirs:
            there.fill(0)
        library.wait()
        assert_allclose(library.download(out), smoothed(image), 1e-6)


def test_a_read_only_array_is_an_input_but_no_output(library):
    f, image = compiled(smooth, "cuda"), random(5, 37)
    there, out = library.upload(image), library.upload(np.zeros((5, 35), np.float32))
    frozen_input, frozen_out = (
        interface_of(each, data=(each.__cuda_array_interface__["data"][0], True))
        for each in (there, out)
    )
    assert_allclose(library.download(f(frozen_input, out=out)), smoothed(image), 1e-6)
    with pytest.raises(ValueError, match="out for smooth is read-only"):
        f(there, out=frozen_out)


@pytest.mark.parametrize("protocol", [dlpack_of, interface_of])
def test_managed_memory_and_reversed_views_go_in_and_come_out(library, protocol):
    cupy = pytest.importorskip("cupy")
    f, image = compiled(smooth, "cuda"), random(5, 37)
    managed = cupy.ndarray(image.shape, "f4", cupy.cuda.malloc_managed(image.nbytes))
    managed.set(image)
    out = library.upload(np.zeros((5, 35), np.float32))
    for view in (np.s_[:], np.s_[::-1, ::-1]):
        f(protocol(managed[view]), out=out)
        assert_allclose(library.download(out), smoothed(image[view]), 1e-6)
        theirs = cupy.zeros((5, 35), "f4")[view]
        f(library.upload(image), out=protocol(theirs))
        assert_allclose(theirs.get(), smoothed(image), 1e-6)


def test_a_pinned_tensor_is_on_the_host(library):
    torch, f, image = pytest.importorskip("torch"), compiled(smooth, "cuda"), random(5, 37)
    pinned = dlpack_of(torch.from_numpy(image).pin_memory())
    assert_allclose(f(pinned), smoothed(image), 1e-6)
    out = library.upload(np.zeros((5, 35), np.float32))
    assert_allclose(library.download(f(pinned, out=out)), smoothed(image), 1e-6)


def test_a_jax_array_is_an_input_but_no_output(library, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX has no GPU")
    f, image = compiled(smooth, "cuda"), random(5, 37)
    out = library.upload(np.zeros((5, 35), np.float32))
    assert_allclose(library.download(f(jax.device_put(image), out=out)), smoothed(image), 1e-6)
    with pytest.raises(ValueError, match="out for smooth is read-only"):
        f(library.upload(image), out=jax.device_put(np.zeros((5, 35), np.float32)))


def test_a_tensor_that_cannot_be_used_is_refused():
    torch, f = pytest.importorskip("torch"), compiled(smooth, "cuda")
    out = torch.empty(4, 2, device="cuda")
    with pytest.raises(TypeError, match="smooth is on the device cuda"):
        f(torch.ones(4, 4), out=out)
    learned = torch.nn.Parameter(torch.ones(4, 4, device="cuda"))
    with torch.no_grad():
        assert f(learned, out=out).tolist() == [[2, 2]] * 4
    with pytest.raises(TypeError, match="would lose the gradient"):
        f(learned, out=out)


def test_an_interleaved_output_is_allocated_that_way(library):
    x, c = hl.vars("x c")
    planes, pixels = hl.ImageParam(hl.Float(32), 2, "planes"), hl.Func("pixels")
    pixels[x, c] = planes[x, c]
    pixels.output_buffer().dim(0).set_stride(3).dim(1).set_stride(1)
    result = autoschedule.compile(pixels)(library.upload(random(3, 50)), shape=(3, 50))
    assert np.array_equal(library.download(result), random(3, 50))


def test_bfloat16_tensors_go_in_and_come_out():
    torch = pytest.importorskip("torch")
    values, x, scaled = hl.ImageParam(hl.BFloat(16), 1, "values"), hl.Var("x"), hl.Func("scaled")
    scaled[x] = hl.cast(hl.BFloat(16), hl.f32(values[x]) * 2.5)
    f, tensor = autoschedule.compile(scaled), torch.randn(4099, device="cuda").bfloat16()
    assert torch.equal(f(tensor, shape=4099), (tensor.float() * 2.5).bfloat16())
    assert "On the CPU" not in f.schedule.explain()
