"""Holds loops as a programmer would write them for a CPU, each step after the one before."""

import halide as hl

from tests.support.oracle import estimated, image_param

x, y = hl.vars("x y")
LONG, WIDTH, HEIGHT = 1 << 20, 1920, 1080
WHOLE = hl.Int(32)


def fold(start, step, *, sizes=(LONG,), type_=WHOLE, where=None):
    """`step` takes the state, a value and its RVars. It skips the first of `data` on each axis."""

    def build():
        data, state = image_param("data", *sizes, type_=type_), hl.Func("state")
        r = hl.RDom([(1, data.dim(d).extent() - 1) for d in range(len(sizes))])
        at = [hl.Expr(r[d]) for d in range(len(sizes))]
        state[()] = tuple(start)
        old = [state[()][n] for n in range(len(start))] if len(start) > 1 else [state[()]]
        if where:
            r.where(where(old, data[tuple(at)]))
        state[()] = tuple(step(old, data[tuple(at)], *at))
        return state

    return build


def _welford(old, value, *at):
    count, change = old[0] + 1, value - old[1]
    mean = old[1] + change / count
    return count, mean, old[2] + change * (value - mean)


def _softmax(old, value, at):
    peak = hl.max(old[0], value)
    return peak, old[1] * hl.exp(old[0] - peak) + hl.exp(value - peak)


def _three_largest(old, value, *at):
    value += at[0] % 1000
    second = hl.min(old[0], value)
    return hl.max(old[0], value), hl.max(old[1], second), hl.max(old[2], hl.min(old[1], second))


def _greatest_stretch(old, value, at):
    stretch = hl.max(old[0] + value - 50, 0)
    return stretch, hl.max(old[1], stretch)


def _negated_stretch(old, value, at):
    stretch = -hl.min(-(old[0] - -value - 50), hl.i32(1) - 1)
    return stretch, hl.select(hl.logical_not(stretch > old[1]), old[1], stretch)


def _longest_run(old, value, *at):
    run = hl.select(value > 20, old[0] + 1, 0)
    return run, hl.max(old[1], run)


def _first_hit(old, value, *at):
    takes = (old[0] == -1) & (value > 97)
    return [hl.select(takes, at[n], old[n]) for n in range(len(at))]


REAL, IMAGE = hl.Float(32), (WIDTH, HEIGHT)
FOLDS = {
    "variance": fold((0.0, 0.0, 0.0), _welford, type_=REAL),
    "variance of an image": fold((0.0, 0.0, 0.0), _welford, sizes=IMAGE, type_=REAL),
    "mean": fold((0.0,), lambda old, v, at: [old[0] + (v - old[0]) / at], type_=REAL),
    "softmax": fold((-1024.0, 0.0), _softmax, type_=REAL),
    "three largest": fold((0, 0, 0), _three_largest),
    "greatest stretch": fold((0, 0), _greatest_stretch),
    "greatest stretch, negated": fold((0, 0), _negated_stretch),
    "longest run": fold((3, 0), _longest_run),
    "longest run in an image": fold((3, 0), _longest_run, sizes=IMAGE),
    "hash of an image": fold((7,), lambda old, v, *at: [old[0] * -1 + v], sizes=IMAGE),
    "first hit": fold((-1,), _first_hit),
    "first hit in an image": fold((-1, -1), _first_hit, sizes=IMAGE),
    "hit before the search": fold((5,), _first_hit),
    "last hit": fold((-1,), lambda old, v, at: [at], where=lambda old, v: v > 97),
    "last hit in an image": fold(
        (-1, -1), lambda old, v, *at: at, sizes=IMAGE, where=lambda old, v: v > 97
    ),
    "furthest from fifty": fold(
        (48,), lambda old, v, at: [hl.select(hl.abs(v - 50) > hl.abs(old[0] - 50), v, old[0])]
    ),
    "checksum": fold((hl.u8(3),), lambda old, v, at: [hl.u8(hl.i32(old[0]) + v * at % 99)]),
    "improvements": fold(
        (3, 0, 0), lambda old, v, *at: (v, *at), sizes=IMAGE, where=lambda old, v: v > old[0]
    ),
}


def sweep(step, *, sizes=(LONG,), type_=WHOLE, margins=(0, 0), start=lambda value, at: value):
    """`step` takes the Func, a value and its RVars. `margins` leave out points at the two ends."""

    def build():
        data, line = image_param("data", *sizes, type_=type_), hl.Func("line")
        extents = (data.dim(d).extent() for d in range(len(sizes)))
        r = hl.RDom([(margins[0], extent - sum(margins)) for extent in extents])
        at, here = tuple(r[d] for d in range(len(sizes))), (x, y)[: len(sizes)]
        line[here] = start(data[here], x)
        line[at] = step(line, data[at], *at)
        return estimated(line, *sizes)

    return build


def _latest_peak(f, value, at):
    is_higher, old = f[at][0] > f[at - 1][0], f[at - 1]
    return hl.select(is_higher, f[at][0], old[0]), hl.select(is_higher, at, old[1])


def _clamped_area(f, value, i, j):
    left, above = hl.max(i - 1, 0), hl.max(j - 1, 0)
    sides = hl.select(i > 0, f[left, j], 0) + hl.select(j > 0, f[i, above], 0)
    return value + sides - hl.select((i > 0) & (j > 0), f[left, above], 0)


def _clamped_path(f, value, i, j):
    left, above = hl.max(i - 1, 0), hl.max(j - 1, 0)
    return value + hl.min(f[left, j], f[i, above], f[left, above])


SWEEPS = {
    "third order": sweep(
        lambda f, v, at: v + 2.25 * f[at - 1] - 1.6875 * f[at - 2] + 0.421875 * f[at - 3],
        type_=REAL,
        margins=(3, 0),
    ),
    "fourth order": sweep(lambda f, v, at: v + f[at - 2] * 0 - f[at - 4], margins=(4, 0)),
    "clamped": sweep(lambda f, v, at: f[at] + f[hl.max(at - 1, 0)]),
    "clamped twice": sweep(
        lambda f, v, at: v + (f[hl.max(at - 1, 0)] - f[hl.max(at - 2, 0)]) / 2, type_=REAL
    ),
    "maximum by select": sweep(
        lambda f, v, at: hl.select(v + at / 9 > f[at - 1], v + at / 9, f[at - 1]), margins=(1, 0)
    ),
    "latest peak": sweep(_latest_peak, margins=(1, 0), start=lambda v, at: (v + at / 9, at)),
    "differences": sweep(lambda f, v, at: f[at + 1] - f[at], margins=(0, 1)),
    "relaxation": sweep(lambda f, v, at: (f[at - 1] + f[at + 1]) / 2, type_=REAL, margins=(1, 1)),
    "area": sweep(
        lambda f, v, i, j: f[i, j] + f[i - 1, j] + f[i, j - 1] - f[i - 1, j - 1],
        sizes=IMAGE,
        margins=(1, 0),
    ),
    "clamped area": sweep(_clamped_area, sizes=IMAGE),
}
clamped_path = sweep(_clamped_path, sizes=(512, 512))


def depth_buffer(is_nearer=lambda new, old: new < old, by_predicate=False):
    points, (nearest, out) = image_param("points", 3, LONG, type_=WHOLE), hl.funcs("nearest out")
    r = hl.RDom([(0, points.height())])
    nearest[x] = (50 + x % 3, -1)
    cell, depth = hl.clamp(points[0, r.x] * 100 + points[1, r.x], 0, 9999), points[2, r.x]
    old = nearest[cell]
    takes = is_nearer(depth, old[0])
    if by_predicate:
        r.where(takes)
        nearest[cell] = (depth, r.x)
    else:
        nearest[cell] = (hl.select(takes, depth, old[0]), hl.select(takes, r.x, old[1]))
    out[x] = nearest[x][0] + 100 * nearest[x][1]
    return estimated(out, 10_000)


def window(step=lambda total, value, r: total + value * (r.x + 20) * (r.y % 3)):
    data, wide = image_param("data", *IMAGE, type_=WHOLE), hl.Func("wide")
    r = hl.RDom([(-15, 31), (-15, 31)])
    wide[x, y] = x
    wide[x, y] = step(wide[x, y], hl.BoundaryConditions.repeat_edge(data)[x + r.x, y - r.y], r)
    return estimated(wide, *IMAGE)


def shares_of_rows():
    """Every point sums its whole row."""
    data, share = image_param("data", *IMAGE, type_=WHOLE), hl.Func("share")
    r = hl.RDom([(0, data.width())])
    share[x, y] = 1
    share[x, y] -= data[r.x, y] * data[x, y]
    return estimated(share, *IMAGE)


REPEATS = {
    "weighted window": window,
    "dilation": lambda: window(lambda peak, value, r: hl.max(peak, value * 9)),
    "shares of rows": shares_of_rows,
}


def marks(mark=lambda at: 1):
    """A `where` leaves out the first points, so the steps of the RDom may not all be evaluated."""
    points, grid = image_param("points", 3, LONG, type_=WHOLE), hl.Func("grid")
    r = hl.RDom([(0, points.height())])
    r.where(r.x >= 1)
    grid[x] = -x
    grid[hl.clamp(points[0, r.x] * 100 + points[1, r.x], 0, 9999)] = mark(points[2, r.x - 1])
    return estimated(grid, 10_000)


def last_marks():
    return marks(lambda colour: colour + 1)
