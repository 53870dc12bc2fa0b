"""Random reductions and scatters, in the spellings that Halide's own directives cannot divide."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import halide as hl

from fuzz.draft import ANY_WORD, MAX_RANK, Axis, Draft, Node, volume
from fuzz.update_stages import MAX_TERMS, range_over, split

_Values = Sequence[hl.Expr]
_BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_LONGEST_TRIANGLE = 2**25  # terms in all


class _Terms(NamedTuple):
    """What a reduction folds: `source` at `there`, for each point of `r`."""

    source: Node
    there: Sequence[hl.Expr]
    r: hl.RDom
    length: int


class _Fold(NamedTuple):
    """Some elements of a reduction's Tuple."""

    start: _Values
    step: Callable[..., _Values]  # from the running values to the next
    peak: int


def long_reduction(draft: Draft, source: Node) -> Node | None:
    """One fold of whole axes, or a Tuple of several."""
    if not source.rank or volume(source.axes) > MAX_TERMS // 2:
        return None
    dims = draft.some_dims(source, 3)
    folded = [source.axes[dim] for dim in dims]
    r = range_over(draft, folded)
    kept, there = split(draft, source, dims, r)
    if draft.chance(0.15):
        r.where(draft.read(source, [*_without_vars(there)], hl.Int(32)) % 4 != 1)
    terms, func = _Terms(source, there, r, volume(folded) + 1), draft.func("fold")
    at = tuple(draft.vars(len(kept)))
    if draft.chance(0.15):
        value = draft.read(source, there, draft.pick_type())
        func[at] = tuple(draft.rng.choice((hl.argmax, hl.argmin))(r, value))
        return draft.add(Node(func, kept, ANY_WORD), folded)
    makers = (_difference, _bitwise, _logical, _extremum, _arg_extremum)
    count = draft.rng.choice((1, 1, 1, 2, 3))
    folds = [draft.rng.choice(makers)(draft, terms) for _ in range(count)]
    func[at] = _packed([value for fold in folds for value in fold.start])
    running = iter(_elements(func, at))
    steps = [fold.step(*(next(running) for _ in fold.start)) for fold in folds]
    func[at] = _packed([value for step in steps for value in step])
    node = draft.add(Node(func, kept, max(fold.peak for fold in folds)), folded)
    return _digested(draft, node) if draft.is_strict or func.outputs() > 1 else node


def _without_vars(there: Sequence[hl.Expr]) -> list[hl.Expr]:
    return [hl.i32(0) if isinstance(index, hl.Var) else index for index in there]


def _packed(values: _Values) -> hl.Expr | tuple[hl.Expr, ...]:
    return tuple(values) if len(values) > 1 else values[0]


def _elements(func: hl.Func, at: Sequence[hl.Expr]) -> list[hl.Expr]:
    point = func[tuple(at)]
    return (
        [hl.Expr(point[n]) for n in range(func.outputs())]
        if func.outputs() > 1
        else [hl.Expr(point)]
    )


def _digested(draft: Draft, node: Node) -> Node:
    """A whole number that every element has a part in, a NaN included."""
    func, at, parts = draft.func("digest"), tuple(draft.vars(node.rank)), []
    for n, value in enumerate(_elements(node.func, at)):
        if value.type().is_float():
            value = hl.f32(value)
            value = hl.select(hl.is_nan(value), 77, value) if draft.is_strict else value
        parts.append(hl.i32(value) % 8191 * (n + 1))
    func[at] = sum(parts[1:], parts[0])
    draft.private.append(node)
    return draft.add(Node(func, node.axes, 8191 * len(parts) ** 2))


def _difference(draft: Draft, terms: _Terms) -> _Fold:
    type_ = draft.pick_type(2 * terms.length)
    term = draft.read(terms.source, terms.there, type_, 2 * terms.length)
    most = terms.length * max(draft.room(terms.source, type_, 2 * terms.length), 1)
    step = draft.rng.choice((lambda a: [a - term], lambda a: [a - term], lambda a: [a + 1 - term]))
    return _Fold([hl.cast(type_, most)], step, most + terms.length)


def _bitwise(draft: Draft, terms: _Terms) -> _Fold:
    """An and or an or of many random words would say nothing, so few of their terms have a bit."""
    type_ = draft.rng.choice((hl.UInt(32), hl.UInt(32), hl.UInt(8), hl.UInt(16), hl.Int(32)))
    hashed, name = _hashed(draft, terms), draft.rng.choice(list(_BITWISE))
    rare = hl.select((hashed >> 8) % (terms.length // 4 + 1) == 0, hl.u32(1) << hashed % 7, 0)
    term = hl.cast(type_, {"and": ~rare & 127, "or": rare, "xor": hashed >> 9}[name])
    start = hl.cast(type_, 126 if name == "and" else 1)
    return _Fold([start], lambda bits: [_BITWISE[name](bits, term)], ANY_WORD)


def _logical(draft: Draft, terms: _Terms) -> _Fold:
    rare = (_hashed(draft, terms) >> 8) % terms.length == 0
    start, step = draft.rng.choice(
        (
            (True, lambda flag: [flag & hl.logical_not(rare)]),
            (False, lambda flag: [flag | rare]),
            (True, lambda flag: [flag != rare]),
        )
    )
    return _Fold([hl.cast(hl.Bool(), int(start))], step, 1)


def _hashed(draft: Draft, terms: _Terms) -> hl.Expr:
    mixed = draft.read(terms.source, terms.there, hl.UInt(32)) + hl.u32(terms.r[0]) * 257
    return (mixed * 40503 ^ mixed >> 3) * 1664525


def _extremum(draft: Draft, terms: _Terms) -> _Fold:
    """One that passes a NaN on. Only strict_float says what that does, so only it gets any."""
    term = hl.f32(_hashed(draft, terms) >> 12)
    if draft.is_strict:
        is_missing = (_hashed(draft, terms) >> 8) % (2 * terms.length) == 0
        term = hl.select(is_missing, hl.f32(math.nan), term)
    beats = draft.rng.choice((operator.gt, operator.lt))
    step = draft.rng.choice(
        (
            lambda best: [hl.select(beats(best, term) | hl.is_nan(best), best, term)],
            lambda best: [hl.select(beats(term, best) | hl.is_nan(term), term, best)],
            lambda best: [hl.select(beats(term, best), term, best)],
        )
    )
    return _Fold([hl.f32(2**19)], step, 2**20)


def _arg_extremum(draft: Draft, terms: _Terms) -> _Fold:
    """Ties abound, and the comparison says whether the first or the last wins."""
    type_, r = draft.pick_type(), terms.r
    term = draft.read(terms.source, terms.there, type_)
    beats = draft.rng.choice((operator.gt, operator.ge, operator.lt, operator.le))
    places = [hl.Expr(r[n]) for n in range(draft.rng.choice((1, r.dimensions())))]
    extremum = hl.max if beats in (operator.gt, operator.ge) else hl.min
    selects = draft.chance(0.5)

    def step(*running: hl.Expr) -> _Values:
        best, *where = draft.key_order(running)
        wins = beats(term, best)
        value = hl.select(wins, term, best) if selects else extremum(best, term)
        found = (hl.select(wins, *pair) for pair in zip(places, where, strict=True))
        return draft.key_order([value, *found])

    start = [hl.cast(type_, draft.rng.choice((0, 3))), *(hl.i32(5) for _ in places)]
    return _Fold(
        draft.key_order(start), step, max(draft.room(terms.source, type_, 1), terms.length, 5)
    )


def keyed_scatter(draft: Draft, source: Node) -> Node | None:
    """Sums of either sign, minima or maxima, at keys that are often Funcs of their own."""
    if not source.rank or volume(source.axes) > MAX_TERMS // 2:
        return None
    dims = draft.some_dims(source, MAX_RANK)
    folded = [source.axes[dim] for dim in dims]
    r, terms = range_over(draft, folded), 2 * volume(folded) + 2
    kept, there = split(draft, source, dims, r)
    most = max(4 * draft.budget // volume(kept), 3)
    bins = min(draft.rng.choice((3, 16, 256, 5000, 70_000)), most)
    at, type_ = tuple(draft.vars(source.rank)), draft.pick_type(terms)

    def key(place: Sequence[hl.Expr], shift: int) -> hl.Expr:
        raw = draft.read(source, place, hl.Int(32)) % 251 * 37 + place[dims[0]] % 4099 + shift
        return raw % bins if shift else hl.clamp(raw // 3, 0, bins - 1)

    func, pure = draft.func("splat"), draft.vars(len(kept) + 1)
    room = max(draft.room(source, type_, terms), 1)
    how = draft.rng.choice(("add", "subtract", "signed", "signed", "min", "max"))
    func[tuple(pure)] = hl.cast(type_, terms // 2 * room if how not in ("min", "max") else 3)
    for shift in range(draft.rng.choice((1, 1, 2))):
        if draft.chance(0.6):
            keys = hl.Func(f"{func.name().split('$')[0]}_key{shift}")
            keys[at] = key(at, shift)
            cell = (*pure[:-1], keys[tuple(there)])
        else:
            cell = (*pure[:-1], key(there, shift))
        value = draft.read(source, there, type_, terms)
        if how in ("min", "max"):
            func[cell] = getattr(hl, how)(func[cell], value)
        elif how == "subtract" and not shift:
            func[cell] -= value
        elif how == "signed" and not shift:
            func[cell] += hl.select(r[0] % 2 == 0, value, hl.cast(type_, 0) - value)
        else:
            func[cell] += value
    axes = (*kept, Axis.constant(bins))
    return draft.add(Node(func, axes, 2 * terms * room + 3, anchored=True), folded)


def hamming(draft: Draft, source: Node) -> Node:
    """Bit counts of every width, and sometimes their sum over a few masks."""
    func, at = draft.func("counts"), tuple(draft.vars(source.rank))
    type_ = draft.rng.choice((hl.UInt(8), hl.UInt(16), hl.UInt(32), hl.Int(32), hl.UInt(64)))
    counts = (hl.popcount, hl.popcount, hl.count_leading_zeros, hl.count_trailing_zeros)
    count, spread = draft.rng.choice(counts), draft.read(source, at, hl.UInt(32))
    spread = hl.u64(spread * 1664525) << hl.u64(spread % 33)
    if draft.chance(0.5):
        func[at] = count(hl.cast(type_, spread))
    else:
        r = draft.domain((0, hl.i32(4)))
        func[at] = hl.sum(hl.i32(count(hl.cast(type_, spread ^ hl.u64(r.x * 85)))))
    return draft.add(Node(func, source.axes, 256))


def open_window(draft: Draft, source: Node) -> Node | None:
    """A separable filter whose radius is known only at run time."""
    if not source.rank:
        return None
    radius = draft.small_param(draft.rng.choice((2, 5, 12)), 0, 6)
    r = draft.domain((-radius.extent, 2 * radius.extent + 1))
    taps = Axis(r.x.extent(), tuple(2 * each + 1 for each in radius.sizes))
    terms, at = 3 * volume([taps]), tuple(draft.vars(source.rank))
    for dim in draft.some_dims(source, 2):
        func, type_, there = draft.func("open"), draft.pick_type(terms), list(at)
        there[dim] = at[dim] + r.x
        term = draft.read(source, there, type_, terms) * hl.cast(type_, 1 + r.x % 3)
        func[at] = draft.rng.choice((hl.sum, hl.sum, hl.maximum))(term)
        source = draft.add(
            Node(func, source.axes, terms * draft.room(source, type_, terms)), [taps]
        )
    return source


def triangle(draft: Draft, source: Node) -> Node | None:
    """Each point sums those up to it or from it, along one axis or across two."""
    if not source.rank:
        return None
    dim = draft.rng.randrange(source.rank)
    axis, at = source.axes[dim], draft.vars(source.rank)
    terms = volume([axis]) + 1
    others = [other for other in range(source.rank) if other != dim]
    drops = bool(others) and draft.chance(0.6)
    if terms > MAX_TERMS or (not drops and terms * volume(source.axes) > _LONGEST_TRIANGLE):
        return None
    r, type_ = draft.domain((0, axis.extent)), draft.pick_type(terms)
    axes, there = split(draft, source, [dim], r) if drops else (source.axes, list(at))
    there[dim], pure = r.x, tuple(at[: len(axes)])
    limit = draft.rng.choice(pure) if drops else at[dim]
    inside = draft.rng.choice((operator.le, operator.le, operator.lt, operator.ge))(r.x, limit)
    func, term = draft.func("triangle"), draft.read(source, there, type_, terms)
    func[pure] = hl.cast(type_, 1)
    if draft.chance(0.7):
        r.where(inside)
        func[pure] += term
    else:
        func[pure] += draft.guarded(inside, term)
    return draft.add(Node(func, axes, terms * max(draft.room(source, type_, terms), 1)), [axis])
