"""What the user has scheduled is left alone, and the rest is scheduled round it."""

from types import SimpleNamespace

import halide as hl
import pytest

from tests.support.oracle import Checked, estimated, floats, image_param

x, y, xo, yo, xi, yi = hl.vars("x y xo yo xi yi")
GUARD = hl.TailStrategy.GuardWithIf
HAND_BLOCK = (7, 5, 1)  # no shape that the scheduler would choose


def chain():
    image = image_param("image", 2049, 2050)
    first, second, third = hl.funcs("first second third")
    first[x, y] = image[x, y] + image[x, y + 1]
    second[x, y] = first[x, y] * first[x + 1, y]
    third[x, y] = second[x, y] - 2 * second[x, y + 1]
    estimated(third, 2048, 2048)
    return SimpleNamespace(image=image, first=first, second=second, third=third)


def tile_by_hand(stage):
    stage.gpu_tile(x, y, xo, yo, xi, yi, *HAND_BLOCK[:2], GUARD)


def blocks_after(by_hand, opencl, width=77):
    """Checks the chain, partly scheduled by hand. Gives each kernel's block by its Func's name."""

    def build():
        funcs = chain()
        by_hand(funcs)
        return funcs.third

    checked = Checked(build, opencl, plain=lambda: chain().third)
    checked.check((45, width), image=floats(47, width + 1))
    return {launch.kernel.split("_")[2]: launch.threads for launch in checked.launches}


def test_a_hand_scheduled_producer_keeps_its_kernel(opencl):
    blocks = blocks_after(lambda funcs: tile_by_hand(funcs.second.compute_root()), opencl)
    assert blocks["second"] == HAND_BLOCK
    assert blocks["third"] != HAND_BLOCK


def test_a_func_placed_inside_a_hand_scheduled_one_stays_there(opencl):
    def by_hand(funcs):
        tile_by_hand(funcs.third)
        funcs.second.compute_at(funcs.third, xi)

    blocks = blocks_after(by_hand, opencl)
    assert blocks["third"] == HAND_BLOCK
    assert "second" not in blocks


def test_a_wrapper_keeps_its_schedule(opencl):
    def by_hand(funcs):
        tile_by_hand(funcs.first.in_(funcs.second).compute_root())

    assert blocks_after(by_hand, opencl)["first"] == HAND_BLOCK


@pytest.mark.parametrize(("width", "block"), [(77, HAND_BLOCK), (9, (3, 3, 1))])
def test_a_specialization_keeps_both_paths(width, block, opencl):
    def by_hand(funcs):
        tile_by_hand(funcs.second.compute_root().specialize(funcs.image.width() > 50))
        funcs.second.gpu_tile(x, y, xo, yo, xi, yi, 3, 3, GUARD)

    assert blocks_after(by_hand, opencl, width)["second"] == block


def test_compute_root_alone_is_kept_and_gets_gpu_loops(opencl):
    assert {"first", "third"} <= set(blocks_after(lambda f: f.first.compute_root(), opencl))


def test_a_bound_still_holds(target):
    def build():
        funcs = chain()
        funcs.second.bound(x, 0, 80)
        return funcs.third.bound(x, 0, 77)

    checked = Checked(build, target)
    checked.check((45, 77), image=floats(47, 81))
    with pytest.raises(hl.HalideError):
        checked.run((45, 78), image=floats(47, 81))


def test_a_leftover_cpu_schedule_gets_a_warning_by_name(opencl):
    with pytest.warns(match="second"):
        blocks = blocks_after(lambda f: f.second.compute_root().vectorize(x, 8, GUARD), opencl)
    assert "third" in blocks
    assert "second" not in blocks
