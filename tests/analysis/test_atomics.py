"""Halide's compare-and-swap loop can lose an update, so no schedule may rely on it for a sum."""

import math
import random
import re

import halide as hl
import pytest

from autoschedule.database.needs import needs_of
from autoschedule.plan.options import Options
from autoschedule.scheduler import realize_plan, solve
from autoschedule.search.sampling import random_plan
from benchmarks.costmodel.plans import pipeline_named
from tests.support.oracle import estimated, image_param
from tests.support.ptx import H100, kernels_of


def scheduled(graph):
    return solve(graph, H100, Options())


def atomics_in(code):
    return set(re.findall(r"atom\.(?:\w+\.)?(global|shared)\.(\w+)", "".join(code)))


def histogram(kind):
    image, weights = image_param("image", 2048, 2048), image_param("weights", 2048, 2048)
    r, x, bins = hl.RDom([(0, 2048), (0, 2048)]), hl.Var("x"), hl.Func("bins")
    value = image[r.x, r.y]
    place, amount = {
        "counted": (value, 1),
        "weighted": (value, weights[r.x, r.y]),
        "by two values": (value + weights[r.x, r.y], 1),
        "by one of two values": (value + weights[r.x, r.y], value),
        "by its own value": (value, value),
        "at a square": (value * value + value, 1),
    }[kind]
    bins[x] = hl.f32(0)
    bins[hl.clamp(hl.i32(place * 60_000), 0, 59_999)] += amount
    return estimated(bins, 60_000)


ADDED = ["counted", "weighted", "by two values"]


@pytest.mark.parametrize(
    "kind", [*ADDED, "by its own value", "by one of two values", "at a square"]
)
def test_no_update_of_device_memory_is_a_compare_and_swap(kind, tmp_path):
    _, code = kernels_of(histogram(kind), scheduled, tmp_path)
    assert atomics_in(code) == ({("global", "add")} if kind in ADDED else set())


@pytest.mark.parametrize("kind", [hl.Int(64), hl.UInt(64), hl.Float(64)], ids=str)
def test_of_64_bit_values_only_integers_are_added_and_only_on_cuda(kind, tmp_path):
    """A header may be built for any CUDA capability, and the older ones cannot add a float64."""
    keys, weights = (image_param(n, 1 << 22, type_=hl.UInt(16)) for n in ("keys", "weights"))
    r, bins = hl.RDom([(0, 1 << 22)]), hl.Func("bins")
    bins[hl.Var("x")] = hl.cast(kind, 0)
    bins[hl.i32(keys[r.x])] += hl.cast(kind, weights[r.x])
    solution, code = kernels_of(estimated(bins, 65_536), scheduled, tmp_path)
    assert atomics_in(code) == (set() if kind.is_float() else {("global", "add")})
    assert needs_of(solution, H100).cuda_atomics != kind.is_float()


def votes(weight, size):
    """Each pixel adds a weight to the bin of its key."""
    keys = image_param("keys", 2048, 2048, type_=hl.UInt(8))
    weights = image_param("weights", 2048, 2048)
    (x, y), (bins, shifted) = hl.vars("x y"), hl.funcs("bins shifted")
    r = hl.RDom([(keys.dim(d).min(), keys.dim(d).extent()) for d in range(2)])

    def left_of(at):
        return hl.clamp(at - 1, 0, keys.width() - 1)

    shifted[x, y] = weights[left_of(x), y]
    column, amount = {
        "beside its key": (r.x, weights[r.x, r.y]),
        "of its row": (r.x, weights[0, r.y]),
        "at its key's index": (left_of(r.x), weights[left_of(r.x), r.y]),
        "at that index in a Func": (left_of(r.x), shifted[r.x, r.y]),
        "that is never negative": (r.x, hl.max(weights[r.x, r.y], 0)),
        "that wraps round": (left_of(r.x), hl.u32(hl.i32(shifted[r.x, r.y]))),
    }[weight]
    bins[x] = hl.u32(0) if weight == "that wraps round" else hl.f32(0)
    bins[hl.i32(keys[column, r.y]) * (size // 256)] += amount
    return estimated(bins, size)


@pytest.mark.parametrize("size", [256, 65_536])
@pytest.mark.parametrize(
    "weight",
    [
        "beside its key",
        "of its row",
        "at its key's index",
        "at that index in a Func",
        "that wraps round",
    ],
)
def test_a_weight_of_either_sign_is_never_swapped_in(weight, size, tmp_path):
    def sampled(graph):
        plan = random_plan(graph, H100, Options(), random.Random(f"{weight} {size}"))
        return realize_plan(graph, H100, Options(), plan)

    for choose in (scheduled, sampled):
        _, code = kernels_of(votes(weight, size), choose, tmp_path)
        assert {operation for _, operation in atomics_in(code)} <= {"add"}


@pytest.mark.parametrize("scale", ["a stored Func", "the weight"])
def test_nor_where_the_bins_have_a_scale_that_is_loaded(scale, tmp_path):
    image, gains = image_param("image", 2048, 2048), image_param("gains", 1)
    r, (gain, bins) = hl.RDom([(0, 2048), (0, 2048)]), hl.funcs("gain bins")
    gain[()] = hl.clamp(gains[0], 1, 60_000)
    gain.compute_root()
    factor, amount = (gain[()], -1) if scale == "a stored Func" else (gains[0], gains[0])
    bins[hl.Var("x")] = hl.f32(0)
    bins[hl.clamp(hl.i32(image[r.x, r.y] * factor), 0, 59_999)] += amount
    _, code = kernels_of(estimated(bins, 60_000), scheduled, tmp_path)
    assert {operation for _, operation in atomics_in(code)} <= {"add"}


def test_weights_that_are_never_negative_are_summed_in_shared_memory(tmp_path):
    _, code = kernels_of(votes("that is never negative", 256), scheduled, tmp_path)
    assert {memory for memory, _ in atomics_in(code)} == {"shared"}


def test_a_few_bins_are_not_fought_over_by_compare_and_swap(tmp_path):
    """Halide cannot add to its three bins, whose address has a part twice."""
    pipeline = pipeline_named("random/3020")
    solution, code = kernels_of(pipeline, scheduled, tmp_path)
    for kernel in solution.kernels:
        for nest in (nest for nest in kernel.nests if nest.atomic):
            assert re.search(r"atom\S*\.cas", "".join(code))
            assert nest.threads <= 4 * math.prod(kernel.shared[nest.stage[0]].layout.extents)
