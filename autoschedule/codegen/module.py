"""Prints a schedule as a Python module. With no rewrites or variants, it needs only Halide."""

from __future__ import annotations

import inspect
import json
import re
import textwrap
from collections.abc import Sequence
from string import Template

from autoschedule.backends.backend import BACKENDS
from autoschedule.codegen.back_ends import api_in, refusal, unsafe_features
from autoschedule.codegen.embedded import branches, conditions, definitions
from autoschedule.codegen.handles import halide_name
from autoschedule.codegen.listing import WIDTH, Chain, Listing, comment, indented, paragraphs
from autoschedule.codegen.record import Record
from autoschedule.codegen.verifier import joined_outputs
from autoschedule.errors import ScheduleError
from autoschedule.ir.script import (
    Argument,
    Directive,
    NewLoop,
    Option,
    OwnLoop,
    Rewrite,
    needs_passes,
    rewrites_of,
)
from autoschedule.shaders.mending import needs_mends

_INNER_WIDTH = WIDTH - 4
_EMBEDDED = (conditions, definitions, branches)

_LAST_IMPORT = re.compile(r"^(?:import|from) .*", re.MULTILINE)

_END_OF_THE_SCHEDULE = f"""\
# {"-" * (WIDTH - 2)}
# The schedule ends here, and the rest needs no editing. It raises ValueError if the algorithm has
# changed in a way that could make the schedule unsafe.
# {"-" * (WIDTH - 2)}"""

_CHECKS = Template("""\
_FINGERPRINT$n = $fingerprint
_SHORT_FINGERPRINTS$n = [
$short_fingerprints
]
_SCHEDULED_BY_HAND$n = $by_hand
_VALUES_RELIED_ON$n = $levels
_UNSAFE$n = $unsafe
_REFUSAL$n = (
$refusal
)


def _checked_funcs$n(pipeline):
    funcs, texts = [], []
    with contextlib.suppress(hl.HalideError):
        while True:
            funcs.append(pipeline.get_func(len(funcs)))
    names = [func.name() for func in funcs]
    serialized = hl.serialize_pipeline(pipeline, get_params=True)
    described = describe_funcs(pipeline, serialized, names, _VALUES_RELIED_ON$n)
    for at, (outline, digest, by_hand) in enumerate(described):
        if by_hand != _SCHEDULED_BY_HAND$n.get(at, 0):
            raise ValueError(
                f"{names[at]} is already scheduled, or its hand schedule has changed: build it anew"
            )
        texts.append(f"{outline} $digest".encode())
    if (found := zlib.crc32(b"".join(texts))) != _FINGERPRINT$n:
        known = zip(names, texts, [*_SHORT_FINGERPRINTS$n, None])
        changed = (name for name, text, was in known if zlib.crc32(text) % 2**16 != was)
        raise ValueError(
            f"this schedule is stale: {next(changed, 'the pipeline')} is new, or its structure, "
            "indices, bounds or constraints have changed. Make the schedule again, or mend it by "
            f"hand and set _FINGERPRINT$n to {found}"
        )
    _guard$n(func for func in pipeline.outputs() if func.name() not in [$joined])
    return funcs, serialized[1]


def _guard$n(outputs):
    refuse_back_ends(outputs, "$own", _UNSAFE$n, _REFUSAL$n)""")

_IMPORTS = """\
import contextlib
import functools
import re
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import halide as hl"""
_IMPORT_OF_REWRITES = "\nfrom autoschedule.rewrite import rewrite"
_IMPORT_OF_VARIANTS = "\nfrom autoschedule.rewrite.graft import with_variants"
_ENTRY = '''\
def apply_schedule(pipeline):
    """Each variant schedules a copy, and a run takes the first whose condition it meets."""
    with_variants(pipeline, _schedule, [{}])'''


def module(record: Record) -> str:
    """Prints a module that defines apply_schedule(pipeline), with the checks after it."""
    if any(map(needs_passes, record.scripts)):
        raise ScheduleError(
            "a Python module cannot carry lowering passes: schedule without raise_registers"
        )
    # The names that belong to a variant end in its number.
    numbered = {f"_{n}": each for n, each in enumerate(record.variants, 1)}
    imports = _IMPORTS + "\n" * bool(numbered or any(map(rewrites_of, record.scripts)))
    imports += _IMPORT_OF_REWRITES * any(map(rewrites_of, record.scripts))
    imports += _IMPORT_OF_VARIANTS * bool(numbered)
    entry = _ENTRY.format(", ".join(f"_schedule{suffix}" for suffix in numbered))
    mending = f'\n    mend(pipeline, "{api_in(record.target)}")' * needs_mends(record.target)
    imports += "\nfrom autoschedule.shaders import mend" * bool(mending)
    parts = [
        "\n".join(paragraphs(comment(record.preamble(), "#", WIDTH), [imports])),
        (entry if numbered else _function("apply_schedule", record, "")) + mending,
        *[_function("_schedule", record, "")] * bool(numbered),
        *(_function(f"_schedule{suffix}", each, suffix) for suffix, each in numbered.items()),
        f"{_END_OF_THE_SCHEDULE}\n{_checks(record, '')}",
        *(_checks(each, suffix) for suffix, each in numbered.items()),
        *(_LAST_IMPORT.split(inspect.getsource(each))[-1].strip() for each in _EMBEDDED),
    ]
    return "\n\n\n".join(parts) + "\n"


def _function(name: str, record: Record, suffix: str) -> str:
    listing = Listing(record)
    sections = [
        comment(section.comment, "#", _INNER_WIDTH)
        + [line for chain in listing.chains(section) for line in _chain(chain, listing)]
        for section in record.script
        if section.directives
    ]
    opening = [
        '"""Schedule a hl.Pipeline whose Funcs have no schedule yet."""',
        *comment(listing.rewrites_comment, "#", _INNER_WIDTH),
        *_rewriting(rewrites_of(record.script)),
        f"funcs, inputs = _checked_funcs{suffix}(pipeline)",
    ]
    leaders = ", ".join(map(listing.name, joined_outputs(record.script)[0]))
    closing = [f"_guard([{leaders}])"] * bool(leaders) + ["pipeline.invalidate_cache()"]
    body = paragraphs(opening, *_declarations(listing), *sections, [] if suffix else closing)
    return "\n".join([f"def {name}(pipeline):", *indented(body)])


def _rewriting(steps: Sequence[Rewrite]) -> list[str]:
    if not steps:
        return []
    lines = []
    for step in steps:
        funcs = ", ".join(f"{func.position}: {_string(func.label)}" for func in step.funcs)
        lines.append(f'("{step.kind}", {{{funcs}}}, {step.stage}, {[*step.sizes]}),')
    return ["rewrites = [", *indented(lines), "]", "rewrite(pipeline, rewrites)"]


def _checks(record: Record, suffix: str) -> str:
    numbers = textwrap.wrap(" ".join(f"{n}," for n in record.short_fingerprints), _INNER_WIDTH)
    leaders, followers = joined_outputs(record.script)
    message = refusal(record.target, record.back_ends)
    words = textwrap.wrap(message, _INNER_WIDTH - 2, drop_whitespace=False)
    return _CHECKS.substitute(
        n=suffix,
        fingerprint=record.fingerprint,
        short_fingerprints="\n".join(indented(numbers)),
        by_hand={at: func.by_hand for at, func in enumerate(record.outline) if func.by_hand},
        levels=record.levels,
        joined=", ".join(f"names[{func.position}]" for func in (*leaders, *followers)),
        own=BACKENDS[api_in(record.target)].feature,
        unsafe=json.dumps(unsafe_features(record.back_ends)),
        refusal="\n".join(indented([*map(_string, words)])),
        digest="{digest}" if record.definitions else "",
    )


def _declarations(listing: Listing) -> list[list[str]]:
    name, owner = listing.name, listing.owner_name
    return [
        [f"{name(func)} = funcs[{func.position}]" for func in listing.funcs],
        [_own_loop(loop, listing) for loop in listing.own_loops]
        + [_new_loop(loop, listing) for loop in listing.new_loops],
        [
            f"{owner(p)} = find_input(inputs, {_string(p.key)})"
            for p in (*listing.images, *listing.params)
        ]
        + [f"{owner(output)} = {name(output)}.output_buffers()[0]" for output in listing.outputs],
        [
            f"{listing.branches_name(func, stage)} = branches({name(func)}, {stage}, {count})"
            for (func, stage), count in listing.branched.items()
        ],
    ]


def _own_loop(loop: OwnLoop, listing: Listing) -> str:
    source = f"rvars({loop.stage - 1})" if loop.stage else "args()"
    return f"{listing.name(loop)} = {listing.name(loop.func)}.{source}[{loop.index}]"


def _new_loop(loop: NewLoop, listing: Listing) -> str:
    kind = "RVar" if loop.reduction else "Var"
    return f"{listing.name(loop)} = hl.{kind}({_string(halide_name(loop))})"


def _chain(chain: Chain, listing: Listing) -> list[str]:
    head, lines = chain.head, []
    if head.verb == "serve":
        terms = [f"{term}," for term in listing.terms(head.when, is_cpp=False)]
        return ["return all_of(", *indented(terms), ")"]
    subject = listing.name(head.func)
    if head.branch:
        subject = f"{listing.branches_name(head.func, head.stage)}[{head.branch.number}]"
    elif head.stage:
        subject += f".update({head.stage - 1})"
    elif head.verb == "unscheduled":
        subject = f"hl.Stage({subject})"
    if head.when:
        condition = listing.condition_name(head)
        subject += f".specialize({condition})"
        if chain.defines_condition:
            terms = [f"{term}," for term in listing.terms(head.when, is_cpp=False)]
            lines += [f"{condition} = all_of(", *indented(terms), ")"]
    assignment = f"{listing.name(head.result)} = " if head.result else ""
    calls = [_call(directive, listing) for directive in chain.calls]
    if len(calls) <= 2 and len(line := assignment + subject + "".join(calls)) <= _INNER_WIDTH:
        return [*lines, line]
    return [*lines, f"{assignment}(", *indented([subject, *calls]), ")"]


def _call(directive: Directive, listing: Listing) -> str:
    args = [_argument(argument, listing) for argument in directive.args]
    if directive.verb == "never_empty":
        return f".bound_storage({args[0]}, at_least_one({listing.name(directive.func)}, {args[0]}))"
    if directive.verb == "rfactor" and len(args) != 2:
        pairs = (f"({', '.join(args[at : at + 2])})" for at in range(0, len(args), 2))
        args = [f"[{', '.join(pairs)}]"]
    elif directive.verb == "in" and len(args) > 1:
        args = [f"[{', '.join(args)}]"]
    return f".{'in_' if directive.verb == 'in' else directive.verb}({', '.join(args)})"


def _argument(argument: Argument, listing: Listing) -> str:
    if isinstance(argument, Option):
        return f"hl.{argument.enum}.{argument.name}"
    return str(argument) if isinstance(argument, int) else listing.name(argument)


def _string(text: str) -> str:
    return json.dumps(text) if text.isascii() else ascii(text)
