"""Describes the multiprocessor of each CUDA compute capability, from NVIDIA's programming guide."""

from __future__ import annotations

from typing import NamedTuple

_KB = 1024


class Multiprocessor(NamedTuple):
    lanes: int  # It issues this many float32 operations per cycle.
    float64_slowdown: float
    l1_bytes: int  # From capability 7.0 on, this includes the shared memory.


# Each row also applies to the capabilities between it and the next row.
_MULTIPROCESSORS = {
    30: Multiprocessor(192, 24, 48 * _KB),
    35: Multiprocessor(192, 3, 48 * _KB),
    50: Multiprocessor(128, 32, 24 * _KB),
    60: Multiprocessor(64, 2, 24 * _KB),
    61: Multiprocessor(128, 32, 48 * _KB),
    62: Multiprocessor(128, 32, 24 * _KB),
    70: Multiprocessor(64, 2, 128 * _KB),
    72: Multiprocessor(64, 32, 128 * _KB),
    75: Multiprocessor(64, 32, 96 * _KB),
    80: Multiprocessor(64, 2, 192 * _KB),
    86: Multiprocessor(128, 64, 128 * _KB),
    87: Multiprocessor(128, 64, 192 * _KB),
    89: Multiprocessor(128, 64, 128 * _KB),
    90: Multiprocessor(128, 2, 256 * _KB),
    103: Multiprocessor(128, 64, 256 * _KB),
    107: Multiprocessor(128, 4, 336 * _KB),
    110: Multiprocessor(128, 64, 256 * _KB),
    120: Multiprocessor(128, 64, 128 * _KB),
}
# The Jetson TK1, Nano and TX2 give a block only half of a multiprocessor's registers.
SMALL_BOARDS = (32, 53, 62)


def multiprocessor_of(capability: int) -> Multiprocessor:
    return _MULTIPROCESSORS[max((n for n in _MULTIPROCESSORS if n <= capability), default=30)]
