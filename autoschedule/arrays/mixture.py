"""Brings a call's arrays into one library, when they came from several or from an unknown one."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from autoschedule.arrays import cuda, protocols
from autoschedule.arrays.libraries import NUMPY, GpuLibrary, any_gpu_library, gpu_library_of


class Mixture:
    """Converts arrays to the library of the first CuPy or PyTorch array that is on a GPU.

    The arrays are the inputs followed by the outputs.
    """

    def __init__(self, arrays: Sequence[Any], names: Sequence[str], inputs: int) -> None:
        on_gpu = [n for n, array in enumerate(arrays) if protocols.is_on_gpu(names[n], array)]
        self._names, self._inputs = names, inputs
        self._exports: dict[int, protocols.Export] = {}
        self._device, self._must_wait = 0, False
        self.arrays = list(arrays)
        on_host = [n for n in range(len(arrays)) if n not in on_gpu]
        for n in on_host:
            if on_gpu and n >= inputs:
                raise TypeError(
                    f"{names[n]} is on the CPU and the others are on a GPU; give it there too"
                )
            if not isinstance(arrays[n], np.ndarray):
                self._must_wait = True  # Pinned memory is still being read when a copy returns.
                with self._sharing(n):
                    self.arrays[n] = np.from_dlpack(arrays[n])
        self._leader = _leader([arrays[n] for n in on_gpu]) if on_gpu else None
        self.library = self._leader or NUMPY
        if leader := self._leader:
            for n in on_gpu:
                if not leader.owns(type(arrays[n])):
                    self._borrow(leader, n)
            self._device = leader.form(self.arrays[on_gpu[0]]).device
            for n in on_host:
                with self._sharing(n):
                    self.arrays[n] = leader.upload(self.arrays[n], self._device)

    def finish(self) -> None:
        """Runs after the kernels are queued, so that other libraries may then use their arrays."""
        if (leader := self._leader) is None:
            return
        for n, export in self._exports.items():
            if n >= self._inputs:
                leader.write_back(export, self.arrays[n])
        if self._must_wait:
            stream = self._stream(self._device)
            cuda.wait(self._device, stream)
            if stream == cuda.PER_THREAD_STREAM:
                # For this stream, call.c launches on the legacy one.
                cuda.wait(self._device, cuda.LEGACY_STREAM)

    def _borrow(self, leader: GpuLibrary, n: int) -> None:
        array, is_output = self.arrays[n], n >= self._inputs
        lender = gpu_library_of(array)
        with self._sharing(n):
            export = self._exports[n] = protocols.export(array, self._stream)
            is_immutable = is_output and not lender and protocols.is_marked_read_only(array)
            self.arrays[n] = leader.view(export)
        if is_immutable or (is_output and not export.is_writable):
            name = self._names[n]
            raise ValueError(f"out for {name} is read-only; give an array that can be written")
        theirs = (lender.stream(export.device) or cuda.LEGACY_STREAM) if lender else export.stream
        self._must_wait |= theirs != self._stream(export.device)

    def _stream(self, device: int) -> int:
        """Returns the current stream's handle. It is never 0, which both protocols forbid."""
        return self.library.stream(device) or cuda.LEGACY_STREAM

    @contextlib.contextmanager
    def _sharing(self, n: int) -> Iterator[None]:
        try:
            yield
        except (BufferError, KeyError, RuntimeError, TypeError, ValueError) as error:
            cause = " ".join(str(error).split())
            raise TypeError(
                f"{self._names[n]} cannot be shared ({cause}); give a plain array"
            ) from None


def _leader(arrays: Sequence[Any]) -> GpuLibrary:
    if library := next(filter(None, map(gpu_library_of, arrays)), None) or any_gpu_library():
        return library
    raise TypeError(
        f"a GPU array of type {type(arrays[0]).__name__} needs CuPy or PyTorch to hold the "
        "result; install one"
    )
