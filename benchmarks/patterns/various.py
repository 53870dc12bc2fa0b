"""Various work on pictures, planes and rows."""

from __future__ import annotations

import halide as hl

from benchmarks.patterns.images import LARGE, SIZE
from benchmarks.patterns.parts import BYTE, c, func_of, input_of, n, output_of, over, x, y, z

_edged = hl.BoundaryConditions.repeat_edge


def hill_shade() -> hl.Func:
    heights = _edged(input_of("heights", *LARGE))
    east = func_of("east", (x, y), heights[x + 1, y] - heights[x - 1, y])
    south = func_of("south", (x, y), heights[x, y + 1] - heights[x, y - 1])
    length = hl.sqrt(east[x, y] * east[x, y] + south[x, y] * south[x, y] + 1)
    return output_of(func_of("lit", (x, y), (east[x, y] - south[x, y] + 2) / length), *LARGE)


def green_screen() -> hl.Func:
    """A softened key mixes two pictures."""
    front, back = _edged(input_of("front", *SIZE, 3)), input_of("back", *SIZE, 3)
    excess = front[x, y, 1] - hl.max(front[x, y, 0], front[x, y, 2])
    key, r = func_of("key", (x, y), hl.clamp(4 * excess, 0, 1)), hl.RDom([(-1, 3), (-1, 3)])
    soft = func_of("soft", (x, y), hl.sum(key[x + r.x, y + r.y]) / 9)
    value = hl.lerp(front[x, y, c], back[x, y, c], soft[x, y])
    return output_of(func_of("keyed", (x, y, c), value), *SIZE, 3)


def band_pass() -> hl.Func:
    """A narrow blur less a wide one."""
    image, blurs = _edged(input_of("image", *LARGE)), []
    for radius in (1, 4):
        taps = range(-radius, radius + 1)
        tall = func_of(f"tall_{radius}", (x, y), sum(image[x, y + j] for j in taps))
        blurs.append(sum(tall[x + i, y] for i in taps) / len(taps) ** 2)
    return output_of(func_of("band", (x, y), blurs[0] - blurs[1]), *LARGE)


def local_patterns() -> hl.Func:
    """A bit for each neighbour that is brighter."""
    image = _edged(input_of("image", *LARGE, kind=BYTE))
    ring = [(i, j) for j in (-1, 0, 1) for i in (-1, 0, 1) if i or j]
    bits = (hl.u8(image[x + i, y + j] > image[x, y]) << k for k, (i, j) in enumerate(ring))
    return output_of(func_of("code", (x, y), sum(bits, hl.u8(0))), *LARGE)


def streak() -> hl.Func:
    """A blur along the diagonal."""
    image, r = _edged(input_of("image", *SIZE, 3)), hl.RDom([(-6, 13)]).x
    return output_of(func_of("streaked", (x, y, c), hl.sum(image[x + r, y + r, c]) / 13), *SIZE, 3)


def tone_curves() -> hl.Func:
    """Each channel has a table of its own."""
    image, curves = input_of("image", *LARGE, 3, kind=BYTE), input_of("curves", 256, 3, kind=BYTE)
    return output_of(func_of("toned", (x, y, c), curves[hl.i32(image[x, y, c]), c]), *LARGE, 3)


def kaleidoscope() -> hl.Func:
    """The mean of a square's four turns."""
    image = input_of("image", 2048, 2048)
    far_x, far_y = 2047 - x, 2047 - y
    value = image[x, y] + image[y, far_x] + image[far_x, far_y] + image[far_y, x]
    return output_of(func_of("turns", (x, y), value / 4), 2048, 2048)


def noise_map() -> hl.Func:
    """The variance of each 8x8 cell."""
    image, r = input_of("image", *LARGE), hl.RDom([(0, 8), (0, 8)])
    sample = image[8 * x + r.x, 8 * y + r.y]
    mean = func_of("mean", (x, y), hl.sum(sample) / 64)
    spread = hl.sum((sample - mean[x, y]) * (sample - mean[x, y])) / 64
    return output_of(func_of("noise", (x, y), spread), LARGE[0] // 8, LARGE[1] // 8)


def brightest_slice() -> hl.Func:
    """The maximum along each row of a volume."""
    volume = input_of("volume", 256, 512, 256, kind=hl.UInt(16))
    value = hl.maximum(volume[over(volume, 0).x, x, y])
    return output_of(func_of("brightest", (x, y), value), 512, 256)


def across_channels() -> hl.Func:
    """Each plane is scaled by the energy of five neighbouring ones."""
    planes, r = input_of("planes", 56, 56, 100, 32), hl.RDom([(0, 5)]).x
    energy = hl.sum(planes[x, y, c + r, n] * planes[x, y, c + r, n])
    value = planes[x, y, c + 2, n] / hl.sqrt(1 + energy)
    return output_of(func_of("scaled", (x, y, c, n), value), 56, 56, 96, 32)


def grouped_layer() -> hl.Func:
    """Each output plane mixes the eight input planes of its group."""
    planes, weights = input_of("planes", 64, 64, 128, 16), input_of("weights", 8, 128)
    r = hl.RDom([(0, 8)]).x
    total = hl.sum(weights[r, c] * planes[x, y, c // 8 * 8 + r, n])
    return output_of(func_of("mixed", (x, y, c, n), hl.max(total, 0)), 64, 64, 128, 16)


def unit_rows() -> hl.Func:
    rows = input_of("rows", 384, 32768)
    r = over(rows, 0).x
    length = func_of("length", (y,), hl.sqrt(hl.sum(rows[r, y] * rows[r, y])))
    return output_of(func_of("unit", (x, y), rows[x, y] / length[y]), 384, 32768)


def kronecker() -> hl.Func:
    a, b = input_of("a", 128, 128), input_of("b", 32, 32)
    value = a[x // 32, y // 32] * b[x % 32, y % 32]
    return output_of(func_of("product", (x, y), value), 4096, 4096)


def cheapest_route() -> hl.Func:
    """A matrix product with minima for sums, and sums for products."""
    first, second = input_of("first", 256, 1024), input_of("second", 1024, 256)
    r = over(first, 0).x
    value = hl.minimum(first[r, y] + second[x, r])
    return output_of(func_of("cheapest", (x, y), value), 1024, 1024)


def move_points() -> hl.Func:
    """Interleaved coordinates go through a projection."""
    points, matrix = input_of("points", 4, 2**22), input_of("matrix", 4, 4)
    r = hl.RDom([(0, 4)]).x
    moved = func_of("moved", (c, x), hl.sum(matrix[r, c] * points[r, x]))
    return output_of(func_of("seen", (c, x), moved[c, x] / (moved[3, x] + 1)), 3, 2**22)


def reaction() -> hl.Func:
    """Two substances spread, and one feeds on the other."""
    field = _edged(input_of("field", 2048, 2048, 2))
    around = sum(field[x + i, y, c] + field[x, y + i, c] for i in (-1, 1))
    eaten = func_of("eaten", (x, y), field[x, y, 0] * field[x, y, 1] * field[x, y, 1])
    value = field[x, y, c] / 2 + around / 8 + hl.select(c == 0, -1, 1) * eaten[x, y]
    return output_of(func_of("next", (x, y, c), value), 2048, 2048, 2)


def fading_trail() -> hl.Func:
    """Each frame's departure from a running average of those before it."""
    frames = input_of("frames", 640, 360, 64)
    t, average = hl.RDom([(1, 63)]).x, func_of("average", (x, y, z), frames[x, y, z])
    average[x, y, t] = (7 * average[x, y, t - 1] + frames[x, y, t]) / 8
    value = hl.abs(frames[x, y, z] - average[x, y, z])
    return output_of(func_of("departure", (x, y, z), value), 640, 360, 64)


def zero_crossings() -> hl.Func:
    """How often the sign changes in each of a sound's overlapping windows."""
    sound, r = input_of("sound", 2**23 + 257), hl.RDom([(0, 512)]).x
    high = func_of("high", (x,), sound[x] > 0.5)
    count = hl.sum(hl.i32(high[256 * x + r] != high[256 * x + r + 1]))
    return output_of(func_of("crossings", (x,), count), 2**15)


ALL = (
    *(hill_shade, green_screen, band_pass, local_patterns, streak, tone_curves, kaleidoscope),
    *(noise_map, brightest_slice, across_channels, grouped_layer, unit_rows, kronecker),
    *(cheapest_route, move_points, reaction, fading_trail, zero_crossings),
)
