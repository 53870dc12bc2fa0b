"""Records what a schedule asks of a device, so that it can be checked without its Plan."""

from __future__ import annotations

from dataclasses import dataclass

from autoschedule.codegen.verifier import directives
from autoschedule.devices.device import Device
from autoschedule.kernel.memory import peak_bytes
from autoschedule.scheduler import Solution


@dataclass(frozen=True)
class Needs:
    """Holds, in each field, the least value that the Device's field of that name may have."""

    max_threads: int
    max_shared_bytes: int
    max_grid_yz: int
    max_buffers: int
    memory_bytes: int
    atomics: bool
    vector_loads: bool
    cuda_atomics: bool

    def beyond(self, device: Device) -> list[str]:
        return [limit for limit, need in vars(self).items() if need > getattr(device, limit)]


def needs_of(solution: Solution, device: Device) -> Needs:
    kernels, nodes = solution.kernels, solution.draft.dag.nodes
    buffers = (sum(len(nodes[func].func.types) for func in kernel.buffers) for kernel in kernels)
    verbs = {directive.verb for directive in directives(solution.script)}
    return Needs(
        max_threads=max((kernel.threads for kernel in kernels), default=0),
        max_shared_bytes=max((kernel.shared_bytes for kernel in kernels), default=0),
        max_grid_yz=device.max_grid_yz,  # The grids are folded to fit exactly this limit.
        max_buffers=max(buffers, default=0),
        memory_bytes=peak_bytes(solution.draft),
        atomics="atomic" in verbs,
        vector_loads="vectorize" in verbs,
        cuda_atomics=any(
            nest is not kernel.root or kind.is_float or kind.bits > 32
            for kernel in kernels
            for nest in kernel.nests
            if nest.atomic
            for kind in nodes[nest.stage[0]].func.types
        ),
    )
