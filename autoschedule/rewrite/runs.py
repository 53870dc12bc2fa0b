"""Proposes a parallel scan where a scan has too few independent lines to fill the GPU.

It covers prefix sums, running extrema and linear recurrences. A run is a block of consecutive steps
that one thread takes.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable

from autoschedule.analysis.emptiness import narrowing
from autoschedule.analysis.reaches import reads_as_its_start
from autoschedule.analysis.summary import loops_of
from autoschedule.ir.script import Rewrite
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_RUN = 32
_SHORTEST = 4 * _RUN
# Lines that occupy an eighth of the GPU's threads are enough to keep its memory busy.
_SPARE_LINES = 8
_LARGE, _PASSES_IN_RUNS = 1 << 22, 4.5


def propose(subject: Subject) -> Alternatives:
    return [proposed_as("runs", subject, subject.updates())]


def proposed_as(kind: str, subject: Subject, updates: Iterable[Update]) -> list[Rewrite]:
    found = ((update, _cut(kind, subject, update)) for update in updates)
    scans = {update: step for update, step in found if step}
    counts = Counter(update.node for update in scans)
    return [step for each, step in scans.items() if _is_slow(subject, each, counts[each.node])]


def _is_slow(subject: Subject, update: Update, scans: int) -> bool:
    """Runs take a few passes for each of a Func's scans, so a large one must take more as it is."""
    if math.prod(update.node.loop_extents[update.index]) < _LARGE:
        return True
    return subject.passes_taken(update, whole_func=True) > _PASSES_IN_RUNS * scans


def levels(subject: Subject, update: Update, walk: int) -> list[int]:
    """Lists the length of a run at each level of the scan, or none if its lines fill the GPU."""
    extents = update.node.loop_extents[update.index]
    has_few_lines = math.prod(extents) * _SPARE_LINES <= subject.threads * extents[walk]
    return run_lengths(extents[walk]) if has_few_lines else []


def run_lengths(length: int) -> list[int]:
    return [_RUN, *run_lengths(-(-length // _RUN))] if length >= _SHORTEST else []


def _cut(kind: str, subject: Subject, update: Update) -> Rewrite | None:
    (node, index), stage = update, update.stage
    pairs = (enumerate(zip(read.args, stage.args, strict=True)) for read in update.own_reads)
    walked = {dim for each in pairs for dim, (read, stored) in each if read is not stored}
    loops = {loop for dim in walked for loop in loops_of(stage.args[dim])}
    if len(loops) != 1 or any(narrowing(stage)):
        return None
    (walk,) = loops
    if not (runs := levels(subject, update, walk)):
        return None
    # An output that starts as undef must keep whatever its buffer held, which a rewrite would lose.
    if node.func.is_output and "undef" in node.summaries[0].calls:
        return None
    # An empty scan needs no guard if it reads no more than its initial values do at the steps
    # before its first, which exist unless it starts further in.
    first, lag = stage.loops[walk].min, max((-at[walk] for at in update.offsets or ()), default=1)
    is_late = first is None or first.op != "const" or first.value > lag
    reaches = is_late or not reads_as_its_start(subject.dag, node, index, walk)
    gaps = [gap for gap in node.empty_cases[index] if reaches or gap.loops != 1 << walk]
    # A step past the end harms nothing if all that it reads is clamped. That saves a pass, and no
    # branch could test a length such as `end - start`.
    if all(gap.loops == 1 << walk for gap in gaps) and may_overrun(subject, update, walk):
        gaps = []
    if any(gap.when is None for gap in gaps):
        return None
    return update.rewrite(
        kind, subject.options.strict_float, bool(gaps), subject.is_in_place(update), *runs
    )


def may_overrun(subject: Subject, update: Update, walk: int) -> bool:
    """Tests that neither the scan nor what it starts from asks more of an input at another step."""
    node, index = update
    dims = {dim for dim, arg in enumerate(update.stage.args) if walk in loops_of(arg)}
    for n, stage in enumerate(node.func.stages[: index + 1]):
        along = {walk} if n == index else {k for k, v in enumerate(stage.loops) if v.dim in dims}
        has_promise = "unsafe_promise_clamped" in node.summaries[n].calls
        if has_promise or not subject.is_clamped(Update(node, n), along):
            return False
    return True
