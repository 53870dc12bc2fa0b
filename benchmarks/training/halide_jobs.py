"""Defines each job in Halide, with no schedule. Tensors are (batch, channel, height, width)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import halide as hl

from benchmarks.training import constants as k

x, y, c, n = hl.vars("x y c n")
_BATCH, _SIDE = 4, 1024


class Input(NamedTuple):
    name: str
    shape: tuple[int, ...]
    is_learned: bool = True
    low: float = 0  # The values are uniform between these two.
    high: float = 1


class Job(NamedTuple):
    output: hl.Func
    inputs: tuple[Input, ...]  # These are in the order that the PyTorch function takes them.


def _shape(channels: int, divisor: int) -> tuple[int, ...]:
    return _BATCH, channels, _SIDE // divisor, _SIDE // divisor


def _image(name: str, rank: int = 4) -> hl.ImageParam:
    return hl.ImageParam(hl.Float(32), rank, name)


def _func(name: str, value: Any) -> hl.Func:
    func = hl.Func(name)
    func[x, y, c, n] = value
    return func


def _like(image: hl.ImageParam, func: hl.Func, channels: Any = None) -> hl.Func:
    extents = image.width(), image.height(), channels or image.channels(), image.dim(3).extent()
    for var, extent in zip((x, y, c, n), extents, strict=True):
        func.bound(var, 0, extent)
    return func


def _edged(image: hl.ImageParam) -> hl.Func:
    return hl.BoundaryConditions.repeat_edge(image, [(0, image.width()), (0, image.height())])


def _blurred(name: str, value: Any, taps: list[float], first: int) -> hl.Func:
    source = _func(name, value)
    down = _func(
        f"{name}_down", sum(hl.f32(w) * source[x, y + i, c, n] for i, w in enumerate(taps, first))
    )
    return _func(
        f"{name}_mean", sum(hl.f32(w) * down[x + i, y, c, n] for i, w in enumerate(taps, first))
    )


def ssim(divisor: int) -> Job:
    predicted, wanted = _image("predicted"), _image("wanted")
    a, b = predicted[x, y, c, n], wanted[x, y, c, n]
    parts = {"a": a, "b": b, "squares": a * a + b * b, "ab": a * b}
    ma, mb, squares, ab = (
        _blurred(name, v, k.GAUSSIAN, 0)[x, y, c, n] for name, v in parts.items()
    )
    light = (2 * ma * mb + hl.f32(k.SSIM_C1)) / (ma * ma + mb * mb + hl.f32(k.SSIM_C1))
    spread = squares - ma * ma - mb * mb + hl.f32(k.SSIM_C2)
    similarity = _func("similarity", light * (2 * (ab - ma * mb) + hl.f32(k.SSIM_C2)) / spread)
    sizes = [predicted.dim(d).extent() - (len(k.GAUSSIAN) - 1) * (d < 2) for d in range(4)]
    r, loss = hl.RDom([(0, size) for size in sizes]), hl.Func("loss")
    count = hl.f32(sizes[0] * sizes[1] * sizes[2] * sizes[3])
    loss[()] = 1 - hl.sum(similarity[r.x, r.y, r.z, r.w]) / count
    shape = _shape(3, divisor)
    return Job(loss, (Input("predicted", shape), Input("wanted", shape, is_learned=False)))


def guided_filter(divisor: int) -> Job:
    guide, source = _image("guide"), _image("source")
    i, p = _edged(guide)[x, y, c, n], _edged(source)[x, y, c, n]

    def mean(name: str, value: Any) -> Any:
        side = 2 * k.RADIUS + 1
        return _blurred(name, value, [1] * side, -k.RADIUS)[x, y, c, n] / side**2

    mi, mp = mean("i", i), mean("p", p)
    variance = mean("ii", i * i) - mi * mi
    a = _func("a", (mean("ip", i * p) - mi * mp) / (variance + hl.f32(k.GUIDED_EPSILON)))[
        x, y, c, n
    ]
    filtered = _func("filtered", mean("slope", a) * i + mean("offset", mp - a * mi))
    shape = _shape(3, divisor)
    return Job(_like(guide, filtered), (Input("guide", shape), Input("source", shape)))


def _between(place: Any, sample: Callable[[Any], Any]) -> Any:
    below = hl.i32(hl.floor(place))
    return hl.lerp(sample(below), sample(below + 1), place - below)


def bilateral_slice(divisor: int) -> Job:
    """The grid holds a 3 by 4 colour matrix in each cell, as in HDRNet."""
    grid, guide, image = _image("grid", 5), _image("guide"), _image("image")
    cells = hl.BoundaryConditions.repeat_edge(grid, [(0, grid.dim(d).extent()) for d in range(3)])
    gx, gy = (x + 0.5) / k.CELL - 0.5, (y + 0.5) / k.CELL - 0.5
    gz = guide[x, y, 0, n] * k.DEPTH - 0.5
    value = _between(
        gz, lambda z: _between(gy, lambda j: _between(gx, lambda i: cells[i, j, z, c, n]))
    )
    matrix = _func("matrix", value)
    row = sum(matrix[x, y, 4 * c + j, n] * image[x, y, j, n] for j in range(3))
    graded = _like(image, _func("graded", row + matrix[x, y, 4 * c + 3, n]), 3)
    side = _SIDE // divisor // k.CELL
    learned = Input("grid", (_BATCH, 12, k.DEPTH, side, side)), Input("guide", _shape(1, divisor))
    return Job(graded, (*learned, Input("image", _shape(3, divisor), is_learned=False)))


def flow_warp(divisor: int) -> Job:
    image, flow = _image("image"), _image("flow")
    pixels, fx, fy = _edged(image), x + flow[x, y, 0, n], y + flow[x, y, 1, n]
    warped = _func("warped", _between(fy, lambda j: _between(fx, lambda i: pixels[i, j, c, n])))
    inputs = Input("image", _shape(3, divisor)), Input("flow", _shape(2, divisor), low=-2, high=2)
    return Job(_like(image, warped), inputs)


def total_variation(divisor: int) -> Job:
    """These are steps of gradient descent on a smoothed total variation, with a learned weight."""
    noisy, weight = _image("noisy"), hl.Param(hl.Float(32), "weight")
    start = u = _edged(noisy)
    for step in range(k.TV_STEPS):
        dx, dy = u[x + 1, y, c, n] - u[x, y, c, n], u[x, y + 1, c, n] - u[x, y, c, n]
        norm = hl.sqrt(dx * dx + dy * dy + hl.f32(k.TV_EPSILON))
        px, py = _func(f"px_{step}", dx / norm), _func(f"py_{step}", dy / norm)
        divergence = px[x, y, c, n] - px[x - 1, y, c, n] + py[x, y, c, n] - py[x, y - 1, c, n]
        slope = u[x, y, c, n] - start[x, y, c, n] - weight * divergence
        u = _func(f"u_{step}", u[x, y, c, n] - hl.f32(k.TV_RATE) * slope)
    inputs = Input("noisy", _shape(3, divisor)), Input("weight", (), low=0.1, high=0.2)
    return Job(_like(noisy, u), inputs)


def demosaic(divisor: int) -> Job:
    raw = _image("raw")
    sites, site = _edged(raw), x % 2 + 2 * (y % 2)

    def filtered(taps: k.Taps) -> Any:
        return sum(w * sites[x + i, y + j, 0, n] for (i, j), w in taps.items())

    colours = [hl.mux(site, list(map(filtered, quad))) for quad in k.DEMOSAIC]
    return Job(_like(raw, _func("rgb", hl.mux(c, colours)), 3), (Input("raw", _shape(1, divisor)),))


JOBS: dict[str, Callable[[int], Job]] = {
    job.__name__: job
    for job in (ssim, guided_filter, bilateral_slice, flow_warp, total_variation, demosaic)
}
