"""Patterns from image processing."""

from __future__ import annotations

import halide as hl

from benchmarks.patterns.parts import c, func_of, input_of, output_of, x, y, z

SIZE = (1920, 1080)
LARGE = (3840, 2160)


def diffusion() -> hl.Func:
    """Twelve steps of a 3x3 stencil on 16-bit pixels."""
    last = hl.BoundaryConditions.repeat_edge(input_of("image", *SIZE, kind=hl.UInt(16)))
    for step in range(12):
        taps = (last[x + i, y + j] * (5 - i * i - j) for i in (-1, 0, 1) for j in (-1, 0, 1))
        last = func_of(f"step_{step}", (x, y), sum(taps, hl.u16(0)) >> 5)
    return output_of(last, *SIZE)


def bloom() -> hl.Func:
    """Down a pyramid of five levels and up again."""
    levels = [hl.BoundaryConditions.repeat_edge(input_of("image", *SIZE, 3))]
    for level in range(1, 6):
        f = levels[-1]
        tall = f[x, 2 * y - 1, c] + 2 * f[x, 2 * y, c] + f[x, 2 * y + 1, c]
        g = func_of(f"rows_{level}", (x, y, c), tall)
        wide = g[2 * x - 1, y, c] + 2 * g[2 * x, y, c] + g[2 * x + 1, y, c]
        levels.append(func_of(f"down_{level}", (x, y, c), wide / 16))
    last = levels.pop()
    for level, own in reversed(list(enumerate(levels))):
        g = func_of(f"wide_{level}", (x, y, c), last[x // 2, y, c] + last[(x + 1) // 2, y, c])
        glow = g[x, y // 2, c] + g[x, (y + 1) // 2, c]
        last = func_of(f"up_{level}", (x, y, c), own[x, y, c] + 0.125 * glow)
    return output_of(last, *SIZE, 3)


def box_filter() -> hl.Func:
    """Two passes whose radius is a Param."""
    radius = hl.Param(hl.Int(32), "radius")
    radius.set_estimate(5)
    image = hl.BoundaryConditions.repeat_edge(input_of("image", *SIZE, 3))
    r = hl.RDom([(-radius, 2 * radius + 1)])
    tall = func_of("tall", (x, y, c), hl.sum(image[x, y + r.x, c]))
    return output_of(func_of("box", (x, y, c), hl.sum(tall[x + r.x, y, c])), *SIZE, 3)


def zoom() -> hl.Func:
    """Bilinear resampling of bytes, by a factor that is a Param."""
    factor = hl.Param(hl.Float(32), "factor")
    factor.set_estimate(0.6)
    image = hl.BoundaryConditions.repeat_edge(input_of("image", *SIZE, 3, kind=hl.UInt(8)))
    u, v = x * factor, y * factor
    i, j = hl.i32(hl.floor(u)), hl.i32(hl.floor(v))
    wide = hl.lerp(hl.f32(image[i, y, c]), hl.f32(image[i + 1, y, c]), u - i)
    rows = func_of("rows", (x, y, c), wide)
    value = hl.lerp(rows[x, j, c], rows[x, j + 1, c], v - j)
    return output_of(func_of("zoomed", (x, y, c), hl.u8(value + 0.5)), 3200, 1800, 3)


def block_match() -> hl.Func:
    """The least cost of 32 shifts, each summed over a 5x5 window."""
    left, right = (
        hl.BoundaryConditions.repeat_edge(input_of(name, 1280, 720, kind=hl.UInt(8)))
        for name in ("left", "right")
    )
    gap = func_of("gap", (x, y, z), hl.i32(hl.absd(left[x, y], right[x + z, y])))
    r, shift = hl.RDom([(-2, 5)]), hl.RDom([(0, 32)])
    tall = func_of("tall", (x, y, z), hl.sum(gap[x, y + r.x, z]))
    cost = func_of("cost", (x, y, z), hl.sum(tall[x + r.x, y, z]))
    return output_of(func_of("least", (x, y), hl.minimum(cost[x, y, shift.x])), 1280, 720)


def summed_area() -> hl.Func:
    image = input_of("image", 2048, 2048, kind=hl.UInt(8))
    table = func_of("table", (x, y), hl.i32(image[x, y]))
    across, down = hl.RDom([(1, image.width() - 1)]), hl.RDom([(1, image.height() - 1)])
    table[across.x, y] += table[across.x - 1, y]
    columns = func_of("columns", (x, y), table[x, y])
    columns[x, down.x] += columns[x, down.x - 1]
    value = columns[x + 8, y + 8] - columns[x, y + 8] - columns[x + 8, y] + columns[x, y]
    return output_of(func_of("means", (x, y), hl.u8(value // 64)), 2040, 2040)


def edges() -> hl.Func:
    """Sobel's gradients of interleaved colour, thinned to their ridges."""
    image = input_of("image", *SIZE, 3, kind=hl.UInt(8))
    image.dim(0).set_stride(3).dim(2).set_stride(1).set_bounds(0, 3)
    rgb = hl.BoundaryConditions.repeat_edge(image)
    gray = func_of("gray", (x, y), hl.f32(rgb[x, y, 0]) + 2.0 * rgb[x, y, 1] + rgb[x, y, 2])
    taps = ((-1, 1), (0, 2), (1, 1))
    dx = sum(w * (gray[x + 1, y + i] - gray[x - 1, y + i]) for i, w in taps)
    dy = sum(w * (gray[x + i, y + 1] - gray[x + i, y - 1]) for i, w in taps)
    size = func_of("size", (x, y), dx * dx + dy * dy)
    rivals = hl.max(size[x - 1, y], size[x + 1, y], size[x, y - 1], size[x, y + 1])
    return output_of(func_of("ridge", (x, y), hl.sqrt(hl.max(size[x, y] - rivals, 0))), *SIZE)


def median() -> hl.Func:
    """Of 3x3 bytes, from sorted columns."""

    def middle(a: hl.Expr, b: hl.Expr, c: hl.Expr) -> hl.Expr:
        return hl.max(hl.min(a, b), hl.min(hl.max(a, b), c))

    image = hl.BoundaryConditions.repeat_edge(input_of("image", *LARGE, kind=hl.UInt(8)))
    column = [image[x, y + j] for j in (-1, 0, 1)]
    picks = []
    for name, own, across in (
        ("low", hl.min, hl.max),
        ("mid", middle, middle),
        ("high", hl.max, hl.min),
    ):
        ranked = func_of(name, (x, y), own(*column))
        picks.append(across(ranked[x - 1, y], ranked[x, y], ranked[x + 1, y]))
    return output_of(func_of("median", (x, y), middle(*picks)), *LARGE)


def opening() -> hl.Func:
    """Erosion, then dilation, by a 9x9 square."""
    last = hl.BoundaryConditions.repeat_edge(input_of("image", *LARGE, kind=hl.UInt(8)))
    r = hl.RDom([(-4, 9)])
    for name, pick in (("eroded", hl.minimum), ("dilated", hl.maximum)):
        tall = func_of(f"{name}_y", (x, y), pick(last[x, y + r.x]))
        last = func_of(name, (x, y), pick(tall[x + r.x, y]))
    return output_of(last, *LARGE)


def warp() -> hl.Func:
    """Bilinear sampling along a smooth field."""
    image = hl.BoundaryConditions.repeat_edge(input_of("image", *LARGE, 3))
    u, v = x * 0.875 + y * 0.25, y * 0.875 - x * 0.25 + 400
    i, j = hl.i32(hl.floor(u)), hl.i32(hl.floor(v))
    rows = [hl.lerp(image[i, j + k, c], image[i + 1, j + k, c], u - i) for k in (0, 1)]
    return output_of(func_of("warped", (x, y, c), hl.lerp(*rows, v - j)), *LARGE, 3)


def video_frame() -> hl.Func:
    """Planes of luma and half-size chroma, to colour with a tone curve."""
    luma = input_of("luma", *LARGE, kind=hl.UInt(8))
    chroma = input_of("chroma", *SIZE, 2, kind=hl.UInt(8))
    curve = input_of("curve", 256, kind=hl.UInt(8))
    u, v = (hl.i32(chroma[x // 2, y // 2, plane]) - 128 for plane in (0, 1))
    tint = hl.mux(c, [359 * v, -88 * u - 183 * v, 454 * u]) >> 8
    linear = func_of("linear", (x, y, c), hl.clamp(luma[x, y] + tint, 0, 255))
    return output_of(func_of("colour", (x, y, c), curve[hl.i32(linear[x, y, c])]), *LARGE, 3)


def block_transform() -> hl.Func:
    """Each 8x8 block, multiplied by a basis from both sides."""
    image, basis = input_of("image", *LARGE), input_of("basis", 8, 8)
    r = hl.RDom([(0, 8)])
    rows = func_of("rows", (x, y), hl.sum(image[x // 8 * 8 + r.x, y] * basis[r.x, x % 8]))
    both = hl.sum(rows[x, y // 8 * 8 + r.x] * basis[r.x, y % 8])
    return output_of(func_of("coefficients", (x, y), both), *LARGE)


def flow() -> hl.Func:
    """Lucas and Kanade's sums over 5x5 windows, solved for one component."""
    old, new = (hl.BoundaryConditions.repeat_edge(input_of(name, *SIZE)) for name in "ab")
    dx = func_of("dx", (x, y), old[x + 1, y] - old[x - 1, y])
    dy = func_of("dy", (x, y), old[x, y + 1] - old[x, y - 1])
    dt = func_of("dt", (x, y), new[x, y] - old[x, y])
    sums = []
    for name, f, g in zip("pqrst", (dx, dx, dy, dx, dy), (dx, dy, dy, dt, dt), strict=True):
        column = sum(f[x, y + j] * g[x, y + j] for j in range(-2, 3))
        tall = func_of(f"{name}_y", (x, y), column)
        sums.append(sum(tall[x + i, y] for i in range(-2, 3)))
    xx, xy, yy, xt, yt = sums
    return output_of(func_of("speed", (x, y), (xy * yt - yy * xt) / (xx * yy + 1)), *SIZE)


def convolve() -> hl.Func:
    """By a 7x7 filter that is an input."""
    image, taps = input_of("image", SIZE[0] + 6, SIZE[1] + 6, 3), input_of("taps", 7, 7)
    r = hl.RDom([(0, 7), (0, 7)])
    total = hl.sum(image[x + r.x, y + r.y, c] * taps[r.x, r.y])
    return output_of(func_of("filtered", (x, y, c), total), *SIZE, 3)


ALL = (
    *(diffusion, bloom, box_filter, zoom, block_match, summed_area, edges),
    *(median, opening, warp, video_frame, block_transform, flow, convolve),
)
