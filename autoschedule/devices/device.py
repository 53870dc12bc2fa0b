"""Describes a GPU as the scheduler sees it."""

from __future__ import annotations

from dataclasses import dataclass, field

from autoschedule.backends.backend import CUDA, Backend
from autoschedule.devices.weights import Weights, usual_weights


@dataclass(frozen=True)
class Device:
    name: str

    # Every kernel keeps to these limits.
    max_threads: int  # This is per block.
    max_shared_bytes: int  # This is per block.
    max_grid_yz: int  # This limits the blocks along the grid's second and third axes.
    max_registers: int  # This is per thread.
    max_buffers: int  # One kernel may take this many buffers.
    memory_bytes: int
    atomics: bool  # It has atomics on 32-bit values.
    vector_loads: bool  # It loads and stores up to 128 bits at once, at an aligned address.
    float64: bool
    int64: bool

    # These rates and sizes only steer the cost model.
    multiprocessors: int
    clock_ghz: float
    lanes_per_multiprocessor: int  # It issues this many float32 operations per cycle.
    threads_per_multiprocessor: int
    blocks_per_multiprocessor: int
    registers_per_multiprocessor: int
    shared_bytes_per_multiprocessor: int
    l1_bytes: int
    l2_bytes: int
    l2_gb_per_s: float
    dram_gb_per_s: float  # This counts the bytes that a large copy reads and writes.
    dram_latency_ns: float
    launch_us: float  # One more small kernel adds this much to a pipeline.
    float64_slowdown: float  # This is relative to float32.

    cuda_capability: int | None = None  # Capability 8.6 is written 86.
    # Its atomics, if it has any, also work on floats, on 64-bit integers and in shared memory.
    cuda_atomics: bool = True
    skips_barriers: bool = True  # A barrier may stand in a branch that is uniform across a block.
    float16: bool = True
    weights: Weights = field(default_factory=usual_weights)
    backend: Backend = CUDA  # The target sets this, and narrows the limits above to its own.
    raises_registers: bool = False  # The build runs our lowering pass, which can raise the cap.
