"""Keeps a dataset on the device, and checks and times one library after another against it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from autoschedule.runtime.run import abi
from autoschedule.runtime.run.buffers import Block
from autoschedule.runtime.run.dataset import Dataset, Expected, Stored
from autoschedule.runtime.run.halide_runtime import RunError, Runtime
from autoschedule.runtime.run.kernel_times import time_launches
from autoschedule.runtime.run.layout import FLOAT32, Layout
from autoschedule.runtime.run.library import Library
from autoschedule.runtime.run.timing import (
    Effort,
    Launch,
    Measurement,
    sets_to_rotate,
    time_batches,
)
from autoschedule.runtime.run.tolerance import mismatch

_SCREENED_BYTES = 1 << 20  # A smaller output is compared faster on the host.
_COUNTS = Layout.dense(FLOAT32, ((0, abi.SCREEN_THREADS),))


@dataclass(frozen=True)
class _Set:
    inputs: dict[str, Block]
    outputs: list[Block]


class Resident:
    def __init__(self, runtime: Runtime, dataset: Dataset) -> None:
        self.dataset = dataset
        self._runtime = runtime
        self._blocks: list[Block] = []
        self._counts = self._allocate(_COUNTS.block_bytes)
        self._no_counts = self._poisoned(_COUNTS)
        inputs = {name: self._upload(stored) for name, stored in dataset.inputs.items()}
        self._first = _Set(inputs, self._new_outputs())
        self._expected = [self._upload(output.stored) for output in dataset.outputs]
        self._poison = [self._poisoned(layout) for layout in self._output_layouts()]

    def measure(self, path: Path, effort: Effort) -> Measurement:
        library = Library(self._runtime, path)
        for output, poison in zip(self._first.outputs, self._poison, strict=True):
            output.copy_from(poison)
        call, views = self._bind(library, self._first)
        # These are allocated first, or they would take the memory that the runtime keeps for the
        # pipeline's intermediates.
        others = self._other_sets if effort.batches else []
        call()
        self.wait()
        fault = self._fault(views)
        batches: tuple[float, ...] = ()
        launches: tuple[Launch, ...] = ()
        if effort.batches:
            calls = [call, *(self._bind(library, other)[0] for other in others)]
            batches = time_batches(calls, self.wait, effort)
            launches = time_launches(self._runtime, calls) if effort.each_kernel else ()
        return Measurement("wrong" if fault else "ok", fault or "", batches, launches=launches)

    def measure_copy(self, effort: Effort) -> Measurement:
        """Times a copy that moves as many bytes as the inputs and outputs hold."""
        size = max(self.dataset.data_bytes // 8 * 4, 4)
        calls = [
            functools.partial(self._allocate(size).copy_from, self._allocate(size))
            for _ in range(sets_to_rotate(self.dataset.data_bytes))
        ]
        for call in calls:
            call()
        return Measurement("ok", batches=time_batches(calls, self.wait, effort))

    def wait(self) -> None:
        self._counts.wait()

    def free(self) -> None:
        for block in self._blocks:
            block.free()
        self._runtime.release_spare_memory()

    @functools.cached_property
    def _other_sets(self) -> list[_Set]:
        sets = []
        for _ in range(sets_to_rotate(self.dataset.data_bytes) - 1):
            inputs = {}
            for name, stored in self.dataset.inputs.items():
                inputs[name] = self._allocate(stored.layout.block_bytes)
                inputs[name].copy_from(self._first.inputs[name])
            sets.append(_Set(inputs, self._new_outputs()))
        return sets

    def _bind(self, library: Library, blocks: _Set) -> tuple[Callable[[], None], list[abi.BufferT]]:
        inputs = {
            name: block.view(self.dataset.inputs[name].layout)
            for name, block in blocks.inputs.items()
        }
        outputs = list(map(Block.view, blocks.outputs, self._output_layouts()))
        return library.bind(inputs, self.dataset.params, outputs), outputs

    def _fault(self, views: Sequence[abi.BufferT]) -> str | None:
        for output, block, view, expected in zip(
            self.dataset.outputs, self._first.outputs, views, self._expected, strict=True
        ):
            block.settle(view)
            if self._passes_screen(output, block, expected):
                continue
            stored = output.stored
            if fault := mismatch(block.read(), stored.block(), stored.layout, output.tolerance):
                return f"{output.name} {fault}"
        return None

    def _passes_screen(self, output: Expected, got: Block, wanted: Block) -> bool:
        layout, tolerance = output.stored.layout, output.tolerance
        if not self._runtime.interface or layout.block_bytes < _SCREENED_BYTES:
            return False
        is_float32 = layout.type == FLOAT32
        understood = is_float32 or (not layout.type.is_float and layout.type.bits <= 32)
        params = {
            "is_float32": is_float32,
            "is_signed": layout.type.code == "int",
            "bits": min(8 * layout.type.bytes, 32),
            "limit": tolerance.limit if understood else 0,
        }
        screen = Library(self._runtime, None, abi.SCREEN)
        inputs = {"got": got.words, "wanted": wanted.words}
        # The counts start as NaNs, so a comparison that never ran passes nothing.
        self._counts.copy_from(self._no_counts)
        try:
            screen.bind(inputs, params, [self._counts.view(_COUNTS)])()
        except RunError:  # This happens with a block of over 2 GB, for example.
            return False
        return bool(_COUNTS.elements(self._counts.read()).sum() <= tolerance.outliers)

    def _output_layouts(self) -> list[Layout]:
        return [output.stored.layout for output in self.dataset.outputs]

    def _new_outputs(self) -> list[Block]:
        return [self._allocate(layout.block_bytes) for layout in self._output_layouts()]

    def _poisoned(self, layout: Layout) -> Block:
        return self._keep(Block(self._runtime, layout.block_bytes, layout.block()))

    def _upload(self, stored: Stored) -> Block:
        return self._keep(Block(self._runtime, stored.layout.block_bytes, stored.block()))

    def _allocate(self, size: int) -> Block:
        return self._keep(Block(self._runtime, size))

    def _keep(self, block: Block) -> Block:
        self._blocks.append(block)
        return block
