"""Schedules a pipeline and holds it to the plain CPU result and to its device's limits."""

import itertools
import tempfile
from pathlib import Path

import halide as hl
import numpy as np

import autoschedule
from autoschedule.frontend.targets import resolve
from fuzz.launches import launches, native_output_to
from fuzz.program import Placed, Program, dtype_of


def floats(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


def integers(high, *shape, dtype=np.int32):
    return np.random.default_rng(shape).integers(0, high, shape).astype(dtype)


def estimated(func, *extents):
    func.set_estimates([(0, extent) for extent in extents])
    return func


def image_param(name, *extents, type_=None):
    return estimated(hl.ImageParam(type_ or hl.Float(32), len(extents), name), *extents)


def as_pipeline(outputs):
    return outputs if isinstance(outputs, hl.Pipeline) else hl.Pipeline(outputs)


def on_cpu(outputs):
    """Each Func computed whole, since inlining everything can be exponential."""
    pipeline = as_pipeline(outputs)
    for position in itertools.count():
        try:
            pipeline.get_func(position).compute_root()
        except hl.HalideError:
            return Program(pipeline, hl.get_host_target())


def assert_close(actual, expected, integer_slack=0):
    if expected.dtype.kind == "f":
        largest = np.max(np.abs(expected), where=np.isfinite(expected), initial=0)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * largest)
    elif integer_slack:
        np.testing.assert_allclose(actual, expected.astype(float), rtol=0, atol=integer_slack)
    else:
        np.testing.assert_array_equal(actual, expected)


class Scheduled:
    """A pipeline, scheduled and compiled once."""

    def __init__(self, outputs, target, device="h100", **options):
        self.pipeline = as_pipeline(outputs)
        self.schedule = autoschedule.schedule(
            self.pipeline, target=target, device=device, **options
        )
        _, self.device = resolve(target, device)
        target = self.schedule.target
        self._logs = target.has_feature(hl.TargetFeature.OpenCL)
        logging = target.with_feature(hl.TargetFeature.Debug) if self._logs else target
        self._program = Program(self.pipeline, logging)

    def like(self, shapes):
        """An array for each output, of the shapes given. A Placed stands for itself."""
        types = [type_ for func in self.pipeline.outputs() for type_ in func.types()]
        return [
            shape if isinstance(shape, Placed) else Placed(np.empty(shape, dtype_of(type_)))
            for shape, type_ in zip(shapes, types, strict=True)
        ]

    def run(self, /, *shapes, on_gpu=True, **values):
        """The outputs. On OpenCL, `log` and `launches` then say what ran."""
        with tempfile.NamedTemporaryFile("r") as log:
            with native_output_to(Path(log.name)):
                outputs = self._program.run(values, self.like(shapes))
            self.log = log.read()
        self.launches = launches(self.log)
        for launch in self.launches:
            assert launch.fits(self.device), f"{launch} is past the device's limits"
        assert self.launches or not (on_gpu and self._logs), "nothing ran on the GPU"
        return outputs


class Checked(Scheduled):
    """`build` is called twice, or `plain` gives the second pipeline, without hand schedules."""

    def __init__(self, build, target, device="h100", plain=None, **options):
        super().__init__(build(), target, device, **options)
        self._cpu = on_cpu((plain or build)())

    def check(self, /, *shapes, on_gpu=True, **values):
        outputs = self.run(*shapes, on_gpu=on_gpu, **values)
        for output, expected in zip(outputs, self._cpu.run(values, self.like(shapes)), strict=True):
            assert_close(output, expected)
        return outputs
