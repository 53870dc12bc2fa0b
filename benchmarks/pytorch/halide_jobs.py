"""Each job as a user of Halide would write it: with no estimates, and no thought of a GPU.

A job takes a divisor of its sizes. torch_jobs.py has a function of the same name for each.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import halide as hl

from benchmarks.patterns.parts import BYTE, c, func_of, n, x, y, z
from benchmarks.pytorch.constants import (
    DENOISING_STEPS,
    DEPTH_SIDE,
    EPSILON,
    HEAT_STEPS,
    SOFTENING,
    transposition_sort,
)

Shape = tuple[int, ...]
HALF, FLOAT = hl.Float(16), hl.Float(32)


class Job(NamedTuple):
    """Shapes are in array order. The inputs are in the order that the PyTorch function takes."""

    output: hl.Func
    shape: Shape
    inputs: Sequence[tuple[hl.ImageParam, Shape]]
    is_signed: bool = True  # floats are normally distributed, or else uniform in [0, 1)


def _input(name: str, dimensions: int, kind: hl.Type = FLOAT) -> hl.ImageParam:
    return hl.ImageParam(kind, dimensions, name)


def _along(image: hl.ImageParam, *dims: int) -> hl.RDom:
    return hl.RDom([(0, image.dim(dim).extent()) for dim in dims])


def _frame(divisor: int) -> tuple[int, int]:
    return 2160 // divisor, 3840 // divisor


def median5(divisor: int) -> Job:
    """A 5x5 median by a sorting network, with a Func for each minimum and maximum."""
    image, (height, width) = _input("image", 2, BYTE), _frame(divisor)
    wires = [image[x + across, y + down] for across in range(5) for down in range(5)]
    for step, (a, b) in enumerate(transposition_sort(len(wires))):
        lesser = func_of(f"lesser{step}", (x, y), hl.min(wires[a], wires[b]))
        greater = func_of(f"greater{step}", (x, y), hl.max(wires[a], wires[b]))
        wires[a], wires[b] = lesser[x, y], greater[x, y]
    median = func_of("median", (x, y), wires[len(wires) // 2])
    return Job(median, (height, width), [(image, (height + 4, width + 4))])


def tv_denoise(divisor: int) -> Job:
    """Chambolle's projection for total variation, with a Func for each half of the dual field."""
    image = _input("image", 2)
    noisy = hl.BoundaryConditions.repeat_edge(image)
    across = down = func_of("start", (x, y), hl.f32(0))
    for step in range(DENOISING_STEPS):
        divergence = across[x, y] - across[x - 1, y] + down[x, y] - down[x, y - 1]
        clean = func_of(f"clean{step}", (x, y), noisy[x, y] - divergence * 0.125)
        dx, dy = clean[x + 1, y] - clean[x, y], clean[x, y + 1] - clean[x, y]
        scale = func_of(f"scale{step}", (x, y), 1 + 2 * hl.sqrt(dx * dx + dy * dy))
        across = func_of(f"across{step}", (x, y), (across[x, y] - 2 * dx) / scale[x, y])
        down = func_of(f"down{step}", (x, y), (down[x, y] - 2 * dy) / scale[x, y])
    denoised, shape = func_of("denoised", (x, y), clean[x, y]), _frame(divisor)
    return Job(denoised, shape, [(image, shape)], is_signed=False)


def heat3d(divisor: int) -> Job:
    """Steps of a seven-point stencil, each of which loses the border."""
    field = start = _input("field", 3)
    faces = ((0, 1, 1), (2, 1, 1), (1, 0, 1), (1, 2, 1), (1, 1, 0), (1, 1, 2))
    for step in range(HEAT_STEPS):
        first, *rest = (field[x + i, y + j, z + k] for i, j, k in faces)
        warmed = 0.25 * field[x + 1, y + 1, z + 1] + 0.125 * sum(rest, first)
        field = func_of(f"step{step}", (x, y, z), warmed)
    side = 384 // divisor
    return Job(field, (side,) * 3, [(start, (side + 2 * HEAT_STEPS,) * 3)])


def integral_image(divisor: int) -> Job:
    image = _input("image", 2, BYTE)
    table = func_of("table", (x, y), hl.i32(image[x, y]))
    column, row = (hl.RDom([(1, size - 1)]).x for size in (image.width(), image.height()))
    table[column, y] += table[column - 1, y]
    table[x, row] += table[x, row - 1]
    return Job(table, _frame(divisor), [(image, _frame(divisor))])


def brightest_pixel(divisor: int) -> Job:
    image = _input("image", 2)
    r = _along(image, 0, 1)
    found = hl.argmax(image[r.x, r.y])
    offset = func_of("offset", (x,), found[0] + found[1] * image.width())
    return Job(offset, (1,), [(image, _frame(divisor))], is_signed=False)


def layer_norm(divisor: int) -> Job:
    rows, gains = _input("rows", 2), _input("gains", 1)
    r, length = _along(rows, 0), rows.width()
    mean = func_of("mean", (y,), hl.sum(rows[r.x, y]) / length)
    deviation = rows[r.x, y] - mean[y]
    variance = func_of("variance", (y,), hl.sum(deviation * deviation) / length)
    standard = (rows[x, y] - mean[y]) / hl.sqrt(variance[y] + hl.f32(EPSILON))
    normal = func_of("normal", (x, y), standard * gains[x])
    shape = 32768 // divisor, 1024 // divisor
    return Job(normal, shape, [(rows, shape), (gains, shape[1:])])


def _rms_norm(kind: hl.Type, divisor: int) -> Job:
    rows, gains = _input("rows", 2, kind), _input("gains", 1, kind)
    value = hl.f32(rows[_along(rows, 0).x, y])
    mean_square = func_of("mean_square", (y,), hl.sum(value * value) / rows.width())
    scaled = hl.f32(rows[x, y]) / hl.sqrt(mean_square[y] + hl.f32(EPSILON)) * hl.f32(gains[x])
    normal = func_of("normal", (x, y), hl.cast(kind, scaled))
    shape = 16384 // divisor, 4096 // divisor
    return Job(normal, shape, [(rows, shape), (gains, shape[1:])])


def rms_norm_half(divisor: int) -> Job:
    return _rms_norm(HALF, divisor)


def rms_norm_bfloat(divisor: int) -> Job:
    return _rms_norm(hl.BFloat(16), divisor)


def log_sum_exp(divisor: int) -> Job:
    logits, shape = _input("logits", 2), (2048 // divisor, 50257 // divisor)
    logit = logits[_along(logits, 0).x, y]
    peak = func_of("peak", (y,), hl.maximum(logit))
    total = func_of("total", (y,), peak[y] + hl.log(hl.sum(hl.exp(logit - peak[y]))))
    return Job(total, shape[:1], [(logits, shape)])


def batch_norm(divisor: int) -> Job:
    """With the batch's own statistics, and then a ReLU."""
    batch, shape = _input("batch", 4), (64 // divisor, 128 // divisor, 56, 56)
    r, count = _along(batch, 0, 1, 3), batch.width() * batch.height() * batch.dim(3).extent()
    value = batch[r.x, r.y, c, r.z]
    mean = func_of("mean", (c,), hl.sum(value) / count)
    variance = func_of("variance", (c,), hl.sum(value * value) / count - mean[c] * mean[c])
    standard = (batch[x, y, c, n] - mean[c]) / hl.sqrt(variance[c] + hl.f32(EPSILON))
    return Job(func_of("normal", (x, y, c, n), hl.max(standard, 0.0)), shape, [(batch, shape)])


def attention(divisor: int) -> Job:
    queries, keys, values = (_input(name, 3) for name in ("queries", "keys", "values"))
    shape = 32 // divisor, 1024 // divisor, 64
    feature, token = hl.RDom([(0, shape[2])]).x, _along(keys, 1).x
    product = hl.sum(queries[feature, y, n] * keys[feature, x, n])
    scores = func_of("scores", (x, y, n), product * shape[2] ** -0.5)
    peak = func_of("peak", (y, n), hl.maximum(scores[token, y, n]))
    weights = func_of("weights", (x, y, n), hl.exp(scores[x, y, n] - peak[y, n]))
    norm = func_of("norm", (y, n), hl.sum(weights[token, y, n]))
    mixed = hl.sum(weights[token, y, n] * values[c, token, n]) / norm[y, n]
    inputs = [(each, shape) for each in (queries, keys, values)]
    return Job(func_of("attended", (c, y, n), mixed), shape, inputs)


def strided_conv(divisor: int) -> Job:
    batch, filters = _input("batch", 4), _input("filters", 4)
    padded = hl.BoundaryConditions.constant_exterior(batch, 0.0)
    r = hl.RDom([(0, 3), (0, 3), (0, batch.channels())])
    term = padded[2 * x + r.x - 1, 2 * y + r.y - 1, r.z, n] * filters[r.x, r.y, r.z, c]
    images, ins, outs = 32 // divisor, 64 // divisor, 128 // divisor
    return Job(
        func_of("features", (x, y, c, n), hl.sum(term)),
        (images, outs, 28, 28),
        [(batch, (images, ins, 56, 56)), (filters, (outs, ins, 3, 3))],
    )


def matmul_half(divisor: int) -> Job:
    left, right = _input("left", 2, HALF), _input("right", 2, HALF)
    k, shape = _along(left, 0).x, (2048 // divisor,) * 2
    total = hl.sum(hl.f32(left[k, y]) * hl.f32(right[x, k]))
    product = func_of("product", (x, y), hl.cast(HALF, total))
    return Job(product, shape, [(left, shape), (right, shape)])


def long_prefix_sum(divisor: int) -> Job:
    counts, shape = _input("counts", 1, BYTE), (4_000_000 // divisor,)
    offsets, r = func_of("offsets", (x,), hl.i32(counts[x])), hl.RDom([(1, counts.width() - 1)])
    offsets[r.x] += offsets[r.x - 1]
    return Job(offsets, shape, [(counts, shape)])


def n_body(divisor: int) -> Job:
    """The pull on each body of all the others. The input's rows are x, y, z and mass."""
    bodies, count = _input("bodies", 2), 16384 // divisor
    other = _along(bodies, 0).x
    offsets = [bodies[other, axis] - bodies[x, axis] for axis in range(3)]
    nearness = 1 / hl.sqrt(sum(offset * offset for offset in offsets) + SOFTENING)
    strength = bodies[other, 3] * nearness * nearness * nearness
    pull = func_of("pull", (x,), (0.0, 0.0, 0.0))
    pull[x] = tuple(pull[x][axis] + offsets[axis] * strength for axis in range(3))
    pulls = func_of("pulls", (x,), tuple(pull[x][axis] for axis in range(3)))
    return Job(pulls, (count,), [(bodies, (4, count))], is_signed=False)


def depth_splat(divisor: int) -> Job:
    """The nearest point in each pixel. The input's rows are x, y and depth."""
    points = _input("points", 2)
    point = _along(points, 0).x
    column, row = (
        hl.clamp(hl.i32(points[point, axis] * DEPTH_SIDE), 0, DEPTH_SIDE - 1) for axis in range(2)
    )
    depth = func_of("depth", (x, y), hl.f32(1))
    depth[column, row] = hl.min(depth[column, row], points[point, 2])
    return Job(depth, (DEPTH_SIDE,) * 2, [(points, (3, 2_000_000 // divisor))], is_signed=False)


# Those that take longest to compile come first.
JOBS: dict[str, Callable[[int], Job]] = {
    job.__name__: job
    for job in (
        median5,
        tv_denoise,
        heat3d,
        attention,
        strided_conv,
        matmul_half,
        n_body,
        batch_norm,
        layer_norm,
        rms_norm_half,
        rms_norm_bfloat,
        log_sum_exp,
        integral_image,
        long_prefix_sum,
        brightest_pixel,
        depth_splat,
    )
}
