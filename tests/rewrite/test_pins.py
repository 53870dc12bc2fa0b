"""A variant for small Params asks nothing more of the runs that have other values."""

import re

import halide as hl
import pytest

from autoschedule.analysis.index_sets import Evaluator, constants, stepping
from autoschedule.analysis.inference import Analysis
from autoschedule.frontend.read import read
from tests.support.oracle import Checked, estimated, image_param, integers
from tests.support.rewritable import LONG, WHOLE
from tests.support.rewritten import for_cuda, kinds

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


def strided_blur(stride):
    data, out = image_param("data", 1 << 22), hl.Func("out")
    r = hl.RDom([(0, 9)])
    out[x] = hl.sum(data[x * stride + r.x])
    return read(hl.Pipeline(estimated(out, 1 << 21)))


def loads_of_four_points(graph):
    analysis = Analysis(graph)
    (index,) = next(s[1] for s in analysis.summaries if len(s) > 1).reads[0].indices
    return len(
        Evaluator(analysis.expected).at(index, [stepping(0, 4), constants(range(9))]).offsets
    )


def test_windows_overlap_only_at_a_constant_stride():
    stride = hl.Param(WHOLE, "stride", 2)
    stride.set_estimate(2)
    assert loads_of_four_points(strided_blur(2)) == 15
    assert loads_of_four_points(strided_blur(stride)) == 36


@pytest.mark.filterwarnings("ignore:slow schedule")
def test_another_size_has_its_own_variant_for_small_params(target):
    checked = Checked(smoothed_echoes, target, sizes=[(20_000,)])
    served = re.findall(r"^The variant for (.*):$", checked.schedule.explain(), re.MULTILINE)
    assert [("extent" in each, "lag == 1" in each) for each in served] == [
        (True, True),
        (True, False),
        (False, True),
    ]
    for ahead in (12, 3):
        checked.check((20_000,), data=integers(10, 100 + ahead), ahead=ahead, lag=1)


@pytest.mark.filterwarnings("ignore:slow schedule")
def test_a_search_is_known_where_a_param_says_that_nothing_is_found_yet():
    def build():
        data, found = image_param("data", LONG, type_=WHOLE), hl.Func("found")
        r, none = hl.RDom([(0, data.width())]), hl.Param(WHOLE, "none")
        none.set_estimate(-1)
        found[()] = none
        found[()] = hl.select((found[()] == none) & (data[r.x] > 8), r.x, found[()])
        return found

    assert {"pins", "firsts"} <= kinds(for_cuda(build))
