"""Another dimension of a Func becomes the innermost in memory."""

from __future__ import annotations

import math
from collections.abc import Iterator

from autoschedule.analysis.dag import Node, StageDag
from autoschedule.analysis.directions import WIDE, may_reorder
from autoschedule.analysis.pointwise import accesses_of, feeds_a_long_walk, is_deep_in_a_web
from autoschedule.analysis.summary import loops_of
from autoschedule.analysis.wavefronts import wavefront_of
from autoschedule.kernel.draft import Draft, Move
from autoschedule.plan.plan import FUSED, STORED
from autoschedule.rules.sketcher import CHANNELS

RANK = 10


def moves(draft: Draft, node: Node, refining: bool) -> Iterator[Move]:
    dag = draft.dag
    if not refining or dag.wrapper_of(node):
        return
    stored = [n for n in dict.fromkeys((node, node.wrapped)) if draft.placements[n.index] != FUSED]
    if stored and may_reorder(stored[0], dag):
        for dim in _other_innermost(draft, stored[0]):
            yield Move((), tuple((each.index, dim) for each in stored))
    elif not (stored or node.is_wrapper or is_deep_in_a_web(dag, node)) and may_reorder(node, dag):
        # A table may pay only in the order in which its readers pick from it.
        short = [d for d, n in enumerate(node.extents) if d and CHANNELS < n <= WIDE]
        for dim in (*([] if node.is_trivial else short), *_read_across(dag, node)):
            yield Move(((node.index, STORED),), ((node.index, dim),))


def _read_across(dag: StageDag, node: Node) -> list[int]:
    """Returns the dimensions along which threads read an operand whose rows an RVar walks.

    A copy with one of those innermost is read many times, and so may pay for itself.
    """
    found = set()
    for consumer in node.consumers:
        reader, stage = dag.nodes[consumer[0]], consumer[1]
        loops = zip(reader.func.stages[stage].loops, reader.loop_extents[stage], strict=True)
        pure = {n: extent for n, (loop, extent) in enumerate(loops) if loop.dim is not None}
        for access in accesses_of(dag, consumer, node) if stage and not reader.is_table else ():
            moving = [set(at.loops) for at in access.indices]
            repeats = math.prod(extent for n, extent in pure.items() if not access.loops >> n & 1)
            if repeats > WIDE and moving and moving[0] and not moving[0] & pure.keys():
                found |= {d for d, by in enumerate(moving) if by & pure.keys()}
    return sorted(d for d in found if node.extents[d] > WIDE)


def _other_innermost(draft: Draft, node: Node) -> list[int]:
    """Returns the short dimensions, which are read together, and those that some access walks."""
    dag, outer = draft.dag, draft.dag.wrapper_of(node) or node
    wanted = {d for d, extent in enumerate(node.extents) if 1 < extent <= WIDE}
    is_walked = feeds_a_long_walk(dag, outer)
    for consumer in outer.consumers:
        sweep = wavefront_of(dag.nodes[consumer[0]], consumer[1])
        threaded = {0, *(sweep.inner[:1] if sweep else ())}
        for access in accesses_of(dag, consumer, outer):
            wanted |= {
                d for d, at in enumerate(access.indices) if threaded & {*at.loops} or is_walked
            }
    for stage, reads in zip(node.func.stages, node.reads, strict=True):
        serial = [n for n, loop in enumerate(stage.loops) if not loop.parallel]
        for at in (at for _, access in reads for at in access.indices[:1]):
            wanted |= {d for n in at.loops if (d := stage.loops[n].dim)}
        wanted |= {d for d, arg in enumerate(stage.args) if set(loops_of(arg)) & set(serial)}
    return sorted(wanted - set(draft.order(node.index)[:1]))
