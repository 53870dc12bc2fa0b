"""The interval arithmetic holds for every value of the unknowns."""

import random

import pytest

from autoschedule.analysis import intervals


def random_index(rng, depth):
    """A function of x, on numbers and on Intervals."""
    if not depth:
        return (lambda x: x), (lambda x: x)
    value, span = random_index(rng, depth - 1)
    n = rng.randint(1, 9)
    limit = intervals.between(5 * n, 5 * n)
    return rng.choice(
        [
            (lambda x: value(x) + n, lambda x: span(x).shifted(n, n)),
            (lambda x: value(x) * (n - 4), lambda x: intervals.scale(span(x), n - 4)),
            (lambda x: value(x) // n, lambda x: intervals.floor_divide(span(x), n)),
            (lambda x: min(value(x), 5 * n), lambda x: intervals.minimum(span(x), limit)),
            (lambda x: max(value(x), 5 * n), lambda x: intervals.maximum(span(x), limit)),
        ]
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_footprint_is_within_its_predicted_widths(seed):
    rng = random.Random(seed)
    for _ in range(60):
        value, span = random_index(rng, rng.randint(1, 4))
        tile, halo = rng.randint(1, 40), rng.randint(0, 5)
        block = intervals.unknown("block").shifted(0, tile - 1)
        fewest, most = intervals.union(span(block), span(block.shifted(halo, halo))).widths
        assert most < intervals.INF
        for start in range(-60, 60, 7):
            touched = [value(start + x + tap) for x in range(tile) for tap in (0, halo)]
            assert fewest <= max(touched) - min(touched) + 1 <= most


@pytest.mark.parametrize(("alignment", "widths"), [(1, (16, 17)), (2, (16, 16))])
def test_halving_a_tile_is_exact_only_if_it_is_aligned(alignment, widths):
    tile = intervals.scale(intervals.unknown("block"), alignment).shifted(0, 31)
    assert intervals.floor_divide(tile, 2).widths == widths


def test_unrelated_intervals_have_no_bounded_union():
    assert (
        intervals.union(intervals.unknown("a"), intervals.unknown("b")).widths[1] == intervals.INF
    )
