"""Names the GPU APIs, and words the error for a schedule that is used on an unsafe one."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple


class Api(NamedTuple):
    title: str
    feature: str  # This names the API's feature in Halide's Target.


APIS = {
    "cuda": Api("CUDA", "CUDA"),
    "metal": Api("Metal", "Metal"),
    "opencl": Api("OpenCL", "OpenCL"),
    "vulkan": Api("Vulkan", "Vulkan"),
    "d3d12compute": Api("Direct3D 12", "D3D12Compute"),
    "webgpu": Api("WebGPU", "WebGPU"),
}


def api_in(target: str) -> str:
    return next(api for api in APIS if api in target.split("-"))


def unsafe_features(safe: Collection[str]) -> list[str]:
    return [api.feature for name, api in APIS.items() if name not in safe]


def refusal(target: str, safe: Collection[str]) -> str:
    *others, last = (api.title for name, api in APIS.items() if name not in safe)
    return (
        f"this schedule was made for {APIS[api_in(target)].title}, and is not safe for "
        f"{', '.join(others)} or {last}; make one for the back end that will run it"
    )
