"""The jobs of halide_unseen.py, written so that `torch.compile` can fuse them."""

from __future__ import annotations

import itertools
import math

import torch
from torch import Tensor
from torch.nn import functional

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


def joint_bilateral(depth: Tensor, guide: Tensor) -> Tensor:
    near, seen = functional.pad(torch.stack([depth, guide]), (GUIDE_RADIUS,) * 4, "replicate")
    (height, width), total, weights = depth.shape, torch.zeros_like(depth), torch.zeros_like(depth)
    for j, i in itertools.product(range(2 * GUIDE_RADIUS + 1), repeat=2):
        distance = (i - GUIDE_RADIUS) ** 2 + (j - GUIDE_RADIUS) ** 2
        weight = torch.exp(-8 * (seen[j : j + height, i : i + width] - guide) ** 2 - distance / 8)
        total, weights = total + weight * near[j : j + height, i : i + width], weights + weight
    return total / weights


def pyramid_detail(image: Tensor) -> Tensor:
    level = image
    for _ in range(4):
        for dim in (2, 1):
            taps = level.unfold(dim, len(BINOMIAL), 2).unbind(-1)
            first, *rest = (w * tap for w, tap in zip(BINOMIAL, taps, strict=True))
            level = sum(rest, first)
    coarse = functional.interpolate(level[None], scale_factor=16)[0]
    return image[:, 22:-23, 22:-23] - coarse


def nv12_to_tensor(luma: Tensor, chroma: Tensor) -> Tensor:
    grey = functional.avg_pool2d(luma[None].float(), 2)[0]
    u, v = chroma[:, 0::2].float() - 128, chroma[:, 1::2].float() - 128
    colour = torch.stack([grey + 1.5 * v, grey - 0.375 * u - 0.75 * v, grey + 1.75 * u])
    return colour.clamp(0, 255) / 128 - 1


def closing(image: Tensor) -> Tensor:
    for _ in range(2):
        image = -functional.max_pool2d(functional.max_pool2d(image[None], (1, 9), 1), (9, 1), 1)[0]
    return image


def _box(planes: Tensor) -> Tensor:
    for dim in (-1, -2):
        first, *rest = planes.unfold(dim, WINDOW, 1).unbind(-1)
        planes = sum(rest, first)
    return planes


def stereo(left: Tensor, right: Tensor) -> Tensor:
    shifted = right.unfold(1, DISPARITIES, 1).permute(2, 0, 1)
    return _box((left.short() - shifted.short()).abs()).argmin(0).int()


def lucas_kanade(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    dx, dy = first[1:-1, 2:] - first[1:-1, :-2], first[2:, 1:-1] - first[:-2, 1:-1]
    dt = second - first[1:-1, 1:-1]
    xx, xy, yy, xt, yt = (_box(term) for term in (dx * dx, dx * dy, dy * dy, dx * dt, dy * dt))
    scale = 1 / (xx * yy - xy * xy + 1)
    return (xy * yt - yy * xt) * scale, (xy * xt - xx * yt) * scale


def oriented_cells(image: Tensor) -> Tensor:
    dx, dy = image[1:-1, 2:] - image[1:-1, :-2], image[2:, 1:-1] - image[:-2, 1:-1]
    place = (torch.atan2(dy, dx) / math.pi + 1) * (ORIENTATIONS - 1) / 2
    bins = torch.arange(ORIENTATIONS, device=image.device)[:, None, None]
    votes = torch.sqrt(dx * dx + dy * dy) * (1 - (place - bins).abs()).clamp(min=0)
    return votes.unflatten(2, (-1, CELL)).unflatten(1, (-1, CELL)).sum((2, 4))


def k_means_step(image: Tensor, centres: Tensor) -> Tensor:
    colours = image.flatten(1).int()
    label = ((colours[:, None] - centres.int()[:, :, None]) ** 2).sum(0).argmin(0)
    members = label == torch.arange(CLUSTERS, device=image.device)[:, None]
    return (colours[:, None] * members).sum(2) / members.sum(1).clamp(min=1)


def pressure_solve(field: Tensor, source: Tensor) -> Tensor:
    for _ in range(SOLVER_STEPS):
        around = field[1:-1, :-2] + field[1:-1, 2:] + field[:-2, 1:-1] + field[2:, 1:-1]
        field, source = 0.25 * (around - source), source[1:-1, 1:-1]
    return field


def lattice_boltzmann(cells: Tensor) -> Tensor:
    came = [cells[n].roll((j, i), (0, 1)) for n, (i, j, _) in enumerate(LATTICE)]
    mass, none = sum(came[1:], came[0]), torch.zeros_like(came[0])
    ways = list(zip(came, LATTICE, strict=True))
    u, v = (sum((f * way[d] for f, way in ways), none) / mass for d in (0, 1))
    calm, settled = 1 - 1.5 * (u * u + v * v), []
    for f, (i, j, weight) in ways:
        along = i * u + j * v
        settled.append(0.25 * f + 0.75 * weight * mass * (calm + along * (3 + 4.5 * along)))
    return torch.stack(settled)


def acoustic_wave(now: Tensor, before: Tensor, speed: Tensor) -> Tensor:
    side, centre = len(before), now[4:-4, 4:-4, 4:-4]
    curvature = -205 / 24 * centre
    for k, weight in enumerate((8 / 5, -1 / 5, 8 / 315, -1 / 560), 1):
        for part in (slice(4 - k, 4 - k + side), slice(4 + k, 4 + k + side)):
            around = now[part, 4:-4, 4:-4] + now[4:-4, part, 4:-4] + now[4:-4, 4:-4, part]
            curvature = curvature + weight * around
    return 2 * centre - before + speed * curvature


def cloud_in_cell(particles: Tensor) -> Tensor:
    place = particles[:3] * (GRID_SIDE - 1)
    cell = place.long().clamp(0, GRID_SIDE - 2)
    axes = torch.arange(3, device=place.device)[:, None, None]
    corners = torch.arange(8, device=place.device) >> axes & 1
    at, part = cell[:, :, None] + corners, (place - cell)[:, :, None]
    shares = torch.where(corners == 0, 1 - part, part)
    index = (at[2] * GRID_SIDE + at[1]) * GRID_SIDE + at[0]
    weights = particles[3, :, None] * shares[0] * shares[1] * shares[2]
    density = particles.new_zeros(GRID_SIDE**3).index_add(0, index.flatten(), weights.flatten())
    return density.reshape((GRID_SIDE,) * 3)
