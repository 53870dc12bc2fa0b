"""What is proved of two steps of an update is held to a search through all of them."""

import itertools
import operator
import random

import halide as hl

from autoschedule.analysis.collisions import may_collide
from autoschedule.analysis.integer_systems import ONE, is_impossible
from autoschedule.frontend.read import as_pipeline, read
from tests.support.oracle import estimated

x, y = hl.vars("x y")
SIDE = 4


def test_a_system_with_a_solution_is_never_called_impossible():
    rng, names, outcomes = random.Random(0), (1, 2, 3), []
    box = [{name: sign, ONE: 2} for name in names for sign in (1, -1)]

    def forms(count):
        drawn = ({name: rng.randint(-4, 4) for name in (ONE, *names)} for _ in range(count))
        return [{name: factor for name, factor in form.items() if factor} for form in drawn]

    def at(point, form):
        return sum(factor * (1, *point)[name] for name, factor in form.items())

    for _ in range(400):
        zeros, naturals = forms(rng.randrange(3)), forms(rng.randrange(5))
        is_solved = any(
            all(at(point, form) == 0 for form in zeros)
            and all(at(point, form) >= 0 for form in naturals)
            for point in itertools.product(range(-2, 3), repeat=3)
        )
        outcomes.append((is_solved, is_impossible(zeros, naturals + box)))
    assert (True, True) not in outcomes
    assert outcomes.count((False, True)) > 10 * outcomes.count((False, False))


def either(on_exprs, on_numbers):
    return lambda *args: (on_exprs if isinstance(args[0], hl.Expr) else on_numbers)(*args)


halved = either(lambda a: a / 2, lambda a: a // 2)
least, greatest = either(hl.min, min), either(hl.max, max)
chosen = either(hl.select, lambda condition, a, b: a if condition else b)


def random_index(rng, axis):
    """Returns a function of three RVars and a width, or of four integers."""
    shift, other, n = rng.randint(-1, 1), rng.randrange(3), rng.randint(1, 4)
    return rng.choice(
        [lambda r: r[axis] + shift] * 6
        + [lambda r: r[other], lambda r: n * r[axis] + r[other] + shift]
        + [lambda r: 2 * r[axis] + (r[other] + shift) % 2, lambda r: halved(r[other]) + r[axis]]
        + [lambda r: r[axis] * r[3] + r[other], lambda r: (r[axis] << 1) + (r[other] & 1)]
        + [lambda r: (r[axis] ^ 1) + (r[other] >> 1), lambda r: greatest(r[axis] + shift, n - 1)]
        + [lambda r: least(r[axis], r[other] + n), lambda r: chosen(r[other] < n, r[axis], r[2])]
    )


def random_condition(rng):
    a, b, n = rng.randrange(3), rng.randrange(3), rng.randrange(2)
    compare = getattr(operator, rng.choice(["lt", "le", "gt", "ge", "eq", "ne"]))
    return rng.choice(
        [
            lambda r: compare(r[a], r[b] + n),
            lambda r: compare((r[0] + r[1] + n * r[2]) % 2, n),
            lambda r: compare(r[a], r[3]) | (r[b] == n),
            lambda r: (r[a] < r[3]) & compare(r[a], r[b]),
        ]
    )


def test_no_steps_that_are_proved_apart_meet():
    proved = 0
    for seed in range(120):
        rng, r, f = random.Random(seed), hl.RDom([(0, SIDE)] * 3), hl.Func()
        width = hl.Param(hl.Int(32), "width", SIDE)
        store, load = ([random_index(rng, axis) for axis in range(2)] for _ in range(2))
        load, is_taken = rng.choice([load, store]), random_condition(rng)
        live = [hl.Expr(each) for each in (r.x, r.y, r.z, width)]
        r.where(is_taken(live))
        f[x, y] = x
        f[tuple(at(live) for at in store)] = f[tuple(at(live) for at in load)] + sum(live)
        graph = read(as_pipeline(estimated(f, 8, 8)))
        stage, func = graph.funcs[-1].stages[1], len(graph.funcs) - 1
        free = [n for n in range(2) if not may_collide(stage, func, n, (2,))]
        proved += len(free)
        for alike in itertools.product(range(SIDE), (-1, 0, 2, SIDE)) if free else ():
            steps = ((*own, *alike) for own in itertools.product(range(SIDE), repeat=2))
            places = [
                (step, [at(step) for at in store], [at(step) for at in load])
                for step in filter(is_taken, steps)
            ]
            for (a, stored, _), (b, *touched) in itertools.permutations(places, 2):
                assert stored not in touched or all(a[n] == b[n] for n in free), f"seed {seed}"
    assert proved > 50
