"""The jobs of calls.py, as a user of CuPy or PyTorch would write them."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import halide as hl

import autoschedule
from pipelines import SUITE, unsharp


def scale() -> hl.Func:
    """So little work that a call's time is the host's."""
    values, gain = hl.ImageParam(hl.Float(32), 1, "values"), hl.Param(hl.Float(32), "gain")
    x, scaled = hl.Var("x"), hl.Func("scaled")
    scaled[x] = gain * values[x]
    return scaled.bound(x, 0, values.width())


def seconds_to_compile(name: str) -> float:
    compile, outputs = autoschedule.compile, SUITE[name].build()
    start = time.perf_counter()
    compile(outputs)
    return time.perf_counter() - start


def _gray(image: Any) -> Any:
    return 0.299 * image[0] + 0.587 * image[1] + 0.114 * image[2]


def _unsharp(library: Any, image: Any) -> Any:
    gray, (_, height, width) = _gray(image), image.shape
    if library.__name__ == "torch":
        edged = library.nn.functional.pad(gray[None], (3, 3, 3, 3), "replicate")[0]
    else:
        edged = library.pad(gray, 3, "edge")
    down = _sum([tap * edged[3 + i : 3 + i + height] for i, tap in unsharp.TAPS.items()])
    blurred = _sum([tap * down[:, 3 + i : 3 + i + width] for i, tap in unsharp.TAPS.items()])
    return (2 * gray - blurred) / gray * image


def _sum(terms: list[Any]) -> Any:
    return sum(terms[1:], terms[0])


def _harris(_: Any, image: Any) -> Any:
    def window_sum(a: Any) -> Any:
        rows = a[:-2] + a[1:-1] + a[2:]
        return rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]

    gray = _gray(image)
    across, down = gray[:, 2:] - gray[:, :-2], gray[2:] - gray[:-2]
    dx = (across[:-2] + 2 * across[1:-1] + across[2:]) / 8
    dy = (down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]) / 8
    xx, yy, xy = window_sum(dx * dx), window_sum(dy * dy), window_sum(dx * dy)
    trace = xx + yy
    return xx * yy - xy * xy - 0.04 * trace * trace


def _softmax(library: Any, logits: Any) -> Any:
    if library.__name__ == "torch":
        return library.softmax(logits, dim=1)
    exponential = library.exp(logits - logits.max(axis=1, keepdims=True))
    return exponential / exponential.sum(axis=1, keepdims=True)


# By pipeline. Each takes the library's module and the pipeline's input.
JOBS: dict[str, Callable[[Any, Any], Any]] = {
    "unsharp": _unsharp,
    "harris": _harris,
    "softmax": _softmax,
}
