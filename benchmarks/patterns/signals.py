"""Filters, spectra and scans of sounds and time series."""

from __future__ import annotations

import math

import halide as hl

from benchmarks.patterns.parts import (
    LARGE,
    c,
    func_of,
    input_of,
    output_of,
    x,
    y,
    z,
)


def fir() -> hl.Func:
    """A long signal, through 64 taps."""
    signal, taps = input_of("signal", 2**23 + 63), input_of("taps", 64)
    r = hl.RDom([(0, 64)])
    return output_of(func_of("filtered", (x,), hl.sum(signal[x + r.x] * taps[r.x])), 2**23)


def spectrum() -> hl.Func:
    """The power of each row of 256, after eight stages of butterflies."""
    rows = input_of("rows", 256, 16384)
    last = hl.Func("signal")
    last[x, y] = (rows[x, y], hl.f32(0))
    for stage in range(8):
        span = 2**stage
        angle = hl.f32(x) * hl.f32(-math.pi / span)
        turn, merged = hl.Func(f"turn_{stage}"), hl.Func(f"stage_{stage}")
        turn[x] = (hl.cos(angle), hl.sin(angle))
        at = x // (2 * span) * span + x % span
        a, b, w = last[at, y], last[at + 128, y], turn[x % (2 * span)]
        merged[x, y] = (a[0] + w[0] * b[0] - w[1] * b[1], a[1] + w[0] * b[1] + w[1] * b[0])
        last = merged
    power = last[x, y][0] * last[x, y][0] + last[x, y][1] * last[x, y][1]
    return output_of(func_of("power", (x, y), power), 256, 16384)


def envelope() -> hl.Func:
    """The range of each 64 samples, at every 16th."""
    sound, r = input_of("sound", 2**22 + 48, 8, kind=hl.Int(16)), hl.RDom([(0, 64)]).x
    sample = hl.i32(sound[16 * x + r, c])
    return output_of(func_of("range", (x, c), hl.maximum(sample) - hl.minimum(sample)), 2**18, 8)


def lagged() -> hl.Func:
    """Each row's correlation with itself, at 32 lags."""
    rows, r = input_of("rows", 2048 + 31, 4096), hl.RDom([(0, 2048)]).x
    return output_of(func_of("correlation", (x, y), hl.sum(rows[r, y] * rows[r + x, y])), 32, 4096)


def decimate() -> hl.Func:
    sound, taps = input_of("sound", 4 * 65536 + 48, 32), input_of("taps", 48)
    r = hl.RDom([(0, 48)]).x
    return output_of(func_of("slower", (x, c), hl.sum(taps[r] * sound[4 * x + r, c])), 65536, 32)


def zero_crossings() -> hl.Func:
    """How often the sign changes in each of a sound's overlapping windows."""
    sound, r = input_of("sound", 2**23 + 257), hl.RDom([(0, 512)]).x
    high = func_of("high", (x,), sound[x] > 0.5)
    count = hl.sum(hl.i32(high[256 * x + r] != high[256 * x + r + 1]))
    return output_of(func_of("crossings", (x,), count), 2**15)


def fading_trail() -> hl.Func:
    """Each frame's departure from a running average of those before it."""
    frames = input_of("frames", 640, 360, 64)
    t, average = hl.RDom([(1, 63)]).x, func_of("average", (x, y, z), frames[x, y, z])
    average[x, y, t] = (7 * average[x, y, t - 1] + frames[x, y, t]) / 8
    value = hl.abs(frames[x, y, z] - average[x, y, z])
    return output_of(func_of("departure", (x, y, z), value), 640, 360, 64)


def skyline() -> hl.Func:
    """The largest value so far, down each column."""
    heights = input_of("heights", *LARGE)
    r, peak = hl.RDom([(1, heights.height() - 1)]).x, func_of("peak", (x, y), heights[x, y])
    peak[x, r] = hl.max(peak[x, r], peak[x, r - 1])
    return output_of(peak, *LARGE)


def running_sums() -> hl.Func:
    rows = input_of("rows", 4096, 4096)
    r, sums = hl.RDom([(1, rows.width() - 1)]).x, func_of("sums", (x, y), rows[x, y])
    sums[r, y] += sums[r - 1, y]
    return output_of(sums, 4096, 4096)


def drawdown() -> hl.Func:
    """How far each column has fallen below its highest value so far."""
    prices = input_of("prices", 16384, 512)
    peak, r = func_of("peak", (x, y), prices[x, y]), hl.RDom([(1, prices.height() - 1)]).x
    peak[x, r] = hl.max(peak[x, r - 1], peak[x, r])
    return output_of(func_of("fall", (x, y), peak[x, y] - prices[x, y]), 16384, 512)


ALL = (
    *(fir, spectrum, envelope, lagged, decimate, zero_crossings, fading_trail, skyline),
    *(running_sums, drawdown),
)
