"""Reads the Params and buffers that a pipeline takes and fills, with what the user said of them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from autoschedule.frontend.decoder import Decoder
from autoschedule.frontend.flatbuffer import Table
from autoschedule.frontend.serialized import TYPE_CODES, Serialized, element_type
from autoschedule.frontend.settings import bound_shape, gather_settings
from autoschedule.ir.expr import INT32, Expr, Type, postorder

_FIELDS = {
    "min_constraint": "min",
    "extent_constraint": "extent",
    "stride_constraint": "stride",
    "min_constraint_estimate": "min_estimate",
    "extent_constraint_estimate": "extent_estimate",
}


@dataclass
class Scalar:
    type: Type
    settings: dict[str, Expr] = field(default_factory=dict)


@dataclass
class Buffer:
    type: Type
    dims: list[dict[str, Expr]]  # The keys are the values of _FIELDS.
    host_alignment: int
    bound_shape: list[tuple[int, int, int]] = field(default_factory=list)
    embedded: bool = False


class Arguments:
    def __init__(self, pipeline: Serialized, decoder: Decoder, outputs: list[Table]) -> None:
        self.scalars: dict[str, Scalar] = {}
        self.buffers: dict[str, Buffer] = {}
        filled = {name for output in outputs for name in output.output_buffers}
        for table in pipeline.root.parameters:
            if table.name in filled:
                self.buffers[table.name] = _output(table, decoder)
        for table in pipeline.root.buffers:
            self.buffers[table.name] = _embedded(table)
        if pipeline.parameters:
            self._add_live(pipeline.parameters)

    def in_order_of_use(self, mentions: Iterable[str | Expr]) -> list[str]:
        """Returns the names mentioned, then those in their settings, in a stable order."""
        used: dict[str, None] = {}
        queue = deque(mentions)
        while queue:
            mention = queue.popleft()
            for name in [mention] if isinstance(mention, str) else _names_in(mention):
                if name not in used:
                    used[name] = None
                    if name in self.scalars:
                        queue += self.scalars[name].settings.values()
                    else:
                        queue += (expr for dim in self.buffers[name].dims for expr in dim.values())
        return list(used)

    def _add_live(self, parameters: dict[str, Any]) -> None:
        settings = gather_settings(parameters)
        for name, parameter in settings.parameters.items():
            type = _live_type(parameter.type())
            if parameter.is_buffer():
                dims: list[dict[str, Expr]] = [{} for _ in range(parameter.dimensions())]
                alignment = parameter.host_alignment()
                self.buffers[name] = Buffer(type, dims, alignment, bound_shape(parameter))
            else:
                self.scalars[name] = Scalar(type)
        for key, expr in settings.decoded().items():
            if key.dim is None:
                self.scalars[key.parameter].settings[key.name] = expr
            else:
                self.buffers[key.parameter].dims[key.dim][_FIELDS[key.name]] = expr
        for table in settings.holder.root.buffers:
            self.buffers[table.name] = _embedded(table)


def _names_in(expr: Expr) -> list[str]:
    nodes = [node for node in postorder([expr]) if node.op in ("field", "image")]
    return [node.value[0] if node.op == "field" else node.value for node in nodes]


def _output(table: Table, decoder: Decoder) -> Buffer:
    dims = [
        {name: expr for name in _FIELDS.values() if (expr := decoder.optional(getattr(dim, name)))}
        for dim in table.constraints
    ]
    return Buffer(element_type(table.type), dims, table.host_alignment)


def _embedded(table: Table) -> Buffer:
    dims = [
        {name: Expr("const", INT32, (), getattr(dim, name)) for name in ("min", "extent", "stride")}
        for dim in table.dims
    ]
    type = element_type(table.type)
    return Buffer(type, dims, type.bytes, embedded=True)


def _live_type(type: Any) -> Type:
    return Type(TYPE_CODES[int(type.code())], type.bits())
