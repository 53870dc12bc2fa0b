"""Histograms, moments and ranks."""

from __future__ import annotations

import halide as hl

from benchmarks.patterns.parts import (
    BYTE,
    LARGE,
    SIZE,
    c,
    func_of,
    input_of,
    n,
    output_of,
    over,
    x,
    y,
)


def covariance() -> hl.Func:
    """Of 64 features, over many samples."""
    samples = input_of("samples", 64, 2**17)
    r = hl.RDom([(0, samples.height())])
    mean = func_of("mean", (x,), hl.sum(samples[x, r.x]) / samples.height())
    centred = func_of("centred", (x, y), samples[x, y] - mean[x])
    return output_of(func_of("products", (x, y), hl.sum(centred[x, r.x] * centred[y, r.x])), 64, 64)


def ranks() -> hl.Func:
    """How many values of its row are below each."""
    rows = input_of("rows", 128, 32768)
    r = over(rows, 0).x
    return output_of(func_of("rank", (x, y), hl.sum(hl.i32(rows[r, y] < rows[x, y]))), 128, 32768)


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


def flicker() -> hl.Func:
    """Each pixel's deviation over 32 frames."""
    frames = input_of("frames", *SIZE, 32, kind=hl.UInt(16))
    r = over(frames, 2)
    mean = func_of("mean", (x, y), hl.sum(hl.f32(frames[x, y, r.x])) / 32)
    gap = frames[x, y, r.x] - mean[x, y]
    return output_of(func_of("deviation", (x, y), hl.sqrt(hl.sum(gap * gap))), *SIZE)


def frame_errors() -> hl.Func:
    """The mean squared difference of each pair of frames."""
    a, b = input_of("a", 1280, 720, 16), input_of("b", 1280, 720, 16)
    r = over(a, 0, 1)
    gap = a[r.x, r.y, n] - b[r.x, r.y, n]
    return output_of(func_of("error", (n,), hl.sum(gap * gap) / (a.width() * a.height())), 16)


def row_counts() -> hl.Func:
    """A coarse histogram of each row."""
    image = input_of("image", *LARGE, kind=BYTE)
    counts, r = func_of("counts", (x, y), hl.i32(0)), over(image, 0).x
    counts[hl.i32(image[r, y] / 4), y] += 1
    return output_of(func_of("shares", (x, y), hl.f32(counts[x, y]) / image.width()), 64, LARGE[1])


def noise_map() -> hl.Func:
    """The variance of each 8x8 cell."""
    image, r = input_of("image", *LARGE), hl.RDom([(0, 8), (0, 8)])
    sample = image[8 * x + r.x, 8 * y + r.y]
    mean = func_of("mean", (x, y), hl.sum(sample) / 64)
    spread = hl.sum((sample - mean[x, y]) * (sample - mean[x, y])) / 64
    return output_of(func_of("noise", (x, y), spread), LARGE[0] // 8, LARGE[1] // 8)


ALL = (
    *(covariance, ranks, colour_counts, joint_counts, cluster_sums, flicker, frame_errors),
    *(row_counts, noise_map),
)
