"""Shuffles of bytes within a thread, on which the LLVM in Halide 21 aborts.

For CUDA it joins four neighbouring stores of bytes that were picked from several loaded words into
a shuffle, and then fails an assertion about it (llvm/llvm-project#148261). It does the same where
it joins bit operations on bytes that were picked so, even if the results are stored in 16 bits.
Reading a bool is such an operation.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from autoschedule.ir.expr import Expr
from autoschedule.model.body import OUTSIDE, Site
from autoschedule.model.kernel import Nest
from autoschedule.model.program import Program
from autoschedule.model.warps import Layout

_WORD = 4
_FEWEST_PICKED = 3
_KEEPING = {"cast", "reinterpret", "select", "mux", "if_then_else", "likely", "likely_if_innermost"}


def shuffles_bytes(
    program: Program, nest: Nest, layouts: Mapping[int, Layout], shared: Collection[int]
) -> bool:
    store, func = nest.body.store, program.nodes[nest.stage[0]].func
    widths = {kind.bytes for kind in func.types if not kind.is_float} & {1, 2}
    if store.points < _WORD or not widths:
        return False
    if (row := _word_along(store, layouts[store.func])) is None:
        return False
    loaded = (kind for site in nest.body.loads for kind in program.nodes[site.func].func.types)
    masks = nest.body.masks_bits or any(kind.bits == 1 for kind in loaded)
    if masks and _picks_bytes(program, nest, layouts, row):
        return True
    copies = any(map(_may_be_loaded, func.stages[nest.stage[1]].values))
    words = {
        _word_along(site, layouts[site.func])
        for site in nest.body.loads
        if copies or (masks and site.level == OUTSIDE)
        if (site.lanes > 1 or site.func in shared) and program.nodes[site.func].has_bytes
    } - {None}
    # Constant coordinates have no loops by which to tell that two rows run alike.
    return any(loops != row or not row for loops in words)


def _picks_bytes(program: Program, nest: Nest, layouts: Mapping[int, Layout], row: int) -> bool:
    """Whether each result comes of several bytes, which are not neighbours of the next one's."""
    stored, picked = _steps(nest.body.store, layouts), 0.0
    for site in nest.body.loads:
        moves = not row or any(at.loops & row for at in site.coordinates)
        if moves and program.nodes[site.func].has_bytes:
            picked += site.points * (_steps(site, layouts) != stored)
    return picked >= _FEWEST_PICKED * nest.body.store.points


def _steps(site: Site, layouts: Mapping[int, Layout]) -> set[tuple[int, float]]:
    """How it moves along its rows."""
    dims = zip(layouts[site.func].strides, site.coordinates, strict=True)
    return {step for stride, at in dims if stride == 1 for step in at.slopes}


def _may_be_loaded(value: Expr) -> bool:
    """It is a byte that may come from memory unchanged."""
    if value.type.bytes != 1:
        return False
    if value.operation in _KEEPING:
        return any(map(_may_be_loaded, value.args))
    return value.op == "read"


def _word_along(site: Site, layout: Layout) -> int | None:
    """If a thread has a word's worth of neighbours there, the loops that it has them along."""
    run, loops = 1, 0
    dims = zip(layout.strides, site.coordinates, strict=True)
    for stride, at in sorted(dims, key=lambda dim: dim[0]):
        if stride <= run < _WORD and at.width > 1:
            run, loops = run * at.width, loops | at.loops
    return loops if run >= _WORD else None
