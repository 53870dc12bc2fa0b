"""Makes the Record of a schedule: its directives, and all that they rest on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import halide as hl

from autoschedule.codegen import reliance
from autoschedule.codegen.back_ends import api_in
from autoschedule.codegen.embedded.definitions import describe_funcs
from autoschedule.codegen.handles import owners
from autoschedule.codegen.outline import FuncOutline, outline
from autoschedule.codegen.record import Definition, Record
from autoschedule.codegen.verifier import directives, verified
from autoschedule.database.needs import needs_of
from autoschedule.devices.device import Device
from autoschedule.frontend.fingerprint import structure
from autoschedule.frontend.host import lacking
from autoschedule.frontend.serialized import Serialized, serialize
from autoschedule.frontend.targets import resolve
from autoschedule.ir.expr import Symbol, postorder
from autoschedule.ir.graph import Graph
from autoschedule.ir.script import Condition, Directive, FuncRef, Section, rewrites_of, streamlines
from autoschedule.kernel.listing import condition_text
from autoschedule.rewrite.steps import reread, rewritten
from autoschedule.rewriting import graph_of, script_of
from autoschedule.scheduler import Solution
from autoschedule.streamlining import expected_sizes

_METAL_THREADS = 256  # Any kernel may have so many. Past its own limit, one silently does nothing.


def make_record(
    pipeline: hl.Pipeline,
    graph: Graph,
    target: hl.Target,
    device: Device,
    solution: Solution | Record,
    provenance: str,
    serves: Sequence[Condition] = (),
) -> Record:
    """Makes what Schedule(record) needs for a Solution. `pipeline` must still be unscheduled.

    The Record of a variant `serves` the runs that meet those conditions.
    """
    script = verified(script_of(solution) if isinstance(solution, Solution) else solution.script)
    own, steps = api_in(target.to_string()), rewrites_of(script)
    pipeline = rewritten(pipeline, steps)
    given, graph = graph, reread(pipeline, steps, graph, device)
    explanation = solution.explanation
    if serves:
        script += (_serving(serves, given, graph),)
        explanation = f"{script[-1].comment}:\n{explanation}"
    if steps and isinstance(solution, Solution):
        explanation = f"{explanation.rstrip()}\n\n{script[0].comment}\n"
    if isinstance(solution, Solution):
        back_ends = tuple(_safe_back_ends(solution, own, device))
        levels = _by_position(graph, reliance.levels(solution.draft, solution.kernels, device))
    elif solution.definitions:
        back_ends, levels = solution.back_ends, solution.levels
    else:
        back_ends = solution.back_ends
        levels = _by_position(graph, reliance.levels_without_a_plan(graph, script))
    serialized = serialize(pipeline)
    outlines = outline(serialized)
    digests = zip(
        _digests(pipeline, serialized, outlines, levels, with_inputs=True),
        _digests(pipeline, serialized, outlines, levels, with_inputs=False),
        strict=True,
    )
    dims = {func.name: func.dims for func in graph.funcs if func.is_output}
    regions = ([dim.estimate for dim in dims[func.name()]] for func in pipeline.outputs())
    return Record(
        target=target.to_string(),
        device=device.name,
        max_registers=device.max_registers,
        provenance=provenance,
        explanation=explanation,
        structure=structure(graph),
        regions=tuple(tuple(filter(None, region)) for region in regions),
        outline=tuple(outlines.values()),
        owners=owners(script, graph, serialized.parameters),
        script=script,
        back_ends=back_ends,
        definitions=tuple(Definition(levels.get(at, 0), *pair) for at, pair in enumerate(digests)),
        sizes=expected_sizes(given) if streamlines(script) else {},
    )


def _serving(conditions: Sequence[Condition], given: Graph, graph: Graph) -> Section:
    """The conditions name Symbols of the `given` Graph, which rewrites have made into `graph`."""

    def moved(condition: Condition) -> Condition:
        kind, owner, dim = condition.symbol
        old, new = (
            [o.name for o in (g.params if kind == "param" else g.funcs)] for g in (given, graph)
        )
        return replace(condition, symbol=Symbol(kind, new.index(old[owner]), dim))

    when, output = tuple(map(moved, conditions)), next(f for f in graph.funcs if f.is_output)
    terms = ", ".join(condition_text(graph, each) for each in when)
    serve = Directive(FuncRef(output.label, output.position), 0, "serve", when=when)
    return Section(f"The variant for {terms}", (serve,))


def first_changed(
    record: Record,
    pipeline: hl.Pipeline,
    serialized: Serialized,
    outlines: Mapping[str, FuncOutline],
) -> str | None:
    """Returns the name of a Func that is not as the Record has it. Names themselves may differ."""
    digests = _digests(pipeline, serialized, outlines, record.levels, with_inputs=False)
    for at, (name, found) in enumerate(outlines.items()):
        if at == len(record.outline) or found.types != record.outline[at].types:
            return name
        if record.definitions and digests[at] != record.definitions[at].anonymous:
            return name
    return None


def _digests(
    pipeline: hl.Pipeline,
    serialized: Serialized,
    outlines: Mapping[str, FuncOutline],
    levels: Mapping[int, int],
    *,
    with_inputs: bool,
) -> list[int]:
    whole = serialized.buffer.data, serialized.parameters
    described = describe_funcs(pipeline, whole, [*outlines], levels, with_inputs=with_inputs)
    return [digest for _, digest, _ in described]


def _by_position(graph: Graph, levels: Mapping[int, int]) -> dict[int, int]:
    positions = {func: graph.funcs[func].position for func in levels}
    return {at: levels[func] for func, at in positions.items() if at is not None}


def _safe_back_ends(solution: Solution, own: str, device: Device) -> Iterator[str]:
    """Yields its own back end, and those on which the same device would have all that it needs."""
    needs, kernels = needs_of(solution, device), solution.kernels
    funcs = (node.func for node in solution.draft.dag.nodes if not node.on_host)
    nodes = list(postorder(root for func in funcs for s in func.stages for root in s.roots))
    has_barriers_in_branches = any(nest.stage[1] for k in kernels for nest in k.nests[:-1])
    is_inexact = any(step.kind == "inverse_roots" for step in graph_of(solution).rewrites)
    for api in dict.fromkeys(("cuda", "metal", "opencl", own)):
        other = resolve(api, device)[1] if api != own else device
        if api == "metal":
            other = replace(other, max_threads=min(other.max_threads, _METAL_THREADS))
        if api == own or not (
            {*needs.beyond(other)} - {"memory_bytes"}
            or is_inexact
            or any(step.verb == "bound_storage" for step in directives(solution.script))
            or lacking(nodes, (), other)
            or has_barriers_in_branches > other.skips_barriers
            or (api == "cuda" and needs.vector_loads)  # These test no address.
        ):
            yield api
