"""Finds why a Func cannot run on the GPU."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from autoschedule.backends import quirks
from autoschedule.devices.device import Device
from autoschedule.frontend.flatbuffer import Table
from autoschedule.ir.expr import EXTREMUM_MARK, Expr, Type

# Every GPU back end provides these extern calls.
_MATH = re.compile(
    r"(a?(sin|cos|tan)h?|atan2|sqrt|exp|log|pow|floor|ceil|round|trunc|abs|nan|inf|neg_inf"
    r"|is_(nan|inf|finite)|fast_inverse(_sqrt)?)_f(16|32|64)"
)
# On 32-bit integers, Halide works these out in 64 bits.
_WIDENING = ("lerp", "mul_shift_right", "rounding_mul_shift_right")
_NOT_IN_C = ("popcount", "count_leading_zeros", "count_trailing_zeros", "extract_bits")


def host_reason(
    table: Table, nodes: Iterable[Expr], extern_calls: Collection[str], device: Device | None
) -> str | None:
    """Returns the cause and its cure, if any. `nodes` are all those of the Func's stages."""
    if table.schedule.memoized:
        return "memoize() caches on the CPU; remove it"
    if table.trace_stores or table.trace_loads:
        return "tracing needs the CPU; remove it"
    return lacking(nodes, extern_calls, device)


def lacking(
    nodes: Iterable[Expr], extern_calls: Collection[str], device: Device | None
) -> str | None:
    """Returns an operation or a type among the nodes that the device lacks, and the cure."""
    types: dict[Type, None] = {}
    for node in nodes:
        types[node.type] = None
        if computes_in_bfloat(node):
            return "Halide cannot compile bfloat16 arithmetic for a GPU; use float16 or float32"
        if node.op != "call":
            continue
        if node.value == "halide_print":
            return "print() needs the CPU; remove it"
        if node.value in ("require", "halide_error_requirement_failed"):
            return "a GPU cannot report a failed require(); use Pipeline.add_requirement()"
        is_ours = node.value == EXTREMUM_MARK
        if node.value in extern_calls and not (_MATH.fullmatch(node.value) or is_ours):
            return f"the C function {node.value} needs the CPU; write it in Halide"
        if is_lacking_in_c(node) and device is not None and device.backend.prints_source:
            cure = "use !" if node.value == "bitwise_not" else "write it with shifts and masks"
            return f"Halide has no {node.value} of that type for this back end; {cure}"
        if node.value in _WIDENING and node.type.bits == 32 and not node.type.is_float:
            types[Type(node.type.code, 64)] = None
    return next(filter(None, (_type_reason(type, device) for type in types)), None)


def is_lacking_in_c(node: Expr) -> bool:
    if node.op != "call":
        return False
    if node.value == "bitwise_not":
        return node.type.bits == 1 and quirks.INVERTED_BOOL.applies()
    return node.value in _NOT_IN_C and quirks.BIT_COUNTS.applies()


def computes_in_bfloat(node: Expr) -> bool:
    """Says whether the node does more with a bfloat16 than load it, store it or take its bits."""
    if node.op in ("read", "symbol", "reinterpret") or node.operation == "undef":
        return False
    has_bfloat = any(each.type.code == "bfloat" for each in (node, *node.args))
    return has_bfloat and quirks.BFLOAT_ARITHMETIC.applies()


def _type_reason(type: Type, device: Device | None) -> str | None:
    if type.code == "handle":
        return "a pointer means nothing on a GPU; pass a buffer"
    if device is None:
        return None
    if type == Type("float", 64) and not device.float64:
        return "the back end has no float64; use float32 (or cl_doubles, on OpenCL)"
    if type.is_float and type.bits == 16 and not device.float16:
        return "the back end has no float16; use float32 (or cl_half, or vk_float16)"
    if not type.is_float and type.bits == 64 and not device.int64:
        return "the back end has no 64-bit integers; use 32 bits (or vk_int64, on Vulkan)"
    return None
