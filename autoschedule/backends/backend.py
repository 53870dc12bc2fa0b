"""One value for each GPU API that Halide reaches."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

USUAL_REGISTERS = 64  # Halide's CUDA runtime caps every thread at this many.
WARP = 32  # The threads that run in step are taken to be this many on every GPU.
_KB = 1024


@dataclass(frozen=True)
class Backend:
    name: str  # A Halide target's string spells the API so.
    title: str
    feature: str  # Halide's Target class spells it so.
    # No Device may promise more than these values of its fields. None marks an unsupported API.
    limits: Mapping[str, int] | None = field(default=None, repr=False, compare=False)
    has_addresses: bool = False  # A specialization can test where a buffer lies on the device.
    prints_source: bool = True  # Halide prints the kernels in a dialect of C.


CUDA = Backend(
    "cuda",
    "CUDA",
    "CUDA",
    # Halide never asks the driver for more than the default amount of shared memory.
    {"max_threads": 1024, "max_shared_bytes": 48 * _KB, "max_grid_yz": 65_535},
    has_addresses=True,
    prints_source=False,
)
METAL = Backend(
    "metal",
    "Metal",
    "Metal",
    {
        "max_threads": 1024,
        "max_shared_bytes": 32 * _KB,
        "max_buffers": 30,  # Metal has 31, and Halide's scalars take one.
        "skips_barriers": False,  # The very same directives can then be checked on OpenCL.
        **dict.fromkeys(("atomics", "cuda_atomics", "vector_loads", "float64", "int64"), False),
    },
)
# A kernel's arguments get 1 KB, with its scalars.
OPENCL = Backend("opencl", "OpenCL", "OpenCL", {"max_buffers": 64})

BACKENDS = {
    backend.name: backend
    for backend in (
        CUDA,
        METAL,
        OPENCL,
        Backend("vulkan", "Vulkan", "Vulkan"),
        Backend("d3d12compute", "Direct3D 12", "D3D12Compute"),
        Backend("webgpu", "WebGPU", "WebGPU"),
    )
}
SUPPORTED = {name: backend for name, backend in BACKENDS.items() if backend.limits is not None}
