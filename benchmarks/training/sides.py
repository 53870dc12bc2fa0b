"""Builds, checks and measures one side of one job, in a worker process that keeps what it built."""

from __future__ import annotations

import functools
import importlib
import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import autoschedule
from autoschedule.runtime.run.timing import QUICK, time_batches
from benchmarks.pytorch.device_time import device_times
from benchmarks.training.halide_jobs import JOBS, Job

OURS, EAGER, COMPILE = SIDES = ("ours", "eager", "compile")
# This is the largest norm of the error, as a share of the result's. A sample that rounds into the
# next cell has quite another gradient, and one in ten thousand of a warp's does.
_TOLERANCE = 0.03


class Task(NamedTuple):
    job: str
    side: str
    divisor: int
    target: str  # Under any but "cuda", the tensors are on the CPU.

    @property
    def device(self) -> str:
        return "cuda" if self.target == "cuda" else "cpu"


_built: dict[Task, Callable[..., Any]] = {}


def build(task: Task) -> dict[str, Any]:
    """Makes the first step, which compiles, and compares its values with eager PyTorch's."""
    torch, job = _torch(), JOBS[task.job](task.divisor)
    plain, inputs = torch_layer(task.job, task.device), inputs_of(job, task.device)
    layer, found, began = plain, {}, time.perf_counter()
    if task.side == OURS:
        compiled = autoschedule.compile(job.output, target=task.target, database="0")
        layer = by_position(compiled, job)
    elif task.side == COMPILE:
        layer = torch.compile(plain, fullgraph=True, dynamic=False)
    seed = torch.randn_like(plain(*inputs))
    with warnings.catch_warnings(action="ignore"):
        results = step(layer, inputs, seed)
    seconds = time.perf_counter() - began
    if task.side == OURS:
        found = {"forward": compiled.schedule.explain()}
        found["backward"] = compiled.backward_schedule.explain()
    pairs = zip(results, step(plain, inputs, seed), strict=True)
    errors = [((a - b).norm() / b.norm()).item() for a, b in pairs]
    _built[task] = layer
    del inputs, results, pairs, seed
    torch.cuda.empty_cache()  # The other workers share this GPU.
    status = "ok" if all(error <= _TOLERANCE for error in errors) else "wrong"
    return {"status": status, "errors": list(map(repr, errors)), "build_s": seconds, **found}


def measure(task: Task) -> dict[str, Any]:
    """Times a step, and finds the most memory that it holds beyond its inputs."""
    torch, layer = _torch(), _built.pop(task)
    inputs = inputs_of(JOBS[task.job](task.divisor), task.device)
    call = functools.partial(step, layer, inputs, torch.randn_like(layer(*inputs)))
    if task.device != "cuda":
        return {"us": 1e6 * statistics.median(time_batches([call], lambda: None, QUICK))}
    times = device_times([call], torch.cuda)
    wall = time_batches([call], torch.cuda.synchronize, QUICK)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return {
        "us": 1e6 * statistics.median(times.batches),
        "includes_host": times.includes_host,
        "wall_us": 1e6 * statistics.median(wall),
        "peak_mb": (torch.cuda.max_memory_allocated() - before) / 1e6,
        "device": torch.cuda.get_device_name(),
        "pytorch": str(torch.__version__),
    }


def step(layer: Callable[..., Any], inputs: Sequence[Any], seed: Any) -> list[Any]:
    """Returns the output, and then the gradient of each input that is learned."""
    output, learned = layer(*inputs), [each for each in inputs if each.requires_grad]
    return [output.detach(), *_torch().autograd.grad(output, learned, seed)]


def torch_layer(name: str, device: str) -> Any:
    return getattr(importlib.import_module("benchmarks.training.torch_jobs"), name)(device)


def by_position(function: Callable[..., Any], job: Job) -> Callable[..., Any]:
    names = [each.name for each in job.inputs]
    return lambda *inputs: function(**dict(zip(names, inputs, strict=True)))


def inputs_of(job: Job, device: str) -> list[Any]:
    torch = _torch()
    torch.manual_seed(0)
    return [
        torch.empty(i.shape, device=device).uniform_(i.low, i.high).requires_grad_(i.is_learned)
        for i in job.inputs
    ]


@functools.cache
def _torch() -> Any:
    torch = importlib.import_module("torch")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    return torch
