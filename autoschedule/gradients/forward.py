"""Turns a Graph into Fields, with its sizes in terms of the extents of a call's arrays."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from autoschedule.gradients import linear, terms
from autoschedule.gradients.program import Box, Field, Port, Span, Step, producers_first
from autoschedule.gradients.spans import Spans
from autoschedule.gradients.terms import FLOAT32, FLOAT64
from autoschedule.ir.expr import INT32, Expr, Symbol, Type, postorder
from autoschedule.ir.graph import Graph, Stage

# Each of these calls gives the argument at that position.
_TRANSPARENT = {"likely": 0, "likely_if_innermost": 0, "memoize_expr": 0}
_TRANSPARENT |= {"require": 1, "return_second": 1}


class Source(NamedTuple):
    """Is a pipeline and the order of its arguments."""

    graph: Graph
    inputs: Sequence[str]  # These three hold Halide's names.
    scalars: Sequence[str]
    outputs: Sequence[str]  # A Tuple's name comes once for each element.
    embedded: Mapping[str, Any]
    is_double: bool = False  # With this, float64 takes the place of float32.

    def type_of(self, type: Type) -> Type:
        return FLOAT64 if self.is_double and type == FLOAT32 else type


class Forward:
    """Reads the `lifted` Params from buffers. `ties` maps extents to others that equal them."""

    def __init__(
        self,
        source: Source,
        lifted: Collection[int] = (),
        ties: Mapping[Symbol, Symbol] | None = None,
    ) -> None:
        self._source, self._graph, self._ties = source, source.graph, ties or {}
        self._buffers = [*source.inputs, *source.outputs]
        self._coordinates: set[Field] = set()
        params = {param.name: param for param in self._graph.params}
        self.scalar_names = [params[name].label for name in source.scalars]
        self.scalars: list[Expr] = []
        for n, name in enumerate(source.scalars):
            kind = source.type_of(params[name].type)
            holder = Field(params[name].label, (kind,), 0, port=Port("scalar", n))
            symbol = terms.node("symbol", kind, (), Symbol("param", n))
            self.scalars.append(terms.read(holder, ()) if n in lifted else symbol)
        self.fields: list[Field] = []
        for index in range(len(self._graph.funcs)):
            self._add(index)
        by_name = dict(zip((func.name for func in self._graph.funcs), self.fields, strict=True))
        self.inputs = [by_name[name] for name in source.inputs]
        self.outputs = [by_name[name] for name in dict.fromkeys(source.outputs)]
        # This has the Func and the Tuple element of each output buffer.
        self.results = [(f, element) for f in self.outputs for element in range(len(f.types))]

    def unbounded(self) -> int:
        """Counts the sizes and indices that data would have to be read to bound."""
        count = 0
        for field in producers_first(self.outputs):
            for step in field.steps:
                spans = Spans(_anywhere(step))
                indices = [*step.args, *(a for r in terms.reads_in(*step.roots) for a in r.args)]
                count += sum(not all(spans.of(index)) for index in indices)
            boxes = [*field.box, *(span for step in field.steps for _, span in step.rvars)]
            count += sum(not terms.is_fixed(end) for span in boxes for end in linear.ends(span))
        return count

    def _add(self, index: int) -> None:
        func = self._graph.funcs[index]
        types = func.types if func.embedded else tuple(map(self._source.type_of, func.types))
        field = Field(func.label, types, len(func.dims))
        self.fields.append(field)
        if func.embedded:
            field.data = self._source.embedded[func.name]
        elif func.name in self._source.inputs:
            field.port = Port("input", self._source.inputs.index(func.name))
        if field.is_buffer or func.is_output:
            field.box = self._box(index)
        field.opaque_reads = tuple(self.fields[each] for each in func.extern_reads)
        for stage in func.stages:
            field.steps.append(self._step(stage, field))
        if len(field.steps) == 1 and self._coordinates.issuperset(field.producers()):
            self._coordinates.add(field)

    def _box(self, index: int) -> Box:
        return tuple(
            linear.spanning(*(self._symbol(Symbol(kind, index, dim)) for kind in ("min", "extent")))
            for dim in range(len(self._graph.funcs[index].dims))
        )

    def _step(self, stage: Stage, owner: Field) -> Step:
        loops, rvars = [], []
        for loop in stage.loops:
            loops.append(terms.new_rvar() if loop.dim is None else terms.pure(loop.dim))
            if loop.min and loop.extent:
                rvars.append((loops[-1], linear.spanning(*self._exprs([loop.min, loop.extent]))))
        blank = Step(stage.args, stage.values, tuple(rvars), stage.predicate)
        step = terms.with_roots(blank, self._exprs(stage.roots, loops))
        spans = Spans(_anywhere(step))

        def expanded(node: Expr) -> Expr | None:
            if node.op != "read":
                return None
            field, element = node.value
            node = terms.read(field, terms.rewritten(node.args, self._computed), element)
            if field is owner or len(field.steps) != 1:
                return node
            # A gradient should see through a copy, and a Func with no bounds can have no adjoint.
            value = field.steps[0].values[element]
            is_copy = value.op == "read" and not field.box and not terms.reads_in(*value.args)
            if is_copy or not all(all(spans.of(arg)) for arg in node.args):
                return terms.rewritten([terms.inlined(node)], expanded)[0]
            return node

        return terms.with_roots(step, terms.rewritten(step.roots, expanded))

    def _computed(self, node: Expr) -> Expr | None:
        """Spells out a Func that depends on no data, since an index is inverted by its form."""
        if node.op == "read" and node.value[0] in self._coordinates:
            return terms.rewritten([terms.inlined(node)], self._computed)[0]
        return None

    def _exprs(self, roots: Sequence[Expr], loops: Sequence[Expr] = ()) -> list[Expr]:
        new: dict[Expr, Expr] = {}
        for old in postorder(roots):
            args, kind = [new[arg] for arg in old.args], self._source.type_of(old.type)
            if old.op == "var":
                new[old] = loops[old.value]
            elif old.op == "symbol":
                new[old] = self._symbol(old.value)
            elif old.op == "read":
                field, element = self.fields[old.value[0]], old.value[1]
                new[old] = terms.cast(kind, terms.read(field, args, element))
            elif old.op == "reinterpret":  # The bits must be those of the types as written.
                bits = terms.make(old.op, old.type, [terms.cast(old.args[0].type, args[0])])
                new[old] = terms.cast(kind, bits)
            elif old.op == "call":
                new[old] = _call(old.value, kind, args)
            else:
                new[old] = terms.make(old.op, kind, args, old.value)
        return [new[root] for root in roots]

    def _symbol(self, symbol: Symbol) -> Expr:
        if symbol.kind == "param":
            return self.scalars[self._source.scalars.index(self._graph.params[symbol.owner].name)]
        func = self._graph.funcs[symbol.owner]
        if symbol.kind not in ("min", "extent"):
            return terms.node("call", INT32, (), f"the {symbol.kind} of {func.label}")
        if fact := getattr(func.dims[symbol.dim], symbol.kind):
            return self._exprs([fact])[0]
        if symbol.kind == "min":
            return terms.ZERO
        own = symbol._replace(owner=self._buffers.index(func.name))
        return terms.node("symbol", INT32, (), self._ties.get(own, own))


def _call(name: str, kind: Type, args: Sequence[Expr]) -> Expr:
    if name in _TRANSPARENT:
        return args[_TRANSPARENT[name]]
    if name.endswith("promise_clamped"):  # The adjoint also runs where the promise was not made.
        return terms.greater(terms.lesser(args[0], args[2]), args[1])
    if name == "if_then_else":
        return terms.select(*args)
    if name.endswith("_f32") and FLOAT64 in (kind, *(arg.type for arg in args)):
        if name.startswith("fast_inverse"):
            divisor = terms.call("sqrt", args[0]) if "sqrt" in name else args[0]
            return terms.div(terms.const(1, kind), divisor)
        name = f"{name[:-2]}64"
    return terms.make("call", kind, args, name)


def _anywhere(step: Step) -> dict[Expr, Span]:
    """Gives each loop some range, which is enough to tell whether an index has bounds."""
    return dict.fromkeys(terms.vars_in(*step.roots), Span(terms.ZERO, terms.ONE))
