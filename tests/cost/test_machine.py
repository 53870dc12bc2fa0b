"""What the cost model counts of banks and registers."""

import pytest

from autoschedule.analysis.index_sets import Shape, stepping
from autoschedule.cost.counts import RegisterPressure
from autoschedule.cost.registers import registers_of
from autoschedule.devices.weights import usual_weights
from autoschedule.kernel.tree import OUTSIDE, AccessGroup, Layout
from autoschedule.kernel.warps import joined_lanes, pattern

WEIGHTS = usual_weights()
ROWS = Layout((1, 2048), (2048, 2048), 4)


def site(*coordinates):
    return AccessGroup(0, list(coordinates), 1, OUTSIDE)


@pytest.mark.parametrize(
    ("step", "lanes", "width", "passes"),
    [
        (1, ((0, 32),), 1, 1),
        (2, ((0, 32),), 1, 2),
        (1, ((0, 8), (1, 4)), 1, 4),  # four rows meet in the same banks
        (4, ((0, 32),), 4, 4),
        (4, ((0, 8), (1, 4)), 4, 4),  # each row has a turn of its own
        (4, ((0, 4), (1, 8)), 4, 8),
        (8, ((0, 32),), 4, 8),
    ],
)
def test_passes_through_the_banks(step, lanes, width, passes):
    assert pattern(site(stepping(0, step), stepping(1, 1)), lanes, ROWS, width).passes == passes


def test_a_wrapped_index_stays_within_its_table():
    table, lanes = Layout((1,), (8,), 4), ((0, 32),)
    wrapped = stepping(0, 1)._replace(shape=Shape.NONLINEAR)
    assert pattern(site(wrapped), lanes, table, 1).sectors == 1
    assert pattern(site(stepping(0, 1)), lanes, table, 1).sectors >= 4


@pytest.mark.parametrize(
    ("unroll", "row", "lanes"), [(1, 64, 1), (2, 64, 2), (4, 64, 4), (4, 66, 2), (4, 65, 1)]
)
def test_shared_accesses_are_joined_as_far_as_every_row_is_aligned(unroll, row, lanes):
    layout = Layout((1, row), (row, 8), 4)
    assert joined_lanes(site(stepping(0, unroll), stepping(1, 1)), layout) == lanes


def test_a_loop_spills_what_straight_code_can_reorder():
    straight = RegisterPressure(accumulators=72, passes=1, trips=1)
    looped = straight._replace(looped=1, trips=100)
    assert registers_of([straight], 64, WEIGHTS).spilled < 4
    assert registers_of([looped], 64, WEIGHTS).spills > 100
    assert registers_of([looped], 255, WEIGHTS).spilled < 1
    assert registers_of([straight, looped], 64, WEIGHTS).used == 64
