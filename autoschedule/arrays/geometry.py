"""Checks a call's arrays against the pipeline's bounds and constraints, and lays out the rest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from autoschedule.analysis.in_place import overwritable_inputs
from autoschedule.arrays.libraries import Form
from autoschedule.arrays.signature import Shape, Signature, Slot
from autoschedule.frontend.evaluate import evaluate
from autoschedule.frontend.sizes import FIELDS, dense_stride
from autoschedule.ir.expr import Symbol, postorder
from autoschedule.ir.graph import Graph
from autoschedule.runtime.run.layout import Axis, Layout, type_name

_INT32_LIMIT = 2**31


class Placement(NamedTuple):
    dense: Layout  # We would allocate the buffer like this.
    own: Layout | None  # This is the given array's layout, if the pipeline can use it as it is.


class Geometry:
    """Lays out a call's buffers from the Graph's bounds and constraints, never its estimates."""

    def __init__(self, graph: Graph, signature: Signature) -> None:
        self._graph, self._signature = graph, signature
        self._owners = {func.name: index for index, func in enumerate(graph.funcs)}
        funcs = [graph.funcs[self._owners[s.owner]] for s in signature.buffers]
        facts = [getattr(dim, kind) for func in funcs for dim in func.dims for kind in FIELDS]
        symbols = {node.value for node in postorder(filter(None, facts)) if node.op == "symbol"}
        positions = {slot.owner: n for n, slot in enumerate(signature.scalars)}
        # The keys are the positions of the scalars that some buffer's layout depends on.
        self.sizing = {
            positions[graph.params[symbol.owner].name]: symbol
            for symbol in symbols
            if symbol.kind == "param"
        }
        self.host_alignment = max(func.host_alignment for func in funcs)
        self.overwritable = self._overwritable()

    def _overwritable(self) -> list[int]:
        """Returns the positions of the inputs that may also be given as `out=`, as in `x += y`."""
        graph, (slot, *others) = self._graph, self._signature.outputs
        output = graph.funcs[index := self._owners[slot.owner]]
        if others or len(output.stages) != 1 or output.scheduled not in ("no", "root"):
            return []
        found = overwritable_inputs(graph, index, through_edges=False)
        return [n for n, s in enumerate(self._signature.inputs) if self._owners[s.owner] in found]

    def place(
        self, forms: Sequence[Form], shapes: Sequence[Shape | None], scalars: Sequence[Any]
    ) -> list[Placement]:
        """Places every buffer. `forms` describes the inputs, and the outputs if they are given."""
        slots, inputs = self._signature.buffers, len(self._signature.inputs)
        for slot, form in zip(slots, forms, strict=False):
            _check_form(slot, form)
        for slot, form, shape in zip(slots[inputs:], forms[inputs:], shapes, strict=False):
            _check_output(slot, form, shape)
        given = [form.shape for form in forms] + list(shapes[len(forms) - inputs :])
        known: dict[Symbol, float] = {symbol: scalars[n] for n, symbol in self.sizing.items()}
        for slot, shape in zip(slots, given, strict=True):
            if shape is not None:
                _check_shape(slot, shape)
                for dim, extent in enumerate(reversed(shape)):
                    known.setdefault(Symbol("extent", self._owners[slot.owner], dim), extent)
        sizes = _Sizes(self._graph, known)
        placements = []
        for n, (slot, shape) in enumerate(zip(slots, given, strict=True)):
            dense = sizes.layout(slot, self._owners[slot.owner])
            _check_shape(slot, dense.shape)
            if shape not in (None, dense.shape):
                raise ValueError(
                    f"{slot.name} has the shape {shape}; the pipeline's bounds need {dense.shape}"
                )
            if any(abs(number) >= _INT32_LIMIT for axis in dense.axes for number in axis):
                raise ValueError(f"{slot.name} is too large for 32-bit strides; split it")
            own = self._own(slot, forms[n], dense) if n < len(forms) else None
            placements.append(Placement(dense, own))
        return placements

    def layouts(self, scalars: Sequence[Any]) -> list[Layout]:
        """Lays out every buffer of a pipeline in which the Params set all the shapes."""
        sizes = _Sizes(self._graph, {symbol: scalars[n] for n, symbol in self.sizing.items()})
        return [sizes.layout(slot, self._owners[slot.owner]) for slot in self._signature.buffers]

    def _own(self, slot: Slot, form: Form, dense: Layout) -> Layout | None:
        axes, dims = [], self._graph.funcs[self._owners[slot.owner]].dims
        for dim, axis, step in zip(dims, dense.axes, reversed(form.byte_strides), strict=True):
            # The stride of an axis of one element is never used, and may be anything.
            stride, rest = divmod(step, slot.type.bytes) if axis.extent > 1 else (axis.stride, 0)
            if rest or not 0 <= stride < _INT32_LIMIT or (dim.stride and stride != axis.stride):
                return None
            axes.append(axis._replace(stride=stride))
        return Layout(slot.type, tuple(axes))


class _Sizes:
    """Takes each size from a constraint, or else from the call, or else from a dense layout."""

    def __init__(self, graph: Graph, given: dict[Symbol, float]) -> None:
        self._funcs, self._given = graph.funcs, given

    def layout(self, slot: Slot, owner: int) -> Layout:
        axes = []
        for dim in range(slot.dimensions):
            low, extent, stride = (self._value(Symbol(kind, owner, dim)) for kind in FIELDS)
            if low is None or extent is None or stride is None:
                raise TypeError(
                    f"output {slot.name} has no shape; give shape= or out=, or bound() the Func"
                )
            axes.append(Axis(int(low), int(extent), int(stride)))
        return Layout(slot.type, tuple(axes))

    def _value(self, symbol: Symbol) -> float | None:
        if symbol.kind == "param":
            return self._given.get(symbol)
        fact = getattr(self._funcs[symbol.owner].dims[symbol.dim], symbol.kind)
        if fact and (value := evaluate(fact, self._value)) is not None:
            return value
        if symbol.kind == "stride":
            return dense_stride(self._funcs[symbol.owner], symbol, self._value)
        return self._given.get(symbol) if symbol.kind == "extent" else 0


def _check_form(slot: Slot, form: Form) -> None:
    if form.objection:
        raise TypeError(f"{slot.name} {form.objection}")
    if form.dtype != type_name(slot.type):
        raise TypeError(f"{slot.name} holds {form.dtype}; give an array of {type_name(slot.type)}")


def _check_output(slot: Slot, form: Form, shape: Shape | None) -> None:
    if not form.is_writable:
        raise ValueError(f"out for {slot.name} is read-only; give an array that can be written")
    if shape not in (None, form.shape):
        raise ValueError(f"out for {slot.name} has the shape {form.shape}, not {shape}; give one")
    reach = 0
    for step, extent in sorted(zip(map(abs, form.byte_strides), form.shape, strict=True)):
        if extent > 1 and step <= reach and 0 not in form.shape:
            raise ValueError(f"out for {slot.name} overlaps itself; give an array of its own")
        reach += step * (extent - 1)


def _check_shape(slot: Slot, shape: Shape) -> None:
    if len(shape) != slot.dimensions:
        raise ValueError(f"{slot.name} has the shape {shape}; give {slot.dimensions} axes")
    if min(shape, default=1) < 1:
        raise ValueError(f"{slot.name} has the shape {shape}; give it at least one element")
