"""What reaches the CUDA driver from a call on CuPy's arrays."""

import cupy
import numpy as np
import pytest
from recorded import kernel_buffers, seen

from tests.support.array_specimens import chain, compiled, on_the_cpu, random, smooth, vector_copy


def test_a_warm_call_is_one_launch_on_the_callers_memory_device_and_stream(monkeypatch):
    f = compiled(vector_copy, "cuda")
    for device, stream, used in ((0, 0, 0), (1, 77, 77), (0, 2, 1)):
        with cupy.cuda.Device(device):
            values = cupy.asarray(random(1024))
        monkeypatch.setattr(cupy.current, "stream", stream)
        f(values)
        before = seen("launches") + 1, seen("allocations"), seen("waits")
        result = f(values)
        assert (seen("launches"), seen("allocations"), seen("waits")) == before
        assert (seen("last_context"), seen("last_stream")) == (100 + device, used)
        assert kernel_buffers() == {values.data.ptr, result.data.ptr}
        assert result.data.device_id == device


def counts_of(f, values):
    names = "launches", "graphs_built", "graphs_launched", "nodes_updated"
    before = [*map(seen, names)]
    f(values, shape=values.shape)
    return [seen(name) - count for name, count in zip(names, before, strict=True)]


def test_short_kernels_are_one_graph_unless_the_caller_captures_or_they_are_long(
    monkeypatch, setting
):
    f, values = compiled(chain, "cuda"), cupy.asarray(random(1024))
    monkeypatch.setattr(cupy.current, "stream", 77)
    assert counts_of(f, values) == [6, 0, 0, 0]
    assert [counts_of(f, values)[:3] for _ in range(3)] == [[6, 0, 0], [6, 1, 1], [6, 0, 1]]
    assert counts_of(f, cupy.asarray(random(2000))) == [6, 0, 1, 6]
    assert (seen("last_stream"), seen("last_context")) == (77, 100)
    assert counts_of(f, cupy.ndarray((1 << 22,), np.float32)) == [6, 0, 0, 0]
    setting("is_capturing", 1)
    assert counts_of(f, values) == [6, 0, 0, 0]


def test_vector_loads_never_get_a_misaligned_view():
    f, values = compiled(vector_copy, "cuda"), cupy.asarray(random(1028))
    f(values[4:])
    assert values[4:].data.ptr in kernel_buffers()
    f(values[1:1025], out=cupy.asarray(random(1028))[3:1027])
    assert [address % 16 for address in kernel_buffers()] == [0, 0]


def test_other_arrays_join_cupys():
    f, values = compiled(vector_copy, "cuda"), cupy.asarray(random(1024))

    class Foreign:
        __dlpack__, __dlpack_device__ = values.__dlpack__, values.__dlpack_device__

    assert isinstance(f(Foreign()), cupy.ndarray)
    assert values.data.ptr in kernel_buffers()
    assert f(random(1024), out=values) is values
    with pytest.raises(TypeError, match="copy is on the CPU"):
        f(values, out=random(1024))
    with cupy.cuda.Device(1), pytest.raises(ValueError, match="copy is on GPU 1 and values on"):
        f(values, out=cupy.asarray(random(1024)))


@pytest.mark.filterwarnings("ignore:doubled will run on the CPU")
def test_a_stage_on_the_cpu_reads_and_writes_device_arrays():
    values = cupy.asarray(random(16))[::2]
    assert np.array_equal(compiled(on_the_cpu, "cuda")(values).values, 2 * values.values)


def test_a_device_array_needs_a_cuda_target():
    with pytest.raises(TypeError, match="image is on a CUDA GPU, and the pipeline is for opencl"):
        compiled(smooth, "host-opencl")(cupy.asarray(random(4, 4)))
