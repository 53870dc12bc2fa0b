"""Small pipelines with schedules written out, good and bad."""

import halide as hl

from autoschedule.frontend.copies import dump
from autoschedule.ir.script import Directive, FuncRef, NewLoop, Option, OwnLoop, Section
from autoschedule.runtime.build.jobs import Dumped


def dumped(*outputs):
    return Dumped(dump(hl.Pipeline(list(outputs))))


def gradient(gain=2, width=64, height=48):
    """Reads one column past its output, and its output is at position 1."""
    image = hl.ImageParam(hl.Float(32), 2, "image")
    x, y = hl.vars("x y")
    output = hl.Func("gradient")
    output[x, y] = gain * (image[x + 1, y] - image[x, y])
    image.set_estimates([(0, width + 1), (0, height)])
    return output.set_estimates([(0, width), (0, height)])


def tiled(tail="GuardWithIf", position=1):
    """Blocks of 16 threads along the first dimension of the Func at that position."""
    func = FuncRef("output", position)
    x, block, thread = OwnLoop("x", func, 0, 0), NewLoop("block"), NewLoop("thread")
    directives = (
        Directive(func, 0, "compute_root"),
        Directive(func, 0, "split", (x, block, thread, 16, Option("TailStrategy", tail))),
        Directive(func, 0, "gpu_blocks", (block,)),
        Directive(func, 0, "gpu_threads", (thread,)),
    )
    return (Section("one kernel", directives),)


def on_gpu(output):
    block, thread = hl.vars("block thread")
    return output.gpu_tile(output.args()[0], block, thread, 16, hl.TailStrategy.GuardWithIf)
