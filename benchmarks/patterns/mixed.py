"""Small layers, projections, and image work that mixes stencils with reductions."""

from __future__ import annotations

import halide as hl

from benchmarks.patterns.images import LARGE, SIZE
from benchmarks.patterns.parts import BYTE, c, func_of, input_of, n, output_of, over, x, y, z


def matrix_vector() -> hl.Func:
    matrix, vector = input_of("matrix", 8192, 4096), input_of("vector", 8192)
    r = over(vector, 0).x
    return output_of(func_of("product", (y,), hl.sum(matrix[r, y] * vector[r])), 4096)


def normal_equations() -> hl.Func:
    """A matrix times a vector, and its transpose times that."""
    matrix, vector = input_of("matrix", 2048, 8192), input_of("vector", 2048)
    r, k = over(matrix, 0).x, over(matrix, 1).x
    once = func_of("once", (y,), hl.sum(matrix[r, y] * vector[r]))
    return output_of(func_of("twice", (x,), hl.sum(matrix[x, k] * once[k])), 2048)


def run_lengths() -> hl.Func:
    """How far each bright pixel is from the last dark one in its row."""
    image = input_of("image", *LARGE, kind=BYTE)
    r = hl.RDom([(1, image.width() - 1)]).x
    length = func_of("length", (x, y), hl.i32(0))
    length[r, y] = hl.select(image[r, y] > 32, length[r - 1, y] + 1, 0)
    return output_of(func_of("capped", (x, y), hl.u8(hl.min(length[x, y], 255))), *LARGE)


def best_class() -> hl.Func:
    scores = input_of("scores", 1000, 16384)
    r = over(scores, 0)
    return output_of(func_of("label", (y,), hl.argmax(scores[r.x, y])[0]), 16384)


def segment() -> hl.Func:
    """The plane with the highest score at each pixel."""
    scores = input_of("scores", 1024, 1024, 21)
    r = over(scores, 2)
    return output_of(func_of("label", (x, y), hl.u8(hl.argmax(scores[x, y, r.x])[0])), 1024, 1024)


def rms_norm() -> hl.Func:
    """Of the sum of two inputs."""
    a, b, gain = input_of("a", 5120, 2048), input_of("b", 5120, 2048), input_of("gain", 5120)
    total, r = func_of("total", (x, y), a[x, y] + b[x, y]), over(gain, 0).x
    size = func_of("size", (y,), hl.sqrt(hl.sum(total[r, y] * total[r, y]) / gain.width()))
    return output_of(func_of("normal", (x, y), total[x, y] / size[y] * gain[x]), 5120, 2048)


def depthwise() -> hl.Func:
    """A 7x7 filter for each plane."""
    planes = hl.BoundaryConditions.constant_exterior(input_of("planes", 56, 56, 96, 32), 0)
    filters, r = input_of("filters", 7, 7, 96), hl.RDom([(0, 7), (0, 7)])
    total = hl.sum(filters[r.x, r.y, c] * planes[x + r.x - 3, y + r.y - 3, c, n])
    return output_of(func_of("filtered", (x, y, c, n), total), 56, 56, 96, 32)


def bottleneck() -> hl.Func:
    """Two 1x1 convolutions, added to their input."""
    planes = input_of("planes", 56, 56, 128, 16)
    down, up = input_of("down", 128, 32), input_of("up", 32, 128)
    r, k = hl.RDom([(0, 128)]).x, hl.RDom([(0, 32)]).x
    thin = func_of("thin", (x, y, c, n), hl.max(hl.sum(down[r, c] * planes[x, y, r, n]), 0))
    value = planes[x, y, c, n] + hl.sum(up[k, c] * thin[x, y, k, n])
    return output_of(func_of("block", (x, y, c, n), value), 56, 56, 128, 16)


def decode_step() -> hl.Func:
    """One query of each head attends to a long past."""
    keys, values = (input_of(name, 64, 2048, 128) for name in ("keys", "values"))
    query, r, t = input_of("query", 64, 128), hl.RDom([(0, 64)]).x, over(keys, 1).x
    weight = func_of("weight", (y, n), hl.exp(hl.sum(query[r, n] * keys[r, y, n]) / 16))
    total = func_of("total", (n,), hl.sum(weight[t, n]))
    mixed = hl.sum(weight[t, n] * values[x, t, n]) / total[n]
    return output_of(func_of("attended", (x, n), mixed), 64, 128)


def low_rank() -> hl.Func:
    """A matrix plus a product of rank eight."""
    matrix, a, b = input_of("matrix", 4096, 4096), input_of("a", 8, 4096), input_of("b", 4096, 8)
    r = hl.RDom([(0, 8)]).x
    return output_of(func_of("sum", (x, y), matrix[x, y] + hl.sum(a[r, y] * b[x, r])), 4096, 4096)


def census() -> hl.Func:
    """How many of a 5x5 patch's comparisons differ between two pictures."""
    codes = []
    for name in "ab":
        image = hl.BoundaryConditions.repeat_edge(input_of(name, *LARGE, kind=BYTE))
        bits = (hl.u32(image[x + k % 5 - 2, y + k // 5 - 2] > image[x, y]) << k for k in range(25))
        codes.append(func_of(f"{name}_code", (x, y), sum(bits, hl.u32(0)))[x, y])
    return output_of(func_of("cost", (x, y), hl.u8(hl.popcount(codes[0] ^ codes[1]))), *LARGE)


def tile_levels() -> hl.Func:
    """Each 120x120 tile is equalised by its own histogram."""
    image, r = input_of("image", *LARGE, kind=BYTE), hl.RDom([(0, 120), (0, 120)])
    counts, k = func_of("counts", (z, x, y), hl.i32(0)), hl.RDom([(1, 255)]).x
    counts[hl.i32(image[120 * x + r.x, 120 * y + r.y]), x, y] += 1
    below = func_of("below", (z, x, y), counts[z, x, y])
    below[k, x, y] += below[k - 1, x, y]
    level = below[hl.i32(image[x, y]), x // 120, y // 120] * 255 // 14400
    return output_of(func_of("levelled", (x, y), hl.u8(level)), *LARGE)


def city_blocks() -> hl.Func:
    """The L1 distance between every two points of two sets."""
    a, b = input_of("a", 64, 2048), input_of("b", 64, 2048)
    r = over(a, 0).x
    return output_of(func_of("distance", (x, y), hl.sum(hl.abs(a[r, x] - b[r, y]))), 2048, 2048)


def undistort() -> hl.Func:
    """Bilinear samples along a lens's radial curve."""
    image = hl.BoundaryConditions.repeat_edge(input_of("image", *SIZE, 3))
    dx, dy = x - SIZE[0] // 2, y - SIZE[1] // 2
    bend = func_of("bend", (x, y), (dx * dx + dy * dy) >> 12)[x, y]
    u, v = 4096 * x + dx * bend, 4096 * y + dy * bend
    across, down = hl.f32(u % 4096) / 4096, hl.f32(v % 4096) / 4096
    i, j = u // 4096, v // 4096
    rows = [hl.lerp(image[i, j + k, c], image[i + 1, j + k, c], across) for k in (0, 1)]
    return output_of(func_of("straight", (x, y, c), hl.lerp(*rows, down)), *SIZE, 3)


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


def series() -> hl.Func:
    """A polynomial, by Horner's rule."""
    points, terms = input_of("points", 2**24), input_of("terms", 12)
    r, value = over(terms, 0).x, func_of("value", (x,), hl.f32(0))
    value[x] = value[x] * points[x] + terms[r]
    return output_of(value, 2**24)


def centre_of_mass() -> hl.Func:
    """Of each plane."""
    planes, sums = input_of("planes", 256, 256, 272), hl.Func("sums")
    r = over(planes, 0, 1)
    sums[n] = (hl.f32(0), hl.f32(0), hl.f32(0))
    mass = planes[r.x, r.y, n]
    sums[n] = (sums[n][0] + mass, sums[n][1] + mass * r.x, sums[n][2] + mass * r.y)
    value = hl.mux(c, [sums[n][1], sums[n][2]]) / sums[n][0]
    return output_of(func_of("centre", (c, n), value), 2, 272)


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


def patches() -> hl.Func:
    """Each 16x16 patch of bytes becomes a row of floats."""
    images = input_of("images", 3, 224, 224, 128, kind=BYTE)
    value = images[x // 256, y % 14 * 16 + x % 16, y // 14 * 16 + x // 16 % 16, n]
    return output_of(func_of("rows", (x, y, n), hl.f32(value) / 128 - 1), 768, 196, 128)


def deinterlace() -> hl.Func:
    """Odd rows come from the even ones, along the direction that differs least."""
    field = hl.BoundaryConditions.repeat_edge(input_of("field", 3840, 1080, 3, kind=BYTE))
    pairs = [(field[x + k, y, c], field[x - k, y + 1, c]) for k in (-1, 0, 1)]
    keys = [hl.i32(hl.absd(p, q)) * 256 + (hl.i32(p) + q) // 2 for p, q in pairs]
    guess = func_of("guess", (x, y, c), hl.u8(hl.min(*keys) % 256))
    value = hl.select(y % 2 == 0, field[x, y // 2, c], guess[x, y // 2, c])
    return output_of(func_of("frame", (x, y, c), value), *LARGE, 3)


def shallow_water() -> hl.Func:
    """Fluxes through the faces of each cell, and the step that they make."""
    state = hl.BoundaryConditions.repeat_edge(input_of("state", 2048, 2048, 3))
    depth, faces = state[x, y, 0] + 1, []
    for d, (i, j) in enumerate(((1, 0), (0, 1))):
        pressure = hl.select(c == d + 1, depth * depth / 2, 0)
        flux = func_of(
            f"flux_{d}", (x, y, c), state[x, y, c] * state[x, y, d + 1] / depth + pressure
        )
        jump = state[x + i, y + j, c] - state[x, y, c]
        face = func_of(f"face_{d}", (x, y, c), flux[x, y, c] + flux[x + i, y + j, c] - jump)
        faces.append(face[x, y, c] - face[x - i, y - j, c])
    return output_of(func_of("next", (x, y, c), state[x, y, c] - sum(faces) / 16), 2048, 2048, 3)


def filter_bank() -> hl.Func:
    """The strongest of twelve 9x9 responses."""
    image = hl.BoundaryConditions.repeat_edge(input_of("image", *SIZE))
    filters, r, k = input_of("filters", 9, 9, 12), hl.RDom([(0, 9), (0, 9)]), hl.RDom([(0, 12)]).x
    total = hl.sum(filters[r.x, r.y, c] * image[x + r.x - 4, y + r.y - 4])
    response = func_of("response", (x, y, c), total)
    return output_of(func_of("strongest", (x, y), hl.maximum(response[x, y, k])), *SIZE)


def skin() -> hl.Func:
    """Each vertex moves by a mix of four bones' matrices."""
    points, shares = input_of("points", 4, 2**21), input_of("shares", 4, 2**21)
    bones, owners = input_of("bones", 4, 3, 256), input_of("owners", 4, 2**21, kind=BYTE)
    r = hl.RDom([(0, 4), (0, 4)])
    term = shares[r.y, n] * bones[r.x, c, hl.i32(owners[r.y, n])] * points[r.x, n]
    return output_of(func_of("moved", (c, n), hl.sum(term)), 3, 2**21)


def lagged() -> hl.Func:
    """Each row's correlation with itself, at 32 lags."""
    rows, r = input_of("rows", 2048 + 31, 4096), hl.RDom([(0, 2048)]).x
    return output_of(func_of("correlation", (x, y), hl.sum(rows[r, y] * rows[r + x, y])), 32, 4096)


ALL = (
    *(matrix_vector, normal_equations, run_lengths, best_class, segment, rms_norm, depthwise),
    *(bottleneck, decode_step, low_rank, census, tile_levels, city_blocks, undistort, likeness),
    *(series, centre_of_mass, peaks, patches, deinterlace, shallow_water, filter_bank, skin),
    *(lagged,),
)
