"""Turns a Case into a Dataset, by running the reference library."""

from __future__ import annotations

import contextlib
import ctypes as c
import functools
import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from autoschedule.errors import ScheduleError
from autoschedule.runtime.build.jobs import Build
from autoschedule.runtime.check.case import Case
from autoschedule.runtime.check.inputs import is_image, random_input, read_input
from autoschedule.runtime.check.sizing import base_name, settle_layouts
from autoschedule.runtime.run import abi
from autoschedule.runtime.run.buffers import describe
from autoschedule.runtime.run.dataset import Dataset, Expected, Recipe, Stored
from autoschedule.runtime.run.halide_runtime import RunError, Runtime, load_runtime
from autoschedule.runtime.run.layout import dtype_of
from autoschedule.runtime.run.library import Argument, Library
from autoschedule.runtime.run.tolerance import tolerance_for


def case_recipe(case: Case, reference: Build, runtime: Path) -> Recipe:
    return functools.partial(_prepare, case, reference, runtime.resolve())


def _prepare(case: Case, reference: Build, runtime_path: Path, folder: Path) -> Dataset:
    if reference.library is None:
        raise ScheduleError(f"Halide cannot compile the pipeline for the CPU: {reference.message}")
    runtime = load_runtime(runtime_path)
    library = Library(runtime, reference.library.resolve())
    _check_names(case, library)
    try:
        inputs, outputs = _buffers(case, library, folder)
        _run(runtime, library, inputs, case, list(outputs.values()))
    except RunError as error:
        raise ScheduleError(
            f"the pipeline fails on the CPU with these arguments: {error}"
        ) from None
    expected = []
    for (name, stored), exact in zip(outputs.items(), itertools.cycle(reference.integer_only)):
        tolerance = tolerance_for(
            stored.elements(),
            stored.layout.type,
            integer_only=exact,
            outlier_share=case.outlier_share,
        )
        expected.append(Expected(name, stored, tolerance))
    return Dataset(folder, inputs, case.params, tuple(expected))


def _check_names(case: Case, library: Library) -> None:
    def known(kind: str, names: Iterable[str], arguments: list[Argument]) -> None:
        choices = [argument.name for argument in arguments]
        if kind == "buffer":
            choices += map(base_name, list(choices))
        for name in set(names) - set(choices):
            listed = ", ".join(dict.fromkeys(choices)) or "none"
            raise ScheduleError(f"the pipeline has no {kind} {name!r}; it has: {listed}")

    known("input", [*case.files, *case.ranges], library.of_kind("input"))
    known("Param", case.params, library.of_kind("scalar"))
    known("buffer", case.sizes, library.of_kind("input") + library.of_kind("output"))
    for scalar in library.of_kind("scalar"):
        value = case.params.get(scalar.name)
        if value is not None and not scalar.type.is_float:
            with np.errstate(invalid="ignore"):
                held = abs(value) < 2**64 and np.array(value).astype(dtype_of(scalar.type)).item()
            if held != value:
                raise ScheduleError(
                    f"Param {scalar.name} cannot be {value}; give a value of type "
                    f"{dtype_of(scalar.type)}"
                )


def _buffers(
    case: Case, library: Library, folder: Path
) -> tuple[dict[str, Stored], dict[str, Stored]]:
    given = {
        argument.name: read_input(
            argument.name, source, argument.type, _extents(case, library, argument)
        )
        for argument in library.of_kind("input")
        if (source := case.files.get(argument.name))
    }
    layouts = settle_layouts(library, case, {name: array.shape for name, array in given.items()})
    rng = np.random.default_rng(case.seed)
    inputs, outputs = {}, {}
    for index, argument in enumerate(library.arguments):
        name, file = argument.name, folder / str(index)
        if argument.kind == "output":
            outputs[name] = Stored.create(layouts[name], file)
        elif argument.kind == "input":
            if name not in given:
                given[name] = random_input(rng, layouts[name], case.ranges.get(name))
            inputs[name] = Stored.create(layouts[name], file, given.pop(name), is_input=True)
    return inputs, outputs


def _extents(case: Case, library: Library, argument: Argument) -> list[int | None]:
    """Returns the extents that random data would have, so that an image can be fitted to them."""
    stated = case.sizes.get(argument.name) or argument.estimates
    extents = [bound[1] if bound else None for bound in stated]
    if is_image(case.files[argument.name]):
        with contextlib.suppress(RunError):  # The pipeline may accept only the data's own sizes.
            bounds = settle_layouts(library, case, {})[argument.name].bounds
            # A pipeline that reads only red, or that clamps the channel, does not want a grey
            # image.
            return [
                n if known or n > 2 else None for known, (_, n) in zip(extents, bounds, strict=True)
            ]
    return extents


def _run(
    runtime: Runtime, library: Library, inputs: dict[str, Stored], case: Case, outputs: list[Stored]
) -> None:
    stored = [*inputs.values(), *outputs]
    blocks = [buffer.block(write_through=True) for buffer in stored]
    views = [describe(buffer.layout, block) for buffer, block in zip(stored, blocks, strict=True)]
    # Funcs that the user put on the GPU by hand run there in the reference too.
    for view in views:
        view.flags = abi.HOST_DIRTY
    library.bind(dict(zip(inputs, views, strict=False)), case.params, views[len(inputs) :])()
    for view in views:
        runtime.call("copy_to_host", c.byref(view))
        runtime.call("device_free", c.byref(view))
