import numpy as np
import pytest

from autoschedule.runtime.run.layout import Axis, Layout, type_of
from autoschedule.runtime.run.tolerance import mismatch, tolerance_for

NAN, INF = float("nan"), float("inf")


def fault(got, wanted, dtype, *, integer_only=False, outlier_share=0):
    got, wanted = np.array(got, dtype), np.array(wanted, dtype)
    layout = Layout.dense(type_of(wanted.dtype), ((0, wanted.size),))
    tolerance = tolerance_for(
        wanted, layout.type, integer_only=integer_only, outlier_share=outlier_share
    )
    return mismatch(layout.block(got), layout.block(wanted), layout, tolerance)


@pytest.mark.parametrize(
    ("got", "wanted", "dtype", "options", "agree"),
    [
        ([100, 0.009], [100, 0], "f4", {}, True),
        ([100, 0.011], [100, 0], "f4", {}, False),
        ([NAN, INF, 1], [NAN, INF, 1], "f4", {}, True),
        ([INF, 2], [INF, 1], "f4", {}, False),  # an infinity does not widen the tolerance
        ([NAN], [1], "f8", {}, False),
        ([1], [NAN], "f8", {}, False),
        ([-INF], [INF], "f4", {}, False),
        ([1.001], [1], "f2", {}, True),
        ([1.01], [1], "f2", {}, False),
        ([7, 9], [8, 8], "u1", {}, True),
        ([6], [8], "u1", {}, False),
        ([255], [0], "u1", {}, False),
        ([127], [-128], "i1", {}, False),
        ([7], [8], "i4", {"integer_only": True}, False),
        ([2**62 + 1], [2**62], "i8", {"integer_only": True}, False),
        ([True], [False], "?", {}, False),
        ([9, 1, 1, 1], [1, 1, 1, 1], "f4", {"outlier_share": 0.25}, True),
        ([9, 9, 1, 1], [1, 1, 1, 1], "f4", {"outlier_share": 0.25}, False),
        ([NAN, 1, 1, 1], [1, 1, 1, 1], "f4", {"outlier_share": 0.25}, False),
    ],
)
def test_what_agrees(got, wanted, dtype, options, agree):
    assert (fault(got, wanted, dtype, **options) is None) == agree


def test_a_fault_is_placed_by_its_coordinates():
    layout = Layout(type_of(np.dtype("u1")), (Axis(10, 5, 4), Axis(0, 3, 1)))  # RGB in RGBA
    wanted = np.zeros(layout.shape, np.uint8)
    expected = layout.block(wanted)
    tolerance = tolerance_for(wanted, layout.type, integer_only=True, outlier_share=0)
    unwritten, stray = expected.copy(), expected.copy()
    unwritten[4 * 4 + 2], stray[3] = layout.poison, 0
    assert "at (14, 2) it is unwritten" in mismatch(unwritten, expected, layout, tolerance)
    assert "outside its bounds" in mismatch(stray, expected, layout, tolerance)
