"""Updates that work out where to add, each checked by its values and by how it is divided."""

import re

import halide as hl
import numpy as np
import pytest

from autoschedule.plan.options import Options
from autoschedule.scheduler import solve
from tests.support.oracle import Checked, estimated, floats, image_param, integers
from tests.support.ptx import H100, kernels_of

x, y, c = hl.vars("x y c")
BYTE = hl.UInt(8)


def channel_counts():
    """The channel is an RVar too."""
    image, counts = image_param("image", 2048, 2048, 3, type_=BYTE), hl.Func("counts")
    r = hl.RDom([(0, image.width()), (0, image.height()), (0, 3)])
    counts[x, c] = 0
    counts[hl.i32(image[r.x, r.y, r.z]), r.z] += 1
    return estimated(counts, 256, 3)


def line_votes():
    """Its bins come of arithmetic alone."""
    edges, votes = image_param("edges", 1024, 1024, type_=BYTE), hl.Func("votes")
    r = hl.RDom([(0, edges.width()), (0, edges.height())])
    votes[x, y] = 0
    distance = (r.x * (y - 32) + r.y * (64 - (y - 32))) // 64
    votes[hl.clamp(distance + 512, 0, 2047), y] += hl.i32(edges[r.x, r.y] > 200)
    return estimated(votes, 2048, 64)


def splats():
    """One input holds the places and the weights."""
    points, grid = image_param("points", 3, 2**22), hl.Func("grid")
    r = hl.RDom([(0, points.height())])
    grid[x, y] = hl.f32(0)
    column, row = (hl.clamp(hl.i32(points[d, r.x] * 1024), 0, 1023) for d in range(2))
    grid[column, row] += points[2, r.x]
    return estimated(grid, 1024, 1024)


@pytest.mark.parametrize(
    ("build", "memory"), [(channel_counts, "shared"), (line_votes, "shared"), (splats, "global")]
)
def test_where_cuda_adds_atomically(build, memory, tmp_path):
    _, code = kernels_of(build(), lambda graph: solve(graph, H100, Options()), tmp_path)
    assert re.search(rf"atom\.(\w+\.)?{memory}\.", "".join(code))
    assert not re.search(r"atom\.(\w+\.)?global\.cas", "".join(code))


def test_channel_counts(target):
    checked = Checked(channel_counts, target)
    for shape, channels in [((3, 700, 301), 3), ((3, 1, 1), 4)]:
        checked.check((channels, 256), image=integers(256, *shape, dtype=np.uint8))


def test_line_votes(target):
    checked = Checked(line_votes, target)
    for angles in (64, 3):
        checked.check((angles, 2048), edges=integers(256, 67, 131, dtype=np.uint8))


@pytest.mark.thorough
def test_splats(target):
    Checked(splats, target).check((1024, 1024), points=floats(50_001, 3) - np.float32([0, 0, 0.5]))
