"""Small pipelines for the tests of `compile`, each compiled once for a target."""

import functools

import halide as hl
import numpy as np

import autoschedule

x, y, c = hl.vars("x y c")
TABLE = np.arange(4, dtype=np.float32) + 1
INTERMEDIATES = 40


def smooth():
    """Its output is two columns narrower than its input."""
    image = hl.ImageParam(hl.Float(32), 2, "image")
    gain, bias = hl.Param(hl.Float(32), "gain", 1.0), hl.Param(hl.Int(8), "bias", 0)
    output = hl.Func("smooth")
    output[x, y] = gain * (image[x, y] + image[x + 2, y]) + bias
    output.bound(x, 0, image.width() - 2).bound(y, 0, image.height())
    image.set_estimates([(0, 258), (0, 64)])
    return output


def smoothed(image, gain=1, bias=0):
    return gain * (image[:, :-2] + image[:, 2:]) + bias


def shares(table=TABLE):
    """Two kernels with memory between them, an embedded Buffer, and no estimates."""
    rows, weights = hl.ImageParam(hl.Float(32), 2, "rows"), hl.Buffer(table)
    r, total, output = hl.RDom([(0, rows.width())]), hl.Func("total"), hl.Func("shares")
    total[y] += rows[r.x, y]
    total.compute_root()
    output[x, y] = weights[x % 4] * rows[x, y] / total[y]
    return output


def shared_out(rows, table=TABLE):
    return np.resize(table, rows.shape[1]) * rows / rows.sum(axis=1, keepdims=True)


def vector_copy():
    """Scheduled by hand to load 16 bytes at once, wherever its input starts."""
    values, output = hl.ImageParam(hl.Float(32), 1, "values"), hl.Func("copy")
    block, thread = hl.vars("block thread")
    values.dim(0).set_bounds(0, 1024)
    output[x] = values[x]
    output.bound(x, 0, 1024).vectorize(x, 4).gpu_tile(x, block, thread, 64)
    return output


def many_stages():
    """Scheduled by hand, with more intermediates live at once than Halide's own pool keeps."""
    values, total = hl.ImageParam(hl.Float(32), 1, "values"), hl.Func("total")
    block, thread = hl.vars("block thread")
    stages = [hl.Func(f"stage_{n}") for n in range(INTERMEDIATES)]
    for n, stage in enumerate(stages):
        stage[x] = values[x] + n
    total[x] = sum(stage[x] for stage in stages)
    for func in (*stages, total):
        func.compute_root().gpu_tile(x, block, thread, 64, hl.TailStrategy.GuardWithIf)
    return total.set_estimates([(0, 1024)])


def chain():
    """Six short kernels, of which the first reads the input and the last a Param."""
    stage = hl.ImageParam(hl.Float(32), 1, "values")
    for n in range(6):
        before, stage = stage, hl.Func(f"link_{n}")
        stage[x] = before[x] + (1 if n < 5 else hl.Param(hl.Float(32), "bias", 0.0))
        stage.compute_root()
    return stage.set_estimates([(0, 1024)])


def on_the_cpu():
    values, output = hl.ImageParam(hl.Float(32), 1, "values"), hl.Func("doubled")
    output[x] = 2 * hl.print_when(x < 0, values[x])
    output.bound(x, 0, 8)
    return output


@functools.cache
def compiled(build, target):
    return autoschedule.compile(build(), target=target)


def random(*shape):
    return np.random.default_rng(0).random(shape, np.float32) + 1
