"""Builds, checks and times one side of one job, in a worker process that keeps what it built."""

from __future__ import annotations

import functools
import importlib
import math
import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import autoschedule
from autoschedule.runtime.run.timing import QUICK, sets_to_rotate, time_batches
from benchmarks.pytorch.device_time import Times, device_times
from benchmarks.pytorch.halide_jobs import JOBS, Job
from benchmarks.pytorch.halide_unseen import UNSEEN

OURS, EAGER = "ours", "eager"
COMPILE_MODES = {"compile": "default", "max-autotune": "max-autotune-no-cudagraphs"}
SIDES = (OURS, EAGER, *COMPILE_MODES)

# The largest norm of the error, as a share of the result's. Integers must be equal.
_TOLERANCES = {"torch.float32": 1e-4, "torch.float16": 2e-3, "torch.bfloat16": 1e-2}


class Task(NamedTuple):
    job: str
    side: str
    divisor: int
    target: str  # under any but "cuda", PyTorch runs on the CPU


_built: dict[Task, Callable[..., Any]] = {}


def start(target: str) -> dict[str, str]:
    """Loads PyTorch, and says what it runs on."""
    torch = _torch()
    device = torch.cuda.get_device_name() if target == "cuda" else f"{target} and the CPU"
    return {"device": device, "pytorch": str(torch.__version__)}


def build(task: Task) -> dict[str, Any]:
    """The first call compiles, and its values are compared with eager PyTorch's."""
    torch, job = _torch(), _job(task)
    module = "torch_unseen" if task.job in UNSEEN else "torch_jobs"
    plain = getattr(importlib.import_module(f"benchmarks.pytorch.{module}"), task.job)
    inputs, found, began = _inputs(job, task), {}, time.perf_counter()
    if task.side == OURS:
        with warnings.catch_warnings(record=True, action="always") as seen:
            compiled = autoschedule.compile(job.output, target=task.target, database="0")
            function = functools.partial(_call_ours, compiled, job)
            results = function(*inputs)
        found["explanation"] = compiled.schedule.explain()
        found["warnings"] = "\n".join(str(warning.message) for warning in seen or ())
    else:
        mode = COMPILE_MODES.get(task.side)
        function = torch.compile(plain, mode=mode, fullgraph=True, dynamic=False) if mode else plain
        results = function(*inputs)
    seconds = time.perf_counter() - began
    error, agrees = _compare(results, results if task.side == EAGER else plain(*inputs))
    _built[task] = function
    del inputs, results
    torch.cuda.empty_cache()  # the other workers share this GPU
    return {"status": "ok" if agrees else "wrong", "error": error, "build_s": seconds, **found}


def measure(task: Task) -> dict[str, Any]:
    """Each call finds its inputs and outputs out of the cache, as far as 32 sets of them allow."""
    torch, function = _torch(), _built.pop(task)
    first = _inputs(_job(task), task)
    count = sets_to_rotate(sum(each.nbytes for each in (*first, *_as_tuple(function(*first)))))
    sets = [first, *([each.clone() for each in first] for _ in range(count - 1))]
    results: list[Any] = [None] * count

    def call(index: int) -> None:
        results[index] = function(*sets[index])

    calls = [functools.partial(call, index) for index in range(count)]
    if task.target == "cuda":
        times = device_times(calls, torch.cuda)
    else:
        times = Times(time_batches(calls, lambda: None, QUICK), includes_host=True)
    sets.clear()
    results.clear()
    torch.cuda.empty_cache()
    batches = [1e6 * seconds for seconds in times.batches]
    us = statistics.median(batches)
    return {"us": us, "batches_us": batches, "includes_host": times.includes_host}


def _job(task: Task) -> Job:
    return (JOBS | UNSEEN)[task.job](task.divisor)


@functools.cache
def _torch() -> Any:
    torch = importlib.import_module("torch")
    torch.set_grad_enabled(False)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    return torch


def _inputs(job: Job, task: Task) -> list[Any]:
    torch, inputs = _torch(), []
    device = "cuda" if task.target == "cuda" else "cpu"
    torch.manual_seed(0)
    for image, shape in job.inputs:
        if image.type().is_uint():
            inputs.append(torch.randint(256, shape, dtype=torch.uint8, device=device))
        else:
            name = f"{'bfloat' if image.type().is_bfloat() else 'float'}{image.type().bits()}"
            draw = torch.randn if job.is_signed else torch.rand
            inputs.append(draw(shape, device=device).to(getattr(torch, name)))
    return inputs


def _call_ours(compiled: Callable[..., Any], job: Job, *inputs: Any) -> Any:
    arrays = inputs if inputs[0].is_cuda else [each.numpy() for each in inputs]
    names = (image.name() for image, _ in job.inputs)
    return compiled(**dict(zip(names, arrays, strict=True)), shape=job.shape)


def _as_tuple(results: Any) -> Sequence[Any]:
    return results if isinstance(results, tuple) else (results,)


def _compare(results: Any, expected: Any) -> tuple[float | None, bool]:
    """The largest relative error, if it is a number, and whether every result is within its own."""
    errors, agrees = [], True
    for result, wanted in zip(_as_tuple(results), _as_tuple(expected), strict=True):
        if tuple(result.shape) != tuple(wanted.shape):
            return None, False
        difference = _torch().as_tensor(result).double() - wanted.double()
        errors.append(float(difference.norm()) / max(float(wanted.double().norm()), 1e-30))
        agrees &= errors[-1] <= _TOLERANCES.get(str(wanted.dtype), 0)
    return (max(errors) if all(map(math.isfinite, errors)) else None), agrees
