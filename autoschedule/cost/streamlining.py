"""Foresees what the pass in streamlining/ makes of a kernel's blocks and of their accesses."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from autoschedule.analysis.dag import StageDag
from autoschedule.analysis.index_sets import IndexSet, Shape
from autoschedule.analysis.regions import estimated_first
from autoschedule.kernel.tree import AccessGroup, Kernel, Layout, Nest

_WIDEST = 16  # This is in bytes.
_LONGEST_ROW = 256  # This counts the points of one thread.
_CHANNELS = 4


class Joined(NamedTuple):
    lanes: int = 1  # The widest word holds so many values.
    share: float = 1  # So many instructions are left for each access.


def interior_share(kernel: Kernel) -> float:
    """Returns the share of blocks that take the quick body, which assumes no edge or tail."""
    has_edges, share = any([nest.body.has_edges for nest in kernel.nests]), 1.0
    for n, axis in enumerate(kernel.axes):
        is_cut = axis.extent % axis.size > 0
        inner = 1 - (2 if has_edges and axis.extent > _CHANNELS else is_cut) / axis.tiles
        # The pass leaves in what fails in most blocks, and a clamped row is then not joined.
        share *= inner if inner > 0.55 else float(n > 0)
    return share


def joined(
    dag: StageDag, nest: Nest, access: AccessGroup, layout: Layout, is_known: Callable[[int], bool]
) -> Joined:
    """`is_known` says whether a dimension's stride is a constant."""
    node, is_store = dag.nodes[access.func], access is nest.body.store
    is_updated = access.func == nest.stage[0] and (nest.stage[1] > 0 or not is_store)
    if is_updated or access.lanes > 1 or layout.element_bytes > 4 or access.points < 2:
        return Joined()
    rows, start, step = [], 0.0, 0
    for d, (at, stride) in enumerate(zip(access.indices, layout.strides, strict=True)):
        if stride == 1 or (stride < _WIDEST and is_known(d)):
            if at.shape > Shape.CLAMPED or any([slope % 1 for _, slope in at.slopes]):
                return Joined()
            rows.append([math.floor(offset) * stride for offset in at.offsets])
            origin = node.func.dims[d].estimate if node.is_buffer else None
            first = origin[0] if origin else estimated_first(node.estimate.stored[d])
            start += (_start(dag, nest, at) - first) * stride
            step = math.gcd(step, *[int(slope) * stride for _, slope in at.slopes])
        elif at.loops or len(at.offsets) > 1:  # Halide is asked to pad the long rows that we store.
            step = math.gcd(step, stride if node.is_buffer or stride < _LONGEST_ROW else 0)
    if not 1 < math.prod(map(len, rows)) <= _LONGEST_ROW:
        return Joined()
    offsets = frozenset([int(start + sum(each)) for each in itertools.product(*rows)])
    widest = math.gcd(step, _WIDEST // layout.element_bytes)
    base = min(offsets) // _WIDEST * _WIDEST
    return _chunks(frozenset([offset - base for offset in offsets]), widest, is_store)


def _start(dag: StageDag, nest: Nest, at: IndexSet) -> float:
    """Returns where the first thread's index starts, if its offsets do not say so themselves."""
    loops = dag.nodes[nest.stage[0]].estimate.loops[nest.stage[1]]
    axes = {axis.loop: axis for axis in nest.axes if axis.first is None}
    moving = ((axes[loop], slope) for loop, slope in at.slopes if loop in axes)
    return sum([slope / axis.unroll * estimated_first(loops[axis.loop]) for axis, slope in moving])


@lru_cache(maxsize=1 << 12)
def _chunks(offsets: frozenset[int], widest: int, is_store: bool) -> Joined:
    """This follows chunk_of in streamlining/words.h."""
    found, low, high = set(), min(offsets), max(offsets)
    for offset in offsets:
        lanes = widest
        while lanes > 1:
            start = offset // lanes * lanes
            used = len(offsets.intersection(range(start, start + lanes)))
            needed = lanes if is_store else max(lanes / 2, 2)
            if low <= start <= high - lanes + 1 and used >= needed:
                break
            lanes //= 2
        found.add((offset // lanes, lanes))
    return Joined(max([lanes for _, lanes in found]), len(found) / len(offsets))
