"""Proposes Funcs of their own for a product's operands and result, so that it can be staged.

A Func has one placement, and an operand may need to be stored as well as staged.
"""

from __future__ import annotations

from collections.abc import Sequence

from autoschedule.analysis.products import operands_of, shared_reads, staged_steps
from autoschedule.ir.script import Rewrite
from autoschedule.kernel.staging import may_hold
from autoschedule.plan.plan import FUSED, SHARED, STORED
from autoschedule.rewrite.subject import Alternatives, Subject, Update, reference
from autoschedule.search.planner import is_deep_network

_FEWEST_TERMS = 1 << 26
_WORTH_A_DEEP_SEARCH = 1 << 30  # Smaller layers have too few blocks to gain from staging.


def propose(subject: Subject) -> Alternatives:
    updates = [*subject.updates()]
    largest = max((update.steps * update.node.bytes for update in updates), default=0)
    if largest < _WORTH_A_DEEP_SEARCH and is_deep_network(subject.dag):
        return []
    found = (_freed(subject, update) for update in updates)
    return [[step for step in found if step]] if subject.device.raises_registers else []


def exposing(subject: Subject) -> Alternatives:
    """Proposes writing a Func of all the terms into the sum, if that shows it to be a product."""
    steps = []
    for update in subject.updates():
        node, index = update
        if not may_hold(node) or update.steps * node.bytes < _FEWEST_TERMS:
            continue
        for source, access in node.reads[index]:
            terms = subject.dag.nodes[source]
            is_whole = access.pointwise and len(terms.extents) == len(update.stage.loops)
            if is_whole and terms in subject.nodes and terms.is_pure and not terms.is_buffer:
                rvars = [d for d, at in enumerate(access.indices) if _is_rvar(update, at.loops)]
                if shared_reads(terms, 0, rvars):
                    funcs = reference(node.func), reference(terms.func)
                    steps.append(Rewrite("inlines", funcs, index, ()))
    return [steps] if subject.device.raises_registers else []


def _is_rvar(update: Update, loops: Sequence[int]) -> bool:
    return any(update.stage.loops[loop].dim is None for loop in loops)


def _freed(subject: Subject, update: Update) -> Rewrite | None:
    (node, index), dag = update, subject.dag
    operands = operands_of(node, index) if may_hold(node) else []
    reads = [read for read in node.reads[index] if read[0] in operands]
    if not (operands and (FUSED in node.placements or node.func.is_output)):
        return None
    if update.steps * node.bytes < _FEWEST_TERMS or any(access.points > 1 for _, access in reads):
        return None
    planned = zip(subject.draft.dag.nodes, subject.draft.placements, strict=True)
    stored = {each.key for each, placement in planned if placement == STORED}
    (rvar, run), copied = staged_steps(node, index), []
    is_even = (
        rvar in node.fixed_loops[index] and node.loop_extents[index][rvar] % (run // 2 or 1) == 0
    )
    padding = () if is_even or run == 1 else (rvar - len(node.extents), run)
    for operand in (dag.nodes[func] for func in operands):
        uses = sum(source == operand.index for source, _ in reads) * len(operand.consumers)
        is_dear = operand.is_wrapper or (operand.key in stored and not operand.is_trivial)
        is_narrow = operand.element_bytes < node.element_bytes
        if padding or uses > 1 or is_narrow or is_dear or SHARED not in operand.placements:
            copied.append(operand.wrapped.func)
    if not (copied or node.func.is_output) or any(func.position is None for func in copied):
        return None
    return Rewrite("products", tuple(map(reference, (node.func, *copied))), index, padding)
