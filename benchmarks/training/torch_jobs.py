"""Defines each job as a good PyTorch user would, with the library's own operators where they apply.

Each function takes the device, makes its constants once, and returns the layer.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from benchmarks.training import constants as k

Layer = Callable[..., Any]


def ssim(device: str) -> Layer:
    taps = torch.tensor(k.GAUSSIAN, device=device)
    down, across = (taps.view(shape).repeat(3, 1, 1, 1) for shape in ((-1, 1), (1, -1)))

    def mean(values: Any) -> Any:
        return functional.conv2d(functional.conv2d(values, down, groups=3), across, groups=3)

    def layer(a: Any, b: Any) -> Any:
        ma, mb = mean(a), mean(b)
        light = (2 * ma * mb + k.SSIM_C1) / (ma * ma + mb * mb + k.SSIM_C1)
        spread = mean(a * a + b * b) - ma * ma - mb * mb + k.SSIM_C2
        return 1 - (light * (2 * (mean(a * b) - ma * mb) + k.SSIM_C2) / spread).mean()

    return layer


def guided_filter(device: str) -> Layer:
    r, side = k.RADIUS, 2 * k.RADIUS + 1

    def mean(values: Any) -> Any:
        return functional.avg_pool2d(functional.avg_pool2d(values, (side, 1), 1), (1, side), 1)

    def layer(guide: Any, source: Any) -> Any:
        i, p = (functional.pad(each, (2 * r,) * 4, "replicate") for each in (guide, source))
        mi, mp = mean(i), mean(p)
        a = (mean(i * p) - mi * mp) / (mean(i * i) - mi * mi + k.GUIDED_EPSILON)
        return mean(a) * guide + mean(mp - a * mi)

    return layer


def _centres(like: Any) -> tuple[Any, Any]:
    """Returns the x and the y of each pixel as grid_sample counts them, ready to broadcast."""
    height, width = like.shape[-2:]
    x, y = ((2 * torch.arange(n, device=like.device).to(like) + 1) / n - 1 for n in (width, height))
    return x, y[:, None]


def _sampled(source: Any, *places: Any) -> Any:
    grid = torch.stack(torch.broadcast_tensors(*places), -1)
    return functional.grid_sample(source, grid, padding_mode="border", align_corners=False)


def bilateral_slice(device: str) -> Layer:
    def layer(grid: Any, guide: Any, image: Any) -> Any:
        matrix = _sampled(grid, *_centres(guide), 2 * guide - 1).squeeze(2).unflatten(1, (3, 4))
        return (matrix[:, :, :3] * image[:, None]).sum(2) + matrix[:, :, 3]

    return layer


def flow_warp(device: str) -> Layer:
    def layer(image: Any, flow: Any) -> Any:
        (x, y), (height, width) = _centres(image), image.shape[-2:]
        return _sampled(image, x + flow[:, 0] * (2 / width), y + flow[:, 1] * (2 / height))

    return layer


def total_variation(device: str) -> Layer:
    def layer(noisy: Any, weight: Any) -> Any:
        start = u = functional.pad(noisy, (k.TV_STEPS,) * 4, "replicate")
        for _ in range(k.TV_STEPS):
            dx, dy = u[..., :-1, 1:] - u[..., :-1, :-1], u[..., 1:, :-1] - u[..., :-1, :-1]
            scale = torch.rsqrt(dx * dx + dy * dy + k.TV_EPSILON)
            px, py = dx * scale, dy * scale
            divergence = px[..., 1:, 1:] - px[..., 1:, :-1] + py[..., 1:, 1:] - py[..., :-1, 1:]
            u, start = u[..., 1:-1, 1:-1], start[..., 1:-1, 1:-1]
            u = u - k.TV_RATE * (u - start - weight * divergence)
        return u

    return layer


def demosaic(device: str) -> Layer:
    filters = torch.zeros(12, 1, 6, 6)
    for colour, quad in enumerate(k.DEMOSAIC):
        for site, taps in enumerate(quad):
            for (x, y), weight in taps.items():
                filters[4 * colour + site, 0, 2 + site // 2 + y, 2 + site % 2 + x] = weight
    filters = filters.to(device)

    def layer(raw: Any) -> Any:
        quads = functional.conv2d(functional.pad(raw, (2,) * 4, "replicate"), filters, stride=2)
        return functional.pixel_shuffle(quads, 2)

    return layer
