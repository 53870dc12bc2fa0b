"""Says which stage keeps a schedule far above its lower bound, why, and what to do about it."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from autoschedule.analysis.dag import Node, StageDag
from autoschedule.analysis.recurrences import Kind, Recurrence, recurrence_of
from autoschedule.analysis.segments import segments_of
from autoschedule.analysis.wavefronts import fits_a_block
from autoschedule.backends.backend import CUDA, WARP
from autoschedule.cost.features import features_of
from autoschedule.cost.host import HostTime
from autoschedule.cost.lower_bound import LowerBound, needs_of
from autoschedule.cost.time import Cost
from autoschedule.devices.device import Device
from autoschedule.kernel.tree import Kernel
from autoschedule.plan.options import Options

SLOW_RATIO, SLOW_US = 20, 100
_HEADING = "Slow: "
_LONG = 128  # A thread that takes this many steps in turn counts as serial.
_FEW_THREADS = 1 / 8  # A kernel with less of the device's resident threads underuses it.
_WASTEFUL = 8  # A kernel is wasteful at this many times the work or points that are needed.
_DOMINANT = 1 / 4  # A kernel with less of the time than this is not by itself the cause.
_TUNE = "run `autoschedule tune`, which tries more schedules"
_SPLIT = "split it by hand into runs that are independent, and a stage that combines their results"


class Finding(NamedTuple):
    stage: str
    cause: str
    cure: str


class _Update(NamedTuple):
    node: Node  # This is the user's Func, not a wrapper or an rfactor intermediate.
    stage: int
    recurrence: Recurrence
    serial_steps: int  # One thread of the kernel takes this many steps.
    is_fenced: bool  # The user's own directives rule out rewriting the update.


def is_slow(us: float, bound: LowerBound) -> bool:
    return us > max(SLOW_US, SLOW_RATIO * bound.us)


def bound_sentence(bound: LowerBound, strict: LowerBound) -> str:
    """`strict` is the bound under the target's strict_float, if it has that."""
    freed = f"; {bound.us:,.1f} us without strict_float" if strict.us > bound.us else ""
    return f"Lower bound: {strict.us:,.1f} us, set by {strict.limit}{freed}"


def sentence(us: float, bound: LowerBound, strict: LowerBound, finding: Finding) -> str:
    freed = " without strict_float" if strict.us > bound.us else ""
    return (
        f"{_HEADING}{finding.stage} {finding.cause}, so the pipeline should take about "
        f"{us:,.0f} us, {us / bound.us:,.0f} times its lower bound{freed}; {finding.cure}"
    )


def verdict_in(explanation: str) -> str:
    """Finds the warning in an explanation, which is where a saved or cached schedule keeps it."""
    lines = (line for line in explanation.splitlines() if line.startswith(_HEADING))
    return next(lines, "").removeprefix(_HEADING)


def warn_if_slow(explanation: str, stacklevel: int = 3) -> None:
    if verdict := verdict_in(explanation):
        warnings.warn(f"slow schedule: {verdict}", stacklevel=stacklevel)


def diagnose(
    dag: StageDag,
    device: Device,
    kernels: Sequence[Kernel],
    costs: Sequence[Cost],
    host: HostTime,
    bound: LowerBound,
) -> Finding:
    """Says what is wrong with the part of the schedule that takes longest."""
    on_gpu = sum(cost.us for cost in costs)
    if host.us > on_gpu:
        node = dag.nodes[max(host.computing, key=host.computing.__getitem__)]
        cure = "remove what keeps it there, or move the bulk of its work into a Func of its own"
        return Finding(node.func.label, "runs on the CPU", cure)
    kernel, cost = max(zip(kernels, costs, strict=True), key=lambda pair: pair[1].us)
    root = dag.nodes[kernel.root.stage[0]].origin(kernel.root.stage[1])
    is_walk = any(segments_of(dag.nodes[f].func.stages[n]) for f, n in kernel.group.stages(dag))
    for step in dag.graph.rewrites if is_walk or cost.us < _DOMINANT * on_gpu else ():
        if step.kind == "buckets":
            return _of_sort(step.funcs[0].label, dag.options)
    if cause := _for_want_of_passes(dag, device, kernel):
        return Finding(_name(*root), cause, "allow lowering passes, with raise_registers=True")
    if sum(each.us for each in costs if each.bottleneck == "launch") > on_gpu / 2:
        demands = (features_of(dag, each, device) for each in kernels)
        cause = (
            f"is the slowest of {sum(features.launches for features in demands):,} short launches"
        )
        cure = "do the work of many small updates in one, or give each launch more points"
        return Finding(_name(*root), cause, cure)
    updates = sorted(_updates(dag, kernel), key=lambda update: -update.serial_steps)
    room = device.multiprocessors * device.threads_per_multiprocessor
    threads = kernel.blocks * kernel.threads
    for update in updates:
        is_serial = update.serial_steps >= _LONG and threads < _FEW_THREADS * room
        if is_serial or (update.recurrence.kind is Kind.SCATTER and update.node is root[0]):
            return _of_update(update, dag.options, device, threads if is_serial else None)
    return _of_waste(dag, device, kernel, cost, bound)


def _for_want_of_passes(dag: StageDag, device: Device, kernel: Kernel) -> str:
    """Says what the kernel does that a lowering pass would spare it, if anything."""
    if device.backend is not CUDA or device.raises_registers or dag.options.single_level:
        return ""
    func, stage = kernel.root.stage
    if kernel.root.wavefront and fits_a_block(dag.nodes[func], stage):
        return "has a launch for each of its steps"
    does_without = any(step.kind == "digits" for step in dag.graph.rewrites)
    return "takes part in a scatter that has no true atomics" if does_without else ""


def _of_sort(label: str, options: Options) -> Finding:
    if options.strict_float:
        reason, cure = (
            "strict_float forbids reordering floats",
            "take strict_float out of the target",
        )
    elif options.deterministic:
        reason, cure = "deterministic=True rules out float atomics", "leave that option out"
    else:
        reason, cure = "no atomic does what a step does", "write it as a gather"
    cause = f"sorts its steps by cell, and takes each cell's in turn, because {reason}"
    return Finding(label, cause, f"{cure}, or scatter plain sums of 32-bit integers")


def _name(node: Node, stage: int) -> str:
    return f"{node.func.label}.update({stage - 1})" if stage else node.func.label


def _updates(dag: StageDag, kernel: Kernel) -> Iterator[_Update]:
    stages = {
        (func, n) for func in kernel.group.funcs for n in range(len(dag.nodes[func].summaries))
    }
    stages = {each for each in stages if each[0] != kernel.root.stage[0]} | {kernel.root.stage}
    shared_out = {axis.loop for axis in kernel.axes}
    for func, stage in sorted(stages):
        node = dag.nodes[func]
        own, own_stage = node.origin(stage)
        if own_stage and (recurrence := recurrence_of(dag.analysis, own.id, own_stage)):
            steps = math.prod(
                node.loop_extents[stage][n]
                for n, loop in enumerate(node.func.stages[stage].loops)
                if not loop.parallel
                and not ((func, stage) == kernel.root.stage and n in shared_out)
            )
            near = (dag.graph.funcs[n] for n in (own.id, *dag.graph.dag.predecessors(own.id)))
            is_fenced = any(f.has_wrappers or f.scheduled in ("hand", "pinned") for f in near)
            yield _Update(own, own_stage, recurrence, steps, is_fenced)


def _of_update(update: _Update, options: Options, device: Device, threads: int | None) -> Finding:
    """`threads` is None for a scatter that has enough of them, and is slow all the same."""
    if threads is None:
        symptom = "scatters slowly"
    else:
        where = "one thread" if threads == 1 else f"each of only {threads:,} threads"
        symptom = f"takes {update.serial_steps:,} steps in turn in {where}"
    reason, cure = _obstacle(update, options, device)
    return Finding(_name(update.node, update.stage), f"{symptom}, because {reason}", cure)


def _obstacle(update: _Update, options: Options, device: Device) -> tuple[str, str]:
    """Says why an update's steps are not spread over more threads, and gives the cure."""
    node, kind = update.node, update.recurrence.kind
    floats = any(each.is_float for each in node.func.types)
    if kind is Kind.SWEEP and update.recurrence.within:
        cure = "skew its RDom, so that the outermost RVar counts diagonals"
        return "a step reads its own row", cure
    if kind is Kind.SWEEP:
        cure = "order its RVars so that each step of the outermost reads only earlier steps"
        return "its steps cannot be proven independent", cure
    if not update.recurrence.regroups:
        cure = "write it with sums, minima or maxima, or give it more independent lines"
        return "each step needs the result of the one before", cure
    if options.single_level:
        return "single_level=True divides no update among threads", "leave that option out"
    if update.is_fenced:
        return "it or a producer has a schedule or an in() wrapper of yours", "remove that"
    if kind is Kind.OVERWRITE:
        return "the last store to each point must win", "write it as a gather"
    if floats and options.strict_float:
        cure = f"take strict_float out of the target, or {_SPLIT}"
        return "strict_float forbids reordering its float terms", cure
    if floats and options.deterministic and kind is Kind.SCATTER:
        cure = "leave that option out, or scatter integers in fixed point"
        return "deterministic=True rules out float atomics", cure
    if node.narrowed[update.stage]:
        cure = "put that condition in a select() round the term"
        return "a where() narrows its RVars differently for each point", cure
    if kind is Kind.SCATTER:
        cure = "scatter plain sums of 32-bit integers, or write it as a gather"
        return f"its steps collide, or {device.name} has no atomic for it", cure
    if kind is Kind.SCAN:
        cure = f"have each step reach back by only one distance, or by at most four, or {_SPLIT}"
        return "it is a scan of a form that we cannot cut into runs", cure
    return "it is a reduction of a form that we cannot divide", _SPLIT


def _of_waste(
    dag: StageDag, device: Device, kernel: Kernel, cost: Cost, bound: LowerBound
) -> Finding:
    root, stage = dag.nodes[kernel.root.stage[0]].origin(kernel.root.stage[1])
    name, features = _name(root, stage), features_of(dag, kernel, device)
    needed, stored = needs_of(dag.analysis)[root.id].points, math.prod(root.extents)
    if stored > _WASTEFUL * needed:
        cause = f"is computed at {stored:,} points, of which at most {needed:,.0f} are read"
        return Finding(name, cause, "clamp the indices at which it is read more tightly")
    if dag.options.single_level:
        cause = "shares no loads or results among its points, under single_level=True"
        return Finding(name, cause, "leave that option out")
    issued = features.counts.arithmetic * WARP * features.blocks
    if cost.bottleneck == "issue" and issued > _WASTEFUL * bound.instructions:
        cure = f"call compute_root() on its dearest producer, or {_TUNE}"
        return Finding(name, "computes the same values many times over", cure)
    if cost.bottleneck in ("issue", "latency"):
        return Finding(name, f"is bound by {cost.bottleneck}", _TUNE)
    cure = f"lay its buffers out so that neighbouring points read neighbouring values, or {_TUNE}"
    return Finding(name, f"is bound by traffic to {cost.bottleneck}", cure)
