"""Walks a pipeline from its outputs to its inputs, and forms the adjoint of each definition."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

from autoschedule.gradients import linear, terms, updates
from autoschedule.gradients.chain_rule import ChainRule, Share, is_nonzero
from autoschedule.gradients.inversion import Flow
from autoschedule.gradients.program import Box, Domain, Field, Step, producers_first, refusal
from autoschedule.gradients.spans import narrowed, union
from autoschedule.gradients.sums import Adjoint, Sum
from autoschedule.ir.expr import Expr, postorder

_CHEAP_LOADS = 3  # A product or sum of this many values is as quick to work out as to store.
_Adjoints = dict[int, Adjoint]  # The keys are the elements of a Tuple.


def adjoints(
    seeds: Mapping[tuple[Field, int], Field], wanted: Sequence[Field | Expr]
) -> list[Field | None]:
    """Returns the gradient of each wanted buffer or Param, or None where it is zero.

    `seeds` has the buffer that holds the gradient of each output.
    """
    walk = _Walk(wanted)
    order = producers_first(field for field, _ in seeds)
    for field in order:
        walk.rule.note(field)
    for (field, element), seed in seeds.items():
        here = terms.pures(field.rank)
        value = terms.cast(terms.working(seed.types[0]), terms.read(seed, here))
        flow = Flow(here, value, dict(zip(here, field.box, strict=True)), frozenset(here))
        walk.sum_for(terms.read(field, here, element)).add(flow)
    for field in reversed(order):
        if not field.is_buffer and field in walk.rule.active:
            walk.through(field)
    found = [walk.finished(each).get(0) for each in wanted]
    return [each.field if each else None for each in found]


class _Walk:
    def __init__(self, wanted: Sequence[Field | Expr]) -> None:
        self.rule = ChainRule(wanted)
        self._sums: dict[Field | Expr, dict[int, Sum]] = {}

    def sum_for(self, leaf: Expr) -> Sum:
        owner, element = leaf.value if leaf.op == "read" else (leaf, 0)
        sums, kind = self._sums.setdefault(owner, {}), terms.working(leaf.type)
        if element not in sums and isinstance(owner, Field):
            sums[element] = Sum(owner.name, kind, owner.rank, owner.box if owner.port else None)
        return sums.setdefault(element, Sum("param", kind, 0))

    def finished(self, owner: Field | Expr) -> _Adjoints:
        sums = self._sums.pop(owner, {})
        found = {element: done for element, each in sums.items() if (done := each.finish())}
        for each in found.values():
            self.rule.trust(each.field)
        return found

    def through(self, field: Field, given: _Adjoints | None = None) -> None:
        """Passes the Func's adjoints on to all that it reads, undoing its updates in turn."""
        after = self.finished(field) if given is None else given
        if after and not field.steps:
            raise refusal(field.name, "it is an extern stage", "write it as a Func")
        while after and len(field.steps) > 1:
            earlier = updates.before_last_update(field)
            self.rule.active.add(earlier)
            field, after = earlier, self._undo(field, earlier, after)
        if after:
            step = field.steps[0]
            seeds = [(step.values[n], Share(each.at(step.args))) for n, each in after.items()]
            self._spread(field.name, step, _box_of(after), seeds)

    def _undo(self, field: Field, earlier: Field, after: _Adjoints) -> _Adjoints:
        """Returns the adjoints of the values that the Func had before its last update."""
        step = field.steps[-1]
        if not updates.self_reads(field, *step.args):
            if added := updates.addends(field, step):
                seeds = [(added[n], Share(each.at(step.args))) for n, each in after.items()]
                self._spread(field.name, step, _box_of(after), seeds)
                return after
            if _is_a_scan(field, step):
                self._undo_scan(field, earlier, after)
                return self.finished(earlier)
            if chosen := updates.choices(field, step):
                self._undo_choice(field, earlier, after, chosen)
                return self.finished(earlier)
            if last := updates.as_history(field, earlier):
                (history,) = set(last.producers())
                self.rule.active.add(history)
                self.through(last, after)
                self.through(history)
                return self.finished(earlier)
        raise refusal(
            field.name,
            f"its update {len(field.steps) - 2} overwrites values that the gradient needs",
            "give the Func a dimension for the steps, and read a fixed number of steps back",
        )

    def _undo_choice(
        self, field: Field, earlier: Field, after: _Adjoints, chosen: Sequence[updates.Choice]
    ) -> None:
        step, here, seeds = field.steps[-1], terms.pures(field.rank), []
        winners, elements = updates.winners(field, earlier, chosen)
        for n, each in after.items():
            won = terms.eq(terms.read(winners, step.args, elements[n]), updates.step_number(step))
            seeds.append((chosen[n].term, Share(each.at(step.args), won)))
            self._pass(earlier, n, each, terms.lt(terms.read(winners, here, elements[n]), 0))
        self._spread(field.name, step._replace(predicate=None), _box_of(after), seeds)

    def _undo_scan(self, field: Field, earlier: Field, after: _Adjoints) -> None:
        """Undoes an update that writes no place twice, whether or not it reads what it wrote."""
        step, here = field.steps[-1], terms.pures(field.rank)
        lags = {r: updates.lag(step, r) or [] for r in updates.self_reads(field, *step.values)}
        recent = {r: lag for r, lag in lags.items() if lag[::-1] > [0] * len(lag)}
        # What is read ahead of the scan, or in place, still has its earlier value.
        stale = {r: terms.read(earlier, r.args, r.value[1]) for r in lags if r not in recent}
        step = step._replace(values=terms.substituted(step.values, stale))
        for n, each in after.items():
            self._pass(earlier, n, each, terms.opposite(updates.is_written(step, here)))
        if recent:
            full = self._scanned_back(field, step, after, recent)
        else:
            full = {n: each.at(step.args) for n, each in after.items()}
        shares = self._shares(
            field.name, step, [(step.values[n], Share(v)) for n, v in full.items()]
        )
        pairs = []
        for leaf, share in shares.items():
            if leaf in recent:
                share = share.where(terms.opposite(updates.is_written(step, leaf.args)))
                leaf = terms.read(earlier, leaf.args, leaf.value[1])
            pairs.append((leaf, share))
        self._send(field.name, step, _box_of(after), pairs)

    def _scanned_back(
        self, field: Field, step: Step, after: _Adjoints, lags: Mapping[Expr, Sequence[int]]
    ) -> dict[int, Expr]:
        """Returns the whole adjoint of what each step wrote, from a scan in the other direction."""
        here = terms.pures(field.rank)
        floats = [n for n, kind in enumerate(field.types) if kind.is_float]
        zeros = {n: terms.const(0, terms.working(field.types[n])) for n in floats}
        start = [after[n].at(here) if n in after else zeros[n] for n in floats]
        back = terms.defined(f"d_{field.name}_scan", field.rank, start)
        self.rule.trust(back)
        full = {n: terms.read(back, step.args, slot) for slot, n in enumerate(floats)}
        shares = self._shares(field.name, step, [(step.values[n], Share(full[n])) for n in floats])
        values = dict(full)
        for leaf in (leaf for leaf in shares if leaf in lags):
            pairs = list(zip(step.rvars, lags[leaf], strict=True))
            later = {rvar: terms.add(rvar, lag) for (rvar, _), lag in pairs}
            tests = [linear.within(rvar, span) for (rvar, span), lag in pairs if lag]
            same = map(linear.same, terms.substituted(leaf.args, later), step.args)
            (term,) = terms.substituted([shares[leaf].where(terms.all_of(tests)).expr], later)
            n = leaf.value[1]
            values[n] = terms.add(values[n], terms.select(terms.all_of(same), term))
        update = step._replace(values=tuple(values.values()))
        flipped = {r: linear.minus(terms.add(*linear.ends(span)), r) for r, span in step.rvars}
        back.steps.append(terms.with_roots(update, terms.substituted(update.roots, flipped)))
        return full

    def _pass(self, earlier: Field, element: int, adjoint: Adjoint, condition: Expr) -> None:
        here = terms.pures(earlier.rank)
        domain = narrowed(dict(zip(here, adjoint.box, strict=True)), condition)
        flow = Flow(here, terms.select(condition, adjoint.at(here)), domain, frozenset())
        self.sum_for(terms.read(earlier, here, element)).add(flow)

    def _spread(self, name: str, step: Step, box: Box, seeds: Sequence[tuple[Expr, Share]]) -> None:
        self._send(name, step, box, list(self._shares(name, step, seeds).items()))

    def _shares(
        self, name: str, step: Step, seeds: Sequence[tuple[Expr, Share]]
    ) -> dict[Expr, Share]:
        seeds = [(root, share.where(step.predicate or terms.TRUE)) for root, share in seeds]
        shares = self.rule.shares(name, seeds)
        # A value that was never used may be infinite, and zero times that would be a NaN.
        safe = self.rule.shares(name, [(r, s.where(is_nonzero(s.value))) for r, s in seeds])
        return {k: s if self.rule.is_finite(s.value) else safe[k] for k, s in shares.items()}

    def _send(self, name: str, step: Step, box: Box, shares: Sequence[tuple[Expr, Share]]) -> None:
        domain: Domain = dict(step.rvars)
        domain |= {
            a: span
            for dim, (a, span) in enumerate(zip(step.args, box, strict=True))
            if a is terms.pure(dim)
        }
        limited = frozenset(rvar for rvar, _ in step.rvars)
        weights = _weights(name, len(box), shares)
        for (leaf, share), weight in zip(shares, weights, strict=True):
            own = narrowed(domain, share.condition)
            self.sum_for(leaf).add(Flow(leaf.args, weight, own, limited))


def _is_a_scan(field: Field, step: Step) -> bool:
    if updates.steps_at(step, step.args) is None:
        return False
    reads = updates.self_reads(field, *step.values)
    if any(updates.self_reads(field, *each.args) for each in terms.reads_in(*step.values)):
        return False
    if step.predicate and updates.self_reads(field, step.predicate):
        return False
    return all(each.args == step.args or updates.lag(step, each) is not None for each in reads)


def _box_of(adjoints: _Adjoints) -> Box:
    boxes = (each.box for each in adjoints.values())
    return functools.reduce(lambda a, b: tuple(map(union, a, b)), boxes)


def _weights(name: str, rank: int, shares: Sequence[tuple[Expr, Share]]) -> list[Expr]:
    """Moves the costly weights into one Func, so that they and a stencil's taps share the work."""
    here, costly, parts = terms.pures(rank), dict[Expr, int](), []
    for leaf, share in shares:
        core, factor = share.value, terms.const(1, share.value.type)
        while core.op == "mul" and terms.is_fixed(core.args[1]):
            core, factor = core.args[0], terms.mul(factor, core.args[1])
        whole = terms.select(share.condition, core)
        # A sum or a scatter takes each weight once, and should not have to load it.
        is_gathered = len(leaf.args) >= rank and not terms.reads_in(*leaf.args)
        if is_gathered and set(terms.vars_in(whole)) <= set(here) and _is_costly(core):
            costly.setdefault(whole, len(costly))
        parts.append((whole, factor))
    field = terms.defined(f"d_{name}_terms", rank, list(costly))
    named = {whole: terms.read(field, here, n) for whole, n in costly.items()}
    return [terms.mul(named.get(whole, whole), factor) for whole, factor in parts]


def _is_costly(weight: Expr) -> bool:
    work = [each for each in postorder([weight]) if each.type.is_float and not terms.is_fixed(each)]
    loads = sum(each.op == "read" for each in work)
    return loads > _CHEAP_LOADS or any(each.op in ("div", "call") for each in work)
