"""A table of any number of dimensions is filled along its diagonals."""

import functools
import itertools
import random

import halide as hl
import numpy as np
import pytest

from autoschedule.frontend.read import read
from autoschedule.ir.script import Rewrite
from autoschedule.rewrite.steps import apply_rewrites
from autoschedule.rewrite.subject import reference
from fuzz.program import Placed
from tests.support.oracle import Checked, estimated, image_param, integers, on_cpu
from tests.support.rewritten import kinds, predicted_us
from tests.support.sampling import sampled

pytestmark = pytest.mark.filterwarnings("ignore:slow schedule")
NEIGHBOURS = {
    "three words": [step for step in itertools.product((-1, 0), repeat=3) if any(step)],
    "rows that lean on the plane before": [(-1, 0, 0), (0, -2, -1), (1, 1, -1)],
    "tables that drift": [(-1, 0, 0), (0, -2, -1), (1, -2, -1)],
    "a batch in the middle RVar": [(-1, 0, 0), (-1, 0, -1), (0, 0, -1)],
}


def table(neighbours, sizes=(160, 150, 140), backwards=()):
    data, (cost, out) = image_param("data", *sizes, type_=hl.Int(32)), hl.funcs("cost out")
    dims, point = range(len(sizes)), tuple(hl.Var(f"d{d}") for d in range(len(sizes)))
    r = hl.RDom([(0, data.dim(d).extent()) for d in dims])

    def at(step):
        places = [r[d] + step[d] for d in dims]
        return tuple(data.dim(d).max() - places[d] if d in backwards else places[d] for d in dims)

    here = at([0] * len(sizes))
    cost[point] = sum((d + 1) * point[d] for d in dims)
    choices = (cost[at(step)] * (n + 1) % 1009 for n, step in enumerate(neighbours))
    cost[here] = functools.reduce(hl.max, choices) + data[here]
    out[point] = cost[point]
    return estimated(out, *sizes)


@pytest.mark.parametrize("name", sampled(NEIGHBOURS, ["three words"]))
def test_a_table_of_three_dimensions_is_parallel(name, target):
    checked = Checked(lambda: table(NEIGHBOURS[name]), target)
    assert kinds(checked.schedule) == {"skews"} and predicted_us(checked.schedule) < 3000
    for shape in (23, 9, 31), (1, 1, 1), (2, 40, 1), (30, 1, 3):
        checked.check(tuple(n + 1 for n in shape), data=integers(50, *shape))


@pytest.mark.parametrize("seed", sampled(range(24), range(6)))
def test_diagonals_keep_the_values_of_any_neighbours(seed):
    rng = random.Random(seed)
    rank = 2 + seed % 3
    steps = [[rng.randint(-2, 2) for _ in range(rank)] for _ in range(3)]
    steps += [[-(d == along) for d in range(rank)] for along in (0, rank - 1)]
    if rank > 2 and seed % 2:  # Every read follows one drift along the second RVar.
        steps = [[first, -rest[-1], *rest] for first, _, *rest in steps]
    build = functools.partial(
        table, steps, [20] * rank, {d for d in range(rank) if rng.random() < 0.3}
    )
    skewed = hl.Pipeline(build())
    (cost,) = (func for func in read(skewed).funcs if len(func.stages) > 1)
    apply_rewrites(skewed, [Rewrite("skews", (reference(cost),), 1, (0,))])
    programs = on_cpu(skewed), on_cpu(build())
    for _ in range(6):
        shape = [rng.choice((1, 2, 5, 13)) for _ in range(rank)]
        values = {"data": integers(50, *shape)}
        found = [each.run(values, [Placed(np.empty(shape, np.int32))]) for each in programs]
        np.testing.assert_array_equal(*found)
