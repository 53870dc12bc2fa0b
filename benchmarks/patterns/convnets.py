"""The layers of convolutional networks, and their gradients."""

from __future__ import annotations

import halide as hl

from benchmarks.patterns.parts import (
    c,
    func_of,
    input_of,
    n,
    output_of,
    over,
    x,
    y,
)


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


def pooling() -> hl.Func:
    """The largest of 3x3, at every other point."""
    planes, r = input_of("planes", 113, 113, 64, 32), hl.RDom([(0, 3), (0, 3)])
    largest = hl.maximum(planes[2 * x + r.x, 2 * y + r.y, c, n])
    return output_of(func_of("pooled", (x, y, c, n), largest), 56, 56, 64, 32)


def stem() -> hl.Func:
    """A 7x7 convolution of three planes, at every other point."""
    planes, filters = input_of("planes", 229, 229, 3, 8), input_of("filters", 7, 7, 3, 64)
    r = hl.RDom([(0, 7), (0, 7), (0, 3)])
    total = hl.sum(filters[r.x, r.y, r.z, c] * planes[2 * x + r.x, 2 * y + r.y, r.z, n])
    return output_of(func_of("features", (x, y, c, n), hl.max(total, 0)), 112, 112, 64, 8)


def sound_layer() -> hl.Func:
    """A dilated convolution along time, added to its input."""
    signal, filters = input_of("signal", 8192 + 8, 64, 8), input_of("filters", 3, 64, 64)
    r = hl.RDom([(0, 3), (0, 64)])
    total = hl.sum(filters[r.x, r.y, c] * signal[x + 4 * r.x, r.y, n])
    return output_of(func_of("layer", (x, c, n), signal[x + 4, c, n] + total / 64), 8192, 64, 8)


def excite() -> hl.Func:
    """Each plane is scaled by a mix of all the planes' means."""
    planes, weights = input_of("planes", 28, 28, 256, 64), input_of("weights", 256, 256)
    r, k = hl.RDom([(0, 28), (0, 28)]), hl.RDom([(0, 256)])
    mean = func_of("mean", (c, n), hl.sum(planes[r.x, r.y, c, n]) / 784)
    gain = func_of("gain", (c, n), 1 / (1 + hl.exp(-hl.sum(weights[c, k.x] * mean[k.x, n]) / 64)))
    return output_of(
        func_of("scaled", (x, y, c, n), planes[x, y, c, n] * gain[c, n]), 28, 28, 256, 64
    )


def grow_layer() -> hl.Func:
    """A transposed convolution, which doubles the size."""
    planes, filters = input_of("planes", 66, 66, 64, 8), input_of("filters", 4, 4, 64, 32)
    r = hl.RDom([(0, 2), (0, 2), (0, 64)])
    tap = filters[x % 2 + 2 * r.x, y % 2 + 2 * r.y, r.z, c]
    total = hl.sum(tap * planes[x // 2 + r.x, y // 2 + r.y, r.z, n])
    return output_of(func_of("grown", (x, y, c, n), total), 128, 128, 32, 8)


def unpool() -> hl.Func:
    """A gradient goes back to the largest of each 2x2."""
    planes, slope = input_of("planes", 112, 112, 64, 16), input_of("slope", 56, 56, 64, 16)
    r = hl.RDom([(0, 2), (0, 2)])
    peak = func_of("peak", (x, y, c, n), hl.maximum(planes[2 * x + r.x, 2 * y + r.y, c, n]))
    at = (x // 2, y // 2, c, n)
    value = hl.select(planes[x, y, c, n] == peak[at], slope[at], 0)
    return output_of(func_of("back", (x, y, c, n), value), 112, 112, 64, 16)


def filter_slope() -> hl.Func:
    """The gradient of a 3x3 convolution's weights."""
    planes, slope = input_of("planes", 34, 34, 32, 32), input_of("slope", 32, 32, 32, 32)
    r = over(slope, 0, 1, 3)
    total = hl.sum(planes[x + r.x, y + r.y, c, r.z] * slope[r.x, r.y, n, r.z])
    return output_of(func_of("gradient", (x, y, c, n), total), 3, 3, 32, 32)


def padded_layer() -> hl.Func:
    """A 3x3 convolution with zeros round it and the channels innermost."""
    image = hl.BoundaryConditions.constant_exterior(input_of("image", 64, 56, 56, 8), 0)
    filters, r = input_of("filters", 64, 3, 3, 64), hl.RDom([(0, 64), (0, 3), (0, 3)])
    total = func_of("total", (c, x, y, n), input_of("bias", 64)[c])
    total[c, x, y, n] += filters[r.x, r.y, r.z, c] * image[r.x, x + r.y - 1, y + r.z - 1, n]
    return output_of(func_of("layer", (c, x, y, n), hl.max(total[c, x, y, n], 0)), 64, 56, 56, 8)


def depthwise() -> hl.Func:
    """A 7x7 filter for each plane."""
    planes = hl.BoundaryConditions.constant_exterior(input_of("planes", 56, 56, 96, 32), 0)
    filters, r = input_of("filters", 7, 7, 96), hl.RDom([(0, 7), (0, 7)])
    total = hl.sum(filters[r.x, r.y, c] * planes[x + r.x - 3, y + r.y - 3, c, n])
    return output_of(func_of("filtered", (x, y, c, n), total), 56, 56, 96, 32)


def bottleneck() -> hl.Func:
    """Two 1x1 convolutions, added to their input."""
    planes = input_of("planes", 56, 56, 128, 16)
    down, up = input_of("down", 128, 32), input_of("up", 32, 128)
    r, k = hl.RDom([(0, 128)]).x, hl.RDom([(0, 32)]).x
    thin = func_of("thin", (x, y, c, n), hl.max(hl.sum(down[r, c] * planes[x, y, r, n]), 0))
    value = planes[x, y, c, n] + hl.sum(up[k, c] * thin[x, y, k, n])
    return output_of(func_of("block", (x, y, c, n), value), 56, 56, 128, 16)


def dilated() -> hl.Func:
    planes, filters = input_of("planes", 136, 136, 16, 8), input_of("filters", 3, 3, 16, 16)
    r = hl.RDom([(0, 3), (0, 3), (0, 16)])
    total = hl.sum(filters[r.x, r.y, r.z, c] * planes[x + 4 * r.x, y + 4 * r.y, r.z, n])
    return output_of(func_of("wide", (x, y, c, n), hl.max(total, 0)), 128, 128, 16, 8)


def attend_to_places() -> hl.Func:
    """Scales each pixel by a filter of its channels' mean and maximum."""
    planes = input_of("planes", 112, 112, 64, 8)
    k, r = over(planes, 2).x, hl.RDom([(-2, 5), (-2, 5)])
    summary = func_of(
        "summary", (x, y, n), hl.sum(planes[x, y, k, n]) / 64 + hl.maximum(planes[x, y, k, n])
    )
    near = summary[hl.clamp(x + r.x, 0, 111), hl.clamp(y + r.y, 0, 111), n]
    gain = func_of("gain", (x, y, n), hl.sum(input_of("filter", 5, 5)[r.x + 2, r.y + 2] * near))
    value = planes[x, y, c, n] * gain[x, y, n]
    return output_of(func_of("scaled", (x, y, c, n), value), 112, 112, 64, 8)


def grouped_layer() -> hl.Func:
    """Each output plane mixes the eight input planes of its group."""
    planes, weights = input_of("planes", 64, 64, 128, 16), input_of("weights", 8, 128)
    r = hl.RDom([(0, 8)]).x
    total = hl.sum(weights[r, c] * planes[x, y, c // 8 * 8 + r, n])
    return output_of(func_of("mixed", (x, y, c, n), hl.max(total, 0)), 64, 64, 128, 16)


def batch_norm() -> hl.Func:
    """Each channel less its mean, stored with the channels innermost."""
    planes = input_of("planes", 56, 56, 128, 32)
    r = hl.RDom([(0, planes.width()), (0, planes.height()), (0, planes.dim(3).extent())])
    mean = func_of("mean", (c,), hl.sum(planes[r.x, r.y, c, r.z]) / (56 * 56 * 32))
    return output_of(
        func_of("centred", (c, x, y, n), planes[x, y, c, n] - mean[c]), 128, 56, 56, 32
    )


def group_norm() -> hl.Func:
    planes, gain = input_of("planes", 64, 64, 256, 16), input_of("gain", 256)
    r = hl.RDom([(0, 64), (0, 64), (0, 8)])
    value = planes[r.x, r.y, 8 * c + r.z, n]
    mean = func_of("mean", (c, n), hl.sum(value) / 32768)
    square = func_of("square", (c, n), hl.sum(value * value) / 32768)
    scale = func_of("scale", (c, n), 1 / hl.sqrt(square[c, n] - mean[c, n] * mean[c, n] + 1))
    normal = (planes[x, y, c, n] - mean[c // 8, n]) * scale[c // 8, n] * gain[c]
    return output_of(func_of("normal", (x, y, c, n), normal), 64, 64, 256, 16)


def across_channels() -> hl.Func:
    """Each plane is scaled by the energy of five neighbouring ones."""
    planes, r = input_of("planes", 56, 56, 100, 32), hl.RDom([(0, 5)]).x
    energy = hl.sum(planes[x, y, c + r, n] * planes[x, y, c + r, n])
    value = planes[x, y, c + 2, n] / hl.sqrt(1 + energy)
    return output_of(func_of("scaled", (x, y, c, n), value), 56, 56, 96, 32)


ALL = (
    *(mobile_block, pooling, stem, sound_layer, excite, grow_layer, unpool, filter_slope),
    *(padded_layer, depthwise, bottleneck, dilated, attend_to_places, grouped_layer, batch_norm),
    *(group_norm, across_channels),
)
