"""Holds the numbers that both forms of each job share."""

from __future__ import annotations

import math

_BELL = [math.exp(-(n * n) / 4.5) for n in range(-5, 6)]
GAUSSIAN = [each / sum(_BELL) for each in _BELL]
SSIM_C1, SSIM_C2 = 0.01**2, 0.03**2
RADIUS, GUIDED_EPSILON = 4, 0.01
CELL, DEPTH = 32, 8  # A cell of the bilateral grid covers this many pixels each way.
TV_STEPS, TV_RATE, TV_EPSILON = 4, 0.2, 0.01

Taps = dict[tuple[int, int], float]


def _mirrored(quarter: Taps) -> Taps:
    signs = ((1, 1), (1, -1), (-1, 1), (-1, -1))
    return {(i * x, j * y): weight / 8 for (x, y), weight in quarter.items() for i, j in signs}


# These are the filters of Malvar, He and Cutler, by the offsets (x, y).
_SAME = _mirrored({(0, 0): 8})
_GREEN = _mirrored({(0, 0): 4, (1, 0): 2, (0, 1): 2, (2, 0): -1, (0, 2): -1})
_ROW = _mirrored({(0, 0): 5, (1, 0): 4, (2, 0): -1, (1, 1): -1, (0, 2): 0.5})
_COLUMN = {(y, x): weight for (x, y), weight in _ROW.items()}
_DIAGONAL = _mirrored({(0, 0): 6, (1, 1): 2, (2, 0): -1.5, (0, 2): -1.5})
# For red, green and blue, this has the filter at each site of an RGGB quad.
DEMOSAIC = (
    (_SAME, _ROW, _COLUMN, _DIAGONAL),
    (_GREEN, _SAME, _SAME, _GREEN),
    (_DIAGONAL, _COLUMN, _ROW, _SAME),
)
