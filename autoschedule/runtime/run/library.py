"""Calls an ahead-of-time pipeline through ctypes."""

from __future__ import annotations

import ctypes as c
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from autoschedule.ir.expr import Type
from autoschedule.runtime.run import abi
from autoschedule.runtime.run.buffers import axes_of, describe
from autoschedule.runtime.run.halide_runtime import RunError, Runtime
from autoschedule.runtime.run.layout import Layout, dtype_of, to_numbers, to_stored


@dataclass(frozen=True)
class Argument:
    name: str
    kind: str  # This is one of abi.ARGUMENT_KINDS.
    type: Type
    # A buffer has a min and an extent for each dimension.
    estimates: tuple[tuple[int, int] | None, ...]
    value: float | None  # This is a scalar's estimate, or else its default.


class Library:
    """Wraps one pipeline.

    Inputs go by name, and outputs by position, since Halide renames Funcs.
    """

    def __init__(self, runtime: Runtime, path: Path | None, entry: str = abi.ENTRY) -> None:
        code = c.CDLL(str(path)) if path else runtime.code
        self._runtime = runtime
        self._entry = getattr(code, f"{entry}_argv")
        getter = getattr(code, f"{entry}_metadata")
        getter.restype = c.POINTER(abi.MetadataT)
        metadata = getter().contents
        self.arguments = tuple(map(_argument, metadata.arguments[: metadata.count]))
        self._answers_queries = b"no_bounds_query" not in metadata.target.split(b"-")

    def of_kind(self, kind: str) -> list[Argument]:
        return [argument for argument in self.arguments if argument.kind == kind]

    def bind(
        self,
        inputs: Mapping[str, abi.BufferT],
        params: Mapping[str, float],
        outputs: Sequence[abi.BufferT],
    ) -> Callable[[], None]:
        """Returns a call with its arguments already packed, so that it adds little to a timing."""
        if len(outputs) != len(self.of_kind("output")):
            raise RunError(f"{len(outputs)} outputs given, for {len(self.of_kind('output'))}")
        values: list[Any] = []
        for argument in self.arguments[: len(self.arguments) - len(outputs)]:
            if argument.kind == "input" and argument.name in inputs:
                values.append(inputs[argument.name])
            elif (value := params.get(argument.name, argument.value)) is not None:
                scalar = to_stored(np.array([value]), argument.type)
                values.append(c.create_string_buffer(scalar.tobytes(), 8))
            else:
                flag = "--param" if argument.kind == "scalar" else "--input"
                raise RunError(f"{argument.name} has no value; give {flag} {argument.name}=...")
        values += outputs
        argv = (c.c_void_p * len(values))(*map(c.addressof, values))
        entry, error = self._entry, self._runtime.error

        def call(_kept_alive: object = values) -> None:
            if status := entry(argv):
                raise error(status)

        return call

    def query(
        self,
        layouts: Mapping[str, Layout],
        params: Mapping[str, float],
        settled: Container[str] = (),
    ) -> dict[str, Layout]:
        """Runs a bounds query from the proposed layouts, on every buffer that is not `settled`."""
        unread = np.zeros(1)  # A query returns before it checks or touches any memory.
        buffers = {
            name: describe(layout, unread if name in settled else None)
            for name, layout in layouts.items()
        }
        self.bind(buffers, params, [buffers[output.name] for output in self.of_kind("output")])()
        return {name: Layout(layouts[name].type, axes_of(buffers[name])) for name in buffers}

    def load_kernels(self) -> None:
        """Has the driver compile the kernels, by a bounds query that runs none of them."""
        if not self._answers_queries:  # It would run on the query's null buffers.
            return
        layouts = {
            argument.name: Layout.dense(argument.type, ((0, 1),) * len(argument.estimates))
            for argument in self.arguments
            if argument.kind != "scalar"
        }
        # Made-up arguments may be refused, but only after the kernels are loaded. A failure
        # to load them comes back at the first real call.
        try:
            self.query(layouts, {scalar.name: 1 for scalar in self.of_kind("scalar")})
        except RunError:
            return


def _argument(raw: abi.ArgumentT) -> Argument:
    element = Type(cast(Any, abi.TYPE_CODES[raw.type.code]), raw.type.bits)
    estimates = []
    for dim in range(raw.dimensions):
        pair = raw.buffer_estimates[2 * dim : 2 * dim + 2] if raw.buffer_estimates else []
        estimates.append((pair[0][0], pair[1][0]) if pair and all(pair) else None)
    value = 0 if element.code == "handle" else None
    if address := raw.scalar_estimate or raw.scalar_default:
        stored = np.frombuffer(c.string_at(address, element.bytes), dtype_of(element))
        value = to_numbers(stored, element).item()
    kind = abi.ARGUMENT_KINDS[raw.kind]
    return Argument(raw.name.decode(), kind, element, tuple(estimates), value)
