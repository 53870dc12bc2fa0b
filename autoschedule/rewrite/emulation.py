"""Lists the rewrites that emulate the types and operations which a back end lacks."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from autoschedule.devices.device import Device
from autoschedule.frontend.host import computes_in_bfloat, is_lacking_in_c
from autoschedule.ir.expr import Expr, postorder
from autoschedule.ir.graph import Graph
from autoschedule.ir.script import FuncRef, Rewrite
from autoschedule.plan.options import Options
from autoschedule.rewrite.subject import is_ours, reference


def bfloat(graph: Graph, device: Device, options: Options) -> list[Rewrite]:
    """The device must have float16, since Halide's C source moves bfloat16 values as that type."""
    funcs = _having(graph, computes_in_bfloat) if device.float16 else ()
    return [Rewrite("bfloat", (func,), 0, (int(options.strict_float),)) for func in funcs]


def bit_counts(graph: Graph, device: Device, options: Options) -> list[Rewrite]:
    funcs = _having(graph, is_lacking_in_c)
    return (
        [Rewrite("bit_counts", (func,)) for func in funcs] if device.backend.prints_source else []
    )


def _having(graph: Graph, test: Callable[[Expr], bool]) -> Iterator[FuncRef]:
    for index, func in enumerate(graph.funcs):
        nodes = postorder(root for stage in func.stages for root in stage.roots)
        if func.host_only and is_ours(graph, index) and any(map(test, nodes)):
            yield reference(func)
