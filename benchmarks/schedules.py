"""The golden headers in schedules/. `python -m benchmarks.schedules` writes them again."""

from __future__ import annotations

from pathlib import Path

import autoschedule
from autoschedule.files import write_atomically
from pipelines import SUITE

FOLDER = Path(__file__).parent.parent / "schedules"
DEVICES = {"cuda": "h100", "metal": "apple-m1"}
# These are a stencil, a contraction, a reduction along rows, and a histogram with a scan.
GOLDEN = ("blur", "matmul", "softmax", "equalize")


def path_of(name: str, target: str) -> Path:
    return FOLDER / target / f"{name}.schedule.h"


def header_of(name: str, target: str) -> str:
    outputs = SUITE[name].build()
    found = autoschedule.schedule(outputs, target=target, device=DEVICES[target], apply=False)
    return str(found.header(name))


if __name__ == "__main__":
    for target in DEVICES:
        (FOLDER / target).mkdir(parents=True, exist_ok=True)
        for name in GOLDEN:
            write_atomically(path_of(name, target), header_of(name, target))
