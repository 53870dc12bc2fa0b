"""Patterns from machine learning, statistics and scientific computing."""

from __future__ import annotations

import itertools
import math

import halide as hl

from benchmarks.patterns.parts import c, func_of, input_of, n, output_of, x, y, z


def stem() -> hl.Func:
    """A 7x7 convolution of three planes, at every other point."""
    planes, filters = input_of("planes", 229, 229, 3, 8), input_of("filters", 7, 7, 3, 64)
    r = hl.RDom([(0, 7), (0, 7), (0, 3)])
    total = hl.sum(filters[r.x, r.y, r.z, c] * planes[2 * x + r.x, 2 * y + r.y, r.z, n])
    return output_of(func_of("features", (x, y, c, n), hl.max(total, 0)), 112, 112, 64, 8)


def sound_layer() -> hl.Func:
    """A dilated convolution along time, added to its input."""
    signal, filters = input_of("signal", 8192 + 8, 64, 8), input_of("filters", 3, 64, 64)
    r = hl.RDom([(0, 3), (0, 64)])
    total = hl.sum(filters[r.x, r.y, c] * signal[x + 4 * r.x, r.y, n])
    return output_of(func_of("layer", (x, c, n), signal[x + 4, c, n] + total / 64), 8192, 64, 8)


def similarity() -> hl.Func:
    """The cosine between every row of one matrix and every row of another."""
    a, b, r = input_of("a", 256, 2048), input_of("b", 256, 2048), hl.RDom([(0, 256)])
    left, right = (
        func_of(f"{m.name()}_length", (y,), hl.sqrt(hl.sum(m[r.x, y] * m[r.x, y]))) for m in (a, b)
    )
    value = hl.sum(a[r.x, x] * b[r.x, y]) / (left[x] * right[y])
    return output_of(func_of("cosine", (x, y), value), 2048, 2048)


def quantised() -> hl.Func:
    """A product of bytes, scaled back to bytes."""
    weights = input_of("weights", 1024, 512, kind=hl.Int(8))
    batch, r = input_of("batch", 512, 2048, kind=hl.UInt(8)), hl.RDom([(0, 512)])
    total = hl.sum(hl.i32(weights[x, r.x]) * hl.i32(batch[r.x, y]))
    return output_of(func_of("layer", (x, y), hl.u8(hl.clamp(total >> 12, 0, 255))), 1024, 2048)


def cross_entropy() -> hl.Func:
    scores, labels = input_of("scores", 32000, 1024), input_of("labels", 1024, kind=hl.Int(32))
    r = hl.RDom([(0, scores.width())])
    peak = func_of("peak", (y,), hl.maximum(scores[r.x, y]))
    total = func_of("total", (y,), hl.sum(hl.exp(scores[r.x, y] - peak[y])))
    right = scores[hl.clamp(labels[y], 0, scores.width() - 1), y]
    return output_of(func_of("loss", (y,), hl.log(total[y]) + peak[y] - right), 1024)


def embedding() -> hl.Func:
    """The sum of 32 rows of a table."""
    table = input_of("table", 128, 65536)
    tokens, r = input_of("tokens", 32, 16384, kind=hl.UInt(16)), hl.RDom([(0, 32)])
    return output_of(func_of("bag", (x, y), hl.sum(table[x, hl.i32(tokens[r.x, y])])), 128, 16384)


def rotary() -> hl.Func:
    """Pairs of features turn by their position, and the heads move outwards."""
    rows = input_of("rows", 128, 32, 4096)
    angle = hl.f32(y) * hl.exp(hl.f32(x) / -8) / 64
    cosine, sine = func_of("cosine", (x, y), hl.cos(angle)), func_of("sine", (x, y), hl.sin(angle))
    other = hl.select(x < 64, -1, 1) * rows[(x + 64) % 128, n, y]
    value = rows[x, n, y] * cosine[x % 64, y] + other * sine[x % 64, y]
    return output_of(func_of("turned", (x, y, n), value), 128, 4096, 32)


def covariance() -> hl.Func:
    """Of 64 features, over many samples."""
    samples = input_of("samples", 64, 2**17)
    r = hl.RDom([(0, samples.height())])
    mean = func_of("mean", (x,), hl.sum(samples[x, r.x]) / samples.height())
    centred = func_of("centred", (x, y), samples[x, y] - mean[x])
    return output_of(func_of("products", (x, y), hl.sum(centred[x, r.x] * centred[y, r.x])), 64, 64)


def sparse() -> hl.Func:
    """A banded matrix with 16 entries a row, times a vector."""
    values, vector = input_of("values", 2**20, 16), input_of("vector", 2**20 + 255)
    offsets, r = input_of("offsets", 2**20, 16, kind=hl.UInt(8)), hl.RDom([(0, 16)])
    total = hl.sum(values[x, r.x] * vector[x + hl.i32(offsets[x, r.x])])
    return output_of(func_of("product", (x,), total), 2**20)


def lattice() -> hl.Func:
    """Nine populations of a fluid stream, then relax."""
    cells = hl.BoundaryConditions.repeat_image(input_of("cells", 2048, 1024, 9))
    ways = list(itertools.product((-1, 0, 1), repeat=2))
    arrived = [cells[x - i, y - j, k] for k, (i, j) in enumerate(ways)]
    mass = func_of("mass", (x, y), sum(arrived, hl.f32(1)))[x, y]
    flows = [sum(f * way[d] for f, way in zip(arrived, ways, strict=True)) for d in (0, 1)]
    u, v = (func_of(f"speed_{d}", (x, y), flow / mass)[x, y] for d, flow in enumerate(flows))
    relaxed = []
    for own, (i, j) in zip(arrived, ways, strict=True):
        along, share = i * u + j * v, hl.f32(4 / 9 / 4 ** (i * i + j * j))
        calm = share * mass * (1 + 3 * along + 4.5 * along * along - 1.5 * (u * u + v * v))
        relaxed.append(hl.lerp(own, calm, 0.75))
    return output_of(func_of("relaxed", (x, y, c), hl.mux(c, relaxed)), 2048, 1024, 9)


def spectrum() -> hl.Func:
    """The power of each row of 256, after eight stages of butterflies."""
    rows = input_of("rows", 256, 16384)
    last = hl.Func("signal")
    last[x, y] = (rows[x, y], hl.f32(0))
    for stage in range(8):
        span = 2**stage
        angle = hl.f32(x) * hl.f32(-math.pi / span)
        turn, merged = hl.Func(f"turn_{stage}"), hl.Func(f"stage_{stage}")
        turn[x] = (hl.cos(angle), hl.sin(angle))
        at = x // (2 * span) * span + x % span
        a, b, w = last[at, y], last[at + 128, y], turn[x % (2 * span)]
        merged[x, y] = (a[0] + w[0] * b[0] - w[1] * b[1], a[1] + w[0] * b[1] + w[1] * b[0])
        last = merged
    power = last[x, y][0] * last[x, y][0] + last[x, y][1] * last[x, y][1]
    return output_of(func_of("power", (x, y), power), 256, 16384)


def options() -> hl.Func:
    """Black and Scholes's price, with a logistic curve for the normal one."""
    spot, strike, years = (input_of(name, 2**23)[x] + 0.5 for name in ("spot", "strike", "years"))
    spread = 0.25 * hl.sqrt(years)
    d = (hl.log(spot / strike) + 0.0625 * years) / spread
    up, down = (1 / (1 + hl.exp(-1.75 * at)) for at in (d, d - spread))
    return output_of(func_of("price", (x,), spot * up - strike * hl.exp(-years / 32) * down), 2**23)


def excite() -> hl.Func:
    """Each plane is scaled by a mix of all the planes' means."""
    planes, weights = input_of("planes", 28, 28, 256, 64), input_of("weights", 256, 256)
    r, k = hl.RDom([(0, 28), (0, 28)]), hl.RDom([(0, 256)])
    mean = func_of("mean", (c, n), hl.sum(planes[r.x, r.y, c, n]) / 784)
    gain = func_of("gain", (c, n), 1 / (1 + hl.exp(-hl.sum(weights[c, k.x] * mean[k.x, n]) / 64)))
    return output_of(
        func_of("scaled", (x, y, c, n), planes[x, y, c, n] * gain[c, n]), 28, 28, 256, 64
    )


def restrict() -> hl.Func:
    """The residual of Poisson's equation in a cube, averaged to half the size."""
    zeroed = hl.BoundaryConditions.constant_exterior
    guess, source = (zeroed(input_of(name, 256, 256, 256), 0) for name in ("guess", "source"))
    around = sum(guess[x + i, y, z] + guess[x, y + i, z] + guess[x, y, z + i] for i in (-1, 1))
    error = func_of("error", (x, y, z), source[x, y, z] + around - 6 * guess[x, y, z])
    cube = itertools.product((0, 1), repeat=3)
    coarse = sum(error[2 * x + i, 2 * y + j, 2 * z + k] for i, j, k in cube)
    return output_of(func_of("coarse", (x, y, z), coarse / 8), 128, 128, 128)


def recurrence() -> hl.Func:
    """A state that decays by a gate at each step of time."""
    gates, values = (input_of(name, 1024, 512, 32) for name in ("gates", "values"))
    state, t = func_of("state", (c, x, n), values[c, x, n]), hl.RDom([(1, values.height() - 1)]).x
    state[c, t, n] += gates[c, t, n] * state[c, t - 1, n]
    return output_of(func_of("gated", (c, x, n), state[c, x, n] * gates[c, x, n]), 1024, 512, 32)


ALL = (
    *(stem, sound_layer, similarity, quantised, cross_entropy, embedding, rotary, covariance),
    *(sparse, lattice, spectrum, options, excite, restrict, recurrence),
)
