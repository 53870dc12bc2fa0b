"""Patterns from photography and computer vision."""

from __future__ import annotations

import itertools
import math

import halide as hl

from benchmarks.patterns.images import LARGE, SIZE
from benchmarks.patterns.parts import BYTE, c, func_of, input_of, output_of, x, y, z

_edged = hl.BoundaryConditions.repeat_edge


def guided() -> hl.Func:
    """A line is fitted in each 9x9 window, and the lines are averaged."""
    r = hl.RDom([(-4, 9)])

    def mean(name: str, value: hl.Expr) -> hl.Expr:
        own = func_of(name, (x, y), value)
        tall = func_of(f"{name}_y", (x, y), hl.sum(own[x, y + r.x]))
        return func_of(f"{name}_mean", (x, y), hl.sum(tall[x + r.x, y]) / 81)[x, y]

    pixel = _edged(input_of("image", *SIZE))[x, y]
    level = mean("level", pixel)
    spread = mean("square", pixel * pixel) - level * level
    slope = func_of("slope", (x, y), spread / (spread + 0.0625))[x, y]
    value = mean("gain", slope) * pixel + mean("lift", level - slope * level)
    return output_of(func_of("guided", (x, y), value), *SIZE)


def bilateral() -> hl.Func:
    """Each of 7x7 neighbours counts by how like the centre it is."""
    image, r = _edged(input_of("image", *SIZE)), hl.RDom([(-3, 7), (-3, 7)])
    near = image[x + r.x, y + r.y]
    gap = near - image[x, y]
    weight = hl.exp(-8 * gap * gap - hl.f32(r.x * r.x + r.y * r.y) / 8)
    sums = hl.Func("sums")
    sums[x, y] = (hl.f32(0), hl.f32(0))
    sums[x, y] = (sums[x, y][0] + weight * near, sums[x, y][1] + weight)
    return output_of(func_of("smooth", (x, y), sums[x, y][0] / sums[x, y][1]), *SIZE)


def shrink() -> hl.Func:
    """To three eighths, by twelve taps whose weights differ from one pixel to the next."""
    image, r = _edged(input_of("image", *LARGE, 3)), hl.RDom([(0, 12)])
    away = hl.f32(x * 8 % 3) / 3 + 5 - z
    raw = func_of("raw", (x, z), hl.exp(-away * away / 8))
    weights = func_of("weights", (x, z), raw[x, z] / hl.sum(raw[x, r.x]))
    tall = func_of("tall", (x, y, c), hl.sum(weights[y, r.x] * image[x, y * 8 // 3 + r.x - 5, c]))
    wide = hl.sum(weights[x, r.x] * tall[x * 8 // 3 + r.x - 5, y, c])
    return output_of(func_of("shrunk", (x, y, c), wide), 1440, 810, 3)


def template() -> hl.Func:
    """Squared differences from a 16x16 patch of bytes."""
    image = input_of("image", SIZE[0] + 15, SIZE[1] + 15, kind=BYTE)
    patch, r = input_of("patch", 16, 16, kind=BYTE), hl.RDom([(0, 16), (0, 16)])
    gap = hl.i32(image[x + r.x, y + r.y]) - hl.i32(patch[r.x, r.y])
    return output_of(func_of("mismatch", (x, y), hl.sum(gap * gap)), *SIZE)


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


def turn() -> hl.Func:
    """A quarter turn of interleaved bytes."""
    image = input_of("image", 4, *LARGE, kind=BYTE)
    turned = func_of("turned", (c, x, y), image[c, y, image.dim(2).extent() - 1 - x])
    return output_of(turned, 4, *reversed(LARGE))


def wavelet() -> hl.Func:
    """Two levels of four-tap filters, with the bands as planes."""
    last, taps = _edged(input_of("image", *LARGE)), (0.5, 0.875, 0.25, -0.125)
    filters = [hl.select(c % 2 == 0, taps[i], taps[3 - i] * (-1) ** i) for i in range(4)]
    for level in range(2):
        across = sum(weight * last[2 * x + i - 1, y] for i, weight in enumerate(filters))
        rows = func_of(f"rows_{level}", (x, y, c), across)
        down = sum(weight * rows[x, 2 * y + i - 1, c // 2] for i, weight in enumerate(filters))
        bands = func_of(f"bands_{level}", (x, y, c), down)
        last = func_of(f"low_{level}", (x, y), bands[x, y, 0])
    return output_of(bands, LARGE[0] // 4, LARGE[1] // 4, 4)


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


def distance() -> hl.Func:
    """The city-block distance to a dark pixel, by four scans."""
    image = input_of("image", *SIZE, kind=BYTE)
    width, height = image.width(), image.height()
    steps = func_of("steps", (x, y), hl.select(image[x, y] < 2, 0, 10_000))
    r, s = hl.RDom([(1, height - 1)]).x, hl.RDom([(1, width - 1)]).x
    steps[x, r] = hl.min(steps[x, r], steps[x, r - 1] + 1)
    steps[x, height - 1 - r] = hl.min(steps[x, height - 1 - r], steps[x, height - r] + 1)
    both = func_of("both", (x, y), steps[x, y])
    both[s, y] = hl.min(both[s, y], both[s - 1, y] + 1)
    both[width - 1 - s, y] = hl.min(both[width - 1 - s, y], both[width - s, y] + 1)
    return output_of(func_of("distance", (x, y), hl.u16(both[x, y])), *SIZE)


def variation() -> hl.Func:
    """Four steps down the slope of total variation."""
    image = last = _edged(input_of("image", *SIZE))
    for step in range(4):
        dx, dy = last[x + 1, y] - last[x, y], last[x, y + 1] - last[x, y]
        scale = 1 / hl.sqrt(dx * dx + dy * dy + 0.0625)
        p, q = (func_of(f"{name}_{step}", (x, y), d * scale) for name, d in (("p", dx), ("q", dy)))
        pull = p[x, y] - p[x - 1, y] + q[x, y] - q[x, y - 1] + image[x, y] - last[x, y]
        last = func_of(f"step_{step}", (x, y), last[x, y] + pull / 16)
    return output_of(last, *SIZE)


def orientations() -> hl.Func:
    """A histogram of gradients for each 8x8 cell, against those of its neighbours."""
    image = _edged(input_of("image", *LARGE, kind=BYTE))
    dx = hl.i32(image[x + 1, y]) - hl.i32(image[x - 1, y])
    dy = hl.i32(image[x, y + 1]) - hl.i32(image[x, y - 1])
    octant = hl.i32(dx < 0) * 4 + hl.i32(dy < 0) * 2 + hl.i32(hl.abs(dx) < hl.abs(dy))
    bins = func_of("bins", (x, y), hl.clamp(octant, 0, 7))
    size = func_of("size", (x, y), hl.sqrt(hl.f32(dx * dx + dy * dy)))
    r, around = hl.RDom([(0, 8), (0, 8)]), hl.RDom([(0, 8), (0, 2), (0, 2)])
    cells = func_of("cells", (c, x, y), hl.f32(0))
    cells[bins[8 * x + r.x, 8 * y + r.y], x, y] += size[8 * x + r.x, 8 * y + r.y]
    total = func_of("total", (x, y), hl.sum(cells[around.x, x + around.y, y + around.z]))
    shares = func_of("shares", (c, x, y), cells[c, x, y] / (total[x, y] + 1))
    return output_of(shares, 8, LARGE[0] // 8, LARGE[1] // 8)


def composite() -> hl.Func:
    """Four layers of bytes, each over the last."""
    value = hl.u16(0)
    for number in range(4):
        layer = input_of(f"layer_{number}", *SIZE, 4, kind=BYTE)
        cover = hl.u16(layer[x, y, 3])
        value = (hl.u16(layer[x, y, c]) * cover + value * (255 - cover) + 127) // 255
    return output_of(func_of("flat", (x, y, c), hl.u8(value)), *SIZE, 3)


def soften() -> hl.Func:
    """A separable Gaussian of 31 taps."""
    image = hl.BoundaryConditions.mirror_interior(input_of("image", *SIZE, 3))
    taps = {i: math.exp(-i * i / 50) / 12.5 for i in range(-15, 16)}
    tall = func_of("tall", (x, y, c), sum(hl.f32(w) * image[x, y + i, c] for i, w in taps.items()))
    soft = func_of("soft", (x, y, c), sum(hl.f32(w) * tall[x + i, y, c] for i, w in taps.items()))
    return output_of(soft, *SIZE, 3)


def back_project() -> hl.Func:
    """A slice, from its shadows at 180 angles."""
    shadows, r = input_of("shadows", 1536, 180), hl.RDom([(0, 180)])
    angle = hl.f32(z) * hl.f32(math.pi / 180)
    cosine, sine = func_of("cosine", (z,), hl.cos(angle)), func_of("sine", (z,), hl.sin(angle))
    u = (x - 512) * cosine[r.x] + (y - 512) * sine[r.x] + 768
    i = hl.clamp(hl.i32(u), 0, 1534)
    total = hl.sum(hl.lerp(shadows[i, r.x], shadows[i + 1, r.x], u - i))
    return output_of(func_of("slice", (x, y), total), 1024, 1024)


ALL = (
    *(guided, bilateral, shrink, template, grade, turn, wavelet),
    *(local_contrast, distance, variation, orientations, composite, soften, back_project),
)
