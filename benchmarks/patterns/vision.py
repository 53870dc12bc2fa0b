"""Features, matching and motion in computer vision."""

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
    z,
)

_edged = hl.BoundaryConditions.repeat_edge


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


def template() -> hl.Func:
    """Squared differences from a 16x16 patch of bytes."""
    image = input_of("image", SIZE[0] + 15, SIZE[1] + 15, kind=BYTE)
    patch, r = input_of("patch", 16, 16, kind=BYTE), hl.RDom([(0, 16), (0, 16)])
    gap = hl.i32(image[x + r.x, y + r.y]) - hl.i32(patch[r.x, r.y])
    return output_of(func_of("mismatch", (x, y), hl.sum(gap * gap)), *SIZE)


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


def motion() -> hl.Func:
    """The best match of each 16x16 block, within four pixels."""
    old, new = (hl.BoundaryConditions.repeat_edge(input_of(f, *SIZE, kind=BYTE)) for f in "ab")
    r, shift = hl.RDom([(0, 16), (0, 16)]), hl.RDom([(-4, 9), (-4, 9)])
    u, v = 16 * x + r.x, 16 * y + r.y
    cost = func_of("cost", (z, c, x, y), hl.sum(hl.i32(hl.absd(old[u, v], new[u + z, v + c]))))
    return output_of(func_of("least", (x, y), hl.minimum(cost[shift.x, shift.y, x, y])), 120, 67)


def cost_volume() -> hl.Func:
    """The match of two feature maps, at 9x9 shifts."""
    a, b = input_of("a", 256, 112, 32), input_of("b", 264, 120, 32)
    r = over(a, 2).x
    value = hl.sum(a[x, y, r] * b[x + z, y + c, r])
    return output_of(func_of("match", (x, y, z, c), value), 256, 112, 9, 9)


def census() -> hl.Func:
    """How many of a 5x5 patch's comparisons differ between two pictures."""
    codes = []
    for name in "ab":
        image = hl.BoundaryConditions.repeat_edge(input_of(name, *LARGE, kind=BYTE))
        bits = (hl.u32(image[x + k % 5 - 2, y + k // 5 - 2] > image[x, y]) << k for k in range(25))
        codes.append(func_of(f"{name}_code", (x, y), sum(bits, hl.u32(0)))[x, y])
    return output_of(func_of("cost", (x, y), hl.u8(hl.popcount(codes[0] ^ codes[1]))), *LARGE)


def likeness() -> hl.Func:
    """The structural similarity of two pictures, over 7x7 windows."""
    a, b = (hl.BoundaryConditions.repeat_edge(input_of(name, *SIZE))[x, y] for name in "ab")
    means = []
    for k, value in enumerate((a, b, a * a, b * b, a * b)):
        term = func_of(f"term_{k}", (x, y), value)
        tall = func_of(f"tall_{k}", (x, y), sum(term[x, y + i] for i in range(-3, 4)))
        means.append(func_of(f"mean_{k}", (x, y), sum(tall[x + i, y] for i in range(-3, 4)) / 49))
    p, q, pp, qq, pq = (mean[x, y] for mean in means)
    above = (2 * p * q + 0.125) * (2 * (pq - p * q) + 0.25)
    below = (p * p + q * q + 0.125) * (pp - p * p + qq - q * q + 0.25)
    return output_of(func_of("likeness", (x, y), above / below), *SIZE)


def peaks() -> hl.Func:
    """Where a difference of blurs is the largest of its 5x5."""
    image = hl.BoundaryConditions.repeat_edge(input_of("image", *LARGE, kind=BYTE))
    level, levels = func_of("wide", (x, y), hl.i32(image[x, y])), []
    for k in range(2):
        tall = func_of(f"tall_{k}", (x, y), level[x, y - 1] + 2 * level[x, y] + level[x, y + 1])
        level = func_of(f"level_{k}", (x, y), tall[x - 1, y] + 2 * tall[x, y] + tall[x + 1, y])
        levels.append(level[x, y])
    band, r = func_of("band", (x, y), 16 * levels[0] - levels[1]), hl.RDom([(-2, 5), (-2, 5)])
    is_peak = band[x, y] == hl.maximum(band[x + r.x, y + r.y])
    return output_of(func_of("peaks", (x, y), hl.u8(is_peak)), *LARGE)


def blobs() -> hl.Func:
    """Differences between three ever smoother copies."""
    level, levels = _edged(input_of("image", *SIZE)), []
    for k in range(3):
        taps = list(enumerate((1, 4, 6, 4, 1), -2))
        across = func_of(f"across_{k}", (x, y), sum(w * level[x + d, y] for d, w in taps))
        level = func_of(f"level_{k}", (x, y), sum(w * across[x, y + d] for d, w in taps) / 256)
        levels.append(level[x, y])
    value = hl.max(hl.abs(levels[0] - levels[1]), hl.abs(levels[1] - levels[2]))
    return output_of(func_of("blobs", (x, y), value), *SIZE)


def run_lengths() -> hl.Func:
    """How far each bright pixel is from the last dark one in its row."""
    image = input_of("image", *LARGE, kind=BYTE)
    r = hl.RDom([(1, image.width() - 1)]).x
    length = func_of("length", (x, y), hl.i32(0))
    length[r, y] = hl.select(image[r, y] > 32, length[r - 1, y] + 1, 0)
    return output_of(func_of("capped", (x, y), hl.u8(hl.min(length[x, y], 255))), *LARGE)


def local_patterns() -> hl.Func:
    """A bit for each neighbour that is brighter."""
    image = _edged(input_of("image", *LARGE, kind=BYTE))
    ring = [(i, j) for j in (-1, 0, 1) for i in (-1, 0, 1) if i or j]
    bits = (hl.u8(image[x + i, y + j] > image[x, y]) << k for k, (i, j) in enumerate(ring))
    return output_of(func_of("code", (x, y), sum(bits, hl.u8(0))), *LARGE)


def summed_area() -> hl.Func:
    image = input_of("image", 2048, 2048, kind=hl.UInt(8))
    table = func_of("table", (x, y), hl.i32(image[x, y]))
    across, down = hl.RDom([(1, image.width() - 1)]), hl.RDom([(1, image.height() - 1)])
    table[across.x, y] += table[across.x - 1, y]
    columns = func_of("columns", (x, y), table[x, y])
    columns[x, down.x] += columns[x, down.x - 1]
    value = columns[x + 8, y + 8] - columns[x, y + 8] - columns[x + 8, y] + columns[x, y]
    return output_of(func_of("means", (x, y), hl.u8(value // 64)), 2040, 2040)


def segment() -> hl.Func:
    """The plane with the highest score at each pixel."""
    scores = input_of("scores", 1024, 1024, 21)
    r = over(scores, 2)
    return output_of(func_of("label", (x, y), hl.u8(hl.argmax(scores[x, y, r.x])[0])), 1024, 1024)


def centre_of_mass() -> hl.Func:
    """Of each plane."""
    planes, sums = input_of("planes", 256, 256, 272), hl.Func("sums")
    r = over(planes, 0, 1)
    sums[n] = (hl.f32(0), hl.f32(0), hl.f32(0))
    mass = planes[r.x, r.y, n]
    sums[n] = (sums[n][0] + mass, sums[n][1] + mass * r.x, sums[n][2] + mass * r.y)
    value = hl.mux(c, [sums[n][1], sums[n][2]]) / sums[n][0]
    return output_of(func_of("centre", (c, n), value), 2, 272)


def difference() -> hl.Func:
    """The sum of absolute differences between two pictures."""
    a, b = (input_of(name, *LARGE, 2, kind=BYTE) for name in "ab")
    r = over(a, 0, 1, 2)
    return func_of("total", (), hl.sum(hl.u32(hl.absd(a[r.x, r.y, r.z], b[r.x, r.y, r.z]))))


ALL = (
    *(block_match, edges, flow, template, distance, orientations, motion, cost_volume, census),
    *(likeness, peaks, blobs, run_lengths, local_patterns, summed_area, segment, centre_of_mass),
    difference,
)
