"""The public API: make a schedule, apply it, print it and keep it."""

from __future__ import annotations

import dataclasses
import hashlib
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import halide as hl

from autoschedule.backends.backend import CUDA
from autoschedule.codegen.apply import apply_script, apply_variant
from autoschedule.codegen.header import header
from autoschedule.codegen.module import module
from autoschedule.codegen.outline import outline
from autoschedule.codegen.record import Record
from autoschedule.codegen.saved import from_json, to_json
from autoschedule.codegen.slowness import warn_if_slow
from autoschedule.codegen.stamp import stamped
from autoschedule.codegen.verifier import joined_outputs
from autoschedule.database import fits, lookup
from autoschedule.database.entry import Entry
from autoschedule.database.key import key_of
from autoschedule.devices.device import Device
from autoschedule.errors import ScheduleError
from autoschedule.files import write_atomically
from autoschedule.frontend.copies import hollow_copy, lightened
from autoschedule.frontend.fingerprint import structure
from autoschedule.frontend.read import as_pipeline, read, read_quietly
from autoschedule.frontend.serialized import Serialized, serialize
from autoschedule.frontend.size_lists import Sizes, as_estimates, size_list
from autoschedule.frontend.targets import resolve
from autoschedule.ir.graph import Graph
from autoschedule.ir.script import Condition, has_many_launches, needs_passes, rewrites_of
from autoschedule.kernel.listing import listing
from autoschedule.plan.options import Options
from autoschedule.recording import first_changed, make_record
from autoschedule.report.origin import Origin
from autoschedule.report.page import fragment
from autoschedule.rewrite.graft import with_variants
from autoschedule.rewrite.replace import without_schedule
from autoschedule.rewrite.steps import (
    add_passes,
    graph_after,
    load_library,
    rewritten,
    shorten_build,
)
from autoschedule.rewriting import best_solution, graph_of, pinned_solution
from autoschedule.scheduler import Solution, no_collections
from autoschedule.shaders.mending import mend, needs_mends, refuse_bare_funcs
from autoschedule.variants import Reader, Variant, constrained, fixed_func, usual_size, variants_of

Outputs: TypeAlias = "hl.Func | Sequence[hl.Func] | hl.Pipeline"

_TAG = "autoschedule:"
# What schedule() gave for each request, by the digests of that request and of the directives.
_applied: dict[tuple[str, str], Schedule] = {}


class Schedule:
    """A GPU schedule for one algorithm, from `schedule` or `load`."""

    def __init__(self, record: Record, request: str = "", origins: Sequence[Origin] = ()) -> None:
        self._record = record
        self._request = request
        self._origins = origins  # The Record's is first, and those of its variants follow.

    def __repr__(self) -> str:
        return f"<Schedule for {self._record.device}, target {self._record.target}>"

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        return fragment("pipeline", self._record, origin_of(self), None)

    @property
    def target(self) -> hl.Target:
        """The target to compile with."""
        return hl.Target(self._record.target)

    def explain(self, *, loops: bool = False) -> str:
        """The kernels: what each holds, its block shape, shared bytes, time and bottleneck.

        With `loops`, each kernel's loop tree follows.
        """
        records = self._record, *self._record.variants
        texts = [record.explanation for record in records]
        for at, origin in enumerate(self._origins or [None] if loops else ()):
            if not (solution := origin and origin.solution()):
                raise ScheduleError("a saved schedule has no loop trees: call schedule() for them")
            trees = (listing(solution.draft.dag, kernel) for kernel in solution.kernels)
            texts[at] += "".join(f"\nLoops of kernel {n}:\n{t}" for n, t in enumerate(trees, 1))
        return "\n".join(texts)

    def header(self, name: str) -> str:
        """The text of <name>.schedule.h, which defines apply_schedule_<name>(Pipeline, Target)."""
        return stamped(header(self._record, name), "c++")

    def python(self) -> str:
        """The text of a module that defines apply_schedule(pipeline), and needs only Halide."""
        return stamped(module(self._record), "python")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the schedule as JSON, for `load`."""
        write_atomically(Path(path), to_json(self._record))

    def apply(self, outputs: Outputs) -> None:
        """Schedule these Funcs, or any others that were built with the same algorithm.

        Halide has no undo: applying it again changes nothing, and applying another is refused.
        """
        pipeline = as_pipeline(outputs)
        if earlier := _applied_digest(pipeline):
            if earlier != self._digest:
                raise _already_scheduled(pipeline)
            return
        records, pipeline = (self._record, *self._record.variants), lightened(pipeline)
        self._apply(outputs, [_read_if_fit(record, pipeline) for record in records])

    @property
    def _digest(self) -> str:
        return _digest(self._record.structure, *self._record.scripts)

    def _apply(self, outputs: Outputs, graphs: Sequence[Graph]) -> None:
        """There is a Graph for the Record, and then one for each of its variants."""
        pipeline = as_pipeline(outputs)
        record = self._record
        if (is_raised := any(map(needs_passes, record.scripts))) and pipeline is not outputs:
            raise ScheduleError(
                "this schedule needs lowering passes, which only an hl.Pipeline carries: give it "
                "the Pipeline that you will compile, or schedule without raise_registers"
            )
        refuse_bare_funcs(outputs, record.target)
        if is_raised or needs_mends(record.target):
            load_library()  # If that fails, the Funcs are still untouched.
        variants = [
            partial(apply_variant, each.script, graph, (each.target, each.back_ends))
            for each, graph in zip(record.variants, graphs[1:], strict=True)
        ]
        guard = record.target, record.back_ends
        with_variants(
            pipeline,
            partial(apply_script, record.script, graphs[0], guard=guard),
            variants,
            hollow_copy,
        )
        if pipeline is outputs and has_many_launches(record.scripts):
            shorten_build(pipeline)
        if is_raised:
            add_passes(pipeline, self.target, record.sizes)
        mend(pipeline, record.target)
        # Tagging the caller's own handles also drops the code that they have already compiled.
        handles = [outputs] if isinstance(outputs, hl.Func) else outputs
        for func in handles if isinstance(handles, Sequence) else pipeline.outputs():
            func.add_trace_tag(_tag_prefix(pipeline) + self._digest)
        if self._request:
            _applied[self._request, self._digest] = self


def _read_if_fit(record: Record, pipeline: hl.Pipeline) -> Graph:
    funcs = pipeline.outputs()
    pipeline = rewritten(pipeline, rewrites_of(record.script))
    serialized = serialize(pipeline)
    outlines = outline(serialized)
    for expected, (name, found) in zip(record.outline, outlines.items(), strict=False):
        if found.by_hand > expected.by_hand:
            raise ScheduleError(
                f"{name} is already scheduled: build the pipeline without that "
                "schedule, or call schedule() to replace it or to schedule round it"
            )
    changed = first_changed(record, pipeline, serialized, outlines)
    ranks = [func.dimensions() for func in funcs]
    if changed is None and ranks == [len(region) for region in record.regions]:
        # These Funcs need no estimates of their own.
        estimates = {f.name(): region for f, region in zip(funcs, record.regions, strict=True)}
        graph = read(pipeline, estimates)
        if structure(graph) == record.structure:
            return graph
    raise ScheduleError(
        f"{changed or _output_names(pipeline)} differs in structure or access patterns from "
        "the pipeline that this schedule was made for: call schedule() on it again"
    )


def schedule(
    outputs: Outputs,
    *,
    target: str | hl.Target = "host-cuda",
    device: str | os.PathLike[str] | None = None,
    estimates: Mapping[Any, Any] | None = None,
    apply: bool = True,
    single_level: bool = False,
    deterministic: bool = False,
    database: str | os.PathLike[str] | None = None,
    raise_registers: bool = False,
    replace: bool = False,
    sizes: Sizes | None = None,
) -> Schedule:
    """Find a GPU schedule for a Func, a list of Funcs or a Pipeline, and apply it.

    target         a target with a GPU API, or just its name, such as "cuda" or "vulkan"
    device         a preset's name, a TOML file or "local"; None suits any GPU of the target
    estimates      {Func, ImageParam, Param or name: [(min, extent), ...] or a scalar}
    apply          with False the Funcs are left as they are, for Schedule.apply
    single_level   one output a thread, no staging and no rfactor
    deterministic  no float atomics, so that every run gives the same bits
    database       a folder or CSV of tuned results; by default AUTOSCHEDULE_DATABASE; "0" for none
    raise_registers  CUDA kernels may use our lowering passes, in this very Pipeline or a header
    replace        set aside the schedule that the Funcs have, and keep their bounds
    sizes          further sizes to be fast at: the first output's extents, or dicts like estimates

    A refusal is a ScheduleError, and leaves the Funcs untouched.
    """
    pipeline = as_pipeline(outputs)
    resolved, gpu = resolve(target, device)
    gpu = dataclasses.replace(gpu, raises_registers=raise_registers and gpu.backend is CUDA)
    options = Options(
        single_level=single_level,
        deterministic=deterministic,
        strict_float=resolved.has_feature(hl.TargetFeature.StrictFloat),
    )
    results = lookup.locate(database)
    gpu = fits.refitted(results, gpu, any_device=device is None)
    listed = size_list(sizes, pipeline.outputs()[0].name())
    wishes = [*map(_spelled_out, (estimates, *listed))]
    request = _digest(resolved.to_string(), gpu, options, wishes, results, replace)
    if earlier := _applied_digest(pipeline):
        if (request, earlier) not in _applied:
            raise _already_scheduled(pipeline)
        return _applied[request, earlier]
    if not results:  # Looking up a tuned result may compile the pipeline.
        pipeline = lightened(pipeline)
    if replace:
        pipeline = without_schedule(pipeline)
    with no_collections():
        graph, read_at = usual_size(pipeline, estimates, listed, gpu)
        maker = _Maker(pipeline, resolved, gpu, options, results, any_device=device is None)
        # A tuned result runs as it was measured, with no other schedule ahead of it.
        is_plain = single_level or bool(maker.entries(graph))
        variants = _if_possible(variants_of(graph, listed, read_at, only_sizes=is_plain), listed)
        if variants and len(pipeline.outputs()) > 1:
            maker = maker._replace(options=dataclasses.replace(options, separate_outputs=True))
        made = [maker.make(graph, graph, pipeline)]
        with warnings.catch_warnings(action="ignore"):  # The usual schedule has given them.
            for variant in variants:
                made += maker.make_variant(variant, read_at, pins=not is_plain)
            made += [] if is_plain else maker.make_pinned(graph, made[0][1].choice)
    records = [record for record, _ in made]
    for record in records:
        warn_if_slow(record.explanation)
    record = dataclasses.replace(records[0], variants=tuple(records[1:]))
    result = Schedule(
        record.replacing() if replace else record, request, [origin for _, origin in made]
    )
    if apply:
        result._apply(outputs, [graph] * len(records))
    return result


class _Maker(NamedTuple):
    """Makes the Record of one Graph of the pipeline, from the database or by a search."""

    pipeline: hl.Pipeline
    target: hl.Target
    gpu: Device
    options: Options
    results: Path | None
    any_device: bool

    def entries(self, graph: Graph) -> list[Entry]:
        if not self.results:
            return []
        key = key_of(graph, self.target, self.gpu, self.options)
        return lookup.relatives(self.results, key, any_device=self.any_device)

    def make_variant(
        self, variant: Variant, read_at: Reader, *, pins: bool
    ) -> list[tuple[Record, Origin]]:
        """With `pins`, another size may have its own variant for small Params, which goes first."""
        graph = searched = read_at(variant.estimates)
        subject = self.pipeline
        if variant.strides:
            subject = constrained(subject, graph, variant.strides)
            searched = read_quietly(subject, as_estimates(graph, graph.estimates), device=self.gpu)
        made = self.make(graph, searched, subject, variant.conditions)
        if pins and variant.estimates and not variant.strides:
            return [*self.make_pinned(graph, made[1].choice, variant.conditions), made]
        return [made]

    def make_pinned(
        self, graph: Graph, usual: object, within: Sequence[Condition] = ()
    ) -> list[tuple[Record, Origin]]:
        """Makes the variant for small Params at their estimates, if that is worth having."""
        if not isinstance(usual, Solution) or fixed_func(graph) or joined_outputs(usual.script)[0]:
            return []
        options = dataclasses.replace(self.options, separate_outputs=True)
        if not (found := pinned_solution(self.pipeline, graph, self.gpu, options, usual)):
            return []
        (solution, pinned), source = found, "Chosen by the cost model."
        serves = tuple(dict.fromkeys((*within, *pinned)))
        record = make_record(self.pipeline, graph, self.target, self.gpu, solution, source, serves)
        return [(record, Origin(graph_of(solution), self.gpu, options, solution))]

    def make(
        self, graph: Graph, searched: Graph, subject: hl.Pipeline, serves: Sequence[Condition] = ()
    ) -> tuple[Record, Origin]:
        """The search sees `subject` and its Graph, which may know more strides than `graph`."""
        target, gpu, options, entries = self.target, self.gpu, self.options, self.entries(searched)
        if self.results:
            key = key_of(searched, target, gpu, options)
            solution, source = lookup.choose(entries, key, subject, searched, target, gpu, options)
        else:
            solution = best_solution(subject, searched, gpu, options)
            source = "Chosen by the cost model" + (
                ", single level." if options.single_level else "."
            )
        stored = (entry for entry in entries if entry.schedule is solution)
        choice = next(stored) if isinstance(solution, Record) else solution
        record = make_record(self.pipeline, graph, target, gpu, solution, source, serves)
        planned = graph_after(subject, rewrites_of(record.script), searched, gpu)
        return record, Origin(planned, gpu, options, choice)


def _if_possible(variants: list[Variant], sizes: Sequence[object]) -> list[Variant]:
    """Variants need a C++ compiler. Those that nobody asked for can be done without."""
    try:
        if variants:
            load_library()
    except (ScheduleError, ImportError) as error:
        if sizes:
            raise ScheduleError(f"several sizes need a C++ compiler: {error}") from None
        message = f"one schedule serves every layout, since variants need a C++ compiler: {error}"
        warnings.warn(message, stacklevel=3)
        return []
    return variants


def load(path: str | os.PathLike[str]) -> Schedule:
    """The schedule that Schedule.save wrote."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise ScheduleError(f"cannot read {path}: {error.strerror}; check the path") from None
    return Schedule(from_json(data, str(path)))


def record_of(kept: Schedule) -> Record:
    return kept._record


def origin_of(kept: Schedule) -> Origin | None:
    return next(iter(kept._origins), None)


def origins_of_variants(kept: Schedule) -> Sequence[Origin]:
    return kept._origins[1:]


def refuse_scheduled(pipeline: hl.Pipeline) -> None:
    if _applied_digest(pipeline):
        raise _already_scheduled(pipeline)


def _applied_digest(pipeline: hl.Pipeline) -> str | None:
    """Which schedule these outputs already have. A trace tag says so, since a Func keeps it."""
    serialized = serialize(pipeline)
    tag = re.escape(_tag_prefix(pipeline).encode()) + rb"([0-9a-f]{16})"
    if found := re.search(tag, serialized.buffer.data):
        return found[1].decode()
    if _TAG.encode() in serialized.buffer.data:
        _refuse_former_outputs(serialized)
    return None


def _refuse_former_outputs(serialized: Serialized) -> None:
    """A fast path may test an output's buffer, which an intermediate Func does not have."""
    outputs = serialized.root.outputs
    for func in serialized.root.funcs:
        if func.name not in outputs and serialized.parameters.keys() & func.output_buffers:
            raise ScheduleError(
                f"{func.name} was scheduled as an output, and cannot now feed another Func: "
                "build it again, and schedule only the larger pipeline"
            )


def _tag_prefix(pipeline: hl.Pipeline) -> str:
    # In a larger pipeline, a Func that we scheduled earlier counts as scheduled by hand.
    return f"{_TAG}{_digest(sorted(func.name() for func in pipeline.outputs()))}:"


def _already_scheduled(pipeline: hl.Pipeline) -> ScheduleError:
    return ScheduleError(
        f"{_output_names(pipeline)} already has a different schedule, and Halide has no undo: "
        "build the pipeline again, or compare schedules with apply=False"
    )


def _output_names(pipeline: hl.Pipeline) -> str:
    return ", ".join(func.name() for func in pipeline.outputs())


def _spelled_out(estimates: Mapping[Any, Any] | None) -> list[str]:
    return sorted(map(repr, estimates.items())) if isinstance(estimates, Mapping) else []


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]
