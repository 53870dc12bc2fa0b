"""Defines `compile`, and the function on arrays that it returns."""

from __future__ import annotations

import numbers
import os
import threading
import weakref
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import halide as hl

from autoschedule.api import Outputs, Schedule, record_of
from autoschedule.arrays.binding import Binding
from autoschedule.arrays.build import Built
from autoschedule.arrays.compiler import Compiler
from autoschedule.arrays.entry import Entry, entry_for
from autoschedule.arrays.geometry import Geometry
from autoschedule.arrays.libraries import ArrayLibrary, Form, sole_library
from autoschedule.arrays.mixture import Mixture
from autoschedule.arrays.signature import Shape
from autoschedule.arrays.variants import Variant, Variants
from autoschedule.codegen.verifier import directives
from autoschedule.devices.installed import cuda_ordinal
from autoschedule.errors import ScheduleError
from autoschedule.frontend.read import as_pipeline

_VECTOR_BYTES = 16
_MOST_BINDINGS = 1024


def compile(
    outputs: Outputs,
    *,
    target: str | hl.Target | None = None,
    device: str | os.PathLike[str] | None = None,
    estimates: Mapping[Any, Any] | None = None,
    single_level: bool = False,
    deterministic: bool = False,
    database: str | os.PathLike[str] | None = None,
) -> Function:
    """Schedule and compile a pipeline into a function on NumPy, CuPy and PyTorch arrays.

    The options are those of `schedule`. By default the target is the best back end installed, and
    on CUDA the device is the installed GPU. The Funcs are left as they are, and the result is
    cached on disk. Where estimates are missing, the first call supplies them and compiles, and
    one later call may compile again if its sizes are far from those.
    """
    options = {"single_level": single_level, "deterministic": deterministic, "database": database}
    return Function(Compiler(as_pipeline(outputs), target, device, estimates, options))


class Function:
    """f(inputs..., params..., out=None, shape=None) gives an array, or a tuple of them.

    Arguments go by name, or in order: the ImageParams by name, then the Params by name. An output's
    shape comes from `out`, `shape` or its bounds. Array axes are the reverse of Halide's.
    """

    def __init__(self, compiler: Compiler) -> None:
        self._compiler, self._signature = compiler, compiler.signature
        self._geometry = Geometry(compiler.graph, self._signature)
        self._alignment = max(_VECTOR_BYTES, self._geometry.host_alignment)
        self._inputs = len(self._signature.inputs)
        self._arguments = self._inputs + len(self._signature.scalars)
        self._variants = Variants(compiler)
        scalars = enumerate(self._signature.scalars)
        self._lengths = [n for n, slot in scalars if slot.owner in compiler.length_params]
        self._bindings: dict[Hashable, Binding] = {}
        # The keys include the GPU's ordinal.
        self._loaded: dict[tuple[Variant, int], tuple[Built, Entry]] = {}
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        names = ", ".join(slot.name for slot in self._signature.outputs)
        return f"<compiled {self._signature} -> {names}, on {self._compiler.api}>"

    @property
    def schedule(self) -> Schedule:
        """Returns the schedule that it runs, or the later one if it has compiled twice."""
        if (latest := self._variants.latest) is None:
            raise ScheduleError("the pipeline has no estimates, so no schedule yet; call it first")
        return latest.built.schedule

    def __call__(self, /, *args: Any, out: Any = None, shape: Any = None, **named: Any) -> Any:
        signature = self._signature
        if named or len(args) != self._arguments:
            args = signature.in_order(args, named)
        given = () if out is None else signature.given_outputs(out)
        arrays, scalars = [*args[: self._inputs], *given], args[self._inputs :]
        library, mixture = sole_library(tuple(map(type, arrays))), None
        if library is None:
            names = [slot.name for slot in signature.buffers[: len(arrays)]]
            mixture = Mixture(arrays, names, self._inputs)
            library, arrays = mixture.library, mixture.arrays
        addresses = list(map(library.address, arrays))
        offsets = list(map(self._alignment.__rmod__, addresses))
        # The key holds all that the checks and layouts depend on, so a repeated call skips them.
        key = (library, shape, *map(library.key, arrays), *offsets, *map(type, scalars))
        if sizing := self._geometry.sizing:
            key += tuple(map(scalars.__getitem__, sizing))
        if self._lengths:
            key += tuple([_magnitude(scalars[n]) for n in self._lengths])
        try:
            binding = self._bindings[key]
        except (KeyError, TypeError):  # A shape that is a list raises the TypeError.
            binding = None
        if binding is None:
            signature.check_scalars(scalars)
            shapes = signature.shapes(shape)
            key = (library, shape if _is_hashable(shape) else shapes, *key[2:])
            binding = self._bindings.get(key) or self._bind(key, arrays, offsets, shapes, scalars)
        results = binding.run(arrays, addresses, scalars) or given
        if mixture:
            mixture.finish()
        return results[0] if len(results) == 1 else tuple(results)

    def _bind(
        self,
        key: tuple[Any, ...],
        arrays: Sequence[Any],
        offsets: Sequence[int],
        shapes: Sequence[Shape | None],
        scalars: Sequence[Any],
    ) -> Binding:
        library: ArrayLibrary = key[0]
        forms = list(map(library.form, arrays))
        placements = self._geometry.place(forms, shapes, scalars)
        device = self._device_of(library, forms)
        estimates: Mapping[str, Any] = {}
        if self._variants.are_sized_by_calls:
            estimates = self._compiler.estimates_from([p.dense for p in placements], scalars)
        with self._lock:
            built, entry = self._load(self._variants.for_call(estimates), device)
        needed = _VECTOR_BYTES if self._loads_vectors(built) else 1
        for n, offset in enumerate(offsets):
            dense, own = placements[n]
            if library.is_on_device:
                is_usable = offset % max(needed, dense.type.bytes) == 0
            else:  # Halide would upload an array that is not dense row by row.
                is_usable = own == dense and offset % self._geometry.host_alignment == 0
            if not is_usable:
                placements[n] = placements[n]._replace(own=None)
        binding = Binding(
            self._signature,
            entry,
            library,
            device,
            forms,
            placements,
            self._alignment,
            self._geometry.overwritable,
        )
        if len(self._bindings) >= _MOST_BINDINGS:
            self._bindings.clear()
        self._bindings[key] = binding
        return binding

    def _device_of(self, library: ArrayLibrary, forms: Sequence[Form]) -> int:
        names = [slot.name for slot in self._signature.buffers]
        if library.is_on_device and self._compiler.api != "cuda":
            raise TypeError(
                f"{names[0]} is on a CUDA GPU, and the pipeline is for {self._compiler.api}; "
                'give NumPy arrays, or compile with target="cuda"'
            )
        for name, form in zip(names, forms, strict=False):
            if form.device != forms[0].device:
                raise ValueError(
                    f"{name} is on GPU {form.device} and {names[0]} on GPU {forms[0].device}; "
                    "move them to one"
                )
        if library.is_on_device:
            return forms[0].device
        return cuda_ordinal() if self._compiler.api == "cuda" else 0

    def _load(self, variant: Variant, device: int) -> tuple[Built, Entry]:
        if (variant, device) not in self._loaded:
            other = self._compiler.for_other_model(device)
            built = other.library(variant.estimates) if other else variant.built
            entry = entry_for(built.library, self._compiler.api, device)
            weakref.finalize(self, entry.release_spare_memory).atexit = False
            self._loaded[variant, device] = built, entry
        return self._loaded[variant, device]

    def _loads_vectors(self, built: Built) -> bool:
        """Returns whether the fast path needs each buffer to start at a multiple of 16 bytes."""
        verbs = {directive.verb for directive in directives(record_of(built.schedule).script)}
        by_hand = any(func.scheduled == "hand" for func in self._compiler.graph.funcs)
        return by_hand or "vectorize" in verbs


def _magnitude(value: object) -> int | None:
    return int(value).bit_length() if isinstance(value, numbers.Integral) else None


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True
