"""Runs a function's passes on the CPU with no schedule, which is far quicker than building them."""

import functools

import halide as hl

from autoschedule.arrays.compiler import Compiler
from autoschedule.arrays.geometry import Geometry
from autoschedule.arrays.layer import Layer
from autoschedule.arrays.tensors import call
from autoschedule.frontend.read import as_pipeline
from autoschedule.frontend.serialized import serialize
from autoschedule.gradients import passes
from autoschedule.gradients.program import Port
from fuzz.program import Placed, wrap

OPTIONS = {"single_level": False, "deterministic": False, "database": "0"}


class _Pass:
    """Takes the place of Derived. Halide checks its bounds, so a read past an end is an error."""

    def __init__(self, made):
        self.results, self._written = made.results, made.written

    @functools.cached_property
    def _compiled(self):
        pipeline = self._written.pipeline
        compiler = Compiler(pipeline, "cuda", "h100", None, OPTIONS)
        for position in range(len(serialize(pipeline).root.funcs)):
            func = pipeline.get_func(position)
            if "_im" not in func.name():
                func.compute_root()
        arguments = compiler.signature.arguments
        target = hl.get_host_target().with_feature(hl.TargetFeature.NoBoundsQuery)
        geometry = Geometry(compiler.graph, compiler.signature)
        return arguments, geometry, pipeline.compile_to_callable(arguments, target)

    def run(self, library, values, outputs):
        arguments, geometry, compiled = self._compiled
        sources = [self._written.arguments[argument.name] for argument in arguments]
        inputs = [values[each].contiguous() for each in sources if isinstance(each, Port)]
        scalars = [values[each] for each in sources[len(inputs) :]]
        buffers = [
            wrap(Placed(tensor.numpy(), [axis.min for axis in layout.axes]))
            for tensor, layout in zip([*inputs, *outputs], geometry.layouts(scalars), strict=True)
        ]
        compiled(*buffers[: len(inputs)], *scalars, *buffers[len(inputs) :])


class _Layer(Layer):
    keeps = False

    def _derived(self, made):
        return _Pass(made)

    def _choose(self, request, sizes):
        return passes.worth_keeping(self.source, request) if self.keeps else ()


def in_float64(outputs, *, keeps=False):
    """Returns a function like `compile(outputs).double()`, which gives a tuple."""
    layer = _Layer(Compiler(as_pipeline(outputs), "cuda", "h100", None, OPTIONS), None)
    layer.keeps = keeps

    def function(*args, shape=None, **named):
        return tuple(call(layer, layer.signature.in_order(args, named), (), shape))

    function.layer = layer
    return function
