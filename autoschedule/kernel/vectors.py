"""Finds the loads and stores for which Halide's CUDA back end uses vector instructions."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from autoschedule.analysis.conditions import Conditions, multiple, vector_conditions
from autoschedule.analysis.dag import Node, StageDag
from autoschedule.analysis.directions import may_reorder
from autoschedule.analysis.index_sets import IndexSet, Shape, stepping
from autoschedule.errors import IllegalError
from autoschedule.ir.expr import Symbol
from autoschedule.ir.script import Condition
from autoschedule.kernel.draft import Draft
from autoschedule.kernel.groups import Members, sources_of
from autoschedule.kernel.promotion import MOST_HELD, Context
from autoschedule.kernel.tree import AccessGroup, Array, Body
from autoschedule.kernel.warps import VECTOR
from autoschedule.plan.plan import STORED

_TRUSTED = 16  # Halide takes an alignment of so many bytes for granted.
_JOINABLE = (1, 2, 4)  # Halide makes one of so many vectors, and OpenCL has only some widths.


class Way(NamedTuple):
    lanes: int
    conditions: Conditions  # A run must meet these.


def vector_array(
    dag: StageDag,
    context: Context,
    body: Body,
    node: Node,
    access: AccessGroup,
    readers: tuple[int, ...],
) -> Array | None:
    """Returns an array for rows of a buffer, if vectors can load them, and makes the access so."""
    source = node if node.index in context.even_rows else None
    if context.vectors and node.index in context.members.fused:
        source = dag.view_of(node)
    if source is None or access.selected or not access.indices:
        return None
    volume = math.prod(at.width for at in access.indices)
    even = _in_fours(dag, body, access) if context.packed and volume in _JOINABLE else None
    row = stepping(access.level, VECTOR, VECTOR) if even else access.indices[0]
    way = next(_ways(source, row, context), None)
    if way is None or volume > min(access.points, MOST_HELD) or (even and way.lanes < VECTOR):
        return None
    body.conditions.update(way.conditions, even or ())
    extents = (row.width, *(at.width for at in access.indices[1:]))
    access.indices = [at.filled() for at in access.indices]
    access.func, access.lanes, access.points, access.turns = source.index, way.lanes, volume, 1
    return Array(node.index, access.level, extents, way.lanes, readers, ahead=bool(even))


def _in_fours(dag: StageDag, body: Body, access: AccessGroup) -> Conditions | None:
    """Where four guarded steps of a reduction read neighbours, returns what rules out a shorter
    last batch. Only CUDA can load a part of a vector."""
    row, steps = access.indices[0], body.levels.get(access.level)
    if not (steps and steps.batch == VECTOR):
        return None
    node, stage = dag.nodes[steps.stage[0]], steps.stage[1]
    span = node.region.loops[stage][steps.rvar]
    walks = row.slopes == ((access.level, 1),) and row.offsets == {0} and row.token is None
    others = any(at.loops & row.loops for at in access.indices[1:])
    if not walks or others or span.min.terms or node.is_predicated(stage):
        return None
    return multiple(span, steps.steps, VECTOR)


class VectorStore:
    """An output's rows are stored whole. All that is inlined into it is vectorized too, and
    that raises an IllegalError unless it comes out as the unrolled points would."""

    def __init__(self, output: Node, row: IndexSet, way: Way) -> None:
        self.way, self._row, self._vectorized = way, row, {output.index}

    @staticmethod
    def of(output: Node, row: IndexSet | None, context: Context) -> VectorStore | None:
        is_simple = output.func.is_output and len(output.func.types) == 1 and _is_plain(output)
        if not (row and row.loops and is_simple):
            return None
        ways = (way for way in _ways(output, row, context) if way.lanes == row.width)
        return next((VectorStore(output, row, way) for way in ways), None)

    def may_hold(self, accesses: Sequence[AccessGroup]) -> bool:
        """LLVM keeps an array in registers only if no two vectors that are read from it overlap."""
        if not any(access.readers & self._vectorized for access in accesses):
            return True
        row, coordinates = self._row, [at for access in accesses for at in access.indices]
        moving = [at for at in coordinates if at.loops & row.loops]
        bends = any(at.shape != Shape.AFFINE for at in coordinates)
        if bends or any(at.slopes != row.slopes for at in moving):
            raise IllegalError("its reads do not follow its rows")
        return all(at.width == row.width for at in moving)

    def inline(self, node: Node, access: AccessGroup) -> None:
        if access.readers & self._vectorized:
            self._vectorized.add(node.index)
            if not _is_plain(node):
                raise IllegalError(f"{node.func.label} is more than arithmetic")


def even_rows(draft: Draft, members: Members) -> frozenset[int]:
    """Returns the stored Funcs that a nest reads whose rows surely start at whole vectors."""
    nodes = draft.dag.nodes
    return frozenset(
        source
        for source in sources_of(draft.dag, members)
        if draft.placements[source] == STORED
        and _has_even_rows(draft.dag, nodes[source])
        and draft.order(source)[0] == 0
    )


@lru_cache(maxsize=1 << 12)
def _has_even_rows(dag: StageDag, node: Node) -> bool:
    if not (node.extents and len(node.func.types) == 1 and may_reorder(node, dag)):
        return False
    first, known = node.region.stored[0].min, node.constant_extents[0]
    starts_evenly = first.exact and not first.terms and first.low % VECTOR == 0
    return starts_evenly and known and node.extents[0] % VECTOR == 0 and not node.maybe_empty


def _is_plain(node: Node) -> bool:
    only = node.summaries[0]
    return node.is_pure and not (only.calls or only.branching or only.divisors)


def alignment_conditions(buffer: Node, context: Context) -> Conditions | None:
    """Returns the conditions that the buffer is aligned for vectors, as a crop may not be.

    OpenCL aligns every buffer and sub-buffer, but for one that wraps the host's memory. Its handle
    cannot be tested, so only a promise about that memory will do.
    """
    if not buffer.is_buffer or buffer.func.embedded:
        return ()
    if context.has_addresses:
        return (Condition(Symbol("address", buffer.id), "multiple of", _TRUSTED),)
    return () if buffer.func.host_alignment >= _TRUSTED else None


def _ways(buffer: Node, row: IndexSet, context: Context) -> Iterator[Way]:
    """Yields the ways to load a row, widest first. A short vector's alignment must be promised."""
    element = buffer.func.types[0]
    if element.bits not in (8, 16, 32) or (element.is_float and element.bits < 32):
        return
    if (aligned := alignment_conditions(buffer, context)) is None:
        return
    for lanes in (VECTOR, 2):
        size = lanes * element.bytes
        is_whole = size == _TRUSTED or (context.packed and size <= buffer.func.host_alignment)
        fits = not (row.alignment % lanes or min(row.offsets) % lanes or row.width % lanes)
        if not buffer.is_buffer:  # Halide aligns what it allocates.
            yield from [Way(lanes, ())] * fits
        elif is_whole and fits and (conditions := vector_conditions(buffer, lanes)) is not None:
            yield Way(lanes, conditions + aligned)
