"""Colour, tone and the other steps of developing a photograph."""

from __future__ import annotations

import itertools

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
    z,
)

_edged = hl.BoundaryConditions.repeat_edge


def video_frame() -> hl.Func:
    """Planes of luma and half-size chroma, to colour with a tone curve."""
    luma = input_of("luma", *LARGE, kind=hl.UInt(8))
    chroma = input_of("chroma", *SIZE, 2, kind=hl.UInt(8))
    curve = input_of("curve", 256, kind=hl.UInt(8))
    u, v = (hl.i32(chroma[x // 2, y // 2, plane]) - 128 for plane in (0, 1))
    tint = hl.mux(c, [359 * v, -88 * u - 183 * v, 454 * u]) >> 8
    linear = func_of("linear", (x, y, c), hl.clamp(luma[x, y] + tint, 0, 255))
    return output_of(func_of("colour", (x, y, c), curve[hl.i32(linear[x, y, c])]), *LARGE, 3)


def grade() -> hl.Func:
    """Colours through a cube of 17 levels a side."""
    image, cube = input_of("image", *SIZE, 3), input_of("cube", 3, 17, 17, 17)
    at = [16 * image[x, y, channel] for channel in range(3)]
    low = [hl.clamp(hl.i32(value), 0, 15) for value in at]
    corners = [
        cube[c, low[0] + i, low[1] + j, low[2] + k]
        for k, j, i in itertools.product((0, 1), repeat=3)
    ]
    for value, cell in zip(at, low, strict=True):
        pairs = zip(corners[::2], corners[1::2], strict=True)
        corners = [hl.lerp(a, b, value - cell) for a, b in pairs]
    return output_of(func_of("graded", (x, y, c), corners[0]), *SIZE, 3)


def composite() -> hl.Func:
    """Four layers of bytes, each over the last."""
    value = hl.u16(0)
    for number in range(4):
        layer = input_of(f"layer_{number}", *SIZE, 4, kind=BYTE)
        cover = hl.u16(layer[x, y, 3])
        value = (hl.u16(layer[x, y, c]) * cover + value * (255 - cover) + 127) // 255
    return output_of(func_of("flat", (x, y, c), hl.u8(value)), *SIZE, 3)


def subsample_colour() -> hl.Func:
    """Interleaved pixels to two planes of chroma, at half the size."""
    image = input_of("image", 4, *LARGE, kind=BYTE)
    corners = (hl.i32(image[c, 2 * x + i, 2 * y + j]) for i in (0, 1) for j in (0, 1))
    mean = func_of("mean", (c, x, y), sum(corners, hl.i32(2)) // 4)
    red, green, blue = (mean[k, x, y] for k in range(3))
    chroma = hl.mux(c, [128 * blue - 43 * red - 85 * green, 128 * red - 107 * green - 21 * blue])
    return output_of(func_of("chroma", (x, y, c), hl.u8((chroma >> 8) + 128)), *SIZE, 2)


def grey_world() -> hl.Func:
    """Each channel is scaled to the same mean."""
    image = input_of("image", 3, *LARGE, kind=hl.UInt(16))
    r = over(image, 1, 2)
    total = func_of("total", (c,), hl.sum(hl.u32(image[c, r.x, r.y] >> 8)))
    value = image[c, x, y] / hl.f32(total[c]) * hl.f32(total[1])
    return output_of(func_of("balanced", (c, x, y), value), 3, *LARGE)


def dither() -> hl.Func:
    """Eight thresholded pixels to a byte."""
    image, screen = input_of("image", 8192, 4096, kind=BYTE), input_of("screen", 8, 8, kind=BYTE)
    bits = (hl.u8(image[8 * x + k, y] > screen[k, y % 8]) << k for k in range(8))
    return output_of(func_of("packed", (x, y), sum(bits, hl.u8(0))), 1024, 4096)


def brighten() -> hl.Func:
    image = input_of("image", *LARGE, 3, kind=BYTE)
    value = hl.u8(hl.min(image[x, y, c] * 1.5, 255))
    return output_of(func_of("bright", (x, y, c), value), *LARGE, 3)


def stretch() -> hl.Func:
    """From the least to the largest value."""
    image = input_of("image", *LARGE)
    r = over(image, 0, 1)
    low = func_of("low", (), hl.minimum(image[r.x, r.y]))[()]
    high = func_of("high", (), hl.maximum(image[r.x, r.y]))[()]
    return output_of(func_of("stretched", (x, y), (image[x, y] - low) / (high - low)), *LARGE)


def dehaze() -> hl.Func:
    """The darkest channel nearby tells how much haze lies over a pixel."""
    image, r = _edged(input_of("image", *SIZE, 3)), hl.RDom([(-3, 7)]).x
    dark = func_of("dark", (x, y), hl.min(image[x, y, 0], image[x, y, 1], image[x, y, 2]))
    across = func_of("across", (x, y), hl.minimum(dark[x + r, y]))
    clear = func_of("clear", (x, y), hl.max(1 - hl.minimum(across[x, y + r]) / 2, hl.f32(0.25)))
    return output_of(func_of("seen", (x, y, c), (image[x, y, c] - 1) / clear[x, y] + 1), *SIZE, 3)


def vignette() -> hl.Func:
    image = input_of("image", *LARGE, 3, kind=hl.UInt(16))
    away = hl.hypot(hl.f32(x) / image.width() - 0.5, hl.f32(y) / image.height() - 0.5)
    gain = func_of("gain", (x, y), hl.pow(hl.cos(away), 4))
    return output_of(func_of("lit", (x, y, c), image[x, y, c] / gain[x, y]), *LARGE, 3)


def exposures() -> hl.Func:
    """Blends five frames, each by how well it is exposed round the pixel."""
    frames, k = _edged(input_of("frames", *SIZE, 5)), hl.RDom([(0, 5)]).x
    off = frames[x, y, n] - 0.5
    merit, r = func_of("merit", (x, y, n), hl.exp(-8 * off * off)), hl.RDom([(-1, 3), (-1, 3)])
    weight = func_of("weight", (x, y, n), hl.sum(merit[x + r.x, y + r.y, n]))
    value = hl.sum(weight[x, y, k] * frames[x, y, k]) / hl.sum(weight[x, y, k])
    return output_of(func_of("fused", (x, y), value), *SIZE)


def burst() -> hl.Func:
    """Averages the frames that agree with the first."""
    frames = input_of("frames", *SIZE, 8, kind=hl.UInt(16))
    k = over(frames, 2).x
    trust = func_of("trust", (x, y, n), 1 / (1 + hl.f32(hl.absd(frames[x, y, n], frames[x, y, 0]))))
    value = hl.sum(trust[x, y, k] * frames[x, y, k]) / hl.sum(trust[x, y, k])
    return output_of(func_of("merged", (x, y), value), *SIZE)


def bin_mosaic() -> hl.Func:
    """One colour pixel from each cell of a Bayer mosaic."""
    raw = input_of("raw", *LARGE, kind=hl.UInt(16))
    green = raw[2 * x + 1, 2 * y] / 2 + raw[2 * x, 2 * y + 1] / 2
    value = hl.mux(c, [raw[2 * x, 2 * y], green, raw[2 * x + 1, 2 * y + 1]])
    return output_of(func_of("binned", (x, y, c), value), LARGE[0] // 2, LARGE[1] // 2, 3)


def green_screen() -> hl.Func:
    """A softened key mixes two pictures."""
    front, back = _edged(input_of("front", *SIZE, 3)), input_of("back", *SIZE, 3)
    excess = front[x, y, 1] - hl.max(front[x, y, 0], front[x, y, 2])
    key, r = func_of("key", (x, y), hl.clamp(4 * excess, 0, 1)), hl.RDom([(-1, 3), (-1, 3)])
    soft = func_of("soft", (x, y), hl.sum(key[x + r.x, y + r.y]) / 9)
    value = hl.lerp(front[x, y, c], back[x, y, c], soft[x, y])
    return output_of(func_of("keyed", (x, y, c), value), *SIZE, 3)


def tone_curves() -> hl.Func:
    """Each channel has a table of its own."""
    image, curves = input_of("image", *LARGE, 3, kind=BYTE), input_of("curves", 256, 3, kind=BYTE)
    return output_of(func_of("toned", (x, y, c), curves[hl.i32(image[x, y, c]), c]), *LARGE, 3)


def local_contrast() -> hl.Func:
    """Each pixel's rank in the histograms of the two nearest 120x120 tiles."""
    image = _edged(input_of("image", *LARGE, kind=BYTE))
    r, level = hl.RDom([(0, 120), (0, 120)]), hl.RDom([(1, 255)])
    counts = func_of("counts", (z, x, y), hl.i32(0))
    counts[hl.i32(image[120 * x + r.x, 120 * y + r.y]), x, y] += 1
    ranks = func_of("ranks", (z, x, y), counts[z, x, y])
    ranks[level.x, x, y] += ranks[level.x - 1, x, y]
    left, right = (ranks[hl.i32(image[x, y]), x // 120 + i, y // 120] for i in (0, 1))
    value = (left * (120 - x % 120) + right * (x % 120)) // (120 * 57)
    return output_of(func_of("ranked", (x, y), hl.u8(value)), *LARGE)


def tile_levels() -> hl.Func:
    """Each 120x120 tile is equalised by its own histogram."""
    image, r = input_of("image", *LARGE, kind=BYTE), hl.RDom([(0, 120), (0, 120)])
    counts, k = func_of("counts", (z, x, y), hl.i32(0)), hl.RDom([(1, 255)]).x
    counts[hl.i32(image[120 * x + r.x, 120 * y + r.y]), x, y] += 1
    below = func_of("below", (z, x, y), counts[z, x, y])
    below[k, x, y] += below[k - 1, x, y]
    level = below[hl.i32(image[x, y]), x // 120, y // 120] * 255 // 14400
    return output_of(func_of("levelled", (x, y), hl.u8(level)), *LARGE)


def binarise() -> hl.Func:
    """Against the mean of a 15x15 window."""
    page, r = _edged(input_of("page", *LARGE, kind=BYTE)), hl.RDom([(-7, 15)]).x
    down = func_of("down", (x, y), hl.sum(hl.u16(page[x, y + r])))
    is_paper = hl.u16(page[x, y]) * 225 > hl.sum(down[x + r, y])
    return output_of(func_of("ink", (x, y), hl.u8(hl.select(is_paper, 255, 0))), *LARGE)


ALL = (
    *(video_frame, grade, composite, subsample_colour, grey_world, dither, brighten, stretch),
    *(dehaze, vignette, exposures, burst, bin_mosaic, green_screen, tone_curves, local_contrast),
    *(tile_levels, binarise),
)
