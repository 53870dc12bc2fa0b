"""A variant for small Params asks nothing more of the runs that have other values."""

import halide as hl
import pytest

from tests.support.oracle import Checked, estimated, image_param, integers
from tests.support.rewritable import LONG, WHOLE
from tests.support.rewritten import kinds

x = hl.Var("x")


def smoothed_echoes():
    data, (total, out) = image_param("data", LONG, type_=WHOLE), hl.funcs("total out")
    ahead, lag = hl.Param(WHOLE, "ahead", 12), hl.Param(WHOLE, "lag", 1)
    ahead.set_estimate(12)
    lag.set_estimate(1)
    r = hl.RDom([(2, 99_998)])
    total[x] = data[hl.clamp(x, 0, 99) + ahead]
    total[r.x] += total[r.x - lag] - total[r.x - 2]
    out[x] = total[x]
    return estimated(out, 100_000)


@pytest.mark.filterwarnings("ignore:slow schedule")
def test_an_input_need_cover_only_what_the_run_reads(target):
    checked = Checked(smoothed_echoes, target)
    assert "pins" in kinds(checked.schedule)
    for ahead in (12, 3):
        checked.check((100_000,), data=integers(10, 100 + ahead), ahead=ahead, lag=1)
