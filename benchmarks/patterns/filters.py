"""Blurs, pyramids and other filters of images."""

from __future__ import annotations

import math

import halide as hl

from benchmarks.patterns.parts import (
    BYTE,
    LARGE,
    SIZE,
    c,
    func_of,
    input_of,
    output_of,
    over,
    x,
    y,
    z,
)

_edged = hl.BoundaryConditions.repeat_edge


def diffusion() -> hl.Func:
    """Twelve steps of a 3x3 stencil on 16-bit pixels."""
    last = hl.BoundaryConditions.repeat_edge(input_of("image", *SIZE, kind=hl.UInt(16)))
    for step in range(12):
        taps = (last[x + i, y + j] * (5 - i * i - j) for i in (-1, 0, 1) for j in (-1, 0, 1))
        last = func_of(f"step_{step}", (x, y), sum(taps, hl.u16(0)) >> 5)
    return output_of(last, *SIZE)


def box_filter() -> hl.Func:
    """Two passes whose radius is a Param."""
    radius = hl.Param(hl.Int(32), "radius")
    radius.set_estimate(5)
    image = hl.BoundaryConditions.repeat_edge(input_of("image", *SIZE, 3))
    r = hl.RDom([(-radius, 2 * radius + 1)])
    tall = func_of("tall", (x, y, c), hl.sum(image[x, y + r.x, c]))
    return output_of(func_of("box", (x, y, c), hl.sum(tall[x + r.x, y, c])), *SIZE, 3)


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


def convolve() -> hl.Func:
    """By a 7x7 filter that is an input."""
    image, taps = input_of("image", SIZE[0] + 6, SIZE[1] + 6, 3), input_of("taps", 7, 7)
    r = hl.RDom([(0, 7), (0, 7)])
    total = hl.sum(image[x + r.x, y + r.y, c] * taps[r.x, r.y])
    return output_of(func_of("filtered", (x, y, c), total), *SIZE, 3)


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


def soften() -> hl.Func:
    """A separable Gaussian of 31 taps."""
    image = hl.BoundaryConditions.mirror_interior(input_of("image", *SIZE, 3))
    taps = {i: math.exp(-i * i / 50) / 12.5 for i in range(-15, 16)}
    tall = func_of("tall", (x, y, c), sum(hl.f32(w) * image[x, y + i, c] for i, w in taps.items()))
    soft = func_of("soft", (x, y, c), sum(hl.f32(w) * tall[x + i, y, c] for i, w in taps.items()))
    return output_of(soft, *SIZE, 3)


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


def wide_blur() -> hl.Func:
    """A separable Gaussian whose radius is a Param."""
    image = hl.BoundaryConditions.mirror_interior(input_of("image", *LARGE))
    radius = hl.Param(hl.Int(32), "radius")
    radius.set_estimate(9)
    r = hl.RDom([(-radius, 2 * radius + 1)]).x
    tap = func_of("tap", (x,), hl.exp(hl.f32(-4 * x * x) / (radius * radius)))
    tall = func_of("tall", (x, y), hl.sum(tap[r] * image[x, y + r]))
    return output_of(func_of("blurred", (x, y), hl.sum(tap[r] * tall[x + r, y])), *LARGE)


def interleaved_blur() -> hl.Func:
    image = hl.BoundaryConditions.repeat_edge(input_of("image", 3, *LARGE, kind=BYTE))
    wide = func_of("wide", (c, x, y), sum(hl.u16(image[c, x + i, y]) for i in range(-2, 3)))
    total = sum(wide[c, x, y + i] for i in range(-2, 3))
    return output_of(func_of("blurred", (c, x, y), hl.u8(total // 25)), 3, *LARGE)


def paint() -> hl.Func:
    """Kuwahara's filter: the mean of the calmest quadrant."""
    image, r = _edged(input_of("image", *SIZE, kind=BYTE)), hl.RDom([(0, 4), (0, 4)])
    value = hl.i32(image[x + r.x, y + r.y])
    total = func_of("total", (x, y), hl.sum(value))
    spread = func_of("spread", (x, y), 16 * hl.sum(value * value) - total[x, y] * total[x, y])
    corners = [(x - dx, y - dy) for dx in (0, 3) for dy in (0, 3)]
    calmest = hl.min(*(spread[at] * 256 + total[at] / 16 for at in corners))
    return output_of(func_of("painted", (x, y), hl.u8(calmest % 256)), *SIZE)


def deconvolve() -> hl.Func:
    """One step of Richardson and Lucy's."""
    seen, guess = _edged(input_of("seen", *SIZE)), _edged(input_of("guess", *SIZE))
    spread, r = input_of("spread", 5, 5), hl.RDom([(0, 5), (0, 5)])
    blurred = hl.sum(spread[r.x, r.y] * guess[x + r.x - 2, y + r.y - 2])
    ratio = func_of("ratio", (x, y), seen[x, y] / (1 + blurred))
    back = hl.sum(spread[r.x, r.y] * ratio[x - r.x + 2, y - r.y + 2])
    return output_of(func_of("better", (x, y), guess[x, y] * back), *SIZE)


def band_pass() -> hl.Func:
    """A narrow blur less a wide one."""
    image, blurs = _edged(input_of("image", *LARGE)), []
    for radius in (1, 4):
        taps = range(-radius, radius + 1)
        tall = func_of(f"tall_{radius}", (x, y), sum(image[x, y + j] for j in taps))
        blurs.append(sum(tall[x + i, y] for i in taps) / len(taps) ** 2)
    return output_of(func_of("band", (x, y), blurs[0] - blurs[1]), *LARGE)


def streak() -> hl.Func:
    """A blur along the diagonal."""
    image, r = _edged(input_of("image", *SIZE, 3)), hl.RDom([(-6, 13)]).x
    return output_of(func_of("streaked", (x, y, c), hl.sum(image[x + r, y + r, c]) / 13), *SIZE, 3)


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


def blend() -> hl.Func:
    """Two pictures, mixed by a mask at three scales."""
    a, b, mask = (hl.BoundaryConditions.repeat_edge(input_of(f, *LARGE)) for f in "abm")
    pyramids = [[func_of("gap", (x, y), a[x, y] - b[x, y])], [mask]]
    for k in range(4):
        fine = pyramids[k % 2][-1]
        box = sum(fine[2 * x + i, 2 * y + j] for i in (-1, 0, 1) for j in (-1, 0, 1))
        pyramids[k % 2].append(func_of(f"small_{k}", (x, y), box / 9))
    gaps, masks = pyramids
    mixed = func_of("mixed_2", (x, y), gaps[2][x, y] * masks[2][x, y])
    for k in (1, 0):
        corners = [((x + i) // 2, (y + j) // 2) for i in (0, 1) for j in (0, 1)]
        coarse, below = (sum(f[at] for at in corners) / 4 for f in (gaps[k + 1], mixed))
        mixed = func_of(f"mixed_{k}", (x, y), below + (gaps[k][x, y] - coarse) * masks[k][x, y])
    return output_of(func_of("blended", (x, y), b[x, y] + mixed[x, y]), *LARGE)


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


def block_transform() -> hl.Func:
    """Each 8x8 block, multiplied by a basis from both sides."""
    image, basis = input_of("image", *LARGE), input_of("basis", 8, 8)
    r = hl.RDom([(0, 8)])
    rows = func_of("rows", (x, y), hl.sum(image[x // 8 * 8 + r.x, y] * basis[r.x, x % 8]))
    both = hl.sum(rows[x, y // 8 * 8 + r.x] * basis[r.x, y % 8])
    return output_of(func_of("coefficients", (x, y), both), *LARGE)


def volume_filter() -> hl.Func:
    cube, taps = input_of("cube", 260, 260, 132), input_of("taps", 5, 5, 5)
    r = over(taps, 0, 1, 2)
    total = hl.sum(cube[x + r.x, y + r.y, z + r.z] * taps[r.x, r.y, r.z])
    return output_of(func_of("filtered", (x, y, z), total), 256, 256, 128)


def filter_bank() -> hl.Func:
    """The strongest of twelve 9x9 responses."""
    image = hl.BoundaryConditions.repeat_edge(input_of("image", *SIZE))
    filters, r, k = input_of("filters", 9, 9, 12), hl.RDom([(0, 9), (0, 9)]), hl.RDom([(0, 12)]).x
    total = hl.sum(filters[r.x, r.y, c] * image[x + r.x - 4, y + r.y - 4])
    response = func_of("response", (x, y, c), total)
    return output_of(func_of("strongest", (x, y), hl.maximum(response[x, y, k])), *SIZE)


ALL = (
    *(diffusion, box_filter, median, opening, convolve, guided, bilateral, soften, variation),
    *(wide_blur, interleaved_blur, paint, deconvolve, band_pass, streak, bloom, blend, wavelet),
    *(block_transform, volume_filter, filter_bank),
)
