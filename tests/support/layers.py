"""Draws small pipelines of floats with every kind of definition that has a gradient."""

import random

import halide as hl

x, y = hl.vars("x y")
EDGES = hl.BoundaryConditions


class Drawing:
    """Each stage takes Funcs that can be read anywhere, and gives another."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.images = [hl.ImageParam(hl.Float(32), 2, name) for name in "ab"]
        self.gain = hl.Param(hl.Float(32), "gain")
        self.width, self.height = self.images[0].width(), self.images[0].height()
        self.funcs = [self.extended(image) for image in self.images]

    def extended(self, image):
        edges = (EDGES.repeat_edge, EDGES.repeat_image, EDGES.mirror_image, EDGES.mirror_interior)
        kind = self.rng.choice((*edges, EDGES.repeat_edge, None, None))
        return kind(image) if kind else EDGES.constant_exterior(image, 0.5)

    def offset(self):
        return self.rng.randint(-3, 3)

    def pointwise(self, out, f, g):
        a, b = f[x, y], g[x, y]
        out[x, y] = self.rng.choice(
            (
                a * b + self.gain,
                hl.tanh(a) / (1 + b * b),
                hl.select(a > 0.4, hl.sqrt(a), hl.exp(-b * b)),
                hl.lerp(a, b, hl.sin(self.gain)),
                hl.max(a, b + 0.123) - hl.abs(b - 0.321),
                hl.mux((x + y) % 3, [a, hl.atan2(a, 2 + b * b), hl.pow(1 + a * a, self.gain)]),
            )
        )

    def stencil(self, out, f, g):
        taps = [h[x + self.offset(), y + self.offset()] for h in (f, f, g)]
        out[x, y] = 0.5 * taps[0] - taps[1] * hl.cos(taps[2])

    def resample(self, out, f, g):
        def index(v, other):
            k = self.offset()
            scaled = hl.i32(hl.floor(hl.f32(v) * 0.75 + 0.3))
            limited = hl.clamp(v + k, 1, 3), hl.min(2 * v, 4) + k, hl.max(v, 2)
            mixed = v + other, other, hl.i32(k), v / 2 - 1 + 2 * (v % 2), v * v % 5
            return self.rng.choice((2 * v + k, (v + k) / 3, k - v, scaled, *limited, *mixed))

        out[x, y] = f[index(x, y), index(y, x)] + 0.5 * f[index(x, y), y]

    def warp(self, out, f, g):
        place = hl.clamp(x + 2 * g[x, y], -1.5, 6.5)
        left = hl.i32(hl.floor(place))
        out[x, y] = hl.lerp(f[left, y], f[left + 1, y], place - left)

    def window(self, out, f, g):
        r = hl.RDom([(self.offset(), 3), (0, 2)])
        if self.rng.random() < 0.4:
            r.where(r.x + x != r.y)
        out[x, y] = g[x, y]
        out[x, y] -= f[self.rng.choice((1, 2)) * x + r.x, y - r.y] * g[r.x, r.y] / 2

    def row_reduction(self, out, f, g):
        r = hl.RDom([(0, self.width)]).x
        # The slope breaks the ties that a boundary condition makes, where there is no derivative.
        term = hl.sin(f[r, y]) + 0.0137 * r
        reduce = self.rng.choice((hl.sum, hl.maximum, hl.minimum, hl.product, None))
        out[x, y] = g[x, y] * (reduce(term) if reduce else hl.argmax(term)[1])

    def fold(self, out, f, g):
        r = hl.RDom([(0, 2), (-1, 2)])
        r.where(r.x != r.y)
        out[x, y] = g[x, y]
        out[x, y] = hl.sin(out[x, y]) * self.gain + f[x + r.x, y + r.y]

    def scan(self, out, f, g):
        r = hl.RDom([(1, self.width - 1)]).x
        at, back = self.rng.choice(((r, 1), (self.width - r, -1), (r, -1), (2 * r, 2), (2 * r, 1)))
        out[x, y] = f[x, y]
        earlier = hl.tanh(out[at - back, y]) * g[r, y] + 0.25 * out[at - 2 * back, y]
        out[at, y] = self.gain * out[at, y] + earlier

    def tuple_scan(self, out, f, g):
        r, pair = hl.RDom([(0, 3), (0, self.height)]), hl.Func()
        pair[x, y] = (f[x, y], g[x, y])
        pair[r.x, r.y] = (
            pair[r.x + 1, r.y - 1][1] * self.gain,
            pair[r.x - 1, r.y][0] + f[r.y, r.x],
        )
        out[x, y] = pair[x, y][0] - pair[x, y + 1][1]

    def scatter(self, out, f, g):
        r = hl.RDom([(0, self.width)]).x
        key, term = hl.clamp(hl.i32(3.7 * g[r, y] + 0.01), 0, 3), f[r, y] + 0.0137 * (r + 1)
        out[x, y] = 0.5 * g[x, y]
        out[key, y] = self.rng.choice((out[key, y] + term, hl.max(out[key, y], term), term))

    def patch(self, out, f, g):
        out[x, y] = f[x, y]
        out[x, 1] = out[x, 1] * out[x, 2] + g[x, 0]
        out[x, y] = out[x, y] * hl.cos(out[x, y])

    STAGES = (pointwise, stencil, resample, resample, warp, window, row_reduction, fold, scan)
    STAGES += (tuple_scan, scatter, patch)


def random_layer(seed):
    """Returns outputs that read the images a and b and the Param gain, and have the shape of a."""
    drawing = Drawing(seed)
    rng, funcs = drawing.rng, drawing.funcs
    for n in range(rng.randint(1, 3)):
        # The first stage takes its turn, so that a few seeds cover every kind.
        stage = rng.choice(Drawing.STAGES) if n else Drawing.STAGES[seed % len(Drawing.STAGES)]
        out = hl.Func()
        stage(drawing, out, funcs[-1], rng.choice(funcs))
        funcs.append(out)
    first, second = hl.funcs("first second")
    first[x, y] = funcs[-1][x, y]
    second[x, y] = (funcs[0][x, y] * drawing.gain, funcs[1][x, y] + rng.choice(funcs)[x, y])
    for output in (first, second):
        output.bound(x, 0, drawing.width).bound(y, 0, drawing.height)
    return [first, second]
