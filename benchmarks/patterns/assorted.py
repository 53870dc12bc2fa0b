"""A mix of work from imaging, learning and simulation."""

from __future__ import annotations

import halide as hl

from benchmarks.patterns.images import LARGE, SIZE
from benchmarks.patterns.parts import BYTE, c, func_of, input_of, n, output_of, over, x, y, z


def skyline() -> hl.Func:
    """The largest value so far, down each column."""
    heights = input_of("heights", *LARGE)
    r, peak = hl.RDom([(1, heights.height() - 1)]).x, func_of("peak", (x, y), heights[x, y])
    peak[x, r] = hl.max(peak[x, r], peak[x, r - 1])
    return output_of(peak, *LARGE)


def group_norm() -> hl.Func:
    planes, gain = input_of("planes", 64, 64, 256, 16), input_of("gain", 256)
    r = hl.RDom([(0, 64), (0, 64), (0, 8)])
    value = planes[r.x, r.y, 8 * c + r.z, n]
    mean = func_of("mean", (c, n), hl.sum(value) / 32768)
    square = func_of("square", (c, n), hl.sum(value * value) / 32768)
    scale = func_of("scale", (c, n), 1 / hl.sqrt(square[c, n] - mean[c, n] * mean[c, n] + 1))
    normal = (planes[x, y, c, n] - mean[c // 8, n]) * scale[c // 8, n] * gain[c]
    return output_of(func_of("normal", (x, y, c, n), normal), 64, 64, 256, 16)


def grow_layer() -> hl.Func:
    """A transposed convolution, which doubles the size."""
    planes, filters = input_of("planes", 66, 66, 64, 8), input_of("filters", 4, 4, 64, 32)
    r = hl.RDom([(0, 2), (0, 2), (0, 64)])
    tap = filters[x % 2 + 2 * r.x, y % 2 + 2 * r.y, r.z, c]
    total = hl.sum(tap * planes[x // 2 + r.x, y // 2 + r.y, r.z, n])
    return output_of(func_of("grown", (x, y, c, n), total), 128, 128, 32, 8)


def subsample_colour() -> hl.Func:
    """Interleaved pixels to two planes of chroma, at half the size."""
    image = input_of("image", 4, *LARGE, kind=BYTE)
    corners = (hl.i32(image[c, 2 * x + i, 2 * y + j]) for i in (0, 1) for j in (0, 1))
    mean = func_of("mean", (c, x, y), sum(corners, hl.i32(2)) // 4)
    red, green, blue = (mean[k, x, y] for k in range(3))
    chroma = hl.mux(c, [128 * blue - 43 * red - 85 * green, 128 * red - 107 * green - 21 * blue])
    return output_of(func_of("chroma", (x, y, c), hl.u8((chroma >> 8) + 128)), *SIZE, 2)


def escape() -> hl.Func:
    """Sixty-four steps of a map that settles, from each point of a plane."""
    seeds, state, t = input_of("seeds", *SIZE), hl.Func("state"), hl.RDom([(0, 64)]).x
    state[x, y] = (seeds[x, y] / 4, hl.f32(0))
    u, v = state[x, y][0], state[x, y][1]
    state[x, y] = (u * u - v * v + seeds[x, y] / 8, 2 * u * v + hl.f32(t) / 512)
    return output_of(func_of("size", (x, y), state[x, y][0] + state[x, y][1]), *SIZE)


def life() -> hl.Func:
    """Four generations of Conway's game."""
    board = hl.BoundaryConditions.constant_exterior(input_of("board", 4096, 4096, kind=BYTE), 0)
    alive = func_of("start", (x, y), board[x, y] & 1)
    for step in range(4):
        near = sum(alive[x + k % 3 - 1, y + k // 3 - 1] for k in range(9))
        lives = (near == 3) | ((near == 4) & (alive[x, y] == 1))
        alive = func_of(f"generation_{step}", (x, y), hl.u8(lives))
    return output_of(alive, 4096, 4096)


def relax_cube() -> hl.Func:
    """Two sweeps of a seven-point stencil in double precision."""
    field = hl.BoundaryConditions.repeat_edge(input_of("field", 256, 256, 128, kind=hl.Float(64)))
    for step in range(2):
        around = sum(field[x + i, y, z] + field[x, y + i, z] + field[x, y, z + i] for i in (-1, 1))
        field = func_of(f"sweep_{step}", (x, y, z), (2 * field[x, y, z] + around) / 8)
    return output_of(field, 256, 256, 128)


def unfold() -> hl.Func:
    """Sixteen planes interleave into one that is four times as wide and high."""
    planes = input_of("planes", 960, 540, 48)
    value = planes[x // 4, y // 4, 16 * c + 4 * (y % 4) + x % 4]
    return output_of(func_of("large", (x, y, c), value), *LARGE, 3)


def wide_blur() -> hl.Func:
    """A separable Gaussian whose radius is a Param."""
    image = hl.BoundaryConditions.mirror_interior(input_of("image", *LARGE))
    radius = hl.Param(hl.Int(32), "radius")
    radius.set_estimate(9)
    r = hl.RDom([(-radius, 2 * radius + 1)]).x
    tap = func_of("tap", (x,), hl.exp(hl.f32(-4 * x * x) / (radius * radius)))
    tall = func_of("tall", (x, y), hl.sum(tap[r] * image[x, y + r]))
    return output_of(func_of("blurred", (x, y), hl.sum(tap[r] * tall[x + r, y])), *LARGE)


def unpool() -> hl.Func:
    """A gradient goes back to the largest of each 2x2."""
    planes, slope = input_of("planes", 112, 112, 64, 16), input_of("slope", 56, 56, 64, 16)
    r = hl.RDom([(0, 2), (0, 2)])
    peak = func_of("peak", (x, y, c, n), hl.maximum(planes[2 * x + r.x, 2 * y + r.y, c, n]))
    at = (x // 2, y // 2, c, n)
    value = hl.select(planes[x, y, c, n] == peak[at], slope[at], 0)
    return output_of(func_of("back", (x, y, c, n), value), 112, 112, 64, 16)


def beams() -> hl.Func:
    """The power of a product of complex matrices."""
    weights, signals = input_of("weights", 2, 128, 256), input_of("signals", 2, 8192, 128)
    r, total = hl.RDom([(0, 128)]).x, hl.Func("total")
    total[x, y] = (hl.f32(0), hl.f32(0))
    a, b, p, q = weights[0, r, y], weights[1, r, y], signals[0, x, r], signals[1, x, r]
    total[x, y] = (total[x, y][0] + (a * p - b * q), total[x, y][1] + (a * q + b * p))
    real, imaginary = total[x, y][0], total[x, y][1]
    return output_of(func_of("power", (x, y), real * real + imaginary * imaginary), 8192, 256)


def dither() -> hl.Func:
    """Eight thresholded pixels to a byte."""
    image, screen = input_of("image", 8192, 4096, kind=BYTE), input_of("screen", 8, 8, kind=BYTE)
    bits = (hl.u8(image[8 * x + k, y] > screen[k, y % 8]) << k for k in range(8))
    return output_of(func_of("packed", (x, y), sum(bits, hl.u8(0))), 1024, 4096)


def silhouettes() -> hl.Func:
    """The brightest voxel along each of a cube's three axes."""
    cube, r = input_of("cube", 384, 384, 384, kind=hl.UInt(16)), hl.RDom([(0, 384)]).x
    lines = enumerate(((r, x, y), (x, r, y), (x, y, r)))
    views = [func_of(f"view_{d}", (x, y), hl.maximum(cube[at]))[x, y] for d, at in lines]
    return output_of(func_of("views", (x, y, c), hl.mux(c, views)), 384, 384, 3)


def envelope() -> hl.Func:
    """The range of each 64 samples, at every 16th."""
    sound, r = input_of("sound", 2**22 + 48, 8, kind=hl.Int(16)), hl.RDom([(0, 64)]).x
    sample = hl.i32(sound[16 * x + r, c])
    return output_of(func_of("range", (x, c), hl.maximum(sample) - hl.minimum(sample)), 2**18, 8)


def moments_step() -> hl.Func:
    """One step of the Adam optimiser, with its three results."""
    weight, slope, mean, square = (input_of(name, 2**23)[x] for name in ("w", "g", "m", "v"))
    mean, square = hl.lerp(mean, slope, 0.125), hl.lerp(square, slope * slope, 0.03125)
    step = hl.Func("step")
    step[x] = (weight - mean / (hl.sqrt(square) + 0.125) / 64, mean, square)
    return output_of(step, 2**23)


def filter_slope() -> hl.Func:
    """The gradient of a 3x3 convolution's weights."""
    planes, slope = input_of("planes", 34, 34, 32, 32), input_of("slope", 32, 32, 32, 32)
    r = over(slope, 0, 1, 3)
    total = hl.sum(planes[x + r.x, y + r.y, c, r.z] * slope[r.x, r.y, n, r.z])
    return output_of(func_of("gradient", (x, y, c, n), total), 3, 3, 32, 32)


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


def shade() -> hl.Func:
    """Eight lights on a height map."""
    height = hl.BoundaryConditions.repeat_edge(input_of("height", *LARGE))
    lights, r = input_of("lights", 6, 8), hl.RDom([(0, 8)]).x
    dx, dy = height[x + 1, y] - height[x - 1, y], height[x, y + 1] - height[x, y - 1]
    facing = (lights[2, r] - dx * lights[0, r] - dy * lights[1, r]) / hl.sqrt(1 + dx * dx + dy * dy)
    lit = hl.sum(hl.max(facing, 0) * lights[3 + c, r])
    return output_of(func_of("lit", (x, y, c), lit), *LARGE, 3)


def cost_volume() -> hl.Func:
    """The match of two feature maps, at 9x9 shifts."""
    a, b = input_of("a", 256, 112, 32), input_of("b", 264, 120, 32)
    r = over(a, 2).x
    value = hl.sum(a[x, y, r] * b[x + z, y + c, r])
    return output_of(func_of("match", (x, y, z, c), value), 256, 112, 9, 9)


def deposit() -> hl.Func:
    """Particles add their mass to the cells that they are in."""
    places, masses = input_of("places", 2**22, 2, kind=hl.UInt(16)), input_of("masses", 2**22)
    r, cells = over(masses, 0).x, func_of("cells", (x, y), hl.f32(0))
    cells[hl.i32(places[r, 0]) // 128, hl.i32(places[r, 1]) // 128] += masses[r]
    return output_of(cells, 512, 512)


def tridiagonal() -> hl.Func:
    """A sweep down each column of a stack, and one back up."""
    known, ratio = input_of("known", 512, 128, 256), input_of("ratio", 128)
    r, solved = hl.RDom([(1, 127)]).x, func_of("solved", (x, y, z), known[x, y, z])
    solved[x, r, z] -= ratio[r] * solved[x, r - 1, z]
    solved[x, 127 - r, z] -= ratio[r] * solved[x, 128 - r, z]
    return output_of(func_of("half", (x, y, z), solved[x, y, z] / 2), 512, 128, 256)


def small_weights() -> hl.Func:
    """A vector times a matrix of four-bit numbers, with a scale for each 64."""
    packed, scales = input_of("packed", 4096, 8192, kind=BYTE), input_of("scales", 128, 8192)
    vector, r = input_of("vector", 8192), hl.RDom([(0, 4096)]).x
    pair = hl.f32(packed[r, y] & 15) * vector[2 * r] + hl.f32(packed[r, y] >> 4) * vector[2 * r + 1]
    return output_of(func_of("product", (y,), hl.sum(pair * scales[r // 32, y])), 8192)


def ranks() -> hl.Func:
    """How many values of its row are below each."""
    rows = input_of("rows", 128, 32768)
    r = over(rows, 0).x
    return output_of(func_of("rank", (x, y), hl.sum(hl.i32(rows[r, y] < rows[x, y]))), 128, 32768)


def grey_world() -> hl.Func:
    """Each channel is scaled to the same mean."""
    image = input_of("image", 3, *LARGE, kind=hl.UInt(16))
    r = over(image, 1, 2)
    total = func_of("total", (c,), hl.sum(hl.u32(image[c, r.x, r.y] >> 8)))
    value = image[c, x, y] / hl.f32(total[c]) * hl.f32(total[1])
    return output_of(func_of("balanced", (c, x, y), value), 3, *LARGE)


ALL = (
    *(skyline, group_norm, grow_layer, subsample_colour, escape, life, relax_cube, unfold),
    *(wide_blur, unpool, beams, dither, silhouettes, envelope, moments_step, filter_slope),
    *(blend, shade, cost_volume, deposit, tridiagonal, small_weights, ranks, grey_world),
)
