"""Compares our picture of each kernel with what Halide's lowered code asks for."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from autoschedule.ir.script import FuncRef
from autoschedule.kernel.tree import Kernel
from autoschedule.kernel.verify import most_shared_bytes
from autoschedule.plan.plan import STORED
from autoschedule.scheduler import Solution
from fuzz.dry_run import Asked

# Tiles, alignment and padding round a buffer up along each of its dimensions.
_ROUNDING, _SMALL_BYTES, _SMALL_ARRAY = 4, 1 << 20, 64


def launch_differences(
    solution: Solution, names: Mapping[FuncRef, str], asked: Asked
) -> Iterator[str]:
    """These must not differ at any size. `names` are Halide's, for the script's Funcs."""
    kernels = dict(zip(_prefixes(solution, names), solution.kernels, strict=True))
    for launch in asked.launches:
        kernel = next(
            (k for prefix, k in kernels.items() if _words(launch.kernel).startswith(prefix)), None
        )
        if kernel is None:  # a shared stage that has become a kernel, off the fast path
            if launch.shared_bytes:
                yield f"{launch} is none of ours, and has shared memory"
            continue
        if math.prod(launch.threads) > kernel.threads:
            yield f"{launch} should have {kernel.threads} threads"
        if launch.shared_bytes > most_shared_bytes(kernel):
            yield f"{launch} should have {kernel.shared_bytes} shared bytes"
        if launch.buffers > _buffers(solution, kernel) and not kernel.falls_back:
            yield f"{launch} should have {_buffers(solution, kernel)} buffers"


def memory_differences(solution: Solution, asked: Asked) -> Iterator[str]:
    """For a run at the estimates."""
    draft = solution.draft
    stored = {func for func, place in enumerate(draft.placements) if place == STORED}
    stored |= {func for kernel in solution.kernels if kernel.falls_back for func in kernel.shared}
    ours = sum(n.bytes for n in draft.dag.nodes if n.index in stored and not n.is_buffer)
    if sum(asked.allocations) > _ROUNDING * ours + _SMALL_BYTES:
        yield f"it allocates {asked.allocations} bytes, and should take {ours} in all"


def array_differences(solution: Solution, arrays: Sequence[str]) -> Iterator[str]:
    held = (array for kernel in solution.kernels for array in kernel.arrays)
    ours = max((math.prod(each.extents) for each in held), default=0)
    for size in arrays:
        if not size.isdigit() or int(size) > max(_ROUNDING * ours, _SMALL_ARRAY):
            yield f"a thread holds {size} values in one array, and should hold {ours}"


def _prefixes(solution: Solution, names: Mapping[FuncRef, str]) -> Iterator[str]:
    """Halide names a kernel after its root stage, which is the first that a section launches."""
    for section in solution.script[len(solution.script) - len(solution.kernels) :]:
        root = next(d for d in section.directives if d.verb in ("gpu_blocks", "gpu_single_thread"))
        yield _words(f"_kernel_{names[root.func]}.s{root.stage}.")


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name)


def _buffers(solution: Solution, kernel: Kernel) -> int:
    nodes = solution.draft.dag.nodes
    return sum(len(nodes[func].func.types) for func in kernel.buffers)
