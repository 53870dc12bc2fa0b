"""A mix of work, kept out of every fit to show how the model does on new work."""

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


def emboss() -> hl.Func:
    image = _edged(input_of("image", *LARGE, 3, kind=BYTE))
    wide = func_of("wide", (x, y, c), hl.i16(image[x, y, c]))
    slope = wide[x + 1, y + 1, c] + wide[x + 1, y, c] - wide[x - 1, y, c] - wide[x - 1, y - 1, c]
    return output_of(func_of("relief", (x, y, c), hl.u8(hl.clamp(slope + 128, 0, 255))), *LARGE, 3)


def disc_blur() -> hl.Func:
    image, r = _edged(input_of("image", *SIZE)), hl.RDom([(-4, 9), (-4, 9)])
    r.where(r.x * r.x + r.y * r.y <= 16)
    total = func_of("total", (x, y), hl.f32(0))
    total[x, y] += image[x + r.x, y + r.y]
    return output_of(func_of("blurred", (x, y), total[x, y] / 49), *SIZE)


def top_hat() -> hl.Func:
    """What stands out above the least of its 9x9 surroundings."""
    image, r = _edged(input_of("image", *LARGE, kind=hl.UInt(16))), hl.RDom([(-4, 9)]).x
    tall = func_of("tall", (x, y), hl.minimum(image[x, y + r]))
    return output_of(func_of("above", (x, y), image[x, y] - hl.minimum(tall[x + r, y])), *LARGE)


def hot_pixels() -> hl.Func:
    """A mosaic's values are held between their neighbours of the same colour, then scaled."""
    raw, gains = _edged(input_of("raw", *LARGE, kind=hl.UInt(16))), input_of("gains", 2, 2)
    around = [raw[x - 2, y], raw[x + 2, y], raw[x, y - 2], raw[x, y + 2]]
    held = hl.max(hl.min(raw[x, y], hl.max(*around)), hl.min(*around))
    return output_of(func_of("clean", (x, y), held * gains[x % 2, y % 2]), *LARGE)


def ridges() -> hl.Func:
    """The determinant of a smoothed picture's second derivatives."""
    image = _edged(input_of("image", *LARGE))
    tall = func_of("tall", (x, y), image[x, y - 1] + 2 * image[x, y] + image[x, y + 1])
    soft = func_of("soft", (x, y), tall[x - 1, y] + 2 * tall[x, y] + tall[x + 1, y])
    across = soft[x - 1, y] - 2 * soft[x, y] + soft[x + 1, y]
    down = soft[x, y - 1] - 2 * soft[x, y] + soft[x, y + 1]
    twist = soft[x + 1, y + 1] + soft[x - 1, y - 1] - soft[x + 1, y - 1] - soft[x - 1, y + 1]
    return output_of(func_of("strength", (x, y), across * down - twist * twist / 16), *LARGE)


def fine_detail() -> hl.Func:
    """A picture less its half-sized copy, enlarged again."""
    image = _edged(input_of("image", *LARGE))
    cell = (image[2 * x + i, 2 * y + j] for i in (0, 1) for j in (0, 1))
    half = func_of("half", (x, y), sum(cell) / 4)
    wide = func_of("wide", (x, y), (half[x // 2, y] + half[(x + 1) // 2, y]) / 2)
    value = image[x, y] - (wide[x, y // 2] + wide[x, (y + 1) // 2]) / 2
    return output_of(func_of("detail", (x, y), value), *LARGE)


def displace() -> hl.Func:
    """Each point comes from up to 15 away, as two maps say."""
    image, maps = _edged(input_of("image", *SIZE, 3)), input_of("maps", *SIZE, 2, kind=BYTE)
    by_x, by_y = (hl.i32(maps[x, y, side] / 16) for side in (0, 1))
    return output_of(func_of("moved", (x, y, c), image[x + by_x, y + by_y, c]), *SIZE, 3)


def quadratic_colour() -> hl.Func:
    """Each channel is a polynomial in all three."""
    image, weights = input_of("image", *LARGE, 3), input_of("weights", 9, 3)
    linear = [image[x, y, k] for k in range(3)]
    terms = linear + [linear[i] * linear[j] for i in range(3) for j in range(i + 1)]
    value = sum(weights[k, c] * term for k, term in enumerate(terms))
    return output_of(func_of("corrected", (x, y, c), value), *LARGE, 3)


def flat_field() -> hl.Func:
    """Each column loses its own mean."""
    image = input_of("image", 4096, 2048)
    mean = func_of("mean", (x,), hl.sum(image[x, over(image, 1).x]) / image.height())
    return output_of(func_of("flat", (x, y), image[x, y] - mean[x]), 4096, 2048)


def middle_frame() -> hl.Func:
    """The mean of twelve frames, without each point's least and greatest."""
    frames = input_of("frames", *SIZE, 12)
    sample = frames[x, y, over(frames, 2).x]
    value = hl.sum(sample) - hl.minimum(sample) - hl.maximum(sample)
    return output_of(func_of("middle", (x, y), value / 10), *SIZE)


def see_through() -> hl.Func:
    """The light that is left after each slice of a volume."""
    volume = input_of("volume", 256, 256, 128)
    t, left = hl.RDom([(1, 127)]).x, func_of("left", (x, y, z), 1 - volume[x, y, z] / 64)
    left[x, y, t] *= left[x, y, t - 1]
    return output_of(func_of("glow", (x, y, z), left[x, y, z] * volume[x, y, z]), 256, 256, 128)


def shadows() -> hl.Func:
    """How far each point lies below the rays that graze the ground to its left."""
    heights = input_of("heights", 1024, 8192)
    t, ray = hl.RDom([(1, 1023)]).x, func_of("ray", (x, y), heights[x, y])
    ray[t, y] = hl.max(ray[t, y], ray[t - 1, y] - 1 / 64)
    return output_of(func_of("depth", (x, y), ray[x, y] - heights[x, y]), 1024, 8192)


def cell_colours() -> hl.Func:
    """Sixteen bins for each 32x32 cell."""
    image, r = input_of("image", 4096, 2048, kind=BYTE), hl.RDom([(0, 32), (0, 32)])
    counts = func_of("counts", (z, x, y), hl.i32(0))
    counts[hl.i32(image[32 * x + r.x, 32 * y + r.y] / 16), x, y] += 1
    return output_of(func_of("shares", (z, x, y), hl.f32(counts[z, x, y]) / 1024), 16, 128, 64)


def shuffle_planes() -> hl.Func:
    """Planes become the innermost dimension, each with a scale."""
    planes, scales = input_of("planes", 56, 56, 128, 32), input_of("scales", 128)
    value = planes[x, y, c, n] * scales[c]
    return output_of(func_of("turned", (c, x, y, n), value), 128, 56, 56, 32)


def halving_layer() -> hl.Func:
    """A 2x2 filter over 32 planes, at every second point."""
    planes, weights = input_of("planes", 32, 112, 112, 8), input_of("weights", 64, 32, 2, 2)
    r = hl.RDom([(0, 32), (0, 2), (0, 2)])
    total = hl.sum(weights[c, r.x, r.y, r.z] * planes[r.x, 2 * x + r.y, 2 * y + r.z, n])
    return output_of(func_of("halved", (c, x, y, n), hl.max(total, 0)), 64, 56, 56, 8)


def causal_filter() -> hl.Func:
    """Each channel's last four steps, through a smooth gate."""
    steps, taps = input_of("steps", 1024, 2051, 4), input_of("taps", 1024, 4)
    r = hl.RDom([(0, 4)]).x
    total = func_of("total", (c, x, n), hl.sum(taps[c, r] * steps[c, x + r, n]))
    value = total[c, x, n] / (1 + hl.exp(-total[c, x, n]))
    return output_of(func_of("gated", (c, x, n), value), 1024, 2048, 4)


def block_scales() -> hl.Func:
    """Each run of 32 values is divided by its largest."""
    rows, r = input_of("rows", 4096, 2048), hl.RDom([(0, 32)]).x
    peak = func_of("peak", (x, y), hl.maximum(hl.abs(rows[32 * x + r, y])))
    return output_of(func_of("scaled", (x, y), rows[x, y] / (peak[x // 32, y] + 1)), 4096, 2048)


def differing_bits() -> hl.Func:
    """Between each two codes of 256 bits."""
    a, b = (input_of(name, 8, 2048, kind=hl.UInt(32)) for name in "ab")
    r = hl.RDom([(0, 8)]).x
    return output_of(func_of("bits", (x, y), hl.sum(hl.popcount(a[r, x] ^ b[r, y]))), 2048, 2048)


def bumps() -> hl.Func:
    """A sum of 32 bell curves."""
    table = input_of("table", 3, 32)
    r = over(table, 1).x
    east, south = x / 2048.0 - table[0, r], y / 1024.0 - table[1, r]
    value = hl.sum(table[2, r] * hl.exp(-(east * east + south * south)))
    return output_of(func_of("height", (x, y), value), 2048, 1024)


def row_fits() -> hl.Func:
    """The slope of a line through each row."""
    rows = input_of("rows", 1024, 16384)
    r = over(rows, 0).x
    sums = func_of("sums", (y,), hl.f32(0))
    sums[y] += rows[r, y] * (r + 1)
    return output_of(func_of("slope", (y,), sums[y] / (hl.sum(rows[r, y]) + 1)), 16384)


def stress() -> hl.Func:
    """The divergence of a field of three components, with two neighbours a side."""
    field, value = input_of("field", 196, 196, 196, 3), hl.f32(0)
    for axis in range(3):
        for step, weight in ((-2, 1), (-1, -8), (1, 8), (2, -1)):
            at = [var + 2 + step * (d == axis) for d, var in enumerate((x, y, z))]
            value += weight * field[(*at, axis)]
    return output_of(func_of("divergence", (x, y, z), value / 12), 192, 192, 192)


def double_rate() -> hl.Func:
    """A sound at twice its rate, with eight taps for each phase."""
    sound, taps = input_of("sound", 2**21 + 7, 4), input_of("taps", 8, 2)
    r = hl.RDom([(0, 8)]).x
    value = hl.sum(taps[r, x % 2] * sound[x // 2 + r, c])
    return output_of(func_of("quicker", (x, c), value), 2**22, 4)


ALL = (
    *(emboss, disc_blur, top_hat, hot_pixels, ridges, fine_detail, displace, quadratic_colour),
    *(flat_field, middle_frame, see_through, shadows, cell_colours, shuffle_planes, halving_layer),
    *(causal_filter, block_scales, differing_bits, bumps, row_fits, stress, double_rate),
)
