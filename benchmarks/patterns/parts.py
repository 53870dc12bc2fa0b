"""Shorthand for writing a pattern."""

from __future__ import annotations

import halide as hl

x, y, z, c, n = hl.vars("x y z c n")
BYTE = hl.UInt(8)
SIZE = (1920, 1080)
LARGE = (3840, 2160)


def input_of(name: str, *extents: int, kind: hl.Type | None = None) -> hl.ImageParam:
    image = hl.ImageParam(kind or hl.Float(32), len(extents), name)
    image.set_estimates([(0, extent) for extent in extents])
    return image


def output_of(func: hl.Func, *extents: int) -> hl.Func:
    return func.set_estimates([(0, extent) for extent in extents])


def func_of(name: str, at: tuple[hl.Var, ...], value: hl.Expr) -> hl.Func:
    func = hl.Func(name)
    func[at] = value
    return func


def over(image: hl.ImageParam, *dims: int) -> hl.RDom:
    return hl.RDom([(image.dim(d).min(), image.dim(d).extent()) for d in dims])
