"""Resizing and warping images, and changing their layout."""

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
    x,
    y,
    z,
)

_edged = hl.BoundaryConditions.repeat_edge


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


def warp() -> hl.Func:
    """Bilinear sampling along a smooth field."""
    image = hl.BoundaryConditions.repeat_edge(input_of("image", *LARGE, 3))
    u, v = x * 0.875 + y * 0.25, y * 0.875 - x * 0.25 + 400
    i, j = hl.i32(hl.floor(u)), hl.i32(hl.floor(v))
    rows = [hl.lerp(image[i, j + k, c], image[i + 1, j + k, c], u - i) for k in (0, 1)]
    return output_of(func_of("warped", (x, y, c), hl.lerp(*rows, v - j)), *LARGE, 3)


def shrink() -> hl.Func:
    """To three eighths, by twelve taps whose weights differ from one pixel to the next."""
    image, r = _edged(input_of("image", *LARGE, 3)), hl.RDom([(0, 12)])
    away = hl.f32(x * 8 % 3) / 3 + 5 - z
    raw = func_of("raw", (x, z), hl.exp(-away * away / 8))
    weights = func_of("weights", (x, z), raw[x, z] / hl.sum(raw[x, r.x]))
    tall = func_of("tall", (x, y, c), hl.sum(weights[y, r.x] * image[x, y * 8 // 3 + r.x - 5, c]))
    wide = hl.sum(weights[x, r.x] * tall[x * 8 // 3 + r.x - 5, y, c])
    return output_of(func_of("shrunk", (x, y, c), wide), 1440, 810, 3)


def turn() -> hl.Func:
    """A quarter turn of interleaved bytes."""
    image = input_of("image", 4, *LARGE, kind=BYTE)
    turned = func_of("turned", (c, x, y), image[c, y, image.dim(2).extent() - 1 - x])
    return output_of(turned, 4, *reversed(LARGE))


def thumbnail() -> hl.Func:
    """Sums of squares whose side is a Param."""
    side, image = hl.Param(hl.Int(32), "side"), input_of("image", *LARGE, 3)
    side.set_estimate(4)
    r = hl.RDom([(0, side), (0, side)])
    total = hl.sum(image[x * side + r.x, y * side + r.y, c])
    return output_of(func_of("small", (x, y, c), total), LARGE[0] // 4, LARGE[1] // 4, 3)


def to_planes() -> hl.Func:
    image = input_of("image", 64, 56, 56, 64)
    return output_of(func_of("planes", (x, y, c, n), image[c, x, y, n]), 56, 56, 64, 64)


def unfold() -> hl.Func:
    """Sixteen planes interleave into one that is four times as wide and high."""
    planes = input_of("planes", 960, 540, 48)
    value = planes[x // 4, y // 4, 16 * c + 4 * (y % 4) + x % 4]
    return output_of(func_of("large", (x, y, c), value), *LARGE, 3)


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


def deinterlace() -> hl.Func:
    """Odd rows come from the even ones, along the direction that differs least."""
    field = hl.BoundaryConditions.repeat_edge(input_of("field", 3840, 1080, 3, kind=BYTE))
    pairs = [(field[x + k, y, c], field[x - k, y + 1, c]) for k in (-1, 0, 1)]
    keys = [hl.i32(hl.absd(p, q)) * 256 + (hl.i32(p) + q) // 2 for p, q in pairs]
    guess = func_of("guess", (x, y, c), hl.u8(hl.min(*keys) % 256))
    value = hl.select(y % 2 == 0, field[x, y // 2, c], guess[x, y // 2, c])
    return output_of(func_of("frame", (x, y, c), value), *LARGE, 3)


def patches() -> hl.Func:
    """Each 16x16 patch of bytes becomes a row of floats."""
    images = input_of("images", 3, 224, 224, 128, kind=BYTE)
    value = images[x // 256, y % 14 * 16 + x % 16, y // 14 * 16 + x // 16 % 16, n]
    return output_of(func_of("rows", (x, y, n), hl.f32(value) / 128 - 1), 768, 196, 128)


def sub_pixels() -> hl.Func:
    """Nine planes become one that is three times as wide and high."""
    planes = input_of("planes", 640, 360, 27)
    value = planes[x / 3, y / 3, 9 * c + 3 * (y % 3) + x % 3]
    return output_of(func_of("enlarged", (x, y, c), value), 1920, 1080, 3)


def kaleidoscope() -> hl.Func:
    """The mean of a square's four turns."""
    image = input_of("image", 2048, 2048)
    far_x, far_y = 2047 - x, 2047 - y
    value = image[x, y] + image[y, far_x] + image[far_x, far_y] + image[far_y, x]
    return output_of(func_of("turns", (x, y), value / 4), 2048, 2048)


def pack_bits() -> hl.Func:
    mask, r = input_of("mask", 8192, 4096, kind=BYTE), hl.RDom([(0, 8)]).x
    bits = hl.sum((mask[8 * x + r, y] >> 7) << hl.u8(r))
    return output_of(func_of("packed", (x, y), bits), 1024, 4096)


ALL = (
    *(zoom, warp, shrink, turn, thumbnail, to_planes, unfold, undistort, deinterlace, patches),
    *(sub_pixels, kaleidoscope, pack_bits),
)
