"""Tells the kinds of update that can be differentiated, and restates some as others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from autoschedule.gradients import linear, terms
from autoschedule.gradients.program import Field, Span, Step
from autoschedule.ir.expr import Expr


class Choice(NamedTuple):
    """Says that an update takes `term` where `test` holds, and else keeps the running value."""

    test: Expr
    term: Expr


def self_reads(field: Field, *roots: Expr) -> list[Expr]:
    return [access for access in terms.reads_in(*roots) if access.value[0] is field]


def redirected(roots: Sequence[Expr], old: Field, new: Field) -> tuple[Expr, ...]:
    def moved(node: Expr) -> Expr | None:
        is_old = node.op == "read" and node.value[0] is old
        return terms.read(new, node.args, node.value[1]) if is_old else None

    return terms.rewritten(roots, moved)


def before_last_update(field: Field) -> Field:
    earlier = Field(field.name, field.types, field.rank)
    earlier.steps = [
        terms.with_roots(step, redirected(step.roots, field, earlier)) for step in field.steps[:-1]
    ]
    return earlier


def addends(field: Field, step: Step) -> list[Expr] | None:
    """Returns what is added to each element, if the update only adds."""
    found = []
    for element, value in enumerate(step.values):
        own = terms.read(field, step.args, element)
        if (term := _addend(field, value, own)) is None:
            return None
        found.append(term)
    return None if step.predicate and self_reads(field, step.predicate) else found


def _addend(field: Field, value: Expr, own: Expr) -> Expr | None:
    if value is own:
        return terms.const(0, value.type)
    op = value.operation
    if op == "select" and not self_reads(field, value.args[0]):
        a, b = (_addend(field, arg, own) for arg in value.args[1:])
        return terms.select(value.args[0], a, b) if a and b else None
    if op in ("add", "sub"):
        a, b = value.args
        if op == "add" and self_reads(field, b):
            a, b = b, a
        if not self_reads(field, b) and (rest := _addend(field, a, own)):
            return terms.make(op, value.type, (rest, b))
    return None


def choices(field: Field, step: Step) -> list[Choice] | None:
    """Returns a Choice for each element, as of a maximum, an argmax or an overwrite."""
    if any(access.args != step.args for access in self_reads(field, *step.roots)):
        return None
    found = []
    for element, value in enumerate(step.values):
        own, op, choice = terms.read(field, step.args, element), value.operation, None
        if not self_reads(field, value):
            choice = Choice(terms.TRUE, value)
        elif op in ("min", "max") and own in value.args:
            term = value.args[value.args[0] is own]
            choice = Choice((terms.lt if op == "min" else terms.gt)(term, own), term)
        elif op == "select" and own in value.args[1:]:
            test, a, b = value.args
            choice = Choice(test, a) if b is own else Choice(terms.opposite(test), b)
        if choice is None or self_reads(field, choice.term):
            return None
        found.append(choice)
    return found


def step_number(step: Step) -> Expr:
    number = terms.ZERO
    for rvar, span in reversed(step.rvars):
        offset = terms.sub(rvar, linear.ends(span)[0])
        number = linear.plus(terms.mul(number, linear.extent(span)), offset)
    return number


def winners(field: Field, earlier: Field, chosen: Sequence[Choice]) -> tuple[Field, list[int]]:
    """Returns a Func of the last step that each test passed at, or -1, and each test's element.

    Comparing the terms with the result would fail where two kernels round a term differently.
    """
    step, here = field.steps[-1], terms.pures(field.rank)
    tests = list(dict.fromkeys(choice.test for choice in chosen))
    held = sorted({r.value[1] for r in self_reads(field, *tests, step.predicate or terms.TRUE)})
    if held:
        held = list(range(len(field.types)))
    start = [terms.const(-1)] * len(tests) + [terms.read(earlier, here, n) for n in held]
    found = terms.defined(f"{field.name}_winner", field.rank, start)
    own = [terms.read(found, step.args, n) for n in range(len(start))]
    values = [terms.select(test, step_number(step), own[n]) for n, test in enumerate(tests)]
    values += [terms.select(chosen[n].test, chosen[n].term, own[len(tests) + n]) for n in held]
    update = step._replace(values=tuple(values))
    moved = {terms.read(field, step.args, n): own[len(tests) + n] for n in held}
    found.steps.append(terms.with_roots(update, terms.substituted(update.roots, moved)))
    return found, [tests.index(choice.test) for choice in chosen]


def steps_at(step: Step, place: Sequence[Expr]) -> dict[Expr, Expr] | None:
    """Returns the RVars' values when that place is written, if none is written twice."""
    solved: dict[Expr, Expr] = {}
    rvars = dict(step.rvars)
    for arg, at in zip(step.args, place, strict=True):
        factors, constant = linear.parts(arg)
        own = [loop for loop in terms.vars_in(arg) if loop in rvars]
        if len(own) == 1 and own[0] not in solved and not terms.reads_in(arg):
            factor = factors.pop(own[0], 0)
            if factor and own[0] not in terms.vars_in(*factors):
                offset = linear.minus(at, linear.joined(factors, constant))
                signed = linear.tidy(terms.mul(offset, 1 if factor > 0 else -1))
                solved[own[0]] = linear.quotient(signed, abs(factor))
    return solved if len(solved) == len(rvars) else None


def is_written(step: Step, place: Sequence[Expr]) -> Expr:
    solved = steps_at(step, place)
    assert solved is not None
    tests = [linear.within(solved[rvar], span) for rvar, span in step.rvars]
    *args, predicate = terms.substituted([*step.args, step.predicate or terms.TRUE], solved)
    tests += map(linear.same, args, place)
    return terms.all_of([*tests, predicate])


def lag(step: Step, access: Expr) -> list[int] | None:
    """Returns how many steps of each RVar ago that place was written, if those are constants."""
    solved = steps_at(step, access.args)
    assert solved is not None
    lags = [linear.minus(rvar, solved[rvar]) for rvar, _ in step.rvars]
    if any(each.op != "const" for each in lags):
        return None
    return [each.value for each in lags]


def as_history(field: Field, earlier: Field) -> Field | None:
    """Restates a fold, such as a product, as a scan that keeps every running value.

    The result has a pure definition only, which takes the last of them.
    """
    step, here, rank = field.steps[-1], terms.pures(field.rank), field.rank
    if step.args != here or any(r.args != here for r in self_reads(field, *step.roots)):
        return None
    elements = range(len(field.types))
    start = [terms.read(earlier, here, n) for n in elements]
    history, time = terms.defined(f"{field.name}_history", rank + 1, start), terms.new_rvar()
    before = [terms.read(history, (*here, time), n) for n in elements]
    moved, count = {terms.read(field, here, n): before[n] for n in elements}, terms.ONE
    for n, (rvar, span) in enumerate(step.rvars):
        length, digit = linear.most(linear.extent(span), terms.ZERO), terms.div(time, count)
        is_outermost = n == len(step.rvars) - 1
        moved[rvar] = terms.add(digit if is_outermost else terms.mod(digit, length), span.low or 0)
        count = terms.mul(count, length)
    *values, test = terms.substituted([*step.values, step.predicate or terms.TRUE], moved)
    kept = tuple(terms.select(test, *pair) for pair in zip(values, before, strict=True))
    rvars = ((time, Span(terms.ZERO, linear.minus(count, 1))),)
    history.steps.append(Step((*here, terms.add(time, 1)), kept, rvars))
    return terms.defined(
        field.name, rank, [terms.read(history, (*here, count), n) for n in elements]
    )
