"""Pipelines that each call for one of the rewrites."""

import halide as hl
import numpy as np

from tests.support.oracle import estimated, image_param

x, y, c = hl.vars("x y c")
LONG, WHOLE = 1 << 22, hl.Int(32)
BFLOAT = hl.BFloat(16)


def in_bfloat():
    """NumPy has no such type, so it is made and read as bits."""
    image, (coarse, top, out) = image_param("image", 1024, 1024), hl.funcs("coarse top out")
    r, half = hl.RDom([(0, image.width())]), hl.cast(BFLOAT, 0.5)
    coarse[x, y] = hl.cast(BFLOAT, image[x, y]) - half
    top[y] = hl.maximum(hl.abs(coarse[r.x, y]))
    scaled = coarse[x, y] * coarse[x, y] + top[y]
    chosen = hl.select(coarse[x, y] > half * half, scaled, hl.min(coarse[x, y], -top[y] * half))
    out[x, y] = hl.reinterpret(hl.UInt(16), chosen)
    coarse.compute_root()
    return estimated(out, 1024, 1024)


def folded(step, start, type_=WHOLE, where=None):
    def build():
        data, out = image_param("data", LONG, type_=type_), hl.Func("out")
        r = hl.RDom([(0, data.width())])
        if where:
            r.where(where(data[r.x]))
        out[()] = start
        running = (
            out[()] if not isinstance(start, tuple) else [out[()][i] for i in range(len(start))]
        )
        out[()] = step(running, data[r.x], r.x)
        return out

    return build


def peak(hidden="key"):
    """An argmax that keeps a NaN, with one part of its condition in a Func of its own."""
    data, (score, named, out) = image_param("data", LONG), hl.funcs("score named out")
    r = hl.RDom([(0, data.width())])
    score[x] = hl.floor(data[x] * 1000)
    out[()] = (hl.f32(-1), -1)
    best, key = out[()], score[r.x]
    if hidden == "test":
        named[x] = hl.is_nan(score[x])
        takes = (best[0] < key) | named[r.x]
    elif hidden == "part":
        named[x], key = x % 3, score[r.x] + r.x % 3
        takes = (best[0] < named[r.x] + score[r.x]) | hl.is_nan(key)
    else:
        named[x] = score[x] if hidden == "key" else hl.floor(data[x] * 1000)
        takes = (best[0] < named[r.x]) | hl.is_nan(key)
    out[()] = (hl.select(takes, key, best[0]), hl.select(takes, r.x, best[1]))
    return out


def scrambled():
    """A recurrence with no independent lines, which fits in shared memory."""
    data, (state, out) = image_param("data", 1024, 3, type_=WHOLE), hl.funcs("state out")
    r = hl.RDom([(0, 3), (1, 1023)])
    state[x, y] = data[x, y]
    state[r.y, r.x] = (3 * state[r.y - 1, hl.max(r.x - 1, 0)] + state[r.y, r.x]) % 251
    out[x] = state[hl.clamp(data[x, 0], 0, 1023), hl.clamp(data[x, 1], 0, 2)]
    return estimated(out, 1024)


def first_largest(best, value, at):
    return hl.max(best[0], value), hl.select(best[0] < value, at, best[1])


def last_smallest(best, value, at):
    keeps = best[1] < value
    return hl.select(keeps, best[0], at), hl.select(keeps, best[1], value)


def both_extremes(best, value, at):
    above, below = value > best[0], value < best[2]
    taken = (above, value), (above, at), (below, value), (below, 3 * at)
    return (*(hl.select(*taken[i], best[i]) for i in range(4)), best[4] - value, best[5] ^ value)


SPELLINGS = {
    "subtraction": folded(lambda f, v, at: f - v, 7),
    "negated term": folded(lambda f, v, at: f + -v, 7),
    "nested differences": folded(lambda f, v, at: at % 3 - (v - f), 7),
    "conditional count": folded(lambda f, v, at: hl.select(v > 4, f + 1, f), 0),
    "maximum by select": folded(lambda f, v, at: hl.select(f > v, f, v), -1),
    "xor": folded(lambda f, v, at: f ^ (v * at), 5),
    "or": folded(lambda f, v, at: (v << at % 20) | f, 0),
    "and": folded(lambda f, v, at: f & ~(v << at % 20), -1),
    "xor where": folded(lambda f, v, at: f ^ (v + at), 5, where=lambda v: v > 2),
    "argmax": folded(first_largest, (3, -7)),
    "argmax where": folded(first_largest, (-1, -7), where=lambda v: v % 2 == 0),
    "last argmin": folded(last_smallest, (-7, 100)),
    "polynomial hash": folded(lambda f, v, at: f * 31 + hl.u32(v), hl.u32(5)),
    "tuple": folded(both_extremes, (-1, 0, 100, 0, 0, 0)),
}


def pairs():
    left, right = (image_param(name, 4096, type_=hl.Int(32)) for name in ("left", "right"))
    r, out = hl.RDom([(0, right.width()), (0, right.width())]), hl.Func("out")
    r.where(r.x < r.y)
    out[()] = 0
    out[()] += left[r.x] * right[r.y]
    return out


def padded(is_simplified=False):
    data, scan = image_param("data", LONG, type_=WHOLE), hl.Func("scan")
    steps = hl.max(data.width(), 2) - 2 if is_simplified else hl.max(data.width() - 2, 0)
    r = hl.RDom([(2, steps), (5, 1)])
    scan[x] = 2 * data[x]
    scan[r.x] = data[r.x] % r.y + scan[r.x - 1] - scan[r.x - 2]
    return estimated(scan, LONG)


def echo(delay=None, backwards=False, is_output=False):
    """The delay is a Param unless it is given. Only an intermediate may be read past its ends."""
    data, (loud, out) = image_param("data", LONG, type_=WHOLE), hl.funcs("loud out")
    first = delay if is_output else 1
    r, delay = hl.RDom([(first, data.width() - first)]), delay or hl.Param(WHOLE, "delay", 3)
    at, back = (data.width() - 1 - r.x, delay) if backwards else (r.x, 0 - delay)
    loud[x] = data[x] if is_output else hl.BoundaryConditions.repeat_edge(data)[x] + x
    loud[at] += data[at] * (at % 3) - loud[at + back]
    out[x] = loud[x] + 1
    return estimated(loud if is_output else out, LONG)


def tally(step=lambda total, weight: total - weight, bins=256, steps=LONG):
    labels, weights = image_param("labels", steps, type_=WHOLE), image_param("weights", steps)
    r, out = hl.RDom([(0, labels.width() - 1)]), hl.Func("out")
    at = hl.clamp(labels[r.x] + r.x % 3, 0, bins - 1)
    out[x] = hl.f32(x)
    out[at] = step(out[at], weights[r.x])
    return estimated(out, bins)


def moving_averages(steps=LONG):
    return tally(lambda mean, weight: mean / 2 + weight, steps=steps)


def embedding(sign=1):
    grads, words = image_param("grads", 256, 4096), image_param("words", 4096, type_=hl.Int(32))
    r, key, out = hl.RDom([(0, 256), (0, words.width())]), hl.Func("key"), hl.Func("out")
    key[y] = hl.clamp(words[y] * 2 + 1, 0, 4999)
    out[x, y] = 0.0
    if sign > 0:
        out[r.x, key[r.y]] += grads[r.x, r.y]
    else:
        out[r.x, key[r.y]] -= grads[r.x, r.y] * key[r.y]
    return estimated(out, 256, 5000)


def nearest(side=512):
    points, out = image_param("points", 2_000_000, 3), hl.Func("out")
    r = hl.RDom([(0, points.width())])
    at = tuple(hl.clamp(hl.i32(points[r.x, d] * side), 0, side - 1) for d in (0, 1))
    out[x, y] = 0.75
    out[at] = hl.min(out[at], points[r.x, 2])
    return estimated(out, side, side)


def sums_and_counts():
    labels, values = (image_param(n, 1 << 22, type_=hl.Int(32)) for n in ("labels", "values"))
    r, (cells, out) = hl.RDom([(0, labels.width())]), hl.funcs("cells out")
    at, value = hl.clamp(labels[r.x] * 61, 0, 65535), values[r.x]
    cells[x] = (hl.u16(x), hl.i8(-100), 3)
    cell = cells[at]
    cells[at] = (cell[0] + hl.u16(value), hl.max(cell[1], hl.i8(value % 50 - 120)), cell[2] - 1)
    out[x] = hl.i32(cells[x][0]) + 7 * hl.i32(cells[x][1]) + 1000 * cells[x][2]
    return estimated(out, 65536)


def painted():
    colours, shifts = (image_param(n, 1024, 1024, type_=hl.Int(32)) for n in ("colours", "shifts"))
    r, out = hl.RDom([(0, colours.width()), (0, colours.height())]), hl.Func("out")
    r.where(colours[r.x, r.y] > 0)
    out[x] = -x
    out[hl.clamp(r.x + shifts[r.x, r.y], 0, 999)] = colours[r.x, r.y]
    return estimated(out, 1000)


def moments(shift=0):
    planes, out = image_param("planes", 1 << 16, 32, 16), hl.Func("out")
    weights = image_param("weights", 16)
    r, mean, power = hl.RDom([(0, planes.width())]), hl.Func("mean"), hl.Func("power")
    mean[y, c] = hl.sum(planes[r.x, y, c])
    power[y, c] = hl.sum(weights[c] * planes[r.x, y, c] * planes[r.x, y, c])
    out[y, c] = power[y, c + shift] - mean[y, c]
    return estimated(out, 32, 16 - shift)


def moments_with_a_unit():
    planes, (mean, power, out) = image_param("planes", 1 << 16, 512), hl.funcs("mean power out")
    r = hl.RDom([(0, planes.width())])
    mean[y] = hl.f32(0)
    mean[y] += planes[r.x, y]
    power[c, y] = hl.f32(0)
    power[c, y] += planes[r.x, y] * planes[r.x, y]
    out[y] = power[0, y] - mean[y]
    return estimated(out, 512)


def two_echoes():
    """Only with a constant for its first lag is it a recurrence that can be cut into runs."""
    data, (loud, out) = image_param("data", LONG, type_=WHOLE), hl.funcs("loud out")
    r, delay = hl.RDom([(2, data.width() - 2)]), hl.Param(WHOLE, "delay")
    delay.set_estimate(1)
    loud[x] = hl.BoundaryConditions.repeat_edge(data)[x]
    loud[r.x] += loud[r.x - delay] - loud[r.x - 2]
    out[x] = loud[x] + 1
    return estimated(out, LONG)


def edit_distance(reach=-1, backwards=False, sizes=(2048, 2048)):
    """Each cell needs the one before it in its row, and one that is `reach` across in the last."""
    first = image_param("first", sizes[0], type_=WHOLE)
    second = image_param("second", sizes[1], type_=WHOLE)
    (cost, out), r = hl.funcs("cost out"), hl.RDom([(0, first.width()), (0, second.width())])
    i, back = (first.width() - 1 - r.x, 1) if backwards else (r.x, -1)
    cost[x, y] = x + y + 2
    changed = cost[i - back * reach, r.y - 1] + hl.select(first[i] == second[r.y], 0, 1)
    best = hl.min(cost[i + back, r.y] + 1, cost[i, r.y - 1] + 1, changed)
    cost[i, r.y] = best + cost[i - back, r.y] % 2
    out[x, y] = cost[x, y]
    return estimated(out, *sizes)


def word_in_a_text(reach=-1, backwards=False):
    return edit_distance(reach, backwards, (LONG, 8))


def log_sum_exp():
    logits, (peak, out) = image_param("logits", 50_000, 512), hl.funcs("peak out")
    r = hl.RDom([(0, logits.width())])
    peak[y] = hl.maximum(logits[r.x, y])
    out[y] = peak[y] + hl.log(hl.sum(hl.exp(logits[r.x, y] - peak[y])))
    return estimated(out, 512)


def attraction():
    places, out = image_param("places", 16384), hl.Func("out")
    r = hl.RDom([(0, places.width())])
    gap = places[r.x] - places[x]
    out[x] = hl.sum(gap / hl.sqrt(gap * gap + 0.25))
    return estimated(out, 16384)


def odd_steps(test=lambda a, b: a == b):
    """Sums the steps at which a Var that cancels out of a comparison has one remainder."""
    data, out = image_param("data", 4096), hl.Func("out")
    r = hl.RDom([(1, data.width() - 1)])
    out[()] = 0.0
    out[()] += hl.select(test((r.x + 5) / 2 * 2 - 3, r.x + 1), data[r.x], 0.0)
    return out


def flattened(gap=0):
    data, flat = image_param("data", 1024, 1024), hl.Func("flat")
    r = hl.RDom([(0, data.width()), (0, data.height())])
    flat[x] = 0.0
    flat[r.y * (data.width() + gap) + r.x] = data[r.x, r.y]
    return estimated(flat, 1024 * 1024)


def written_out(weights=None, type_=None, steps=1):
    """A stencil with a term for each tap, and one that is not a tap."""
    weights = np.outer(range(1, 8), range(2, 9)) if weights is None else weights
    below = image_param("image", 4096, 4096, type_=type_ or hl.Int(32))
    for _ in range(steps):
        smooth, total = hl.Func("smooth"), hl.cast(below.type(), x)
        for (down, across), weight in np.ndenumerate(weights):
            tap = below[x + across, y + down] * hl.cast(below.type(), hl.Expr(abs(weight.item())))
            total = total - tap if weight < 0 else total + tap
        smooth[x, y] = total
        below = smooth
    return estimated(smooth, 4000, 4000)


def stepping(step, type_=WHOLE):
    """A long scan, each of whose values is step(the one before, a datum)."""
    data, scan = image_param("data", LONG, type_=type_), hl.Func("scan")
    r = hl.RDom([(1, data.width() - 1)])
    scan[x] = data[x]
    scan[r.x] = step(scan[r.x - 1], data[r.x])
    return estimated(scan, LONG)
