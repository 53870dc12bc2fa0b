"""Dense layers, attention, normalisation and the steps of training."""

from __future__ import annotations

import halide as hl

from benchmarks.patterns.parts import (
    BYTE,
    c,
    func_of,
    input_of,
    n,
    output_of,
    over,
    x,
    y,
)


def layer_norm() -> hl.Func:
    rows, gain = input_of("rows", 768, 16384), input_of("gain", 768)
    r = hl.RDom([(0, rows.width())])
    mean = func_of("mean", (y,), hl.sum(rows[r.x, y]) / rows.width())
    centred = func_of("centred", (x, y), rows[x, y] - mean[y])
    spread = func_of("spread", (y,), hl.sum(centred[r.x, y] * centred[r.x, y]) / rows.width())
    value = gain[x] * centred[x, y] / hl.sqrt(spread[y] + 2.0**-16)
    return output_of(func_of("normal", (x, y), value), 768, 16384)


def attention() -> hl.Func:
    queries, keys, values = (input_of(name, 64, 512, 16) for name in ("q", "k", "v"))
    d, t = hl.RDom([(0, 64)]), hl.RDom([(0, keys.height())])
    scores = func_of("scores", (x, y, n), hl.sum(keys[d.x, x, n] * queries[d.x, y, n]))
    weights = func_of("weights", (x, y, n), hl.exp(scores[x, y, n] / 64))
    total = func_of("total", (y, n), hl.sum(weights[t.x, y, n]))
    mixed = hl.sum(values[c, t.x, n] * weights[t.x, y, n])
    return output_of(func_of("attended", (c, y, n), mixed / total[y, n]), 64, 512, 16)


def perceptron() -> hl.Func:
    """Two dense layers."""
    last = input_of("batch", 512, 4096)
    for layer, (inputs, outputs) in enumerate(((512, 1024), (1024, 256))):
        weights, r = input_of(f"weights_{layer}", outputs, inputs), hl.RDom([(0, inputs)])
        total = hl.sum(weights[c, r.x] * last[r.x, n])
        last = func_of(f"layer_{layer}", (c, n), hl.max(total, 0))
    return output_of(last, 256, 4096)


def gate() -> hl.Func:
    """A pointwise activation with a bias."""
    rows, bias = input_of("rows", 4096, 4096), input_of("bias", 4096)
    shifted = rows[x, y] + bias[x]
    return output_of(func_of("gated", (x, y), shifted / (1 + hl.exp(-shifted))), 4096, 4096)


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


def recurrence() -> hl.Func:
    """A state that decays by a gate at each step of time."""
    gates, values = (input_of(name, 1024, 512, 32) for name in ("gates", "values"))
    state, t = func_of("state", (c, x, n), values[c, x, n]), hl.RDom([(1, values.height() - 1)]).x
    state[c, t, n] += gates[c, t, n] * state[c, t - 1, n]
    return output_of(func_of("gated", (c, x, n), state[c, x, n] * gates[c, x, n]), 1024, 512, 32)


def moments_step() -> hl.Func:
    """One step of the Adam optimiser, with its three results."""
    weight, slope, mean, square = (input_of(name, 2**23)[x] for name in ("w", "g", "m", "v"))
    mean, square = hl.lerp(mean, slope, 0.125), hl.lerp(square, slope * slope, 0.03125)
    step = hl.Func("step")
    step[x] = (weight - mean / (hl.sqrt(square) + 0.125) / 64, mean, square)
    return output_of(step, 2**23)


def small_weights() -> hl.Func:
    """A vector times a matrix of four-bit numbers, with a scale for each 64."""
    packed, scales = input_of("packed", 4096, 8192, kind=BYTE), input_of("scales", 128, 8192)
    vector, r = input_of("vector", 8192), hl.RDom([(0, 4096)]).x
    pair = hl.f32(packed[r, y] & 15) * vector[2 * r] + hl.f32(packed[r, y] >> 4) * vector[2 * r + 1]
    return output_of(func_of("product", (y,), hl.sum(pair * scales[r // 32, y])), 8192)


def small_batch() -> hl.Func:
    """Eight rows through a large dense layer."""
    batch, weights = input_of("batch", 4096, 8), input_of("weights", 4096, 4096)
    r = over(batch, 0)
    return output_of(func_of("layer", (x, y), hl.sum(batch[r.x, y] * weights[r.x, x])), 4096, 8)


def _softmax(width: int, height: int, axis: int) -> hl.Func:
    scores = input_of("scores", width, height)
    r = over(scores, axis).x
    along, line = ((x, r), x) if axis else ((r, y), y)
    peak = func_of("peak", (line,), hl.maximum(scores[along]))
    raised = func_of("raised", (x, y), hl.exp(scores[x, y] - peak[line]))
    total = func_of("total", (line,), hl.sum(raised[along]))
    return output_of(func_of("shares", (x, y), raised[x, y] / total[line]), width, height)


def ten_classes() -> hl.Func:
    return _softmax(10, 2**20, axis=0)


def column_shares() -> hl.Func:
    return _softmax(4096, 4096, axis=1)


def best_class() -> hl.Func:
    scores = input_of("scores", 1000, 16384)
    r = over(scores, 0)
    return output_of(func_of("label", (y,), hl.argmax(scores[r.x, y])[0]), 16384)


def rms_norm() -> hl.Func:
    """Of the sum of two inputs."""
    a, b, gain = input_of("a", 5120, 2048), input_of("b", 5120, 2048), input_of("gain", 5120)
    total, r = func_of("total", (x, y), a[x, y] + b[x, y]), over(gain, 0).x
    size = func_of("size", (y,), hl.sqrt(hl.sum(total[r, y] * total[r, y]) / gain.width()))
    return output_of(func_of("normal", (x, y), total[x, y] / size[y] * gain[x]), 5120, 2048)


def decode_step() -> hl.Func:
    """One query of each head attends to a long past."""
    keys, values = (input_of(name, 64, 2048, 128) for name in ("keys", "values"))
    query, r, t = input_of("query", 64, 128), hl.RDom([(0, 64)]).x, over(keys, 1).x
    weight = func_of("weight", (y, n), hl.exp(hl.sum(query[r, n] * keys[r, y, n]) / 16))
    total = func_of("total", (n,), hl.sum(weight[t, n]))
    mixed = hl.sum(weight[t, n] * values[x, t, n]) / total[n]
    return output_of(func_of("attended", (x, n), mixed), 64, 128)


def plane_softmax() -> hl.Func:
    scores = input_of("scores", 512, 256, 19, 4)
    r = over(scores, 2).x
    top = func_of("top", (x, y, n), hl.maximum(scores[x, y, r, n]))
    total = func_of("total", (x, y, n), hl.sum(hl.exp(scores[x, y, r, n] - top[x, y, n])))
    value = scores[x, y, c, n] - top[x, y, n] - hl.log(total[x, y, n])
    return output_of(func_of("logarithms", (x, y, c, n), value), 512, 256, 19, 4)


def gated_layer() -> hl.Func:
    rows, r = input_of("rows", 256, 2048), hl.RDom([(0, 256)]).x
    gate, up = (hl.sum(input_of(name, 768, 256)[x, r] * rows[r, y]) for name in ("gate", "up"))
    return output_of(func_of("hidden", (x, y), up * hl.tanh(gate / 64)), 768, 2048)


def unit_rows() -> hl.Func:
    rows = input_of("rows", 384, 32768)
    r = over(rows, 0).x
    length = func_of("length", (y,), hl.sqrt(hl.sum(rows[r, y] * rows[r, y])))
    return output_of(func_of("unit", (x, y), rows[x, y] / length[y]), 384, 32768)


ALL = (
    *(layer_norm, attention, perceptron, gate, quantised, cross_entropy, embedding, rotary),
    *(recurrence, moments_step, small_weights, small_batch, ten_classes, column_shares),
    *(best_class, rms_norm, decode_step, plane_softmax, gated_layer, unit_rows),
)
