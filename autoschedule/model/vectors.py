"""Which loads and stores Halide's CUDA back end turns into one instruction for several values."""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule.model.body import VECTOR, Site
from autoschedule.model.facts import Facts, vector_facts
from autoschedule.model.points import Coordinate, Shape
from autoschedule.model.program import Node

_WORD = 4  # bytes


def load_of(source: Node, row: Coordinate, packed: bool) -> tuple[int, Facts] | None:
    """The most lanes that can load `row` of an input, and what a run then needs."""
    return next(_ways(source, row, packed), None)


def store_of(output: Node, row: Coordinate) -> tuple[int, Facts] | None:
    """The same for storing all of `row` at once."""
    if not output.func.is_output or len(output.func.types) > 1:
        return None
    ways = _ways(output, row, packed=True)
    return next((way for way in ways if way[0] == row.width), None)


def computes_as_vectors(node: Node) -> bool:
    """Whether its lanes come out as the unrolled points would."""
    only = node.digests[0]
    return node.is_pure and not (only.calls or only.branching or only.divisors)


def reads_as_vectors(site: Site, row: Coordinate, *, held: bool) -> bool:
    """Whether code that is vectorized along `row` can read it. LLVM keeps an array in registers
    only if no two vectors that are read from it overlap."""
    if any(at.shape != Shape.AFFINE for at in site.coordinates):
        return False
    moving = (at for at in site.coordinates if at.loops & row.loops)
    return all(at.slopes == row.slopes and (at.width == row.width or not held) for at in moving)


def _ways(buffer: Node, row: Coordinate, packed: bool) -> Iterator[tuple[int, Facts]]:
    """Halide takes the alignment of 128 bits on trust. A shorter vector's must be promised."""
    element = buffer.func.types[0]
    if element.bits not in (8, 16, 32) or (element.is_float and element.bits < 32):
        return
    for lanes in (VECTOR, 2):
        size = lanes * element.bytes
        is_whole = size == _WORD * VECTOR or (packed and size <= buffer.func.host_alignment)
        fits = not (row.alignment % lanes or min(row.offsets) % lanes or row.width % lanes)
        if is_whole and fits and (facts := vector_facts(buffer, lanes)) is not None:
            yield lanes, facts
