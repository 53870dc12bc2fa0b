"""Defines a kernel that counts the differences between two buffers while both stay on the GPU."""

from __future__ import annotations

import halide as hl

from autoschedule.runtime.run.abi import SCREEN_THREADS

_EXPONENT = 0x7F800000
_NEVER_ALLOWED = 2.0**60  # This weight exceeds any allowed number of outliers.


def screen() -> hl.Pipeline:
    """Returns the pipeline. It may overcount, which the exact comparison on the host corrects."""
    got, wanted = (hl.ImageParam(hl.UInt(32), 1, name) for name in ("got", "wanted"))
    is_float32, is_signed = (hl.Param(hl.Bool(), name) for name in ("is_float32", "is_signed"))
    bits = hl.Param(hl.UInt(32), "bits")
    limit = hl.Param(hl.Float(32), "limit")

    thread, block, lane = hl.vars("thread block lane")
    step = hl.RDom([(0, (got.width() + SCREEN_THREADS - 1) // SCREEN_THREADS)])
    index = step.x * SCREEN_THREADS + thread
    a, b = (words[hl.clamp(index, 0, got.width() - 1)] for words in (got, wanted))

    # This tests the bits, since fast-math assumes that there are no NaNs.
    not_finite = ((a & _EXPONENT) == _EXPONENT) | ((b & _EXPONENT) == _EXPONENT)
    apart = hl.abs(hl.reinterpret(hl.Float(32), a) - hl.reinterpret(hl.Float(32), b)) > limit
    floats = hl.select(a == b, hl.f32(0), not_finite, hl.f32(_NEVER_ALLOWED), hl.f32(apart))

    def integer(word: hl.Expr, position: int) -> hl.Expr:
        """Extracts one of the integers packed in a word, biased so that it is unsigned."""
        on_top = word << (position * bits % 32)
        return (on_top ^ (hl.u32(is_signed) << 31)) >> (32 - bits)

    integers = sum(
        hl.f32((position * bits < 32) & (hl.f32(hl.absd(*pair)) > limit))
        for position in range(4)
        for pair in [(integer(a, position), integer(b, position))]
    )
    counts = hl.Func("counts")
    counts[thread] = hl.sum(
        hl.select(index < got.width(), hl.select(is_float32, floats, integers), hl.f32(0))
    )
    counts.bound(thread, 0, SCREEN_THREADS).gpu_tile(thread, block, lane, 128)
    return hl.Pipeline(counts)
