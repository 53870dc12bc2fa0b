"""Everyday idioms, as users tend to write them."""

from __future__ import annotations

import halide as hl

from benchmarks.patterns.images import LARGE, SIZE
from benchmarks.patterns.parts import BYTE, c, func_of, input_of, n, output_of, over, x, y, z


def stretch() -> hl.Func:
    """From the least to the largest value."""
    image = input_of("image", *LARGE)
    r = over(image, 0, 1)
    low = func_of("low", (), hl.minimum(image[r.x, r.y]))[()]
    high = func_of("high", (), hl.maximum(image[r.x, r.y]))[()]
    return output_of(func_of("stretched", (x, y), (image[x, y] - low) / (high - low)), *LARGE)


def product_in_place() -> hl.Func:
    """The output itself holds the sums."""
    a, b = input_of("a", 1024, 1024), input_of("b", 1024, 1024)
    r, product = over(a, 0), func_of("product", (x, y), hl.f32(0))
    product[x, y] += a[r.x, y] * b[x, r.x]
    return output_of(product, 1024, 1024)


def small_batch() -> hl.Func:
    """Eight rows through a large dense layer."""
    batch, weights = input_of("batch", 4096, 8), input_of("weights", 4096, 4096)
    r = over(batch, 0)
    return output_of(func_of("layer", (x, y), hl.sum(batch[r.x, y] * weights[r.x, x])), 4096, 8)


def padded_layer() -> hl.Func:
    """A 3x3 convolution with zeros round it and the channels innermost."""
    image = hl.BoundaryConditions.constant_exterior(input_of("image", 64, 56, 56, 8), 0)
    filters, r = input_of("filters", 64, 3, 3, 64), hl.RDom([(0, 64), (0, 3), (0, 3)])
    total = func_of("total", (c, x, y, n), input_of("bias", 64)[c])
    total[c, x, y, n] += filters[r.x, r.y, r.z, c] * image[r.x, x + r.y - 1, y + r.z - 1, n]
    return output_of(func_of("layer", (c, x, y, n), hl.max(total[c, x, y, n], 0)), 64, 56, 56, 8)


def interleaved_blur() -> hl.Func:
    image = hl.BoundaryConditions.repeat_edge(input_of("image", 3, *LARGE, kind=BYTE))
    wide = func_of("wide", (c, x, y), sum(hl.u16(image[c, x + i, y]) for i in range(-2, 3)))
    total = sum(wide[c, x, y + i] for i in range(-2, 3))
    return output_of(func_of("blurred", (c, x, y), hl.u8(total // 25)), 3, *LARGE)


def brighten() -> hl.Func:
    image = input_of("image", *LARGE, 3, kind=BYTE)
    value = hl.u8(hl.min(image[x, y, c] * 1.5, 255))
    return output_of(func_of("bright", (x, y, c), value), *LARGE, 3)


def thumbnail() -> hl.Func:
    """Sums of squares whose side is a Param."""
    side, image = hl.Param(hl.Int(32), "side"), input_of("image", *LARGE, 3)
    side.set_estimate(4)
    r = hl.RDom([(0, side), (0, side)])
    total = hl.sum(image[x * side + r.x, y * side + r.y, c])
    return output_of(func_of("small", (x, y, c), total), LARGE[0] // 4, LARGE[1] // 4, 3)


def colour_counts() -> hl.Func:
    image = input_of("image", *LARGE, 3, kind=BYTE)
    r, counts = over(image, 0, 1), func_of("counts", (x, c), hl.u32(0))
    counts[hl.i32(image[r.x, r.y, c]), c] += 1
    return output_of(counts, 256, 3)


def joint_counts() -> hl.Func:
    a, b = (input_of(name, *LARGE, kind=BYTE) for name in "ab")
    r, counts = over(a, 0, 1), func_of("counts", (x, y), hl.i32(0))
    counts[hl.i32(a[r.x, r.y]), hl.i32(b[r.x, r.y])] += 1
    return output_of(counts, 256, 256)


def cluster_sums() -> hl.Func:
    points, labels = input_of("points", 32, 2**19), input_of("labels", 2**19, kind=BYTE)
    r, sums = over(labels, 0), func_of("sums", (c, x), hl.f32(0))
    sums[c, hl.i32(labels[r.x]) % 64] += points[c, r.x]
    return output_of(sums, 32, 64)


def _softmax(width: int, height: int, axis: int) -> hl.Func:
    scores = input_of("scores", width, height)
    r = over(scores, axis).x
    along, line = ((x, r), x) if axis else ((r, y), y)
    peak = func_of("peak", (line,), hl.maximum(scores[along]))
    raised = func_of("raised", (x, y), hl.exp(scores[x, y] - peak[line]))
    total = func_of("total", (line,), hl.sum(raised[along]))
    return output_of(func_of("shares", (x, y), raised[x, y] / total[line]), width, height)


def ten_classes() -> hl.Func:
    return _softmax(10, 2**20, axis=0)


def column_shares() -> hl.Func:
    return _softmax(4096, 4096, axis=1)


def volume_filter() -> hl.Func:
    cube, taps = input_of("cube", 260, 260, 132), input_of("taps", 5, 5, 5)
    r = over(taps, 0, 1, 2)
    total = hl.sum(cube[x + r.x, y + r.y, z + r.z] * taps[r.x, r.y, r.z])
    return output_of(func_of("filtered", (x, y, z), total), 256, 256, 128)


def running_sums() -> hl.Func:
    rows = input_of("rows", 4096, 4096)
    r, sums = hl.RDom([(1, rows.width() - 1)]).x, func_of("sums", (x, y), rows[x, y])
    sums[r, y] += sums[r - 1, y]
    return output_of(sums, 4096, 4096)


def to_planes() -> hl.Func:
    image = input_of("image", 64, 56, 56, 64)
    return output_of(func_of("planes", (x, y, c, n), image[c, x, y, n]), 56, 56, 64, 64)


def difference() -> hl.Func:
    """The sum of absolute differences between two pictures."""
    a, b = (input_of(name, *LARGE, 2, kind=BYTE) for name in "ab")
    r = over(a, 0, 1, 2)
    return func_of("total", (), hl.sum(hl.u32(hl.absd(a[r.x, r.y, r.z], b[r.x, r.y, r.z]))))


def flicker() -> hl.Func:
    """Each pixel's deviation over 32 frames."""
    frames = input_of("frames", *SIZE, 32, kind=hl.UInt(16))
    r = over(frames, 2)
    mean = func_of("mean", (x, y), hl.sum(hl.f32(frames[x, y, r.x])) / 32)
    gap = frames[x, y, r.x] - mean[x, y]
    return output_of(func_of("deviation", (x, y), hl.sqrt(hl.sum(gap * gap))), *SIZE)


def motion() -> hl.Func:
    """The best match of each 16x16 block, within four pixels."""
    old, new = (hl.BoundaryConditions.repeat_edge(input_of(f, *SIZE, kind=BYTE)) for f in "ab")
    r, shift = hl.RDom([(0, 16), (0, 16)]), hl.RDom([(-4, 9), (-4, 9)])
    u, v = 16 * x + r.x, 16 * y + r.y
    cost = func_of("cost", (z, c, x, y), hl.sum(hl.i32(hl.absd(old[u, v], new[u + z, v + c]))))
    return output_of(func_of("least", (x, y), hl.minimum(cost[shift.x, shift.y, x, y])), 120, 67)


ALL = (
    *(stretch, product_in_place, small_batch, padded_layer, interleaved_blur, brighten),
    *(thumbnail, colour_counts, joint_counts, cluster_sums, ten_classes, column_shares),
    *(volume_filter, running_sums, to_planes, difference, flicker, motion),
)
