"""What a job's two versions must agree on."""

from __future__ import annotations

DENOISING_STEPS = 10
HEAT_STEPS = 4
DEPTH_SIDE = 512
EPSILON = 1e-5  # added to a variance
SOFTENING = 1 / 64  # added to a squared distance

DISPARITIES, WINDOW = 32, 5
GUIDE_RADIUS = 3
ORIENTATIONS, CELL = 9, 8
SOLVER_STEPS = 8
CLUSTERS = 16
GRID_SIDE = 128
BINOMIAL = (1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16)
# These are the velocities of the D2Q9 lattice, and their weights.
LATTICE = [(i, j, (4, 1, 0.25)[abs(i) + abs(j)] / 9) for i in (-1, 0, 1) for j in (-1, 0, 1)]


def transposition_sort(wires: int) -> list[tuple[int, int]]:
    """The comparators of an odd-even transposition network, in order."""
    return [(a, a + 1) for layer in range(wires) for a in range(layer % 2, wires - 1, 2)]
