"""Runs the host's side of Halide's lowered code for CUDA or Metal, with no GPU.

That gives the very threads, shared bytes and buffer sizes that a GPU would be asked for, even where
the code works them out from the sizes of a run.
"""

from __future__ import annotations

import ctypes
import functools
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import halide as hl
import numpy as np

from autoschedule.runtime.build.link import link
from autoschedule.runtime.build.targets import api_of
from autoschedule.runtime.run import abi
from fuzz.launches import Launch, native_output_to
from fuzz.program import Placed, dtype_of, wrap

_APART = 1 << 40  # bytes between the made-up addresses of two buffers
_ON_THE_STACK = re.compile(r"^ *allocate (\S+)\[\w+ \* ([^\]]*)\] in Stack", re.M)


class Asked(NamedTuple):
    launches: list[Launch]
    allocations: list[int]  # bytes of device memory


class DryProgram:
    def __init__(self, pipeline: hl.Pipeline, target: hl.Target) -> None:
        features = target.to_string().split("-")[3:]
        kept = [f for f in features if f.startswith((api_of(target), "strict_float"))]
        here = hl.get_host_target().with_feature(hl.TargetFeature.NoRuntime)
        here = hl.Target("-".join([here.to_string(), *kept, "no_bounds_query"]))
        self._arguments = pipeline.infer_arguments()
        with tempfile.TemporaryDirectory() as folder:
            code, text, library = (Path(folder, name) for name in ("code.o", "stmt", "code.so"))
            files = {hl.OutputFileType.object: code, hl.OutputFileType.conceptual_stmt: text}
            pipeline.compile_to({k: str(v) for k, v in files.items()}, self._arguments, "dry", here)
            link([code, *_runtime()[1]], library, here, ["-Wl,-Bsymbolic"])
            self._library = ctypes.CDLL(str(library))
            self.arrays = list(_arrays(text.read_text()))

    def run(
        self, values: Mapping[str, Any], like: Sequence[Placed], addresses: Sequence[int] = ()
    ) -> Asked:
        """`addresses` are those of the buffers on the device: the inputs by name, then `like`."""
        given = [
            wrap(values[each.name])
            if each.kind != hl.ArgumentKind.InputScalar
            else np.array(values[each.name], dtype_of(each.type))
            for each in self._arguments
        ]
        given += map(wrap, like)
        pointers = [
            each.ctypes.data if isinstance(each, np.ndarray) else each._get_raw_halide_buffer_t()
            for each in given
        ]
        buffers = [
            abi.BufferT.from_address(pointer)
            for pointer, each in zip(pointers, given, strict=True)
            if not isinstance(each, np.ndarray)
        ]
        for n, buffer in enumerate(buffers):
            buffer.device = addresses[n] if addresses else (n + 1) * _APART
        with tempfile.NamedTemporaryFile("r") as log:
            with native_output_to(Path(log.name)):
                status = self._library.dry_argv((ctypes.c_void_p * len(pointers))(*pointers))
            lines = [line.split() for line in log]
        for buffer in buffers:
            buffer.device = buffer.flags = 0
        if status:
            raise hl.HalideError(" ".join(lines[-1]))
        return Asked(
            [_launch(*line[1:]) for line in lines if line[:1] == ["launch"]],
            [int(line[1]) for line in lines if line[:1] == ["allocate"]],
        )


def _launch(name: str, *words: str) -> Launch:
    numbers = tuple(map(int, words))
    return Launch(name, numbers[:3], numbers[3:6], *numbers[6:])


@functools.cache
def _runtime() -> tuple[tempfile.TemporaryDirectory[str], list[Path]]:
    """The objects to link with, and their folder, which lasts as long as the process."""
    folder, host = tempfile.TemporaryDirectory(), hl.get_host_target()
    halides, library = Path(folder.name, "runtime.o"), Path(folder.name, "runtime.so")
    hl.compile_standalone_runtime(str(halides), host)
    source = Path(__file__).with_name("dry_runtime.c")
    options = ["-fPIC", f"-I{Path(hl.install_dir(), 'include')}", "-Wl,-Bsymbolic"]
    link([source, halides], library, host, options)
    return folder, [library]


def _arrays(statement: str) -> Iterator[str]:
    """The elements of each array that a thread holds. LLVM keeps only those that a constant picks,
    if nothing else does."""
    for name, size in _ON_THE_STACK.findall(statement):
        indices = re.findall(rf"(?<!allocate )(?<![\w.$]){re.escape(name)}\[([^\]]*)", statement)
        is_picked = size.isdigit() and all(index.isdigit() for index in indices)
        yield str(min(len(set(indices)), int(size))) if is_picked else size
