"""The same jobs in CuPy and PyTorch, where a call or two does them."""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from autoschedule.runtime.run.dataset import Dataset
from autoschedule.runtime.run.timing import Effort, Measurement, sets_to_rotate, time_batches
from autoschedule.runtime.run.tolerance import mismatch
from benchmarks.compare import columns


def _blur(_: Any, image: Any) -> Any:
    rows = (image[:, :-2] + image[:, 1:-1] + image[:, 2:]) / 3
    return (rows[:-2] + rows[1:-1] + rows[2:]) / 3


def _softmax(cupy: Any, logits: Any) -> Any:
    exponential = cupy.exp(logits - logits.max(axis=1, keepdims=True))
    return exponential / exponential.sum(axis=1, keepdims=True)


def _matmul(_: Any, a: Any, b: Any) -> Any:
    return a @ b


# By pipeline. Each takes the library's module, then the pipeline's inputs.
_CUPY: dict[str, Callable[..., Any]] = {
    "blur": _blur,
    "transpose": lambda cupy, matrix: cupy.ascontiguousarray(matrix.T),
    "matmul": _matmul,
    "matmul_dynamic": _matmul,
    "small_matmuls": _matmul,
    "softmax": _softmax,
    "dot": lambda cupy, a, b: cupy.dot(a, b),
}
_PYTORCH: dict[str, Callable[..., Any]] = {"softmax": lambda torch, x: torch.softmax(x, dim=1)}
JOBS = {columns.CUPY: _CUPY, columns.PYTORCH: _PYTORCH}
_MODULES = {columns.CUPY: "cupy", columns.PYTORCH: "torch"}


def import_library(column: str) -> None:
    # TF32 rounds float32 operands to ten bits, which is another job.
    os.environ.update(CUPY_TF32="0", NVIDIA_TF32_OVERRIDE="0")
    importlib.import_module(_MODULES[column])


def measure(column: str, name: str, dataset: Dataset, effort: Effort) -> Measurement:
    import_library(column)
    module = importlib.import_module(_MODULES[column])
    if column == columns.CUPY:
        upload, download, wait = module.asarray, module.asnumpy, module.cuda.Device().synchronize
    else:
        upload, download, wait = _to_torch, _from_torch, module.cuda.synchronize
    inputs = [np.array(stored.elements()) for stored in dataset.inputs.values()]
    sets = [list(map(upload, inputs)) for _ in range(sets_to_rotate(dataset.data_bytes))]
    results: list[Any] = [None] * len(sets)  # kept, so that the outputs rotate too

    def call(index: int) -> None:
        results[index] = JOBS[column][name](module, *sets[index])

    calls = [functools.partial(call, index) for index in range(len(sets))]
    for each in calls * 2:  # fills the library's memory pool
        each()
    (output,) = dataset.outputs
    layout = output.stored.layout
    got = layout.block(download(results[0]))
    fault = mismatch(got, output.stored.block(), layout, output.tolerance)
    return Measurement("wrong" if fault else "ok", fault or "", time_batches(calls, wait, effort))


def _to_torch(array: Any) -> Any:
    return importlib.import_module("torch").from_numpy(array).cuda()


def _from_torch(tensor: Any) -> Any:
    return tensor.cpu().numpy()
