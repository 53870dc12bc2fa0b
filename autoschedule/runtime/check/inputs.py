"""Makes the data of one input, from a file or at random."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from autoschedule.errors import ScheduleError
from autoschedule.ir.expr import Type
from autoschedule.runtime.check.images import read_image
from autoschedule.runtime.run.layout import Array, Layout, dtype_of, to_stored

# Small values keep signed arithmetic from overflowing, which Halide leaves undefined.
_WIDE_INTEGER_RANGE = (0, 1023)


def random_input(
    rng: np.random.Generator, layout: Layout, limits: tuple[float, float] | None
) -> Array:
    if layout.type.is_float:
        low, high = limits or (0, 1)
        return to_stored(low + (high - low) * rng.random(layout.shape, np.float32), layout.type)
    dtype = dtype_of(layout.type)
    if limits is None and layout.type.bits == 1:
        limits = (0, 1)
    elif limits is None and layout.type.bits < 32:
        limits = (np.iinfo(dtype).min, np.iinfo(dtype).max)
    low, high = limits or _WIDE_INTEGER_RANGE
    return np.asarray(rng.integers(int(low), int(high), layout.shape, dtype, endpoint=True))


def is_image(file: str) -> bool:
    return Path(file).suffix.lower() != ".npy"


def read_input(name: str, file: str, element: Type, extents: Sequence[int | None]) -> Array:
    """Returns the data in array order, in the input's type. An image is fitted to `extents`."""
    if is_image(file):
        return read_image(name, file, element, extents)
    try:
        with open(file, "rb") as stream:
            array: Array = np.lib.format.read_array(stream)
    except (OSError, ValueError, EOFError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or no .npy file of numbers"
        raise ScheduleError(
            f"cannot read {file} ({cause}); give --input {name}= another file"
        ) from None
    to_floats = element.is_float and array.dtype.kind in "biuf"
    if not to_floats and not np.can_cast(array.dtype, dtype_of(element)):
        raise ScheduleError(
            f"{file} holds {array.dtype} but {name} takes {dtype_of(element)}; save it as that type"
        )
    return to_stored(array, element)
