"""Finds the least time that any schedule of an algorithm takes, at its estimates.

It is a launch plus the longest of three times: to move each input and output once, to do the
arithmetic once at the peak rate, and to follow the longest chain of true dependences.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from autoschedule.analysis.inference import Analysis
from autoschedule.analysis.operations import FREE, Work
from autoschedule.analysis.recurrences import Kind, Recurrence, recurrence_of
from autoschedule.analysis.regions import estimated_extent
from autoschedule.analysis.segments import segments_of, steps_taken
from autoschedule.devices.device import Device
from autoschedule.ir.graph import Graph, Stage

_INTEGER_SLOWDOWN, _SPECIAL_SLOWDOWN = 2, 8  # These are relative to float32.
_INSTRUCTION_CYCLES = 4  # An instruction's result can be used after so many.
_BARRIER_CYCLES = 100  # A value takes so long to be stored, pass a barrier and be loaded again.
# Caches keep some bytes between runs, neighbours share some arithmetic, and launches overlap.
_UNAVOIDABLE = 0.7


class LowerBound(NamedTuple):
    us: float
    limit: str  # This names the longest of the terms.
    bytes: float
    instructions: float


class Need(NamedTuple):
    """A Need says what must be computed of one Func, or read of one input."""

    points: float
    work: Work


@lru_cache(maxsize=8)
def lower_bound(analysis: Analysis, device: Device, strict_float: bool = False) -> LowerBound:
    """With `strict_float`, the steps of a float sum or recurrence must keep their order."""
    bound = _bound_of(analysis, device, strict_float)
    if (written := analysis.graph.unrewritten) is None:
        return bound
    # A rewrite may add work or lengthen a chain, which another schedule would not have to.
    return min(bound, _bound_as_written(written, device, strict_float))


@lru_cache(maxsize=8)
def _bound_as_written(graph: Graph, device: Device, strict_float: bool) -> LowerBound:
    return _bound_of(Analysis(graph), device, strict_float)


def _bound_of(analysis: Analysis, device: Device, strict_float: bool) -> LowerBound:
    moved, work = 0.0, FREE
    for func, need in zip(analysis.graph.funcs, needs_of(analysis), strict=True):
        work = work.plus(need.work)
        if func.kind == "input" or func.is_output:
            moved += need.points * sum(kind.bytes for kind in func.types)
    times = {
        "a launch": 0,
        "bytes": _UNAVOIDABLE * moved / (device.dram_gb_per_s * 1e3),
        "arithmetic": _UNAVOIDABLE * _issue_us(work, device) / device.multiprocessors,
        "dependences": _critical_path_us(analysis, device, strict_float),
    }
    longest = max(times.values())
    limit = max(times, key=times.__getitem__) if longest > device.launch_us else "a launch"
    return LowerBound(device.launch_us + longest, limit, moved, work.all)


@lru_cache(maxsize=8)
def needs_of(analysis: Analysis) -> list[Need]:
    """A Func needs no more points than its region has, nor than its consumers have reads."""
    funcs, needs = analysis.graph.funcs, []
    reads = [0.0] * len(funcs)
    for index in reversed(range(len(funcs))):
        func, region, work = funcs[index], analysis.estimates[index], FREE
        box = math.prod(map(estimated_extent, region.required))
        points = box if func.is_output else min(box, reads[index])
        is_pointwise = all(map(_stores_at_vars, func.stages))
        share = points / box if is_pointwise else 1
        stages = zip(func.stages, analysis.summaries[index], region.loops, strict=True)
        for stage, summary, loops in stages:
            extents = steps_taken(stage, [*map(estimated_extent, loops)])
            most = share * math.prod(extents)
            for term in summary.terms:
                work = work.plus(term.work, min(_iterations(stage, extents, term.loops), most))
            for access in summary.reads:
                times = min(_iterations(stage, extents, access.loops), most)
                reads[access.func] += times * access.points
        for producer in func.extern_reads:
            reads[producer] = math.inf
        needs.append(Need(points, work))
    return needs[::-1]


def _stores_at_vars(stage: Stage) -> bool:
    return sum(loop.dim is not None for loop in stage.loops) == len(stage.args)


def _iterations(stage: Stage, extents: Sequence[int], loops: int) -> int:
    """Counts the iterations of the loops that have a bit in `loops`, in all their segments."""
    for rvar, picking in segments_of(stage).items():
        loops |= sum(1 << loop for loop in picking) * (loops >> rvar & 1)
    return math.prod(extent for n, extent in enumerate(extents) if loops >> n & 1)


def _issue_us(work: Work, device: Device) -> float:
    """Returns the time that one multiprocessor takes to issue the work."""
    slots = max(work.all, _INTEGER_SLOWDOWN * work.integer, _SPECIAL_SLOWDOWN * work.special)
    slots = max(slots, device.float64_slowdown * work.double)
    return slots / (device.lanes_per_multiprocessor * device.clock_ghz * 1e3)


def _critical_path_us(analysis: Analysis, device: Device, strict_float: bool) -> float:
    graph, ends = analysis.graph, list[float]()
    for index, func in enumerate(graph.funcs):
        start = max((ends[producer] for producer in graph.dag.predecessors(index)), default=0)
        found = (recurrence_of(analysis, index, stage) for stage in range(1, len(func.stages)))
        size = needs_of(analysis)[index].points * sum(kind.bytes for kind in func.types)
        chains = (_in_order(each) if strict_float else each for each in found if each)
        ends.append(start + sum(_chain_us(each, size, device) for each in chains))
    return max(ends)


def _in_order(recurrence: Recurrence) -> Recurrence:
    """Each rounding takes at least one instruction, which must wait for the one before."""
    is_fixed = recurrence.regroups and recurrence.rounds
    return recurrence._replace(regroups=False, depth=recurrence.rounds) if is_fixed else recurrence


def _chain_us(recurrence: Recurrence, size: float, device: Device) -> float:
    """`size` is the Func's bytes. Blocks can exchange values only between launches."""
    step_us = recurrence.depth * _INSTRUCTION_CYCLES / (device.clock_ghz * 1e3)
    if recurrence.regroups and recurrence.kind is Kind.SCAN:
        # Runs that are scanned apart must then be joined, and each point corrected.
        in_runs = 2 * (device.launch_us + size / (device.dram_gb_per_s * 1e3))
        return min(recurrence.steps * step_us, in_runs)
    if recurrence.regroups:
        in_one_block = _issue_us(Work(recurrence.steps * recurrence.depth), device)
        return min(in_one_block, device.launch_us)
    if recurrence.within:  # A wavefront's tiles could each take many diagonals in a launch.
        return (recurrence.steps + recurrence.within) * step_us
    if recurrence.width > 1:
        ways = [recurrence.width * step_us, _UNAVOIDABLE * device.launch_us]
        if device.raises_registers:  # One block may take every step, with a barrier after each.
            shared_out = _issue_us(Work(recurrence.width * recurrence.depth), device)
            ways.append(step_us + shared_out + _BARRIER_CYCLES / (device.clock_ghz * 1e3))
        step_us = min(ways)
    return recurrence.steps * step_us
