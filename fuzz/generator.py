"""Turns a seed into a pipeline, and into data for it in each scenario."""

from __future__ import annotations

import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import halide as hl
import numpy as np

from autoschedule.frontend.labels import without_counter
from fuzz import (
    awkward_stages,
    loop_stages,
    pure_stages,
    reduction_stages,
    scan_stages,
    sibling_stages,
    update_stages,
)
from fuzz.buffers import Output, few_long_lines, new_input, new_outputs, random_sizes, stretches_to
from fuzz.draft import Draft, Input, Node
from fuzz.program import Placed, Program, dtype_of

_STAGES: dict[Callable[[Draft, Node], Node | None], int] = {
    pure_stages.pointwise: 8,
    pure_stages.combine: 8,
    pure_stages.stencil: 14,
    pure_stages.resample: 7,
    pure_stages.transpose: 5,
    pure_stages.add_channels: 3,
    pure_stages.take_slices: 2,
    pure_stages.gather: 4,
    update_stages.window: 6,
    update_stages.reduction: 7,
    update_stages.contraction: 5,
    update_stages.scan: 4,
    update_stages.scatter: 4,
    update_stages.patch: 3,
}
# Recorded times name their pipelines by seed, so new kinds of stage come only at later seeds.
_SWEEP_SEEDS, _AWKWARD_SEEDS, _REWRITE_SEEDS, _LOOP_SEEDS = 10_000, 40_000, 70_000, 120_000
_ORDERED_SEEDS, _CLAMPED_SEEDS = 140_000, 150_000
_SWEEP_STAGES = {pure_stages.against_a_slice: 16, update_stages.sweep: 6}
_AWKWARD_STAGES = {
    awkward_stages.bounded: 10,
    awkward_stages.nested_sums: 4,
    awkward_stages.many_sums: 1,
    awkward_stages.between_params: 4,
    awkward_stages.swap: 2,
    awkward_stages.bit_count: 1,
    awkward_stages.warps: 3,
    awkward_stages.spaced_taps: 2,
    awkward_stages.named_index: 2,
}
# The shapes that are rewritten before they are scheduled, or that were once far from their bound.
_REWRITE_STAGES = {
    reduction_stages.long_reduction: 45,
    reduction_stages.keyed_scatter: 25,
    reduction_stages.hamming: 6,
    reduction_stages.open_window: 8,
    reduction_stages.triangle: 8,
    scan_stages.long_scan: 25,
    scan_stages.recurrence: 25,
    scan_stages.diagonal_sweep: 12,
    sibling_stages.sibling_funcs: 10,
    sibling_stages.sibling_reductions: 15,
    sibling_stages.sibling_outputs: 10,
}
_LOOP_STAGES = {
    loop_stages.serial_fold: 70,
    loop_stages.serial_scan: 60,
    loop_stages.plane_in_place: 70,
    loop_stages.selecting_scatter: 40,
    loop_stages.repeated_sum: 40,
}
_RANKS = {0: 1, 1: 10, 2: 45, 3: 28, 4: 8, 5: 4, 6: 4}
# Points a Func. Only at the larger ones do shared memory, unrolling and rfactor pay.
_BUDGETS = {2**7: 1, 2**13: 2, 2**18: 3, 2**20: 4}
# Rewrites are chosen by the estimates, so from _REWRITE_SEEDS those are far above what is run.
_SMALL_BUDGETS = {2**9: 1, 2**13: 4, 2**16: 4, 2**18: 1}
_ESTIMATED_POINTS = (2**20, 2**22, 2**22, 2**23)
_FEW_RANKS = {1: 25, 2: 50, 3: 20, 4: 5}


@dataclass(frozen=True, eq=False)
class Case:
    seed: int
    draft: Draft
    outputs: tuple[Output, ...]

    def pipeline(self) -> hl.Pipeline:
        return hl.Pipeline([output.func for output in self.outputs])

    def target(self, base: hl.Target) -> hl.Target:
        return base.with_feature(hl.TargetFeature.StrictFloat) if self.draft.is_strict else base

    def on_cpu(self) -> Program:
        """The plain result: each Func computed whole. This schedules the case's own Funcs."""
        for node in self.draft.nodes:
            node.func.compute_root()
        return Program(self.pipeline(), self.target(hl.get_host_target()))

    def plainly(self, on_cpu: Collection[str]) -> hl.Pipeline:
        """Each stage as the simplest of kernels, but for the Funcs named in `on_cpu`. This
        schedules the case's own Funcs too."""
        for func in (node.func for node in self.draft.nodes):
            func.compute_root()
            if without_counter(func.name()) in on_cpu:
                continue
            for stage in (func, *map(func.update, range(func.num_update_definitions()))):
                stage.gpu_single_thread()
        return self.pipeline()

    def data(
        self, scenario: int, *cpus: Program, pins: Sequence[tuple[str, int]] = ()
    ) -> tuple[dict[str, Any], list[Placed]]:
        """The inputs and Params by name, which suit each of `cpus`, and arrays like the outputs.

        The `pins` give some Params other values than the scenario does.
        """
        rng = np.random.default_rng([self.seed, scenario])

        def fill(source: Input, extents: Sequence[int], mins: Sequence[int] = ()) -> Placed:
            placed = _allocate(source.image.type(), extents, mins, source.interleaved)
            placed.array[...] = rng.integers(0, source.peak + 1, placed.array.shape, np.uint8)
            return placed

        like = [
            _allocate(type_, [axis.sizes[scenario] for axis in out.axes], out.mins, out.interleaved)
            for out in self.outputs
            for type_ in out.func.types()
        ]
        inputs = {source.image.name(): source for source in self.draft.inputs}
        values: dict[str, Any] = {name: v[scenario] for name, v in self.draft.params.items()}
        values.update(pins)
        for name, source in inputs.items():
            if source.axes is not None:
                values[name] = fill(source, [axis.sizes[scenario] for axis in source.axes])
        regions = [cpu.regions_read(values, like) for cpu in cpus]
        for name in regions[0]:
            dims = list(zip(*(each[name] for each in regions), strict=True))
            mins = [min(low for low, _ in dim) for dim in dims]
            ends = [max(low + max(extent, 1) for low, extent in dim) for dim in dims]
            extents = [end - low for low, end in zip(mins, ends, strict=True)]
            values[name] = fill(inputs[name], extents, mins)
        return values, like


def generate(seed: int, points: int | None = None, *, is_eager: bool = False) -> Case:
    """The same pipeline for the same seed, from fresh and unscheduled Funcs."""
    rng, stages = random.Random(seed), dict(_STAGES)
    stages |= _SWEEP_STAGES if seed >= _SWEEP_SEEDS else {}
    stages |= _AWKWARD_STAGES if seed >= _AWKWARD_SEEDS else {}
    stages |= _LOOP_STAGES if seed >= _LOOP_SEEDS else {}
    stages |= {loop_stages.ordered_scatter: 150} if seed >= _ORDERED_SEEDS else {}
    stages |= {loop_stages.clamped_scan: 150} if seed >= _CLAMPED_SEEDS else {}
    if seed >= _REWRITE_SEEDS:
        stages |= _REWRITE_STAGES
        budget = points or _draw(rng, _SMALL_BUDGETS)
        draft = Draft(rng, budget, is_strict=rng.random() < 0.15, is_eager=is_eager)
        if seed >= _CLAMPED_SEEDS:
            draft.wraps_from = 256  # Such a cast of a constant is undefined even on the CPU.
        sizes = rng.choice((random_sizes, few_long_lines))(draft, _draw(rng, _FEW_RANKS))
        last = new_input(draft, sizes, stretches_to(rng.choice(_ESTIMATED_POINTS), sizes))
    else:
        draft = Draft(rng, points or _draw(rng, _BUDGETS))
        last = new_input(draft, random_sizes(draft, _draw(rng, _RANKS)))
    for _ in range(rng.randint(1, 4 if seed >= _REWRITE_SEEDS else 7)):
        source = last if draft.chance(0.9) else draft.earlier()
        while (node := _draw(rng, stages)(draft, source)) is None:
            pass
        last = node if source is last else pure_stages.combine(draft, last, node)
    others = [draft.earlier(but_last=True) for _ in range(_draw(rng, {0: 8, 1: 2, 2: 1}))]
    outputs = new_outputs(draft, last, copy=draft.chance(0.3))
    for other in others:
        outputs += new_outputs(draft, other, copy=True)
    for sibling in draft.exports:
        outputs += new_outputs(draft, sibling, copy=False)
    if seed >= _AWKWARD_SEEDS:
        awkward_stages.add_hints(draft, [output.func for output in outputs])
    return Case(seed, draft, tuple(outputs))


def _draw(rng: random.Random, weights: dict[Any, int]) -> Any:
    return rng.choices(list(weights), list(weights.values()))[0]


def _allocate(
    type_: hl.Type, extents: Sequence[int], mins: Sequence[int], interleaved: bool
) -> Placed:
    shape = [*reversed(extents[:-1]), extents[-1]] if interleaved else extents[::-1]
    return Placed(np.empty(shape, dtype_of(type_)), mins, interleaved)
