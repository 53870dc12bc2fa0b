"""Shading, geometry and projections of volumes."""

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
    n,
    output_of,
    over,
    x,
    y,
    z,
)

_edged = hl.BoundaryConditions.repeat_edge


def shade() -> hl.Func:
    """Eight lights on a height map."""
    height = hl.BoundaryConditions.repeat_edge(input_of("height", *LARGE))
    lights, r = input_of("lights", 6, 8), hl.RDom([(0, 8)]).x
    dx, dy = height[x + 1, y] - height[x - 1, y], height[x, y + 1] - height[x, y - 1]
    facing = (lights[2, r] - dx * lights[0, r] - dy * lights[1, r]) / hl.sqrt(1 + dx * dx + dy * dy)
    lit = hl.sum(hl.max(facing, 0) * lights[3 + c, r])
    return output_of(func_of("lit", (x, y, c), lit), *LARGE, 3)


def hill_shade() -> hl.Func:
    heights = _edged(input_of("heights", *LARGE))
    east = func_of("east", (x, y), heights[x + 1, y] - heights[x - 1, y])
    south = func_of("south", (x, y), heights[x, y + 1] - heights[x, y - 1])
    length = hl.sqrt(east[x, y] * east[x, y] + south[x, y] * south[x, y] + 1)
    return output_of(func_of("lit", (x, y), (east[x, y] - south[x, y] + 2) / length), *LARGE)


def skin() -> hl.Func:
    """Each vertex moves by a mix of four bones' matrices."""
    points, shares = input_of("points", 4, 2**21), input_of("shares", 4, 2**21)
    bones, owners = input_of("bones", 4, 3, 256), input_of("owners", 4, 2**21, kind=BYTE)
    r = hl.RDom([(0, 4), (0, 4)])
    term = shares[r.y, n] * bones[r.x, c, hl.i32(owners[r.y, n])] * points[r.x, n]
    return output_of(func_of("moved", (c, n), hl.sum(term)), 3, 2**21)


def move_points() -> hl.Func:
    """Interleaved coordinates go through a projection."""
    points, matrix = input_of("points", 4, 2**22), input_of("matrix", 4, 4)
    r = hl.RDom([(0, 4)]).x
    moved = func_of("moved", (c, x), hl.sum(matrix[r, c] * points[r, x]))
    return output_of(func_of("seen", (c, x), moved[c, x] / (moved[3, x] + 1)), 3, 2**22)


def escape() -> hl.Func:
    """Sixty-four steps of a map that settles, from each point of a plane."""
    seeds, state, t = input_of("seeds", *SIZE), hl.Func("state"), hl.RDom([(0, 64)]).x
    state[x, y] = (seeds[x, y] / 4, hl.f32(0))
    u, v = state[x, y][0], state[x, y][1]
    state[x, y] = (u * u - v * v + seeds[x, y] / 8, 2 * u * v + hl.f32(t) / 512)
    return output_of(func_of("size", (x, y), state[x, y][0] + state[x, y][1]), *SIZE)


def back_project() -> hl.Func:
    """A slice, from its shadows at 180 angles."""
    shadows, r = input_of("shadows", 1536, 180), hl.RDom([(0, 180)])
    angle = hl.f32(z) * hl.f32(math.pi / 180)
    cosine, sine = func_of("cosine", (z,), hl.cos(angle)), func_of("sine", (z,), hl.sin(angle))
    u = (x - 512) * cosine[r.x] + (y - 512) * sine[r.x] + 768
    i = hl.clamp(hl.i32(u), 0, 1534)
    total = hl.sum(hl.lerp(shadows[i, r.x], shadows[i + 1, r.x], u - i))
    return output_of(func_of("slice", (x, y), total), 1024, 1024)


def silhouettes() -> hl.Func:
    """The brightest voxel along each of a cube's three axes."""
    cube, r = input_of("cube", 384, 384, 384, kind=hl.UInt(16)), hl.RDom([(0, 384)]).x
    lines = enumerate(((r, x, y), (x, r, y), (x, y, r)))
    views = [func_of(f"view_{d}", (x, y), hl.maximum(cube[at]))[x, y] for d, at in lines]
    return output_of(func_of("views", (x, y, c), hl.mux(c, views)), 384, 384, 3)


def brightest_slice() -> hl.Func:
    """The maximum along each row of a volume."""
    volume = input_of("volume", 256, 512, 256, kind=hl.UInt(16))
    value = hl.maximum(volume[over(volume, 0).x, x, y])
    return output_of(func_of("brightest", (x, y), value), 512, 256)


ALL = (shade, hill_shade, skin, move_points, escape, back_project, silhouettes, brightest_slice)
