"""Decides whether an output is close enough to the reference to count as correct."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from autoschedule.ir.expr import Type
from autoschedule.runtime.run.layout import Array, Layout, dtype_of, to_numbers

_FLOAT_SHARE = 1e-4  # This is a share of the reference's largest magnitude.
# The 16-bit floats are too coarse for _FLOAT_SHARE, so they get two units in the last place.
_COARSE_SHARES = {Type("float", 16): 2.0**-9, Type("bfloat", 16): 2.0**-6}
_CHUNK = 1 << 18  # This many elements are compared at once, so that temporaries stay in cache.


@dataclass(frozen=True)
class Tolerance:
    limit: float  # This bounds the absolute difference.
    # This many elements may exceed the limit, though none may be wrongly NaN or infinite.
    outliers: int = 0


def tolerance_for(
    reference: Array, element: Type, *, integer_only: bool, outlier_share: float
) -> Tolerance:
    outliers = int(outlier_share * reference.size)
    if not element.is_float:
        # Any two bools are within 1 of each other, so they must match exactly.
        return Tolerance(0 if integer_only or element.bits == 1 else 1, outliers)
    magnitudes = np.abs(to_numbers(reference, element))
    largest = float(np.max(magnitudes, where=np.isfinite(magnitudes), initial=0))
    return Tolerance(_COARSE_SHARES.get(element, _FLOAT_SHARE) * largest, outliers)


def mismatch(actual: Array, expected: Array, layout: Layout, tolerance: Tolerance) -> str | None:
    """Says how two blocks of bytes differ, or returns None if they agree well enough."""
    got, wanted = (
        to_numbers(np.asarray(block).view(dtype_of(layout.type)), layout.type)
        for block in (actual, expected)
    )
    count, first, worst = 0, 0, 0.0
    for start in range(0, got.size, _CHUNK):
        errors = _errors(got[start : start + _CHUNK], wanted[start : start + _CHUNK])
        (wrong,) = np.nonzero(errors > tolerance.limit)
        if wrong.size:
            first = first if count else start + int(wrong[0])
            count += wrong.size
            worst = max(worst, float(errors.max()))
    if count <= tolerance.outliers and worst < np.inf:
        return None
    where = layout.coordinates(first)
    if where is None:
        return "has a write outside its bounds"
    size = layout.type.bytes
    unwritten = bool(np.all(actual[first * size : (first + 1) * size] == layout.poison))
    return (
        f"differs in {count:,} of {layout.data_bytes // size:,} values, "
        f"by up to {worst:.3g} where {tolerance.limit:.3g} is allowed; at {where} it is "
        f"{'unwritten' if unwritten else got[first]!s}, not {wanted[first]!s}"
    )


def _errors(got: Array, wanted: Array) -> Array:
    errors: Array
    if got.dtype.kind != "f":
        # Read as unsigned, the wrapped difference is exact for every width.
        errors = np.maximum(got, wanted) - np.minimum(got, wanted)
        return errors.view(f"u{got.itemsize}")
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.abs(np.subtract(got, wanted, dtype=np.promote_types(got.dtype, np.float32)))
    if (undefined := np.isnan(errors)).any():
        same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
        errors[undefined] = np.where(same[undefined], 0, np.inf)
    return errors
