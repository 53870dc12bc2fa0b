"""Random Funcs with no updates. Each reads `source`, or gives None if that does not suit it."""

from __future__ import annotations

from itertools import product

import halide as hl

from fuzz.buffers import new_input
from fuzz.draft import MAX_RANK, Axis, Draft, Node, volume


def pointwise(draft: Draft, source: Node) -> Node:
    func, at, type_ = draft.func("point"), tuple(draft.vars(source.rank)), draft.pick_type(4)
    value, peak = draft.read(source, at, type_, 4), draft.room(source, type_, 4)
    match draft.rng.choice(("gain", "select", "costly", "wrap", "tuple", "mask")):
        case "gain":
            gain = draft.param((2, 3, 1, 2, 3), draft.rng.choice((hl.Float(32), hl.UInt(8))))
            func[at], peak = value * hl.cast(type_, gain), 3 * peak
        case "select":
            odd = sum(at, hl.i32(value)) % 2 == 1
            func[at], peak = hl.select(odd, value, value + value), 2 * peak
        case "costly":
            # No power of e up to the fourth, nor the root of a half, is near a rounding edge.
            whole = hl.i32(value)
            root = hl.floor(hl.sqrt(hl.f32(whole % 1000) + 0.5))
            func[at], peak = hl.round(hl.exp(hl.f32(whole % 5))) + root, 90
        case "wrap" if value.type().is_float() and peak >= draft.wraps_from:
            # Halide would drop the i32, and the CPU and CUDA then differ under any schedule.
            func[at], peak = hl.u8(hl.i32(value) % 256) * 37 + 11, 255
        case "wrap":
            func[at], peak = hl.u8(hl.i32(value)) * 37 + 11, 255
        case "tuple":
            func[at], peak = (value, hl.u8(hl.i32(value) % 5)), max(peak, 4)
        case _:
            func[at], peak = hl.i32(value) % 3 == 0, 1
    return draft.add(Node(func, source.axes, peak))


def combine(draft: Draft, source: Node, other: Node | None = None) -> Node:
    """Adds another Func or a new input, broadcast along the axes that it lacks."""
    if other is None and draft.chance(0.25):
        other = new_input(draft, [axis for axis in source.axes if draft.chance(0.7)])
    other = other or draft.earlier()
    func, at, type_ = draft.func("mix"), tuple(draft.vars(source.rank)), draft.pick_type(3)

    def place(dim: int, axis: Axis) -> hl.Expr:
        if axis in source.axes:
            return at[source.axes.index(axis)]
        return hl.clamp(at[dim], 0, axis.extent - 1) if dim < source.rank else hl.i32(0)

    there = [place(dim, axis) for dim, axis in enumerate(other.axes)]
    func[at] = draft.read(source, at, type_, 3) + 2 * draft.read(other, there, type_, 3)
    peak = draft.room(source, type_, 3) + 2 * draft.room(other, type_, 3)
    return draft.add(Node(func, source.axes, peak))


def stencil(draft: Draft, source: Node) -> Node | None:
    if not source.rank:
        return None
    at, dims = tuple(draft.vars(source.rank)), draft.some_dims(source, 2)
    reach = draft.rng.choice((1, 1, 2, 3))
    window = list(product(range(-reach, reach + 1), repeat=len(dims)))
    taps = draft.rng.sample(window, min(len(window), draft.rng.randint(2, 9)))
    dilation = draft.small_param(1, 0, 6).extent if draft.chance(0.1) else 1
    terms = 2 * len(taps)
    func, type_, values = draft.func("stencil"), draft.pick_type(terms), []
    for tap in taps:
        there = list(at)
        for dim, offset in zip(dims, tap, strict=True):
            there[dim] = at[dim] + offset * dilation
        values.append(draft.read(source, there, type_, terms) * draft.rng.randint(1, 2))
    func[at] = sum(values[1:], values[0])
    peak = terms * draft.room(source, type_, terms)
    return draft.add(Node(func, source.axes, peak), [Axis.constant(len(taps))])


def resample(draft: Draft, source: Node) -> Node | None:
    if not source.rank:
        return None
    at, factor = tuple(draft.vars(source.rank)), draft.rng.choice((2, 2, 2, 3))
    up = volume(source.axes) * 2 <= draft.budget and draft.chance(0.7)
    axes, near, far = list(source.axes), list(at), list(at)
    for dim in draft.some_dims(source, 2):
        x, extent, sizes, stretch = at[dim], axes[dim].extent, axes[dim].sizes, axes[dim].stretch
        if up:
            axes[dim] = Axis(extent * factor, tuple(size * factor for size in sizes), stretch)
            near[dim], far[dim] = x // factor, x // factor + hl.select(x % factor == 0, -1, 1)
        else:
            shrunk = tuple(-(-size // factor) for size in sizes)
            axes[dim] = Axis((extent + factor - 1) // factor, shrunk, stretch)
            near[dim], far[dim] = x * factor, x * factor + draft.rng.choice((-1, 1, 2))
    func, type_ = draft.func("up" if up else "down"), draft.pick_type(3)
    func[at] = 2 * draft.read(source, near, type_, 3) + draft.read(source, far, type_, 3)
    return draft.add(Node(func, tuple(axes), 3 * draft.room(source, type_, 3)))


def transpose(draft: Draft, source: Node) -> Node | None:
    """Permutes the dimensions, and flips some."""
    if not source.rank:
        return None
    func, at, type_ = draft.func("turn"), tuple(draft.vars(source.rank)), draft.pick_type()
    order = draft.rng.sample(range(source.rank), source.rank)
    there = [at[order.index(dim)] for dim in range(source.rank)]
    for dim, axis in enumerate(source.axes):
        if draft.chance(0.2):
            there[dim] = axis.extent - 1 - there[dim]
    func[at] = draft.read(source, there, type_)
    axes = tuple(source.axes[dim] for dim in order)
    return draft.add(Node(func, axes, draft.room(source, type_, 1)))


def add_channels(draft: Draft, source: Node) -> Node | None:
    if source.rank == MAX_RANK or volume(source.axes) > draft.budget:
        return None
    func, at, type_ = draft.func("channels"), draft.vars(source.rank + 1), draft.pick_type(4)
    dim, count = draft.rng.choice((0, source.rank, source.rank)), draft.rng.randint(2, 4)
    there = at[:dim] + at[dim + 1 :]
    choices = [draft.read(source, there, type_, 4) * (i + 1) for i in range(count)]
    func[tuple(at)] = hl.mux(at[dim], choices)
    axes = (*source.axes[:dim], Axis.constant(count), *source.axes[dim:])
    return draft.add(Node(func, axes, count * draft.room(source, type_, 4)))


def take_slices(draft: Draft, source: Node) -> Node | None:
    """Drops a dimension, by adding its first and last slices."""
    if source.rank < 2:
        return None
    func, at, type_ = draft.func("slices"), draft.vars(source.rank - 1), draft.pick_type(2)
    dim = draft.rng.choice((source.rank - 1, draft.rng.randrange(source.rank)))
    first, last = (
        draft.read(source, [*at[:dim], place, *at[dim:]], type_, 2)
        for place in (hl.i32(0), source.axes[dim].extent - 1)
    )
    func[tuple(at)] = first + last
    axes = source.axes[:dim] + source.axes[dim + 1 :]
    return draft.add(Node(func, axes, 2 * draft.room(source, type_, 2)))


def against_a_slice(draft: Draft, source: Node) -> Node | None:
    """Reads both its own place and a fixed one along the shortest axis, as channels are mixed."""
    if source.rank < 2:
        return None
    func, at, type_ = draft.func("against"), tuple(draft.vars(source.rank)), draft.pick_type(4)
    short, *others = sorted(range(source.rank), key=lambda dim: source.axes[dim].sizes[0])
    values = []
    for channel in (at[short], at[short], hl.i32(0), hl.i32(draft.rng.randrange(3))):
        there = [*at[:short], channel, *at[short + 1 :]]
        there[draft.rng.choice(others)] += draft.rng.choice((0, 0, 1, -1))
        values.append(draft.read(source, there, type_, 4))
    func[at] = sum(values[1:], values[0])
    return draft.add(Node(func, source.axes, 4 * draft.room(source, type_, 4)))


def gather(draft: Draft, source: Node) -> Node:
    """A lookup in a table, or a warp of `source` by its own values."""
    at, type_ = tuple(draft.vars(source.rank)), draft.pick_type()
    index = draft.read(source, at, hl.Int(32))
    if source.rank and draft.chance(0.5):
        table, there, dim = source, list(at), draft.rng.randrange(source.rank)
        anywhere = hl.clamp(index * 7, 0, source.axes[dim].extent - 1)
        there[dim] = anywhere if draft.chance(0.5) else at[dim] + index % 5 - 2
    else:
        size = draft.rng.choice((5, 64, 256))
        table = new_input(draft, [Axis.constant(size)])
        table = pointwise(draft, table) if draft.chance(0.5) else table
        there = [index % size]
    func = draft.func("gather")
    func[at] = draft.read(table, there, type_)
    return draft.add(Node(func, source.axes, draft.room(table, type_, 1)))
