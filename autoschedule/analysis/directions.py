"""Finds which dimensions and RVars run along memory, whatever order the algorithm gives them."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache

from autoschedule.analysis.dag import Node, StageDag, StageId
from autoschedule.analysis.summary import Index, evaluation_order, loops_of
from autoschedule.analysis.wavefronts import wavefront_of
from autoschedule.ir.graph import stays_pure

WIDE = 16  # A dimension this long can keep a warp's accesses together.
_MINOR = 8  # A direction with so many times fewer bytes than another does not count.


@lru_cache(maxsize=1 << 12)
def parallel_loops(
    dag: StageDag,
    stage: StageId,
    order: tuple[int, ...],
    atomic: bool = False,
    launched: bool = False,
) -> tuple[int, ...]:
    """Returns the loops that threads may share out, with the one that walks along memory first.

    `order` is the Func's storage order. A wavefront's RVars count if its steps are `launched`.
    """
    node = dag.nodes[stage[0]]
    loops, stored = node.func.stages[stage[1]].loops, node.summaries[stage[1]].store_loops

    def position(loop: int) -> int:
        if atomic and not loops[loop].parallel:
            return rvars_along_memory(dag, node, stage[1]).index(loop) - len(loops)
        return next((n for n, d in enumerate(order) if stored[d] >> loop & 1), len(order))

    wavefront = wavefront_of(node, stage[1]) if launched else None
    rvars = (*wavefront.inner, *wavefront.steps) if wavefront else ()
    shared_out = (n for n, loop in enumerate(loops) if loop.parallel or atomic or n in rvars)
    return tuple(sorted(shared_out, key=position))


@lru_cache(maxsize=1 << 12)
def storage_order(dag: StageDag, func: int, first: int | None) -> tuple[int, ...]:
    """Returns the Func's dimensions in memory, from `first` or else from the usual innermost."""
    node = dag.nodes[func]
    dims = range(len(node.extents))
    if node.is_buffer:
        return tuple(sorted(dims, key=dag.strides[func].__getitem__))
    first = default_innermost(node) if first is None else first
    return node.func.storage_order or tuple(sorted(dims, key=lambda d: d != first))


def may_reorder(node: Node, dag: StageDag) -> bool:
    """Tests that the Func's storage order is ours to choose."""
    fixed = node.is_buffer or node.foreign or node.func.has_wrappers or node.func.storage_order
    return not fixed and len(node.placements) > 1 and not dag.options.single_level


def default_innermost(node: Node) -> int:
    if node.parent is not None and node.is_wrapper:
        return default_innermost(node.parent)
    if len(node.placements) == 1 or not node.extents:
        return 0
    stages, extents = node.func.stages, node.extents
    pure = [d for d in range(len(extents)) if _is_parallel(node, d)]
    scattered = (n.op == "read" for s in stages for n in evaluation_order(s.args[0]))
    is_cyclic = node.partial and any(cut.kind == "cyclic" for cut in node.partial.cuts)
    if extents[0] >= 4 * WIDE and any(scattered) and not is_cyclic:
        return 0  # A block fills a histogram's bins together.
    if node.partial is not None:
        # Neighbouring threads should take the parts that read neighbouring values.
        leading = [index.core for read in node.summaries[1].reads for index in read.indices[:1]]
        moving = {stages[1].loops[n].dim for core in leading if core for n in loops_of(core)}
        pure.sort(key=lambda d: d not in moving)
    return next((d for d in pure if extents[d] >= WIDE), 0)


def _is_parallel(node: Node, dim: int) -> bool:
    """Tests that threads may share out the dimension in every stage, by a Var or by an RVar."""
    for index, stage in enumerate(node.func.stages):
        sweep, moving = wavefront_of(node, index), loops_of(stage.args[dim])
        serial = {n for n in moving if not stage.loops[n].parallel}
        if not moving or serial - {*(sweep.inner if sweep else ())}:
            return False
    return True


def rvars_along_memory(dag: StageDag, node: Node, stage: int) -> list[int]:
    """Lists the stage's RVars, from the one whose steps load the most neighbouring bytes."""
    loops, pull = node.func.stages[stage].loops, _pull_on_loops(_pulls(dag), node, stage)
    most = max((pull[n] for n, loop in enumerate(loops) if loop.dim is None), default=0)
    rvars = (n for n, loop in enumerate(loops) if loop.dim is None)
    return sorted(rvars, key=lambda n: pull[n] * _MINOR < most)


def loops_along_memory(dag: StageDag, node: Node, stage: int) -> set[int]:
    """Returns the stage's loops whose steps load neighbours in some buffer."""
    return {*+_pull_on_loops(_pulls(dag), node, stage)}


def natural_innermost(dag: StageDag) -> dict[int, int]:
    """Picks another innermost dimension for each Func whose usual one suits neither its producers
    nor its consumers."""
    pulls, found = _pulls(dag), {}
    wanted = [set[int]() for _ in dag.nodes]  # The consumers walk along these dimensions.
    for node in reversed(dag.nodes):
        first = _innermost(dag, node)
        if may_reorder(node, dag) and not dag.view_of(node) and node.extents:
            own = node.wrapped
            wide = {d for d, n in enumerate(own.extents) if n >= WIDE}
            wide = {d for d in wide if stays_pure(d, own.func.stages)}
            pull, asked = pulls[node.index], wanted[node.index] & wide
            given = {d for d in wide if pull[d] and pull[d] * _MINOR >= max(pull.values())}
            if own.partial and given and _reads_a_transpose(dag, own):
                asked = set()  # It is far smaller than what it reads, so its readers have no say.
            better = asked & given or asked or given
            if first in wide and first not in asked | given and better:
                first = found[node.index] = min(better)
        for stage, reads in zip(node.func.stages, node.reads, strict=True):
            along = {n for n, loop in enumerate(stage.loops) if loop.dim == first}
            for source, access in reads:
                moved = (d for d, at in enumerate(access.indices) if along & {*_walkers(at)})
                wanted[source].update(moved)
    return found


def _reads_a_transpose(dag: StageDag, partial: Node) -> bool:
    """Tests for a read of a user's Func that runs along memory, but not in its first dimension."""
    pulls = (_pulls(dag)[n] for n, _ in partial.reads[1] if not dag.nodes[n].parent)
    return any(pull.total() and not pull[0] for pull in pulls)


def _innermost(dag: StageDag, node: Node) -> int:
    if node.is_buffer and node.extents:
        return _rows(dag, node)[-1]
    return node.func.storage_order[0] if node.func.storage_order else default_innermost(node)


def _rows(dag: StageDag, buffer: Node) -> list[int]:
    """Lists a buffer's innermost dimensions, up to the first that is wide enough for a warp."""
    order = sorted(range(len(buffer.extents)), key=dag.strides[buffer.index].__getitem__)
    wide = (n for n, d in enumerate(order, 1) if buffer.extents[d] >= WIDE)
    return order[: next(wide, 1)]


@lru_cache(maxsize=1 << 6)
def _pulls(dag: StageDag) -> list[Counter[int]]:
    """Gives each dimension of each Func the bytes of the largest buffer whose rows it follows."""
    pulls: list[Counter[int]] = []
    for node in dag.nodes:
        pull = Counter[int]()
        if node.is_buffer:
            pull.update(dict.fromkeys(_rows(dag, node), node.bytes))
        for n in range(0 if node.is_buffer else len(node.summaries)):
            along = _pull_on_loops(pulls, node, n)
            for d, index in enumerate(node.summaries[n].store):
                pull[d] = max([pull[d], *(along[loop] for loop in _walkers(index))])
        pulls.append(pull)
    return pulls


def _pull_on_loops(pulls: list[Counter[int]], node: Node, stage: int) -> Counter[int]:
    found = Counter[int]()
    for source, access in node.reads[stage]:
        for d, at in enumerate(access.indices):
            for loop in _walkers(at):
                found[loop] = max(found[loop], pulls[source][d])
    return found


def _walkers(index: Index) -> set[int]:
    """Returns the loops that move the index other than through a value that is loaded."""
    parts = evaluation_order(index.core) if index.core else ()
    return {part.value for part in parts if part.op == "var"}
