"""Keeps one run's arguments and expected outputs in files that several processes can map."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from autoschedule.errors import ScheduleError
from autoschedule.runtime.run.layout import Array, Layout, type_of
from autoschedule.runtime.run.tolerance import Tolerance, tolerance_for


@dataclass(frozen=True)
class Stored:
    layout: Layout
    file: Path

    @classmethod
    def create(
        cls, layout: Layout, file: Path, values: Array | None = None, *, is_input: bool = False
    ) -> Stored:
        try:
            file.write_bytes(layout.block(values, is_input=is_input).data)
        except OSError as error:
            raise ScheduleError(
                f"cannot write the data to {file.parent} ({error.strerror}); make room, or set "
                "TMPDIR to another folder"
            ) from None
        return cls(layout, file)

    def block(self, *, write_through: bool = False) -> Array:
        return np.memmap(self.file, np.uint8, "r+" if write_through else "c")

    def elements(self) -> Array:
        return self.layout.elements(self.block())


@dataclass(frozen=True)
class Expected:
    name: str
    stored: Stored
    tolerance: Tolerance


@dataclass(frozen=True)
class Dataset:
    folder: Path
    inputs: Mapping[str, Stored]
    params: Mapping[str, float]
    outputs: tuple[Expected, ...]  # These are in the pipeline's order.

    @property
    def layouts(self) -> list[Layout]:
        buffers = (*self.inputs.values(), *(output.stored for output in self.outputs))
        return [buffer.layout for buffer in buffers]

    @property
    def data_bytes(self) -> int:
        """Returns the bytes that any schedule must move, which is each input and output once."""
        return sum(layout.data_bytes for layout in self.layouts)

    @property
    def size(self) -> str:
        """Returns the outputs' extents as text for a reader."""
        shapes = (reversed(output.stored.layout.shape) for output in self.outputs)
        return ", ".join(dict.fromkeys("x".join(map(str, shape)) or "scalar" for shape in shapes))


# A Recipe fills an empty folder. It is pickled for a worker, so it must be a module's function or a
# partial of one.
Recipe: TypeAlias = Callable[[Path], Dataset]


def from_arrays(
    folder: Path,
    arguments: Mapping[str, Any],
    outputs: Mapping[str, Array],
    *,
    integer_only: bool = False,
    outlier_share: float = 0,
) -> Dataset:
    """Makes a dataset of dense buffers that start at 0, from results that are already known."""

    def store(file: str, array: Array, *, is_input: bool = False) -> Stored:
        bounds = tuple((0, extent) for extent in reversed(array.shape))
        layout = Layout.dense(type_of(array.dtype), bounds)
        return Stored.create(layout, folder / file, array, is_input=is_input)

    inputs, params = {}, {}
    for index, (name, value) in enumerate(arguments.items()):
        if isinstance(value, np.ndarray):
            inputs[name] = store(f"input{index}", value, is_input=True)
        else:
            params[name] = value
    expected = []
    for index, (name, array) in enumerate(outputs.items()):
        tolerance = tolerance_for(
            array, type_of(array.dtype), integer_only=integer_only, outlier_share=outlier_share
        )
        expected.append(Expected(name, store(f"output{index}", array), tolerance))
    return Dataset(folder, inputs, params, tuple(expected))
