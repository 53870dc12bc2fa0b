"""A GPU as the scheduler sees it. Back ends differ by these fields, never by name."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Device:
    name: str

    # Limits, which every kernel keeps to.
    max_threads: int  # a block
    max_shared_bytes: int  # a block
    max_grid_yz: int  # blocks along the grid's second and third axes
    max_registers: int  # a thread
    max_buffers: int  # that one kernel may take
    memory_bytes: int
    atomics: bool  # on 32-bit values
    vector_loads: bool  # and stores: up to 128 bits at once, at an aligned address
    float64: bool
    int64: bool

    # Rates and sizes, which only steer the cost model.
    multiprocessors: int
    clock_ghz: float
    lanes_per_multiprocessor: int  # float32 operations issued a cycle
    threads_per_multiprocessor: int
    blocks_per_multiprocessor: int
    registers_per_multiprocessor: int
    shared_bytes_per_multiprocessor: int
    l1_bytes: int
    l2_bytes: int
    l2_gb_per_s: float
    dram_gb_per_s: float  # bytes read plus bytes written by a large copy
    dram_latency_ns: float
    launch_us: float  # what one more small kernel adds to a pipeline
    float64_slowdown: float  # against float32

    cuda_capability: int | None = None  # 86 for 8.6
    cuda_atomics: bool = True  # a limit: any atomics suit floats and shared memory too
    skips_barriers: bool = True  # a limit: a barrier may stand in a branch that whole blocks take
    float16: bool = True
    device_pointers: bool = True  # a limit: a fast path can test where a buffer lies on the device
    prints_source: bool = False  # a limit: kernels go through C, which lacks Halide's bit counts
