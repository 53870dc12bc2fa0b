"""Reads an image file as an input's data, with the channels and the type that the input takes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from autoschedule.errors import ScheduleError
from autoschedule.ir.expr import Type
from autoschedule.runtime.run.layout import Array, dtype_of, to_stored, type_name

_LUMA = (0.299, 0.587, 0.114)  # These are the weights of ITU-R BT.601.
_RGBA = 4


def read_image(name: str, file: str, element: Type, extents: Sequence[int | None]) -> Array:
    """Returns the pixels in array order.

    `extents` are those that the input expects, in Halide's order, with None for an unknown one.
    """
    if len(extents) not in (2, 3):
        raise ScheduleError(
            f"{file} is an image, but {name} has {len(extents)} dimensions and not 2 or 3; "
            "give it a .npy file"
        )
    pixels = _decode(name, file)
    if pixels.ndim != 3:
        raise ScheduleError(f"{file} is a volume, and not a flat image; give {name} a .npy file")
    white = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    first, last = extents[0], extents[-1]
    channels_first = first is not None and last is not None and first <= _RGBA < last
    wanted = 1 if len(extents) == 2 else first if channels_first else last
    fitted = _with_channels(name, file, pixels, wanted, white)
    if len(extents) == 2:
        fitted = fitted[..., 0]
    elif not channels_first:
        fitted = np.moveaxis(fitted, 2, 0)
    return _with_type(name, file, fitted, element, white)


def _decode(name: str, file: str) -> Array:
    """Returns upright rows of pixels, in the file's own type."""
    try:
        import OpenImageIO as oiio
    except ImportError:
        raise ScheduleError(
            f'reading {file} needs OpenImageIO; run pip install ".[images]" in the source folder '
            "of autoschedule, or give a .npy file"
        ) from None
    options = oiio.ImageSpec()
    # Without this, the reader would multiply the colours by alpha.
    options.attribute("oiio:UnassociatedAlpha", 1)
    reader = oiio.ImageInput.open(file, options)
    pixels = reader.read_image(oiio.UNKNOWN) if reader else None
    # A JPEG that is cut short gives pixels as well as an error.
    cause = (reader.geterror() if reader else oiio.geterror()).partition("\n")[0]
    if reader is None or pixels is None or cause:
        raise ScheduleError(f"cannot read {file} ({cause}); give --input {name}= another file")
    image = oiio.ImageBuf(pixels)
    image.orientation = reader.spec().get_int_attribute("Orientation", 1)
    return np.asarray(oiio.ImageBufAlgo.reorient(image).get_pixels(image.spec().format))


def _with_channels(name: str, file: str, pixels: Array, wanted: int | None, white: int) -> Array:
    count = pixels.shape[2]
    wanted = wanted or max(count, 3)
    if wanted == count:
        return pixels
    is_grey = count <= 2
    if max(count, wanted) > _RGBA or (wanted == 2 and not is_grey):
        raise ScheduleError(
            f"{file} has {count} channel{'s' * (count > 1)} and {name} takes {wanted}, so it is "
            "not clear which goes where; give a .npy file"
        )
    colour = pixels[..., : 1 if is_grey else 3]
    if wanted > 2:
        colour = np.broadcast_to(colour, (*colour.shape[:2], 3))
    elif not is_grey:
        colour = (colour @ _LUMA)[..., None]
    if wanted in (1, 3):
        return colour
    alpha = pixels[..., -1] if count in (2, _RGBA) else np.full_like(pixels[..., 0], white)
    return np.dstack([colour, alpha])


def _with_type(name: str, file: str, pixels: Array, element: Type, white: int) -> Array:
    """Converts the pixels, scaling white to 1 for floats and to the maximum for uint8 and uint16.

    Other types are not scaled.
    """
    if element.is_float:
        return to_stored(pixels / white, element)
    if element.bits == 1:
        return to_stored(pixels, element)
    limits = np.iinfo(dtype_of(element))
    is_scaled = element in (Type("uint", 8), Type("uint", 16))
    values = np.rint(pixels.astype(np.float64) * (limits.max / white if is_scaled else 1))
    drops_fractions = white == 1 and not is_scaled and not np.allclose(values, pixels, 0, 1e-6)
    if drops_fractions or not limits.min <= values.min() <= values.max() <= limits.max:
        raise ScheduleError(
            f"{file} holds values from {pixels.min():g} to {pixels.max():g}, and it is not clear "
            f"how to make them the {type_name(element)} that {name} takes; give a .npy file"
        )
    return to_stored(values, element)
