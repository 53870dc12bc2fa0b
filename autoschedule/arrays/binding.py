"""Prepares a call for arrays of given shapes and strides, so that only their addresses vary."""

from __future__ import annotations

import ctypes as c
import struct
from collections.abc import Collection, Sequence
from typing import Any

from autoschedule.arrays.entry import Entry
from autoschedule.arrays.geometry import Placement
from autoschedule.arrays.libraries import ArrayLibrary, Form
from autoschedule.arrays.signature import Signature
from autoschedule.runtime.run import abi
from autoschedule.runtime.run.buffers import describe


class Binding:
    """Runs one prepared call. An array whose own layout is None goes through a dense copy."""

    def __init__(
        self,
        signature: Signature,
        entry: Entry,
        library: ArrayLibrary,
        device: int,
        forms: Sequence[Form],
        placements: Sequence[Placement],
        alignment: int,
        overwritable: Collection[int],  # The output may be written over these inputs.
    ) -> None:
        self._signature, self._entry, self._library = signature, entry, library
        self._device, self._inputs = device, len(signature.inputs)
        self._function = entry.function(on_device=library.is_on_device)
        self._lender = library.lender(device)
        self._lent = self._lender.address if self._lender else 0
        self._pack = struct.Struct(f"<QQQ{len(placements)}Q{signature.scalar_format}").pack

        allocators = [library.allocator(each.dense, device, alignment) for each in placements]
        self._staged = [(n, allocators[n]) for n in range(len(forms)) if not placements[n].own]
        self._fresh = allocators[len(forms) :]
        self._reaches = [_reach(form, each) for form, each in zip(forms, placements, strict=False)]
        self._apart = [(n, other) for n in range(self._inputs, len(forms)) for other in range(n)]
        # An overwritable input may be the very same array as the output, but may not overlap it in
        # any other way.
        self._alike = {n for n in overwritable if placements[n] == placements[-1]}

        self._described = [describe(each.own or each.dense) for each in placements]
        # A given output is uploaded too, since a Func that starts as undef updates it in place.
        for buffer in self._described[: len(forms)]:
            buffer.flags = abi.HOST_DIRTY
        self._buffers = (abi.BufferT * len(placements))(*self._described)
        self._buffers_address = c.addressof(self._buffers)

    def run(self, arrays: list[Any], addresses: list[int], scalars: Sequence[Any]) -> list[Any]:
        """Makes the call, and returns the outputs that it allocated. It changes both lists."""
        library, reaches = self._library, self._reaches
        for n, other in self._apart:
            gap = addresses[n] - addresses[other]
            if not gap and other in self._alike:
                continue
            if reaches[other][0] - reaches[n][1] < gap < reaches[other][1] - reaches[n][0]:
                names = [self._signature.buffers[each].name for each in (n, other)]
                raise ValueError(f"out for {names[0]} overlaps {names[1]}; give another array")
        copies = []
        for n, allocate in self._staged:
            copies.append(allocate())
            library.copy(copies[-1], arrays[n])
            addresses[n] = library.address(copies[-1])
        fresh = [allocate() for allocate in self._fresh]
        addresses += map(library.address, fresh)
        stream = library.stream(self._device)
        try:
            frame = self._pack(self._buffers_address, stream, self._lent, *addresses, *scalars)
        except (struct.error, OverflowError):
            self._signature.check_scalars(scalars)
            raise
        if status := self._function(frame):
            raise (self._lender and self._lender.failure()) or self._entry.error(status)
        for (n, _), copy in zip(self._staged, copies, strict=True) if copies else ():
            if n >= self._inputs:
                library.copy(arrays[n], copy)
        return fresh


def _reach(form: Form, placement: Placement) -> tuple[int, int]:
    """Returns the range of bytes that an array lies in, relative to its first element."""
    ends = [step * (extent - 1) for step, extent in zip(form.byte_strides, form.shape, strict=True)]
    last = sum(max(end, 0) for end in ends)
    return sum(min(end, 0) for end in ends), last + placement.dense.type.bytes
