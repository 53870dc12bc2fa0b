"""Crops, views and outputs that are written over an input."""

import halide as hl
import numpy as np
import pytest

import autoschedule
from autoschedule.arrays.runner import Runner
from fuzz.dry_run import DryProgram
from fuzz.program import Placed
from tests.support.oracle import estimated, floats, image_param

x, y = hl.vars("x y")
SIZES = [(1080, 1920), (1081, 1920), (67, 1001), (1, 1)]


def plus_a_row(edged=False, width=1920):
    a, b, out = image_param("a", width, 1080), image_param("b", width), hl.Func("out")
    out[x, y] = (hl.BoundaryConditions.repeat_edge(a) if edged else a)[x, y] + b[x]
    return estimated(out, width, 1080), a, b


def product(accumulates=False, alignment=0):
    a, b, c = (image_param(name, 1024, 1024) for name in "abc")
    r, out = hl.RDom([(0, a.width())]), hl.Func("out")
    out[x, y] = hl.sum(a[r.x, y] * b[x, r.x]) + (c[x, y] if accumulates else 0)
    for buffer in (a, b, out.output_buffer()) if alignment else ():
        buffer.set_host_alignment(alignment)
    return estimated(out, 1024, 1024)


def dry(output):
    target = autoschedule.schedule(output, device="h100").target
    return DryProgram(hl.Pipeline(output), target)


def launched(program, values, shape, addresses, mins=()):
    asked = program.run(values, [Placed(np.empty(shape, np.float32), mins)], addresses)
    return [launch.kernel for launch in asked.launches]


@pytest.mark.parametrize("edged", [False, True])
def test_an_output_may_be_written_over_its_input(edged, target):
    out, a, b = plus_a_row(edged)
    target = autoschedule.schedule(out, target=target).target
    for shape in SIZES:
        data, row = floats(*shape), floats(shape[1])
        expected, buffer = data + row, hl.Buffer(data)
        a.set(buffer)
        b.set(hl.Buffer(row))
        out.realize(buffer, target)
        buffer.copy_to_host()
        np.testing.assert_array_equal(data, expected)


def test_only_a_run_in_place_that_would_shift_leaves_the_fast_path():
    program = dry(plus_a_row(width=4096)[0])

    def kernels(rows, out, first=0):
        values = {"a": floats(rows + first, 4096), "b": floats(4096)}
        return launched(program, values, (rows, 4096), [1 << 30, 1 << 31, out], (0, first))

    fast = kernels(1080, 1 << 32)
    assert kernels(1081, 1 << 32) == kernels(1080, 1 << 30) == fast
    assert kernels(1081, 1 << 30) != fast
    assert kernels(1081, (1 << 30) + 4 * 4096 * 8, first=8) != fast  # a crop of the input


@pytest.mark.parametrize("misaligned", range(3))
def test_a_misaligned_buffer_takes_the_general_path(misaligned):
    program, values = dry(product()), {"a": floats(1024, 1024), "b": floats(1024, 1024)}
    aligned = [1 << 30, 1 << 31, 1 << 32]
    moved = [address + 4 * (n == misaligned) for n, address in enumerate(aligned)]
    fast, general = (launched(program, values, (1024, 1024), at) for at in (aligned, moved))
    assert fast != general


def test_opencl_loads_vectors_only_from_memory_that_is_promised_to_be_aligned():
    def vectorizes(alignment):
        found = autoschedule.schedule(product(alignment=alignment), target="opencl", device="h100")
        return ".vectorize(" in found.python()

    assert vectorizes(16)
    assert not vectorizes(0)


def test_a_function_on_arrays_runs_in_place(target):
    f = autoschedule.compile(plus_a_row()[0], target=target)
    data, row = floats(67, 1001), floats(1001)
    expected = data + row
    assert f(data, row, out=data) is data
    np.testing.assert_array_equal(data, expected)
    with pytest.raises(ValueError, match="overlaps a"):
        f(data[:-1], row, out=data[1:])


@pytest.mark.gpu
@pytest.mark.parametrize("offsets", [(0, 0, 0), (1, 0, 0), (0, 2, 0), (0, 0, 3)])
def test_the_kernels_take_views_at_any_address(offsets, monkeypatch):
    cupy = pytest.importorskip("cupy")
    monkeypatch.setattr(Runner, "_loads_vectors", lambda *_: False)  # or it would copy them
    f = autoschedule.compile(product())
    assert "streamlined" in f.schedule.explain()  # Its words need aligned addresses.
    blocks = (cupy.array(floats(256 * 256 + 4 + n)) for n in range(3))
    a, b, out = (
        v[at:][: 256 * 256].reshape(256, 256) for v, at in zip(blocks, offsets, strict=True)
    )
    np.testing.assert_allclose(f(a, b, out=out).get(), a.get() @ b.get(), 1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("size", [256, 260, 257, 3])
def test_device_arrays_are_right_in_place(size):
    cupy = pytest.importorskip("cupy")
    a, b, c = (cupy.array(floats(size, size) + n) for n in range(3))
    expected = a.get() @ b.get() + c.get()
    autoschedule.compile(product(accumulates=True))(a, b, c, out=c)
    np.testing.assert_allclose(c.get(), expected, 1e-4)
    expected = a.get() + b.get()[0]
    autoschedule.compile(plus_a_row()[0])(a, b[0], out=a)
    np.testing.assert_array_equal(a.get(), expected)


@pytest.mark.gpu
def test_an_index_may_come_from_an_array_that_is_only_on_the_device():
    cupy = pytest.importorskip("cupy")
    values, start = image_param("values", 100), image_param("start", 1, type_=hl.Int(32))
    out = hl.Func("out")
    out[x] = values[hl.clamp(x + start[0], 0, 99)]
    f, data = autoschedule.compile(estimated(out, 50)), floats(100)
    got = f(start=cupy.array([7], np.int32), values=cupy.array(data), shape=(50,))
    np.testing.assert_array_equal(got.get(), data[7:57])
