"""Jobs from imaging, vision and simulation to which the cost model is never fitted.

They are written as those of halide_jobs.py are, and torch_unseen.py has their twins.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import halide as hl

from benchmarks.patterns.parts import BYTE, c, func_of, x, y, z
from benchmarks.pytorch.constants import (
    BINOMIAL,
    CELL,
    CLUSTERS,
    DISPARITIES,
    GRID_SIDE,
    GUIDE_RADIUS,
    LATTICE,
    ORIENTATIONS,
    SOLVER_STEPS,
    WINDOW,
)
from benchmarks.pytorch.halide_jobs import FLOAT, Job


def _hd(divisor: int) -> tuple[int, int]:
    return 1088 // divisor, 1920 // divisor


def joint_bilateral(divisor: int) -> Job:
    """Smooths a depth map with weights from a photograph."""
    depth, guide = hl.ImageParam(FLOAT, 2, "depth"), hl.ImageParam(FLOAT, 2, "guide")
    near, seen = map(hl.BoundaryConditions.repeat_edge, (depth, guide))
    r = hl.RDom([(-GUIDE_RADIUS, 2 * GUIDE_RADIUS + 1)] * 2)
    contrast = seen[x + r.x, y + r.y] - seen[x, y]
    weight = hl.exp(-8 * contrast * contrast - hl.f32(r.x * r.x + r.y * r.y) / 8)
    smooth = func_of("smooth", (x, y), hl.sum(weight * near[x + r.x, y + r.y]) / hl.sum(weight))
    shape = _hd(divisor)
    return Job(smooth, shape, [(depth, shape), (guide, shape)], is_signed=False)


def pyramid_detail(divisor: int) -> Job:
    """The image less a copy that went down four levels of a Gaussian pyramid."""
    image, (height, width) = hl.ImageParam(FLOAT, 3, "image"), _hd(divisor)
    level = image
    for n in range(4):
        taps = list(enumerate(BINOMIAL))
        rows = func_of(f"rows{n}", (x, y, c), sum(w * level[2 * x + k, y, c] for k, w in taps))
        level = func_of(f"level{n}", (x, y, c), sum(w * rows[x, 2 * y + k, c] for k, w in taps))
    detail = func_of("detail", (x, y, c), image[x + 22, y + 22, c] - level[x / 16, y / 16, c])
    padded = (3, *(-(-side // 16) * 16 + 45 for side in (height, width)))
    return Job(detail, (3, height, width), [(image, padded)])


def nv12_to_tensor(divisor: int) -> Job:
    """A video frame becomes normalised planes of half its size."""
    luma, chroma = hl.ImageParam(BYTE, 2, "luma"), hl.ImageParam(BYTE, 2, "chroma")
    grey = sum(hl.f32(luma[2 * x + i, 2 * y + j]) for i in (0, 1) for j in (0, 1)) / 4
    u, v = (hl.f32(chroma[2 * x + i, y]) - 128 for i in (0, 1))
    colour = hl.mux(c, [grey + 1.5 * v, grey - 0.375 * u - 0.75 * v, grey + 1.75 * u])
    planes = func_of("planes", (x, y, c), hl.clamp(colour, 0, 255) / 128 - 1)
    height, width = 2160 // divisor, 3840 // divisor
    inputs = [(luma, (2 * height, 2 * width)), (chroma, (height, 2 * width))]
    return Job(planes.bound(c, 0, 3), (3, height, width), inputs)


def closing(divisor: int) -> Job:
    """A dilation and then an erosion, each by a square of 9."""
    level = image = hl.ImageParam(FLOAT, 2, "image")
    for n, extreme in enumerate((hl.maximum, hl.minimum)):
        r = hl.RDom([(0, 9)]).x
        rows = func_of(f"rows{n}", (x, y), extreme(level[x + r, y]))
        level = func_of(f"square{n}", (x, y), extreme(rows[x, y + r]))
    height, width = 2160 // divisor, 3840 // divisor
    return Job(level, (height, width), [(image, (height + 16, width + 16))])


def stereo(divisor: int) -> Job:
    """The disparity with the least sum of absolute differences."""
    left, right = hl.ImageParam(BYTE, 2, "left"), hl.ImageParam(BYTE, 2, "right")
    apart = func_of("apart", (x, y, z), hl.i32(hl.absd(left[x, y], right[x + z, y])))
    r, d = hl.RDom([(0, WINDOW)]).x, hl.RDom([(0, DISPARITIES)]).x
    rows = func_of("rows", (x, y, z), hl.sum(apart[x + r, y, z]))
    cost = func_of("cost", (x, y, z), hl.sum(rows[x, y + r, z]))
    disparity = func_of("disparity", (x, y), hl.argmin(cost[x, y, d])[0])
    height, width = _hd(divisor)
    rows_read, columns = height + WINDOW - 1, width + WINDOW - 1
    inputs = [(left, (rows_read, columns)), (right, (rows_read, columns + DISPARITIES - 1))]
    return Job(disparity, (height, width), inputs)


def lucas_kanade(divisor: int) -> Job:
    """One step of optical flow, over windows of 5 by 5."""
    first, second = hl.ImageParam(FLOAT, 2, "first"), hl.ImageParam(FLOAT, 2, "second")
    dx, dy = first[x + 2, y + 1] - first[x, y + 1], first[x + 1, y + 2] - first[x + 1, y]
    dt, r = second[x, y] - first[x + 1, y + 1], hl.RDom([(0, WINDOW)] * 2)
    products = (dx * dx, dx * dy, dy * dy, dx * dt, dy * dt)
    terms = [func_of(f"term{n}", (x, y), each) for n, each in enumerate(products)]
    xx, xy, yy, xt, yt = (hl.sum(term[x + r.x, y + r.y]) for term in terms)
    scale = 1 / (xx * yy - xy * xy + 1)
    flow = func_of("flow", (x, y), ((xy * yt - yy * xt) * scale, (xy * xt - xx * yt) * scale))
    height, width = _hd(divisor)
    padded, inner = ((height + WINDOW + n, width + WINDOW + n) for n in (1, -1))
    return Job(flow, (height, width), [(first, padded), (second, inner)], is_signed=False)


def oriented_cells(divisor: int) -> Job:
    """Histograms of oriented gradients, in which a bin's weight falls off with the angle."""
    image, (height, width) = hl.ImageParam(FLOAT, 2, "image"), _hd(divisor)
    dx, dy = image[x + 2, y + 1] - image[x, y + 1], image[x + 1, y + 2] - image[x + 1, y]
    length = func_of("length", (x, y), hl.sqrt(dx * dx + dy * dy))
    turn = (hl.atan2(dy, dx) / hl.f32(math.pi) + 1) * (ORIENTATIONS - 1) / 2
    place, r = func_of("place", (x, y), turn), hl.RDom([(0, CELL)] * 2)
    at = CELL * x + r.x, CELL * y + r.y
    cells = func_of("cells", (x, y, c), hl.sum(length[at] * hl.max(1 - hl.abs(place[at] - c), 0)))
    rows, columns = 2 * height // CELL, 2 * width // CELL
    return Job(
        cells, (ORIENTATIONS, rows, columns), [(image, (CELL * rows + 2, CELL * columns + 2))]
    )


def k_means_step(divisor: int) -> Job:
    """Moves each centre to the mean of the colours that are nearest to it."""
    image, centres = hl.ImageParam(BYTE, 3, "image"), hl.ImageParam(BYTE, 2, "centres")
    k, r = hl.RDom([(0, CLUSTERS)]).x, hl.RDom([(0, image.width()), (0, image.height())])
    gaps = [hl.i32(image[x, y, n]) - hl.i32(centres[k, n]) for n in range(3)]
    label = func_of("label", (x, y), hl.argmin(sum(gap * gap for gap in gaps))[0])
    own, sums = hl.clamp(label[r.x, r.y], 0, CLUSTERS - 1), func_of("sums", (x, c), hl.i32(0))
    sums[own, c] += hl.select(c < 3, hl.i32(image[r.x, r.y, hl.min(c, 2)]), 1)
    moved = func_of("moved", (x, c), hl.f32(sums[x, c]) / hl.max(sums[x, 3], 1))
    return Job(moved, (3, CLUSTERS), [(image, (3, *_hd(divisor))), (centres, (3, CLUSTERS))])


def pressure_solve(divisor: int) -> Job:
    """Jacobi's steps for a Poisson equation, each of which loses the border."""
    field, source = hl.ImageParam(FLOAT, 2, "field"), hl.ImageParam(FLOAT, 2, "source")
    level = field
    for n in range(1, SOLVER_STEPS + 1):
        around = level[x, y + 1] + level[x + 2, y + 1] + level[x + 1, y] + level[x + 1, y + 2]
        level = func_of(f"step{n}", (x, y), 0.25 * (around - source[x + n - 1, y + n - 1]))
    side = 4096 // divisor
    padded, inner = ((side + 2 * n,) * 2 for n in (SOLVER_STEPS, SOLVER_STEPS - 1))
    return Job(level, (side, side), [(field, padded), (source, inner)])


def lattice_boltzmann(divisor: int) -> Job:
    """One step of streaming and collision, on a torus."""
    cells = hl.ImageParam(FLOAT, 3, "cells")
    torus = hl.BoundaryConditions.repeat_image(cells)
    came = [torus[x - i, y - j, n] for n, (i, j, _) in enumerate(LATTICE)]
    mass = func_of("mass", (x, y), sum(came))[x, y]
    u, v = (
        func_of(name, (x, y), sum(f * way[d] for f, way in zip(came, LATTICE, strict=True)) / mass)
        for d, name in enumerate("uv")
    )
    calm, settled = 1 - 1.5 * (u[x, y] * u[x, y] + v[x, y] * v[x, y]), []
    for f, (i, j, weight) in zip(came, LATTICE, strict=True):
        along = i * u[x, y] + j * v[x, y]
        settled.append(0.25 * f + hl.f32(0.75 * weight) * mass * (calm + along * (3 + 4.5 * along)))
    shape = len(LATTICE), 2048 // divisor, 2048 // divisor
    after = func_of("after", (x, y, c), hl.mux(c, settled)).bound(c, 0, len(LATTICE))
    return Job(after, shape, [(cells, shape)], is_signed=False)


def acoustic_wave(divisor: int) -> Job:
    """A step in time, with differences of the eighth order in three dimensions."""
    now, before, speed = (hl.ImageParam(FLOAT, 3, name) for name in ("now", "before", "speed"))
    centre = now[x + 4, y + 4, z + 4]
    curvature = hl.f32(-205 / 24) * centre
    for k, weight in enumerate((8 / 5, -1 / 5, 8 / 315, -1 / 560), 1):
        steps = [(s * (d == 0), s * (d == 1), s * (d == 2)) for d in range(3) for s in (-k, k)]
        curvature += hl.f32(weight) * sum(now[x + 4 + i, y + 4 + j, z + 4 + m] for i, j, m in steps)
    after = func_of("after", (x, y, z), 2 * centre - before[x, y, z] + speed[x, y, z] * curvature)
    shape = (320 // divisor,) * 3
    return Job(after, shape, [(now, (shape[0] + 8,) * 3), (before, shape), (speed, shape)])


def cloud_in_cell(divisor: int) -> Job:
    """Each particle's mass goes to the corners of its cell. The rows are x, y, z and mass."""
    particles = hl.ImageParam(FLOAT, 2, "particles")
    r = hl.RDom([(0, 2), (0, 2), (0, 2), (0, particles.width())])
    share, at = particles[r.w, 3], []
    for axis, corner in enumerate((r.x, r.y, r.z)):
        place = particles[r.w, axis] * (GRID_SIDE - 1)
        cell = hl.clamp(hl.i32(place), 0, GRID_SIDE - 2)
        share *= hl.select(corner == 0, 1 - (place - cell), place - cell)
        at.append(cell + corner)
    density = func_of("density", (x, y, z), hl.f32(0))
    density[tuple(at)] += share
    inputs = [(particles, (4, 2_000_000 // divisor))]
    return Job(density, (GRID_SIDE,) * 3, inputs, is_signed=False)


UNSEEN: dict[str, Callable[[int], Job]] = {
    job.__name__: job
    for job in (
        pyramid_detail,
        joint_bilateral,
        nv12_to_tensor,
        closing,
        stereo,
        lucas_kanade,
        oriented_cells,
        k_means_step,
        pressure_solve,
        lattice_boltzmann,
        acoustic_wave,
        cloud_in_cell,
    )
}
