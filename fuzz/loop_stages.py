"""Random loops as they would be written for one thread, which are less serial than they look."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TypeAlias

import halide as hl

from fuzz.draft import ANY_WORD, MAX_RANK, Axis, Draft, Node, volume
from fuzz.pure_stages import pointwise
from fuzz.update_stages import MAX_TERMS, range_over, split

_Values: TypeAlias = Sequence[hl.Expr]
_WHOLE = hl.Int(32)
_ORDERS = operator.lt, operator.le, operator.gt, operator.ge


def _value(draft: Draft, source: Node, at: Sequence[hl.Expr]) -> hl.Expr:
    return draft.read(source, at, _WHOLE) % 100


def _private(draft: Draft, func: hl.Func, axes: Sequence[Axis], terms: Sequence[Axis] = ()) -> Node:
    """Records a Func that only one other reads, which sums up all its elements."""
    draft.private.append(draft.add(Node(func, tuple(axes), ANY_WORD, anchored=True), terms))
    digest, at = draft.func("digest"), tuple(draft.vars(len(axes)))
    parts = (hl.i32(value) % 8191 * (n + 1) for n, value in enumerate(_elements(func, at)))
    digest[at] = sum(parts, hl.i32(0))
    return draft.add(Node(digest, tuple(axes), 8191 * func.outputs() ** 2))


def _elements(func: hl.Func, at: Sequence[hl.Expr]) -> list[hl.Expr]:
    point, count = func[tuple(at)], func.outputs()
    return [hl.Expr(point[n]) for n in range(count)] if count > 1 else [hl.Expr(point)]


def _stateful(draft: Draft, old: _Values, value: hl.Expr, step: hl.Expr) -> _Values:
    """Returns the next state of a pair whose second element needs the first."""
    drifting = value + step % 2**20 // 64
    peak, run = hl.max(old[0], drifting), hl.select(value > 9, old[0] + 1, 0)
    stretch, is_better = hl.max(old[0] + value - 50, 0), draft.rng.choice(_ORDERS)(drifting, old[0])
    return draft.rng.choice(
        [
            (peak, hl.max(old[1], hl.min(old[0], drifting))),
            (peak, hl.max(old[1], peak - drifting)),
            (run, hl.max(old[1], run)),
            (stretch, hl.max(old[1], stretch)),
            (value, old[1] + hl.i32(value != old[0])),
            (value - old[0], old[1] - old[0] % 5),
            (hl.select(is_better, drifting, old[0]), hl.select(is_better, old[1] + 1, old[1])),
        ]
    )


def serial_fold(draft: Draft, source: Node) -> Node | None:
    """A state of two values, or a search for the first, the last or the best step."""
    if not source.rank or volume(source.axes) > MAX_TERMS:
        return None
    dims = draft.some_dims(source, 3)
    folded = [source.axes[dim] for dim in dims]
    skipped = draft.rng.choice((0, 0, 1))
    r = draft.domain(*((skipped, axis.extent - skipped) for axis in folded))
    kept, there = split(draft, source, dims, r)
    func, at, value = draft.func("loop"), tuple(draft.vars(len(kept))), _value(draft, source, there)
    func[at] = (draft.rng.choice((-1, -1, 40)), 2)
    old, step, is_better = _elements(func, at), hl.Expr(r[0]), draft.rng.choice(_ORDERS)

    def chosen(takes: hl.Expr, *new: hl.Expr) -> _Values:
        if draft.chance(0.5):
            return [hl.select(takes, *pair) for pair in zip(new, old, strict=True)]
        r.where(takes)
        return new

    match draft.rng.choice(("state", "state", "first", "last", "best", "scored")):
        case "state":
            new = _stateful(draft, old, value, step)
        case "first":
            new = chosen((old[0] < 0) & (value == 17), step, value + r[len(dims) - 1])
        case "last":
            new = chosen(value == 17, step, hl.Expr(r[len(dims) - 1]))
        case "best":
            new = chosen(is_better(value, old[0]), value, step)
        case _:
            # Halide 21 overlooks a tuple's read of itself inside a call, such as one of abs().
            scores = (hl.max(each - 50, 50 - each) for each in (value, old[0]))
            new = chosen(is_better(*scores), value, step)
    func[at] = tuple(new)
    return _private(draft, func, kept, folded)


def serial_scan(draft: Draft, source: Node) -> Node | None:
    """A scan that clamps, looks ahead, reaches far back, narrows its sum or has two values."""
    if not source.rank or volume(source.axes) > MAX_TERMS:
        return None
    dim = max(range(source.rank), key=lambda dim: source.axes[dim].estimate)
    func, at, extent = draft.func("walk"), draft.vars(source.rank), source.axes[dim].extent
    how = draft.rng.choice(("clamped", "ahead", "far", "narrow", "state", "between"))
    first = draft.small_param(9, 0, 1).extent if how == "between" else hl.i32(0)
    r, sign = draft.domain((first, extent - first)), draft.rng.choice((1, 1, -1))
    place = hl.Expr(r.x) if sign > 0 else extent - 1 - r.x

    def point(index: hl.Expr) -> tuple[hl.Expr, ...]:
        return (*at[:dim], index, *at[dim + 1 :])

    here, value, start = (
        point(place),
        _value(draft, source, point(place)),
        _value(draft, source, at),
    )
    back = [point(place - sign * lag) for lag in range(-1, 5)]
    func[tuple(at)] = {"narrow": hl.u8(start), "state": (start, 1)}.get(how, hl.u32(start))
    match how:
        case "clamped":
            lag = draft.rng.randint(1, 3)
            func[here] += 3 * func[point(hl.clamp(place - sign * lag, 0, extent - 1))]
        case "ahead":
            func[here] += func[back[0]] + (5 * func[back[2]] if draft.chance(0.5) else 0)
        case "far":
            func[here] += 3 * func[back[2]] - func[back[draft.rng.choice((4, 5))]]
        case "narrow":
            func[here] = hl.u8(hl.i32(func[back[2]]) * 3 + value)
        case "state":
            func[here] = tuple(_stateful(draft, _elements(func, back[2]), value, place))
        case _:
            func[here] = func[back[2]] + hl.u32(value)
    return _private(draft, func, source.axes)


def clamped_scan(draft: Draft, source: Node) -> Node | None:
    """A scan whose steps add, limit and start afresh, in any order."""
    if not source.rank or volume(source.axes) > MAX_TERMS:
        return None
    dim = max(range(source.rank), key=lambda dim: source.axes[dim].estimate)
    func, at, extent = draft.func("level"), draft.vars(source.rank), source.axes[dim].extent
    r, sign = draft.domain((1, extent - 1)), draft.rng.choice((1, 1, -1))
    place = hl.Expr(r.x) if sign > 0 else extent - 1 - r.x
    here, before = ((*at[:dim], index, *at[dim + 1 :]) for index in (place, place - sign))
    type_ = draft.rng.choice((_WHOLE, _WHOLE, hl.Float(32), hl.UInt(8), hl.Int(16)))
    func[tuple(at)] = hl.cast(type_, _value(draft, source, at))
    value, wide = _value(draft, source, here), type_ if type_.is_float() else _WHOLE
    level, term = hl.cast(wide, func[before]), hl.cast(wide, value)
    for _ in range(draft.rng.randint(1, 3)):
        level = draft.rng.choice(
            (
                level + (term - 50),
                level - term,
                hl.max(level, term),
                hl.min(term + 20, level),
                hl.select(value > 95, term, level),
            )
        )
    func[here] = hl.cast(type_, hl.clamp(level, 0, 250))
    return _private(draft, func, source.axes)


def plane_in_place(draft: Draft, source: Node) -> Node | None:
    """An update of a plane whose steps seldom or never meet, or a summed-area table."""
    if source.rank < 2:
        return None
    dims = draft.rng.sample(range(source.rank), 2)
    func, at = draft.func("plane"), draft.vars(source.rank)
    how = draft.rng.choice(("colours", "triangle", "spread", "area", "clamped", "elimination"))
    if how == "triangle" and max(source.axes[dim].estimate for dim in dims) > 2**13:
        return None  # Its transpose would make the plane a square of that side.
    rounds = [(0, hl.i32(3))] * (how == "elimination" or (how == "colours" and draft.chance(0.5)))
    r = draft.domain(*((0, source.axes[dim].extent) for dim in dims), *rounds)

    def point(i: hl.Expr, j: hl.Expr) -> tuple[hl.Expr, ...]:
        return tuple({dims[0]: i, dims[1]: j}.get(dim, var) for dim, var in enumerate(at))

    func[tuple(at)] = hl.u32(_value(draft, source, at))
    i, j, turn = hl.Expr(r.x), hl.Expr(r.y), hl.Expr(r.z) if rounds else hl.i32(1)
    value, near = hl.u32(_value(draft, source, point(i, j))), draft.rng.choice((1, 1, 1, 2))
    left, above = (hl.max(n - 1, 0) if how == "clamped" else n - 1 for n in (i, j))
    match how:
        case "colours":
            r.where((i + j + turn) % 2 == 0)
            func[point(i, j)] += func[point(i - near, j)] + 3 * func[point(i, j + 1)] + value
        case "triangle":
            r.where(draft.rng.choice(_ORDERS)(i, j + near - 1))
            func[point(i, j)] += 3 * func[point(j, i)] + value
        case "spread":
            func[point(2 * (i / 2) + j % 2, 2 * (j / 2) + i % 2 * near)] = value
        case "elimination":
            r.where((i > turn) & (j > turn + 1 - near))
            func[point(i, j)] += func[point(i, turn)] * func[point(turn, j)] + value
        case _:
            sides = func[point(left, j)] + func[point(i, above)]
            func[point(i, j)] = value + sides - near * func[point(left, above)]
    return _private(draft, func, source.axes)


def selecting_scatter(draft: Draft, source: Node) -> Node | None:
    """A depth buffer, a grid of marks, or a scatter in which the last step wins."""
    if not source.rank or volume(source.axes) > MAX_TERMS:
        return None
    dims = draft.some_dims(source, 2)
    folded = [source.axes[dim] for dim in dims]
    r, bins = range_over(draft, folded), draft.rng.choice((3, 200, 5000))
    kept, there = split(draft, source, dims, r)
    func, at, value = draft.func("depth"), draft.vars(len(kept) + 1), _value(draft, source, there)
    cell = (*at[:-1], (value * 37 + r[0] % 4099) % bins)
    func[tuple(at)] = (50, -1)
    old, new = _elements(func, cell), (value, hl.Expr(r[0]))
    takes = draft.rng.choice(_ORDERS)(value, old[0])
    match draft.rng.choice(("select", "where", "mark", "last")):
        case "select":
            func[cell] = tuple(hl.select(takes, *pair) for pair in zip(new, old, strict=True))
        case "where":
            r.where(takes)
            func[cell] = new
        case "mark":
            func[cell] = (1, 7)
        case _:
            func[cell] = new
    return _private(draft, func, (*kept, Axis.constant(bins)), folded)


def ordered_scatter(draft: Draft, source: Node) -> Node | None:
    """Each cell hashes its steps or keeps its last two, so any change of their order shows."""
    if not 0 < source.rank < MAX_RANK or volume(source.axes) > MAX_TERMS:
        return None
    dims = draft.some_dims(source, 3)
    folded, rng = [source.axes[dim] for dim in dims], draft.rng
    r, sides = range_over(draft, folded), rng.choice(((3,), (200,), (5000,), (70, 9)))
    kept, there = split(draft, source, dims, r)
    func, at = draft.func("ordered"), tuple(draft.vars(len(kept) + len(sides)))
    value, moved = _value(draft, source, there), r[0] % 4099 * rng.choice((0, 1, 1))
    cell = (*at[: len(kept)], *((value * 37 + moved) % side for side in sides))
    if draft.chance(0.4):
        r.where(rng.choice((value % 3 != 0, r[0] >= 2)))
    if draft.chance(0.6):
        func[at] = at[-1]
        func[cell] = (func[cell] * 31 + value) % 8191
    else:
        func[at] = (hl.i32(1), hl.u8(2))
        func[cell] = (hl.i32(func[cell][1]), hl.u8(value))
    return _private(draft, func, (*kept, *map(Axis.constant, sides)), folded)


def repeated_sum(draft: Draft, source: Node) -> Node | None:
    """A wide window whose weights are a product, or a total that each point works out anew."""
    if source.rank < 2 or volume(source.axes) > 2**16:
        return None
    dims, at = draft.rng.sample(range(source.rank), 2), draft.vars(source.rank)
    sides = [
        draft.small_param(9, 0, 9) if draft.chance(0.3) else Axis.constant(draft.rng.randint(7, 9))
        for _ in dims
    ]
    r, there, func = draft.domain(*((-3, side.extent) for side in sides)), [*at], draft.func("wide")
    for n, dim in enumerate(dims):
        there[dim] = draft.rng.choice((at[dim] + r[n], at[dim] - r[n], at[dim] + r[n], r[n]))
    value, here = _value(draft, source, there), tuple(at)
    func[here] = _value(draft, source, at)
    match draft.rng.choice(("sum", "weighted", "max")):
        case "sum":
            func[here] -= value
        case "weighted":
            func[here] += (r.x + 4) * value * (r.y % 3) * (at[0] % 2 + 1)
        case _:
            func[here] = hl.max(func[here], value)
    node = draft.add(Node(func, source.axes, ANY_WORD), sides)
    return pointwise(draft, node)
