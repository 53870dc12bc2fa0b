"""Trains a denoiser in which a small network guides a bilateral filter written in Halide."""

import argparse

import halide as hl
import torch
from torch import nn

import autoschedule


def bilateral_filter() -> hl.Func:
    guide, image = (hl.ImageParam(hl.Float(32), 4, name) for name in ("guide", "image"))
    falloff = hl.Param(hl.Float(32), "falloff")
    g, pixels = map(hl.BoundaryConditions.repeat_edge, (guide, image))
    x, y, c, n = hl.vars("x y c n")
    r, filtered = hl.RDom([(-3, 7), (-3, 7)]), hl.Func("filtered")
    difference = g[x + r.x, y + r.y, c, n] - g[x, y, c, n]
    weight = hl.exp(-difference * difference - falloff * (r.x * r.x + r.y * r.y))
    filtered[x, y, c, n] = hl.sum(weight * pixels[x + r.x, y + r.y, c, n]) / hl.sum(weight)
    for dim, var in enumerate((x, y, c, n)):
        filtered.bound(var, 0, image.dim(dim).extent())
    return filtered


class Denoiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.guide = nn.Sequential(
            nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 1, 3, padding=1)
        )
        self.log_falloff = nn.Parameter(torch.zeros(()))
        self.filter = autoschedule.compile(bilateral_filter())

    def forward(self, noisy: torch.Tensor) -> torch.Tensor:
        return self.filter(guide=self.guide(noisy), image=noisy, falloff=self.log_falloff.exp())


def pictures(count: int, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns patchworks of flat greys, with noise and without."""
    clean = nn.functional.interpolate(torch.rand(count, 1, 5, 5, device=device), (32, 32))
    return clean + 0.1 * torch.randn_like(clean), clean


def psnr(result: torch.Tensor, clean: torch.Tensor) -> float:
    return -10 * nn.functional.mse_loss(result, clean).log10().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    steps, device = parser.parse_args().steps, "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    model = Denoiser().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(steps):
        noisy, clean = pictures(4, device)
        optimizer.zero_grad()
        nn.functional.mse_loss(model(noisy), clean).backward()
        optimizer.step()
    noisy, clean = pictures(8, device)
    print(f"noisy {psnr(noisy, clean):.1f} dB, denoised {psnr(model(noisy), clean):.1f} dB")


if __name__ == "__main__":
    main()
