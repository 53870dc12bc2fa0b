"""Compiles and runs a forward or backward pass that was derived from the user's pipeline."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from autoschedule.api import Schedule
from autoschedule.arrays.compiler import Compiler
from autoschedule.arrays.geometry import Geometry
from autoschedule.arrays.libraries import ArrayLibrary
from autoschedule.arrays.runner import Runner
from autoschedule.gradients.passes import Pass
from autoschedule.gradients.program import Port
from autoschedule.ir.expr import Symbol


class Derived:
    def __init__(self, compiler: Compiler, made: Pass, *, is_double: bool) -> None:
        self._compiler = compiler.for_derived(made.written.pipeline, needs_float64=is_double)
        signature = self._compiler.signature
        slots = (*signature.inputs, *signature.scalars)
        self._sources = [made.written.arguments[slot.owner] for slot in slots]
        self.ports = [source for source in self._sources if isinstance(source, Port)]
        self.results = made.results
        self._has_run = False

    @functools.cached_property
    def _runner(self) -> Runner:
        return Runner(self._compiler)

    @property
    def schedule(self) -> Schedule | None:
        return self._runner.schedule if self._has_run else None

    def run(
        self,
        library: ArrayLibrary,
        values: Mapping[Port | Symbol, Any],
        outputs: Sequence[Any],
    ) -> None:
        self._runner.run([values[source] for source in self._sources], outputs, None, library)
        self._has_run = True

    def predicted_us(self, values: Mapping[Symbol, Any]) -> float:
        """Schedules it for those sizes and Params, and builds nothing."""
        compiler = self._compiler
        scalars = [values[source] for source in self._sources if isinstance(source, Symbol)]
        # Every size is a Param or a constant, so the scalars alone give the layouts.
        layouts = Geometry(compiler.graph, compiler.signature).layouts(scalars)
        estimates = {} if compiler.has_estimates else compiler.estimates_from(layouts, scalars)
        solution = compiler.rehearse(estimates).solution()
        return solution.predicted_us if solution else math.inf
