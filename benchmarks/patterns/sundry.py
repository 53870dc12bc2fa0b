"""Photography, layers, grids and sequences."""

from __future__ import annotations

import halide as hl

from benchmarks.patterns.images import LARGE, SIZE
from benchmarks.patterns.parts import BYTE, c, func_of, input_of, n, output_of, over, x, y, z

_edged = hl.BoundaryConditions.repeat_edge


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


def binarise() -> hl.Func:
    """Against the mean of a 15x15 window."""
    page, r = _edged(input_of("page", *LARGE, kind=BYTE)), hl.RDom([(-7, 15)]).x
    down = func_of("down", (x, y), hl.sum(hl.u16(page[x, y + r])))
    is_paper = hl.u16(page[x, y]) * 225 > hl.sum(down[x + r, y])
    return output_of(func_of("ink", (x, y), hl.u8(hl.select(is_paper, 255, 0))), *LARGE)


def burst() -> hl.Func:
    """Averages the frames that agree with the first."""
    frames = input_of("frames", *SIZE, 8, kind=hl.UInt(16))
    k = over(frames, 2).x
    trust = func_of("trust", (x, y, n), 1 / (1 + hl.f32(hl.absd(frames[x, y, n], frames[x, y, 0]))))
    value = hl.sum(trust[x, y, k] * frames[x, y, k]) / hl.sum(trust[x, y, k])
    return output_of(func_of("merged", (x, y), value), *SIZE)


def deconvolve() -> hl.Func:
    """One step of Richardson and Lucy's."""
    seen, guess = _edged(input_of("seen", *SIZE)), _edged(input_of("guess", *SIZE))
    spread, r = input_of("spread", 5, 5), hl.RDom([(0, 5), (0, 5)])
    blurred = hl.sum(spread[r.x, r.y] * guess[x + r.x - 2, y + r.y - 2])
    ratio = func_of("ratio", (x, y), seen[x, y] / (1 + blurred))
    back = hl.sum(spread[r.x, r.y] * ratio[x - r.x + 2, y - r.y + 2])
    return output_of(func_of("better", (x, y), guess[x, y] * back), *SIZE)


def paint() -> hl.Func:
    """Kuwahara's filter: the mean of the calmest quadrant."""
    image, r = _edged(input_of("image", *SIZE, kind=BYTE)), hl.RDom([(0, 4), (0, 4)])
    value = hl.i32(image[x + r.x, y + r.y])
    total = func_of("total", (x, y), hl.sum(value))
    spread = func_of("spread", (x, y), 16 * hl.sum(value * value) - total[x, y] * total[x, y])
    corners = [(x - dx, y - dy) for dx in (0, 3) for dy in (0, 3)]
    calmest = hl.min(*(spread[at] * 256 + total[at] / 16 for at in corners))
    return output_of(func_of("painted", (x, y), hl.u8(calmest % 256)), *SIZE)


def bin_mosaic() -> hl.Func:
    """One colour pixel from each cell of a Bayer mosaic."""
    raw = input_of("raw", *LARGE, kind=hl.UInt(16))
    green = raw[2 * x + 1, 2 * y] / 2 + raw[2 * x, 2 * y + 1] / 2
    value = hl.mux(c, [raw[2 * x, 2 * y], green, raw[2 * x + 1, 2 * y + 1]])
    return output_of(func_of("binned", (x, y, c), value), LARGE[0] // 2, LARGE[1] // 2, 3)


def pack_bits() -> hl.Func:
    mask, r = input_of("mask", 8192, 4096, kind=BYTE), hl.RDom([(0, 8)]).x
    bits = hl.sum((mask[8 * x + r, y] >> 7) << hl.u8(r))
    return output_of(func_of("packed", (x, y), bits), 1024, 4096)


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


def plane_softmax() -> hl.Func:
    scores = input_of("scores", 512, 256, 19, 4)
    r = over(scores, 2).x
    top = func_of("top", (x, y, n), hl.maximum(scores[x, y, r, n]))
    total = func_of("total", (x, y, n), hl.sum(hl.exp(scores[x, y, r, n] - top[x, y, n])))
    value = scores[x, y, c, n] - top[x, y, n] - hl.log(total[x, y, n])
    return output_of(func_of("logarithms", (x, y, c, n), value), 512, 256, 19, 4)


def gated_layer() -> hl.Func:
    rows, r = input_of("rows", 256, 2048), hl.RDom([(0, 256)]).x
    gate, up = (hl.sum(input_of(name, 768, 256)[x, r] * rows[r, y]) for name in ("gate", "up"))
    return output_of(func_of("hidden", (x, y), up * hl.tanh(gate / 64)), 768, 2048)


def dilated() -> hl.Func:
    planes, filters = input_of("planes", 136, 136, 16, 8), input_of("filters", 3, 3, 16, 16)
    r = hl.RDom([(0, 3), (0, 3), (0, 16)])
    total = hl.sum(filters[r.x, r.y, r.z, c] * planes[x + 4 * r.x, y + 4 * r.y, r.z, n])
    return output_of(func_of("wide", (x, y, c, n), hl.max(total, 0)), 128, 128, 16, 8)


def sub_pixels() -> hl.Func:
    """Nine planes become one that is three times as wide and high."""
    planes = input_of("planes", 640, 360, 27)
    value = planes[x / 3, y / 3, 9 * c + 3 * (y % 3) + x % 3]
    return output_of(func_of("enlarged", (x, y, c), value), 1920, 1080, 3)


def attend_to_places() -> hl.Func:
    """Scales each pixel by a filter of its channels' mean and maximum."""
    planes = input_of("planes", 112, 112, 64, 8)
    k, r = over(planes, 2).x, hl.RDom([(-2, 5), (-2, 5)])
    summary = func_of(
        "summary", (x, y, n), hl.sum(planes[x, y, k, n]) / 64 + hl.maximum(planes[x, y, k, n])
    )
    near = summary[hl.clamp(x + r.x, 0, 111), hl.clamp(y + r.y, 0, 111), n]
    gain = func_of("gain", (x, y, n), hl.sum(input_of("filter", 5, 5)[r.x + 2, r.y + 2] * near))
    value = planes[x, y, c, n] * gain[x, y, n]
    return output_of(func_of("scaled", (x, y, c, n), value), 112, 112, 64, 8)


def rank_two() -> hl.Func:
    matrix, u, v = input_of("matrix", 4096, 4096), input_of("u", 4096), input_of("v", 4096)
    value = matrix[x, y] + u[x] * v[y] + v[x] * u[y]
    return output_of(func_of("updated", (x, y), value), 4096, 4096)


def shortest_paths() -> hl.Func:
    """Of two steps."""
    lengths = input_of("lengths", 1024, 1024)
    r = over(lengths, 0).x
    shortest = hl.minimum(lengths[x, r] + lengths[r, y])
    return output_of(func_of("paths", (x, y), shortest), 1024, 1024)


def curl() -> hl.Func:
    field = input_of("field", 194, 194, 130, 3)

    def slope(part: int, along: int) -> hl.Expr:
        ahead, behind = (
            [v + 1 + s * (d == along) for d, v in enumerate((x, y, z))] for s in (1, -1)
        )
        return field[(*ahead, part)] - field[(*behind, part)]

    parts = [slope((d + 2) % 3, (d + 1) % 3) - slope((d + 1) % 3, (d + 2) % 3) for d in range(3)]
    return output_of(func_of("curl", (x, y, z, c), hl.mux(c, parts)), 192, 192, 128, 3)


def advect() -> hl.Func:
    """Each cell takes the dye from where its fluid was."""
    dye, speed = _edged(input_of("dye", 2048, 2048)), input_of("speed", 2048, 2048, 2)
    u, v = x - 3 * speed[x, y, 0], y - 3 * speed[x, y, 1]
    i, j = hl.i32(hl.floor(u)), hl.i32(hl.floor(v))
    upper, lower = (hl.lerp(dye[i, j + d], dye[i + 1, j + d], u - i) for d in (0, 1))
    return output_of(func_of("carried", (x, y), hl.lerp(upper, lower, v - j)), 2048, 2048)


def polynomial() -> hl.Func:
    points, terms = input_of("points", 1 << 23), input_of("terms", 24)
    value, r = func_of("value", (x,), hl.f32(0)), over(terms, 0).x
    value[x] = value[x] * points[x] + terms[r]
    return output_of(func_of("result", (x,), value[x]), 1 << 23)


def decimate() -> hl.Func:
    sound, taps = input_of("sound", 4 * 65536 + 48, 32), input_of("taps", 48)
    r = hl.RDom([(0, 48)]).x
    return output_of(func_of("slower", (x, c), hl.sum(taps[r] * sound[4 * x + r, c])), 65536, 32)


def drawdown() -> hl.Func:
    """How far each column has fallen below its highest value so far."""
    prices = input_of("prices", 16384, 512)
    peak, r = func_of("peak", (x, y), prices[x, y]), hl.RDom([(1, prices.height() - 1)]).x
    peak[x, r] = hl.max(peak[x, r - 1], peak[x, r])
    return output_of(func_of("fall", (x, y), peak[x, y] - prices[x, y]), 16384, 512)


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


ALL = (
    *(dehaze, vignette, exposures, binarise, burst, deconvolve, paint, bin_mosaic, pack_bits),
    *(frame_errors, row_counts, plane_softmax, gated_layer, dilated, sub_pixels, attend_to_places),
    *(rank_two, shortest_paths, curl, advect, polynomial, decimate, drawdown, blobs),
)
