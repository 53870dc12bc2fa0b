"""Guards that never fail leave the fast path's shared stages, and no path reads more for that."""

import pytest

from autoschedule.codegen.apply import apply_script
from autoschedule.frontend.read import as_pipeline, read
from autoschedule.frontend.targets import resolve
from autoschedule.plan.plan import SHARED
from benchmarks.patterns.parts import func_of, input_of, output_of, x, y
from fuzz.program import Placed, Program
from tests.support.oracle import assert_close, floats, on_cpu
from tests.support.placed import chooser, splits
from tests.support.ptx import H100, kernels_of, longest_run_of_loads

ROOT = splits(threads=(32, 4), unroll=(1, 4))
ALIGNED = splits(ROOT, aligned=(True, False))


def stencil(step=1, *, bounded=False, size=128):
    image = input_of("image", size * step + 2, size * step + 2)
    root = func_of("root", (x, y), image[x, y] * image[x, y])
    at = step * x, step * y
    out = func_of("out", (x, y), root[at] + root[at[0] + 2, at[1] + 2])
    if bounded:
        out.bound(x, 0, size).bound(y, 0, size)
    return output_of(out, size, size)


def shared(root, unroll=(1, 1)):
    tiles = {("out", 0): root, ("root", 0): splits(unroll=unroll)}
    return chooser({"root": SHARED}, tiles)


@pytest.mark.parametrize(
    ("bounded", "root", "rebased"), [(False, ROOT, 0), (False, ALIGNED, 1), (True, ROOT, 2)]
)
def test_the_loads_of_unrolled_rounds_are_issued_together(bounded, root, rebased, tmp_path):
    solution, code = kernels_of(stencil(bounded=bounded), shared(root), tmp_path)
    nest = solution.kernels[0].nests[0]
    assert (nest.batch, sum(axis.rebased for axis in nest.axes)) == (5, rebased)
    assert longest_run_of_loads(code) >= 4  # the last round is only partly full


@pytest.mark.parametrize(("step", "root", "unroll"), [(1, ALIGNED, (1, 1)), (2, ROOT, (4, 3))])
def test_every_path_keeps_within_an_input_of_just_the_size_needed(step, root, unroll, target):
    pipeline = as_pipeline(stencil(step))
    graph = read(pipeline, device=H100)
    solution = shared(root, unroll)(graph)
    assert any(axis.rebased for axis in solution.kernels[0].nests[0].axes)
    apply_script(solution.script, graph, pipeline)
    ours, plain = Program(pipeline, resolve(target, None)[0]), on_cpu(stencil(step))
    for shape in [(64, 48), (64, 21), (45, 33), (3, 2)]:
        values = {"image": floats(*(step * (extent - 1) + 3 for extent in shape))}
        found, expected = (p.run(values, [Placed(floats(*shape))])[0] for p in (ours, plain))
        assert_close(found, expected)


def fixed_size():
    """No tile divides it, so the last ones shift in from a constant."""
    return stencil(bounded=True, size=100)


def test_so_are_those_of_a_tile_that_shifts_within_constant_bounds(tmp_path):
    solution, code = kernels_of(fixed_size(), shared(ROOT, (2, 1)), tmp_path)
    nest = solution.kernels[0].nests[0]
    assert (nest.batch, [axis for axis in nest.axes if axis.guarded]) == (3, [])
    assert longest_run_of_loads(code) >= 4


def test_such_a_tile_keeps_within_its_input(target):
    pipeline = as_pipeline(fixed_size())
    graph = read(pipeline, device=H100)
    apply_script(shared(ROOT, (2, 1))(graph).script, graph, pipeline)
    programs = Program(pipeline, resolve(target, None)[0]), on_cpu(fixed_size())
    values = {"image": floats(102, 102)}
    assert_close(*(p.run(values, [Placed(floats(100, 100))])[0] for p in programs))
