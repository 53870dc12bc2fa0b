"""Works out a call's shapes by plain arithmetic, so that they may be PyTorch's symbolic sizes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autoschedule.arrays.signature import Signature
from autoschedule.frontend.evaluate import evaluate
from autoschedule.gradients.passes import Result
from autoschedule.ir.expr import INT32, Expr, Symbol

Operations = Mapping[str, Callable[[Any, Any], Any]]
PLAIN: Operations = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
PLAIN = {**PLAIN, "min": min, "max": max}


class Sizes:
    """Holds a call's scalars, and the shape of each buffer of the signature where it is known."""

    def __init__(
        self,
        signature: Signature,
        shapes: Sequence[Sequence[Any] | None],
        scalars: Sequence[Any],
        operations: Operations = PLAIN,
    ) -> None:
        self._signature, self._operations = signature, operations
        self.values = {Symbol("param", n): v for n, v in enumerate(scalars) if v is not None}
        owners = [slot.owner for slot in signature.buffers]
        for owner, shape in zip(owners, shapes, strict=True):
            for dim, extent in enumerate(reversed(shape or ())):
                self.values.setdefault(Symbol("extent", owners.index(owner), dim), extent)

    def shape(self, result: Result) -> list[Any]:
        return [self._value(extent) for extent in reversed(result.extents)]

    def are_positive(self, extents: Sequence[Expr]) -> bool:
        """Returns False too if any of them cannot be worked out."""
        try:
            return all(self._value(extent) > 0 for extent in extents)
        except TypeError:
            return False

    def checked(self, name: str, result: Result, given: Sequence[Any] | None) -> list[Any]:
        """Returns the shape that the pipeline's bounds give, which any given one must equal."""
        shape = self.shape(result)
        if given is not None and any(a != b for a, b in zip(given, shape, strict=True)):
            raise ValueError(
                f"{name} has the shape {tuple(given)}; the pipeline's bounds need {tuple(shape)}"
            )
        if any(extent < 0 for extent in shape):
            raise ValueError(f"{name} would have the shape {tuple(shape)}; give larger inputs")
        return shape

    def _value(self, expr: Expr) -> Any:
        if expr.op == "symbol":
            return self._known(expr.value)
        if expr.type == INT32 and expr.op in self._operations:
            return self._operations[expr.op](*map(self._value, expr.args))
        if expr.op in ("div", "mod") and expr.args[1].op == "const" and expr.args[1].value > 0:
            quotient, divisor = self._value(expr.args[0]), expr.args[1].value
            return quotient // divisor if expr.op == "div" else quotient % divisor
        value = evaluate(expr, self._fixed)
        if value is None:
            raise TypeError("a bound is more than arithmetic on sizes and Params; simplify it")
        return int(value)

    def _fixed(self, symbol: Symbol) -> float:
        value = self._known(symbol)
        return value if isinstance(value, float) else int(value)

    def _known(self, symbol: Symbol) -> Any:
        if symbol in self.values:
            return self.values[symbol]
        if symbol.kind == "param":
            name = self._signature.scalars[symbol.owner].name
            raise TypeError(f"{name} sets a shape; give it as a number, and not as a tensor")
        name = self._signature.buffers[symbol.owner].name
        raise TypeError(f"output {name} has no shape; give shape= or out=, or bound() the Func")
