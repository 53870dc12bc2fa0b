"""Arrays of other libraries, through DLPack and the CUDA array interface."""

from types import SimpleNamespace

import cupy
import numpy as np
import pytest
from recorded import kernel_buffers, seen

from autoschedule.arrays import protocols
from tests.support.array_specimens import compiled, random, smooth, vector_copy

CUDA, CUDA_HOST, METAL, ROCM, ROCM_HOST, CUDA_MANAGED = 2, 3, 8, 10, 11, 13


class Packed:
    """It has DLPack alone."""

    def __init__(self, values, kind=CUDA, gpu=0):
        self.values, self.streams = values, []
        self.__dlpack_device__ = lambda: (kind, gpu)

    def __dlpack__(self, stream=None, **options):
        self.streams.append(stream)
        return self.values.__dlpack__(**options)


class Unversioned(Packed):
    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream)


def interfaced(values, **entries):
    """It has the CUDA array interface alone."""
    interface = values.__array_interface__ | entries
    return SimpleNamespace(__cuda_array_interface__=interface, values=values)


def read_only(values):
    values.flags.writeable = False
    return values


def immutable(values):
    """As in JAX, only the interface says so."""
    array = Unversioned(values)
    array.__cuda_array_interface__ = values.__array_interface__ | {"data": (0, True)}
    return array


@pytest.fixture
def f(monkeypatch):
    """Warm, and on stream 77."""
    monkeypatch.setattr(cupy.current, "stream", 77)
    compiled(vector_copy, "cuda")(cupy.asarray(random(1024)))
    return compiled(vector_copy, "cuda")


def has_waited_for_its_kernel():
    return (seen("last_waited_stream"), seen("launches_at_last_wait")) == (77, seen("launches"))


def test_the_interfaces_stream_is_waited_for_and_cannot_overtake_the_call(f):
    array = interfaced(random(1024), stream=55)
    protocols.export(array, lambda gpu: 77)
    assert seen("last_waited_stream") == 55
    waits = seen("waits")
    f(array)
    assert seen("waits") == waits + 2 and has_waited_for_its_kernel()


@pytest.mark.parametrize(("theirs", "ours"), [(77, 77), (1, 0), (2, 2)])
def test_a_call_on_the_interfaces_own_stream_does_not_wait(f, monkeypatch, theirs, ours):
    monkeypatch.setattr(cupy.current, "stream", ours)
    array, waits = interfaced(random(1024), stream=theirs), seen("waits")
    f(array)
    assert seen("waits") == waits and array.values.ctypes.data in kernel_buffers()


@pytest.mark.parametrize("kind", [CUDA, CUDA_MANAGED])
@pytest.mark.parametrize("wrap", [Packed, Unversioned])
def test_dlpack_is_given_the_stream_and_its_array_is_free_on_return(f, wrap, kind):
    array, out = wrap(random(1024), kind), wrap(random(1024), kind)
    assert f(array, out=out) is out
    assert array.streams == out.streams == [77] and has_waited_for_its_kernel()
    assert kernel_buffers() == {array.values.ctypes.data, out.values.ctypes.data}


@pytest.mark.parametrize(
    "make",
    [lambda v: interfaced(read_only(v)), lambda v: Packed(read_only(v)), immutable],
    ids=["interface", "DLPack", "both"],
)
def test_a_read_only_array_is_an_input_but_no_output(f, make):
    array = make(random(1024))
    f(array)
    assert array.values.ctypes.data in kernel_buffers()
    launches = seen("launches")
    with pytest.raises(ValueError, match="out for copy is read-only"):
        f(cupy.asarray(random(1024)), out=array)
    assert seen("launches") == launches


@pytest.mark.parametrize("kind", [CUDA_HOST, ROCM_HOST])
def test_pinned_memory_is_the_hosts(f, kind):
    array = Packed(random(1024), kind)
    assert isinstance(f(array), np.ndarray)
    f(array, out=cupy.asarray(random(1024)))
    assert array.values.ctypes.data not in kernel_buffers() and has_waited_for_its_kernel()


@pytest.mark.parametrize(
    ("kind", "name"), [(METAL, "Metal"), (ROCM, "ROCm"), (99, "DLPack type 99")]
)
def test_another_kind_of_device_is_refused_by_name(f, kind, name):
    with pytest.raises(TypeError, match=f"values is in {name} memory.*copy it to a NumPy array"):
        f(Packed(random(1024), kind))


def test_cupy_for_rocm_is_refused(monkeypatch):
    monkeypatch.setattr(cupy.cuda.runtime, "is_hip", True)
    with pytest.raises(TypeError, match="image is in ROCm memory"):
        compiled(smooth, "cuda")(cupy.asarray(random(4, 4)))


@pytest.mark.parametrize(
    "make",
    [interfaced, lambda v: Packed(v, CUDA, 1), lambda v: Packed(v, CUDA_MANAGED, 0)],
    ids=["interface", "DLPack", "managed"],
)
def test_the_call_runs_on_the_arrays_gpu_and_numpys_follow(f, setting, make):
    setting("gpu_of_pointers", 1)
    out = make(random(1024))
    f(random(1024), out=out)
    assert seen("last_context") == 101 and out.values.ctypes.data in kernel_buffers()


@pytest.mark.parametrize(
    ("entries", "cause"), [({"mask": object()}, "mask"), ({"typestr": ">f4"}, "byte order")]
)
def test_an_interface_that_would_be_misread_is_refused(f, entries, cause):
    with pytest.raises(TypeError, match=f"values cannot be shared .*{cause}"):
        f(interfaced(random(1024), **entries))


@pytest.mark.parametrize("wrap", [Packed, Unversioned, interfaced])
@pytest.mark.parametrize("dtype", ["bool", "uint16", "int64", "float16"])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[1:, ::-2], np.s_[1, 2, ...]])
def test_an_export_is_the_same_array(wrap, dtype, view):
    values = np.arange(24).reshape(4, 6).astype(dtype)[view]
    export = protocols.export(wrap(values), lambda gpu: 1)
    for each, axes in ((export, []), (export.forwards(), export.reversed_axes)):
        found = cupy.asarray(each).values
        assert found.dtype == dtype and np.array_equal(np.flip(found, axes), values)
        assert np.shares_memory(found, values)
    assert not export.forwards().reversed_axes
