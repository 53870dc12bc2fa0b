"""Chooses which of the installed GPUs is described, run on and metered."""

from __future__ import annotations

import os
from collections.abc import Sequence

from autoschedule.devices.drivers import Gpu, cuda_gpus
from autoschedule.errors import ScheduleError

VARIABLE = "HL_GPU_DEVICE"


def cuda_ordinal() -> int:
    """Returns the ordinal of the chosen CUDA GPU, or else 0, which the driver will refuse."""
    gpus = cuda_gpus()
    return chosen_cuda_gpu(gpus).ordinal if gpus else 0


def chosen_cuda_gpu(gpus: Sequence[Gpu]) -> Gpu:
    """Returns the first GPU of the model that Halide would take, as CuPy and PyTorch do."""
    if named := _named(gpus, "CUDA"):
        return named
    largest = _largest(gpus)
    model = largest.name, largest.multiprocessors
    return next(gpu for gpu in gpus if (gpu.name, gpu.multiprocessors) == model)


def chosen_opencl_gpu(gpus: Sequence[Gpu]) -> Gpu:
    """Returns the OpenCL device that Halide's runtime takes."""
    return _named(gpus, "OpenCL") or _largest(gpus)


def named_ordinal() -> int | None:
    """Reads HL_GPU_DEVICE as Halide does: an empty value is 0, and -1 names no GPU."""
    text = os.environ.get(VARIABLE, "-1")
    try:
        ordinal = int(text.strip() or 0)
    except ValueError:
        raise ScheduleError(f"{VARIABLE} is {text!r}: give one GPU's number, or unset it") from None
    return None if ordinal == -1 else ordinal


def _named(gpus: Sequence[Gpu], api: str) -> Gpu | None:
    if (ordinal := named_ordinal()) is None:
        return None
    if not 0 <= ordinal < len(gpus):
        visible = ", ".join(f"{gpu.ordinal} ({gpu.name})" for gpu in gpus)
        raise ScheduleError(
            f"{VARIABLE} is {ordinal}, and the visible {api} devices are {visible}: "
            "give one of those numbers, or unset it"
        )
    return gpus[ordinal]


def _largest(gpus: Sequence[Gpu]) -> Gpu:
    """Returns the last GPU with the most multiprocessors, which Halide's runtime takes."""
    return max(reversed(gpus), key=lambda gpu: gpu.multiprocessors)
