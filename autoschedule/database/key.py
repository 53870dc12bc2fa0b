"""Identifies the algorithm, sizes, device and goal that a tuned result applies to."""

from __future__ import annotations

import hashlib
import importlib.metadata
import json
import math
from dataclasses import asdict, dataclass, replace

import halide as hl

from autoschedule.devices.device import Device
from autoschedule.frontend.fingerprint import algorithm
from autoschedule.frontend.targets import back_end_of
from autoschedule.ir.graph import Dim, Func, Graph
from autoschedule.plan.options import Options


@dataclass(frozen=True)
class Key:
    family: str  # This digests the algorithm without the sizes that are compiled into it.
    algorithm: str  # This covers its types, buffer constraints and hand-scheduled parts too.
    sizes: dict[str, float]  # These are all of the estimates.
    back_end: str
    device: str
    registers: int
    options: str
    halide: str
    objective: str = "time"
    # This describes the limits, the space and the data that the search was given.
    conditions: str = ""

    @property
    def digest(self) -> str:
        return digest(asdict(self))

    def distance(self, other: Key) -> float:
        """Returns how far apart the sizes are, as a sum of the logarithms of their ratios."""
        return sum(
            abs(math.log1p(abs(size)) - math.log1p(abs(other.sizes.get(name, 0))))
            for name, size in self.sizes.items()
            if name.startswith(("extent", "param"))
        )


def key_of(graph: Graph, target: hl.Target, device: Device, options: Options) -> Key:
    on_cpu = [func.host_only for func in graph.funcs]
    sizeless = replace(graph, as_written=tuple(map(_without_sizes, graph.as_written)))
    return Key(
        family=digest([algorithm(sizeless), on_cpu]),
        algorithm=digest([algorithm(graph), on_cpu]),
        sizes={
            f"{kind} {owner}.{dim}": int(size) if float(size).is_integer() else size
            for (kind, owner, dim), size in sorted(graph.estimates.items())
        },
        back_end=back_end_of(target),
        device=device.name,
        registers=device.max_registers,
        options=" ".join(name for name, is_set in asdict(options).items() if is_set),
        halide=importlib.metadata.version("halide"),
    )


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:12]


def _without_sizes(func: Func) -> Func:
    stages = tuple(
        replace(stage, loops=tuple(replace(loop, min=None, extent=None) for loop in stage.loops))
        for stage in func.stages
    )
    return replace(func, dims=tuple(Dim(dim.label) for dim in func.dims), stages=stages)
