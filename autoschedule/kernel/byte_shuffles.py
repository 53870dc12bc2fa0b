"""Finds the shuffles of bytes within a thread on which the LLVM in Halide 21 aborts.

For CUDA it joins four neighbouring stores of bytes that were picked from several loaded words into
a shuffle, and then fails an assertion about it (llvm/llvm-project#148261). It does the same where
it joins bit operations on bytes that were picked so, even if the results are stored in 16 bits.
Reading a bool is such an operation.
"""

from __future__ import annotations

from collections.abc import Mapping

from autoschedule.analysis.dag import StageDag
from autoschedule.ir.expr import Expr
from autoschedule.kernel.tree import OUTSIDE, AccessGroup, Kernel, Layout, Nest

_WORD = 4
_FEWEST_PICKED = 3
_KEEPING = {"cast", "reinterpret", "select", "mux", "if_then_else", "likely", "likely_if_innermost"}


def shuffles_bytes(dag: StageDag, kernel: Kernel, nest: Nest) -> bool:
    layouts, shared = {func: kernel.layout(func) for func in nest.body.buffers}, kernel.shared
    store, func = nest.body.store, dag.nodes[nest.stage[0]].func
    widths = {kind.bytes for kind in func.types if not kind.is_float} & {1, 2}
    if store.points < _WORD or not widths:
        return False
    if (row := _word_along(store, layouts[store.func])) is None:
        return False
    loaded = (kind for access in nest.body.loads for kind in dag.nodes[access.func].func.types)
    masks = nest.body.masks_bits or any(kind.bits == 1 for kind in loaded)
    if masks and _picks_bytes(dag, nest, layouts, row):
        return True
    copies = any(map(_may_be_loaded, func.stages[nest.stage[1]].values))
    words = {
        _word_along(access, layouts[access.func])
        for access in nest.body.loads
        if copies or (masks and access.level == OUTSIDE)
        if (access.lanes > 1 or access.func in shared) and dag.nodes[access.func].has_bytes
    } - {None}
    # Constant coordinates have no loops by which to tell that two rows run alike.
    return any(loops != row or not row for loops in words)


def _picks_bytes(dag: StageDag, nest: Nest, layouts: Mapping[int, Layout], row: int) -> bool:
    """Says whether each result comes of several bytes that are not next to the next result's."""
    stored, picked = _steps(nest.body.store, layouts), 0.0
    for access in nest.body.loads:
        moves = not row or any(at.loops & row for at in access.indices)
        if moves and dag.nodes[access.func].has_bytes:
            picked += access.points * (_steps(access, layouts) != stored)
    return picked >= _FEWEST_PICKED * nest.body.store.points


def _steps(access: AccessGroup, layouts: Mapping[int, Layout]) -> set[tuple[int, float]]:
    """Returns the loops that move the access along its rows, each with its step."""
    dims = zip(layouts[access.func].strides, access.indices, strict=True)
    return {step for stride, at in dims if stride == 1 for step in at.slopes}


def _may_be_loaded(value: Expr) -> bool:
    """Says whether the value is a byte that may come from memory unchanged."""
    if value.type.bytes != 1:
        return False
    if value.operation in _KEEPING:
        return any(map(_may_be_loaded, value.args))
    return value.op == "read"


def _word_along(access: AccessGroup, layout: Layout) -> int | None:
    """Returns the loops along which a thread accesses a word's worth of neighbours, if any."""
    run, loops = 1, 0
    dims = zip(layout.strides, access.indices, strict=True)
    for stride, at in sorted(dims, key=lambda dim: dim[0]):
        if stride <= run < _WORD and at.width > 1:
            run, loops = run * at.width, loops | at.loops
    return loops if run >= _WORD else None
