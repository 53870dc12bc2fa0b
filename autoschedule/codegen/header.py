"""Prints a schedule as C++, which is the text of schedule.h."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template

from autoschedule.codegen.back_ends import refusal, unsafe_features
from autoschedule.codegen.handles import halide_name
from autoschedule.codegen.listing import WIDTH, Chain, Listing, comment, indented, paragraphs
from autoschedule.codegen.record import Record
from autoschedule.errors import ScheduleError
from autoschedule.ir.script import (
    Argument,
    Directive,
    Option,
    OwnLoop,
    Rewrite,
    has_many_launches,
    marks_extrema,
    needs_passes,
    rewrites_of,
    shuffles,
    stages_operands,
    steps_in_blocks,
    streamlines,
)
from autoschedule.rewrite.replace import REPLACE
from autoschedule.rewrite.steps import FOLDER
from autoschedule.shaders.mending import mends_in_cpp
from autoschedule.streamlining import pass_in_cpp

_INNER_WIDTH = WIDTH - 8

# This declares what Halide's own frame does, so the same statements serve inside either.
_FRAME = Template("""\
$preamble

#ifndef ${guard}_SCHEDULE_H
#define ${guard}_SCHEDULE_H

#include "Halide.h"

${open}inline void apply_schedule_$name(::Halide::Pipeline pipeline, ::Halide::Target target) {
    using ::Halide::Func, ::Halide::MemoryType, ::Halide::RVar, ::Halide::TailStrategy;
    using ::Halide::Var;
$body
}

${close}#endif  // ${guard}_SCHEDULE_H
""")

_PLUGIN_ADVICE = (
    "Halide wrote the notice above because every build replaces this file. To edit the schedule, "
    "keep a copy with your sources, or write one with `autoschedule emit --generator`."
)

_END_OF_THE_SCHEDULE = f"""\
// {"-" * (WIDTH - 7)}
// The schedule ends here, and the rest needs no editing. It stops the build if the algorithm
// has changed in a way that could make the schedule unsafe, and otherwise calls `schedule`.
// {"-" * (WIDTH - 7)}"""

_CHECKS = Template(Path(__file__).with_name("checks.h").read_text(encoding="ascii").rstrip())
_DESCRIBER = re.compile(r"^// This describes a Func.*?^} describer;", re.DOTALL | re.MULTILINE)

# The next pieces do in C++ what embedded/conditions.py does in Python. A header holds only those
# that its schedule calls.
_LIST_PARAMETERS = """\
std::vector<uint8_t> serialized;
std::map<std::string, ::Halide::Parameter> parameters;
internal::run_with_large_stack([&] { serialize_pipeline(pipeline, serialized, parameters); });"""

_RANK_UNNAMED = """\
std::map<uint64_t, ::Halide::Parameter> unnamed;
for (const auto &[name, parameter] : parameters)
    if (Describer::is_unnamed(name) && name[0] == 'p')
        unnamed[std::strtoull(name.c_str() + 1, nullptr, 10)] = parameter;
size_t rank = 0;
for (const auto &entry : unnamed) parameters["#" + std::to_string(rank++)] = entry.second;"""

_FIND_PARAMETER = """\
const auto find = [&, schedule_name = __func__](const std::string &key) {
    _halide_user_assert(parameters.count(key)) << schedule_name
        << " is stale: the pipeline has no input " << key << ". Make the schedule again.\\n";
    return parameters.at(key);
};"""

_FIND_IMAGE = """\
struct Image : OutputImageParam {
    explicit Image(const ::Halide::Parameter &p)
        : OutputImageParam(p, ::Halide::Argument::InputBuffer, Func()) {}
};
const auto find_image = [&](const std::string &key) { return Image(find(key)); };"""

_FIND_PARAM = """\
const auto find_param = [&](const std::string &key) {
    return internal::Variable::make(find(key).type(), find(key).name(), find(key));
};"""

_ADDRESS = """\
const auto address = [](const OutputImageParam &buffer) {
    const std::string name = buffer.name() + ".device";
    const Expr pointer = internal::Variable::make(::Halide::UInt(64), name, buffer.parameter());
    using ::Halide::Target, ::Halide::target_has_feature;
    const Expr is_other = target_has_feature(Target::Metal) || target_has_feature(Target::OpenCL);
    return select(target_has_feature(Target::CUDA) && !is_other, pointer, Expr(uint64_t(1)));
};"""

_APART = """\
const auto apart = [&](const OutputImageParam &out, const std::vector<OutputImageParam> &inputs) {
    const auto origin = [&](const OutputImageParam &buffer) {
        Expr at = address(buffer);
        for (int d = 0; d < buffer.dimensions(); d++)
            at -= ::Halide::cast<uint64_t>(::Halide::cast<int64_t>(buffer.dim(d).min()) *
                                           buffer.dim(d).stride() * buffer.type().bytes());
        return at;
    };
    Expr all = origin(out) != origin(inputs[0]);
    for (size_t n = 1; n < inputs.size(); n++) all = all && origin(out) != origin(inputs[n]);
    return all;
};"""

_AT_LEAST_ONE = """\
const auto at_least_one = [](const Func &func, const Var &var) {
    return ::Halide::max(Var(func.name() + "." + var.name() + ".extent_realized"), 1);
};"""

_BRANCHES = """\
const auto branches = [schedule_name = __func__](const Func &func, int stage, size_t count) {
    internal::Function f = func.function();
    std::vector<::Halide::Stage> found;
    const std::function<void(internal::Definition)> walk = [&](internal::Definition definition) {
        for (const auto &each : definition.specializations()) {
            if (!each.failure_message.empty()) return;
            walk(each.definition);
        }
        found.emplace_back(f, definition, stage);
    };
    walk(stage ? f.update(stage - 1) : f.definition());
    _halide_user_assert(found.size() == count) << schedule_name << " is stale: " << f.name()
        << " has other specializations than it had. Make the schedule again.\\n";
    return found;
};"""

_REQUIRE = """\
const auto require = [schedule_name = __func__](bool done, const char *func) {
    _halide_user_assert(done) << schedule_name << " is stale: " << func << " no longer has the "
        << "form that it rewrites, or is already scheduled. Make the schedule again.\\n";
};"""

# Each kind of rewrite calls the code in these files of rewrite/, and in frame.h.
_NEEDS = {
    **dict.fromkeys(("domain", "extrema", "lanes", "terms"), ("operators", "reduction")),
    **dict.fromkeys(
        ("bands", "copies", "digits", "keys", "tables", "winners"),
        ("operators", "reduction", "scatter"),
    ),
    **dict.fromkeys(
        ("areas", "chains"), ("forms", "operators", "reduction", "stages", "walks", "runs")
    ),
    **dict.fromkeys(
        ("factors", "firsts", "guards", "scores"), ("forms", "operators", "reduction", "stages")
    ),
    "depths": ("operators", "reduction", "scatter", "winners"),
    **dict.fromkeys(("buffers", "stencils"), ("forms", "operators")),
    **dict.fromkeys(("casts", "spellings"), ("operators",)),
    "futures": ("stages", "walks"),
    "cells": ("operators", "reduction", "scatter", "stages"),
    "buckets": ("operators", "reduction", "scatter", "stages", "bit_counts", "runs"),
    "lags": ("operators", "stages"),
    "edges": ("forms", "operators", "stages", "walks"),
    **dict.fromkeys(("prefixes", "skews"), ("operators", "stages", "walks")),
    **dict.fromkeys(("products", "units"), ("stages",)),
    "clamps": ("operators", "runs"),
    "folds": ("operators", "runs", "clamps"),
    **dict.fromkeys(("exponentials", "ranges", "runs"), ("operators",)),
}


def header(record: Record, name: str) -> str:
    """Prints a schedule.h that defines apply_schedule_<name>. The name may have namespaces."""
    if not re.fullmatch(r"([A-Za-z_]\w*::)*[A-Za-z_]\w*", name, re.ASCII):
        raise ScheduleError(f"{name!r} cannot name a C++ function: use letters, digits and _")
    namespace, _, function = name.rpartition("::")
    return _FRAME.substitute(
        preamble="\n".join(comment(record.preamble(), "//", WIDTH)),
        guard=name.replace("::", "_"),
        name=function,
        open=f"namespace {namespace} {{\n\n" if namespace else "",
        close=f"}}  // namespace {namespace}\n\n" if namespace else "",
        body="\n".join(indented(_statements(record))),
    )


def plugin_source(record: Record) -> str:
    """Prints the body of apply_schedule_<name>. Halide adds a frame that says DO NOT EDIT."""
    preamble = comment(record.preamble(_PLUGIN_ADVICE), "//", WIDTH - 4)
    return "\n".join([*preamble, *_statements(record)]) + "\n"


def _statements(record: Record) -> list[str]:
    """The schedule comes first, as a lambda, so that the checks can follow it and yet run first."""
    names = [f"variant_{number}" for number in range(1, len(record.variants) + 1)]
    schedule, call = _lambda_and_call("schedule", record, "")
    variants = [
        _lambda_and_call(name, each, "const Expr condition = ")
        for name, each in zip(names, record.variants, strict=True)
    ]
    text = [
        "using ::Halide::Expr, ::Halide::OutputImageParam, ::Halide::Partition;",
        "",
        *paragraphs(schedule, *(definition for definition, _ in variants)),
        "",
        _END_OF_THE_SCHEDULE,
        *(_with_variants(call, [each for _, each in variants]) if variants else call),
        *_passes(record),
        *mends_in_cpp(record.target),
        "pipeline.invalidate_cache();",
    ]
    return "\n".join(text).splitlines()


def _passes(record: Record) -> list[str]:
    """Defines and adds just the lowering passes that the Record needs, in rewriter.h's order."""
    scripts, sizes = record.scripts, record.sizes.items()
    listed = _braced(_braced(map(_string, pair)) for pair in sizes)
    has_extrema = any(map(marks_extrema, scripts))
    caps = f"RegisterCaps(target{', TrueExtrema::define_in' * has_extrema})"
    passes = {
        "FewerExits": has_many_launches(scripts) and _source("exits"),
        "TrueExtrema": has_extrema and _source("true_extrema"),
        "StagedSums": any(map(stages_operands, scripts)) and _source("staging"),
        "ShuffledMerges": any(map(shuffles, scripts)) and _source("shuffles"),
        "StepsInBlocks": any(map(steps_in_blocks, scripts)) and _source("wavefronts"),
        f"Streamlining(target, {listed})": any(map(streamlines, scripts)) and pass_in_cpp(),
        caps: any(map(needs_passes, scripts)) and _source("registers"),
    }
    return [
        line
        for made, code in passes.items()
        if code
        for line in (*code, f"pipeline.add_custom_lowering_pass(new {made});")
    ]


def _lambda_and_call(name: str, record: Record, result: str) -> tuple[list[str], list[str]]:
    """Returns the lambda that gives the directives, and the lines that check and then call it."""
    listing = Listing(record)
    sections = [
        comment(section.comment, "//", _INNER_WIDTH)
        + [line for chain in listing.chains(section) for line in _chain(chain, listing)]
        for section in record.script
        if section.directives
    ]
    helpers, definitions = _helpers(listing)
    funcs = "const std::vector<Func> &" + ("funcs" if listing.funcs else "")
    notes = comment(listing.rewrites_comment, "//", _INNER_WIDTH)
    definition = [
        f"const auto {name} = []({', auto '.join([funcs, *helpers])}) {{",
        *indented(paragraphs(notes, *_declarations(listing), *sections)),
        "};",
    ]
    call = f"{result}{name}({', '.join(['in_order', *helpers])});"
    return definition, [
        *_rewriting(rewrites_of(record.script)),
        _checks(record),
        *definitions,
        call,
    ]


def _with_variants(usual: list[str], variants: list[list[str]]) -> list[str]:
    """Each variant's checks stand in a block of their own, and they share one Describer."""

    def own(lines: list[str]) -> list[str]:
        return _DESCRIBER.sub("Describer describer;", "\n".join(lines)).splitlines()

    copying, keeping = (
        "pipeline = Grafter::copy_of(entire);",
        "copies.emplace_back(pipeline, condition);",
    )
    blocks = (["{", *indented([copying, *own(lines), keeping]), "}"] for lines in variants)
    (describer,) = _DESCRIBER.findall("\n".join(usual))
    return [
        "namespace internal = ::Halide::Internal;",
        describer.replace("} describer;", "};"),
        *_source("graft"),
        "const ::Halide::Pipeline entire = pipeline;",
        "std::vector<std::pair<::Halide::Pipeline, Expr>> copies;",
        *(line for block in blocks for line in block),
        "pipeline = entire;",
        *own(usual),
        "for (auto each = copies.rbegin(); each != copies.rend(); each++)",
        "    Grafter::graft(pipeline.outputs(), each->first.outputs(), each->second);",
    ]


def _helpers(listing: Listing) -> tuple[list[str], list[str]]:
    """Returns the names of the helpers that the schedule calls, and the code that defines them."""
    keys = [each.key for each in (*listing.images, *listing.params)]
    pieces = [
        ("", _LIST_PARAMETERS, bool(keys)),
        ("", _RANK_UNNAMED, any(key.startswith("#") for key in keys)),
        ("", _FIND_PARAMETER, bool(keys)),
        ("", _ADDRESS, listing.tests_overlap and not listing.tests_addresses),
        ("find_image", _FIND_IMAGE, bool(listing.images)),
        ("find_param", _FIND_PARAM, bool(listing.params)),
        ("address", _ADDRESS, listing.tests_addresses),
        ("apart", _APART, listing.tests_overlap),
        ("at_least_one", _AT_LEAST_ONE, listing.pads_empty_buffers),
        ("branches", _BRANCHES, bool(listing.branched)),
    ]
    used = [(name, code) for name, code, is_used in pieces if is_used]
    return [name for name, _ in used if name], [code for _, code in used]


def setting_aside() -> list[str]:
    """Prints a block that sets aside the pipeline's own schedule."""
    return ["{", *indented([*_source("replace"), "set_aside(pipeline);"]), "}", ""]


def _rewriting(steps: Sequence[Rewrite]) -> list[str]:
    """Prints a block that defines just the rewrites that are used, and then calls them."""
    if not steps:
        return []
    if steps[0] == REPLACE:
        return [*setting_aside(), *_rewriting(steps[1:])]
    kinds = dict.fromkeys(step.kind for step in steps)
    files = dict.fromkeys(["frame", *(n for kind in kinds for n in (*_NEEDS.get(kind, ()), kind))])
    members = paragraphs(*map(_source, files))
    calls = []
    for step in steps:
        positions = _braced(str(func.position) for func in step.funcs)
        where = f"{positions}, {step.stage}, {_braced(map(str, step.sizes))}"
        calls += [
            f'require(rewriter.run("{step.kind}", Rewriter::{step.kind}, {where}),',
            f"        {_string(step.funcs[0].label)});",
        ]
    body = [*_source("names"), "struct Rewriter {", *indented(members), "} rewriter(pipeline);"]
    return [
        "{  // This block first makes the rewrites that the top of the schedule lists.",
        *indented([*body, *_REQUIRE.splitlines(), *calls]),
        "}",
        "",
    ]


def _source(name: str) -> list[str]:
    return (FOLDER / f"{name}.h").read_text(encoding="ascii").splitlines()


def _checks(record: Record) -> str:
    def pairs(values: dict[int, int]) -> str:
        return ", ".join(f"{{{at}, {value}}}" for at, value in values.items() if value)

    def lines(text: str, form: str = "{}") -> str:
        wrapped = textwrap.wrap(text, _INNER_WIDTH - 6, drop_whitespace=form == "{}")
        return "\n".join(indented([form.format(line) for line in wrapped]))

    features = [f"::Halide::DeviceAPI::{name}" for name in unsafe_features(record.back_ends)]
    return _CHECKS.substitute(
        fingerprint=record.fingerprint,
        short_fingerprints=lines(", ".join(map(str, record.short_fingerprints))),
        by_hand=pairs({at: func.by_hand for at, func in enumerate(record.outline)}),
        levels=pairs(record.levels),
        unsafe=lines(", ".join(features)),
        refusal=lines(refusal(record.target, record.back_ends) + ".\\n", '<< "{}"'),
        digest=" + std::to_string(crc(parts))" if record.definitions else "",
    )


def _declarations(listing: Listing) -> list[list[str]]:
    name, owner = listing.name, listing.owner_name
    new_loops = [
        _wrapped(kind, [f"{name(loop)}{{{_string(halide_name(loop))}}}" for loop in loops])
        for kind, reduction in (("Var", False), ("RVar", True))
        if (loops := [loop for loop in listing.new_loops if loop.reduction == reduction])
    ]
    return [
        [f"Func {name(func)} = funcs[{func.position}];" for func in listing.funcs],
        [_own_loop(loop, listing) for loop in listing.own_loops]
        + [line for lines in new_loops for line in lines],
        [f"OutputImageParam {owner(i)} = find_image({_string(i.key)});" for i in listing.images]
        + [f"OutputImageParam {owner(o)} = {name(o)}.output_buffers()[0];" for o in listing.outputs]
        + [f"Expr {owner(p)} = find_param({_string(p.key)});" for p in listing.params],
        [
            f"auto {listing.branches_name(func, stage)} = branches({name(func)}, {stage}, {count});"
            for (func, stage), count in listing.branched.items()
        ],
    ]


def _own_loop(loop: OwnLoop, listing: Listing) -> str:
    kind, source = ("RVar", f"rvars({loop.stage - 1})") if loop.stage else ("Var", "args()")
    return f"{kind} {listing.name(loop)} = {listing.name(loop.func)}.{source}[{loop.index}];"


def _wrapped(kind: str, declarators: list[str]) -> list[str]:
    lines = [f"{kind} {declarators[0]}"]
    for declarator in declarators[1:]:
        if len(lines[-1]) + len(declarator) + 3 > _INNER_WIDTH:
            lines.append(f"{kind} {declarator}")
        else:
            lines[-1] += f", {declarator}"
    return [f"{line};" for line in lines]


def _chain(chain: Chain, listing: Listing) -> list[str]:
    head, lines = chain.head, []
    if head.verb == "serve":
        terms = " &&\n    ".join(listing.terms(head.when, is_cpp=True))
        return f"return {terms};".splitlines()
    subject = listing.name(head.func)
    if head.branch:
        subject = f"{listing.branches_name(head.func, head.stage)}[{head.branch.number}]"
    elif head.stage:
        subject += f".update({head.stage - 1})"
    elif head.verb == "unscheduled":
        subject = f"::Halide::Stage({subject})"
    if head.when:
        condition = listing.condition_name(head)
        subject += f".specialize({condition})"
        if chain.defines_condition:
            terms = " &&\n".join(listing.terms(head.when, is_cpp=True)) + ";"
            lines += [f"Expr {condition} =", *indented(terms.splitlines())]
    if head.result:
        subject = f"Func {listing.name(head.result)} = {subject}"
    calls = [_call(directive, listing) for directive in chain.calls]
    if len(calls) <= 2 and len(line := f"{subject}{''.join(calls)};") <= _INNER_WIDTH:
        return [*lines, line]
    return [*lines, subject, *indented([*calls[:-1], f"{calls[-1]};"])]


def _call(directive: Directive, listing: Listing) -> str:
    args = [_argument(argument, listing) for argument in directive.args]
    if directive.verb == "never_empty":
        return f".bound_storage({args[0]}, at_least_one({listing.name(directive.func)}, {args[0]}))"
    if directive.verb == "rfactor" and len(args) != 2:
        args = [_braced(_braced(args[at : at + 2]) for at in range(0, len(args), 2))]
    elif (directive.verb == "in" and len(args) > 1) or (
        directive.verb.startswith("reorder") and len(args) < 2
    ):
        args = [_braced(args)]
    return f".{directive.verb}({', '.join(args)})"


def _braced(items: Iterable[str]) -> str:
    return f"{{{', '.join(items)}}}"


def _argument(argument: Argument, listing: Listing) -> str:
    if isinstance(argument, Option):
        return f"{argument.enum}::{argument.name}"
    return str(argument) if isinstance(argument, int) else listing.name(argument)


def _string(text: str) -> str:
    """Prints a C++ literal in which no character of a user's name can end the string."""
    plain = re.compile(rb"[^A-Za-z0-9_$#. ]")
    return '"' + plain.sub(lambda odd: b"\\%03o" % odd[0][0], text.encode()).decode() + '"'
