"""Patterns from linear algebra, simulation and neural networks."""

from __future__ import annotations

import halide as hl

from benchmarks.patterns.parts import c, func_of, input_of, n, output_of, x, y, z


def heat() -> hl.Func:
    """Two steps of a seven-point stencil in a cube."""
    last = input_of("cube", 260, 260, 260)
    for step in range(2):
        around = last[x, y + 1, z + 1] + last[x + 2, y + 1, z + 1] + last[x + 1, y, z + 1]
        around += last[x + 1, y + 2, z + 1] + last[x + 1, y + 1, z] + last[x + 1, y + 1, z + 2]
        last = func_of(f"step_{step}", (x, y, z), 0.25 * last[x + 1, y + 1, z + 1] + 0.125 * around)
    return output_of(last, 256, 256, 256)


def mobile_block() -> hl.Func:
    """A filter for each channel, then a mix of the channels. The filters' shapes set the RDoms."""
    image, taps = input_of("image", 64, 58, 58, 16), input_of("taps", 64, 3, 3)
    weights = input_of("weights", 128, 64)
    r = hl.RDom([(0, taps.dim(1).extent()), (0, taps.dim(2).extent())])
    k = hl.RDom([(0, weights.dim(1).extent())])
    spatial = hl.sum(taps[c, r.x, r.y] * image[c, x + r.x, y + r.y, n])
    filtered = func_of("filtered", (c, x, y, n), hl.max(spatial, 0))
    mixed = hl.sum(weights[c, k.x] * filtered[k.x, x, y, n])
    return output_of(func_of("mixed", (c, x, y, n), hl.max(mixed, 0)), 128, 56, 56, 16)


def layer_norm() -> hl.Func:
    rows, gain = input_of("rows", 768, 16384), input_of("gain", 768)
    r = hl.RDom([(0, rows.width())])
    mean = func_of("mean", (y,), hl.sum(rows[r.x, y]) / rows.width())
    centred = func_of("centred", (x, y), rows[x, y] - mean[y])
    spread = func_of("spread", (y,), hl.sum(centred[r.x, y] * centred[r.x, y]) / rows.width())
    value = gain[x] * centred[x, y] / hl.sqrt(spread[y] + 2.0**-16)
    return output_of(func_of("normal", (x, y), value), 768, 16384)


def column_sums() -> hl.Func:
    """A transposed matrix times a vector."""
    matrix, vector = input_of("matrix", 4096, 8192), input_of("vector", 8192)
    r = hl.RDom([(0, matrix.height())])
    return output_of(func_of("product", (x,), hl.sum(matrix[x, r.x] * vector[r.x])), 4096)


def row_sums() -> hl.Func:
    """A matrix times a vector."""
    matrix, vector = input_of("matrix", 4096, 8192), input_of("vector", 4096)
    r = hl.RDom([(0, matrix.width())])
    return output_of(func_of("product", (y,), hl.sum(matrix[r.x, y] * vector[r.x])), 8192)


def attention() -> hl.Func:
    queries, keys, values = (input_of(name, 64, 512, 16) for name in ("q", "k", "v"))
    d, t = hl.RDom([(0, 64)]), hl.RDom([(0, keys.height())])
    scores = func_of("scores", (x, y, n), hl.sum(keys[d.x, x, n] * queries[d.x, y, n]))
    weights = func_of("weights", (x, y, n), hl.exp(scores[x, y, n] / 64))
    total = func_of("total", (y, n), hl.sum(weights[t.x, y, n]))
    mixed = hl.sum(values[c, t.x, n] * weights[t.x, y, n])
    return output_of(func_of("attended", (c, y, n), mixed / total[y, n]), 64, 512, 16)


def perceptron() -> hl.Func:
    """Two dense layers."""
    last = input_of("batch", 512, 4096)
    for layer, (inputs, outputs) in enumerate(((512, 1024), (1024, 256))):
        weights, r = input_of(f"weights_{layer}", outputs, inputs), hl.RDom([(0, inputs)])
        total = hl.sum(weights[c, r.x] * last[r.x, n])
        last = func_of(f"layer_{layer}", (c, n), hl.max(total, 0))
    return output_of(last, 256, 4096)


def pooling() -> hl.Func:
    """The largest of 3x3, at every other point."""
    planes, r = input_of("planes", 113, 113, 64, 32), hl.RDom([(0, 3), (0, 3)])
    largest = hl.maximum(planes[2 * x + r.x, 2 * y + r.y, c, n])
    return output_of(func_of("pooled", (x, y, c, n), largest), 56, 56, 64, 32)


def batch_norm() -> hl.Func:
    """Each channel less its mean, stored with the channels innermost."""
    planes = input_of("planes", 56, 56, 128, 32)
    r = hl.RDom([(0, planes.width()), (0, planes.height()), (0, planes.dim(3).extent())])
    mean = func_of("mean", (c,), hl.sum(planes[r.x, r.y, c, r.z]) / (56 * 56 * 32))
    return output_of(
        func_of("centred", (c, x, y, n), planes[x, y, c, n] - mean[c]), 128, 56, 56, 32
    )


def gravity() -> hl.Func:
    """The potential at each body, from all the others."""
    bodies = input_of("bodies", 16384, 4)
    r = hl.RDom([(0, bodies.width())])
    gaps = [bodies[x, d] - bodies[r.x, d] for d in range(3)]
    squared = sum((gap * gap for gap in gaps), hl.f32(0.25))
    return output_of(func_of("potential", (x,), hl.sum(bodies[r.x, 3] / squared)), 16384)


def nearest() -> hl.Func:
    """The squared distance from each point to the closest of 64 centres."""
    points, centres = input_of("points", 2**19, 16), input_of("centres", 16, 64)
    d, k = hl.RDom([(0, 16)]), hl.RDom([(0, centres.height())])
    gap = points[x, d.x] - centres[d.x, c]
    distance = func_of("distance", (x, c), hl.sum(gap * gap))
    return output_of(func_of("least", (x,), hl.minimum(distance[x, k.x])), 2**19)


def fir() -> hl.Func:
    """A long signal, through 64 taps."""
    signal, taps = input_of("signal", 2**23 + 63), input_of("taps", 64)
    r = hl.RDom([(0, 64)])
    return output_of(func_of("filtered", (x,), hl.sum(signal[x + r.x] * taps[r.x])), 2**23)


def wave() -> hl.Func:
    """One step of a 25-point stencil."""
    now, before = input_of("now", 264, 264, 136), input_of("before", 256, 256, 128)
    around = hl.f32(0)
    for k in (-4, -3, -2, -1, 1, 2, 3, 4):
        axes = now[x + 4 + k, y + 4, z + 4] + now[x + 4, y + 4 + k, z + 4]
        around += (axes + now[x + 4, y + 4, z + 4 + k]) * 2.0 ** -abs(k)
    value = 2 * now[x + 4, y + 4, z + 4] - before[x, y, z] + around
    return output_of(func_of("after", (x, y, z), value), 256, 256, 128)


def gate() -> hl.Func:
    """A pointwise activation with a bias."""
    rows, bias = input_of("rows", 4096, 4096), input_of("bias", 4096)
    shifted = rows[x, y] + bias[x]
    return output_of(func_of("gated", (x, y), shifted / (1 + hl.exp(-shifted))), 4096, 4096)


ALL = (
    *(heat, mobile_block, layer_norm, column_sums, row_sums, attention, perceptron),
    *(pooling, batch_norm, gravity, nearest, fir, wave, gate),
)
