"""A Func that outputs of unrelated sizes read may use shared memory, wherever those lie."""

import halide as hl
import numpy as np

from fuzz.program import Placed
from tests.support.oracle import Checked, estimated, floats, image_param

x, y = hl.Var("x"), hl.Var("y")


def blur_and_thumbnail():
    image = hl.BoundaryConditions.repeat_edge(image_param("image", 3840, 2160))
    across, blur, full, half = hl.funcs("across blur full half")
    across[x, y] = sum(hl.sqrt(image[x + n, y]) for n in range(-6, 7))
    blur[x, y] = sum(across[x, y + n] for n in range(-6, 7))
    full[x, y] = blur[x, y] + blur[x + 1, y + 1]
    half[x, y] = blur[2 * x, 2 * y] * 3
    return [estimated(full, 3840, 2160), estimated(half, 1920, 1080)]


def test_conditions_on_every_output_bound_the_grid_of_their_producer(target):
    checked, image = Checked(blur_and_thumbnail, target), floats(150, 300)
    kernel = checked.schedule.explain().split("\n\n")[1]
    assert "shared:" in kernel and "full.min(1) <=" in kernel and "half.min(1) >=" in kernel
    checked.check((150, 300), (75, 150), image=image)
    checked.check((3, 5), Placed(np.empty((70, 20), np.float32), (-9, 40)), image=image)
