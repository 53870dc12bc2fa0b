"""Writes and reads a schedule as versioned JSON."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from typing import Any

from autoschedule.codegen.handles import ParameterRef
from autoschedule.codegen.outline import FuncOutline
from autoschedule.codegen.record import Definition, Record
from autoschedule.codegen.verifier import verified
from autoschedule.errors import ScheduleError
from autoschedule.ir.expr import Symbol
from autoschedule.ir.script import (
    Branch,
    Condition,
    Directive,
    FuncRef,
    NewLoop,
    Option,
    OwnLoop,
    Rewrite,
    Section,
)
from autoschedule.migration import SCHEDULE

FORMAT = "autoschedule"

# A reference is a list: one of these tags, then the class's fields in order.
_TAGS: dict[type, str] = {
    FuncRef: "func",
    OwnLoop: "own",
    NewLoop: "new",
    Option: "option",
    ParameterRef: "input",
}
_CLASSES = {tag: kind for kind, tag in _TAGS.items()}
_PLAIN_FIELDS = ("target", "device", "max_registers", "provenance", "explanation", "structure")


def to_json(record: Record) -> str:
    """Writes one Func or directive on each line, so that a change makes a short diff."""
    content = _encode(record)
    heading = {"format": FORMAT, "version": SCHEDULE.version, "checksum": _checksum(content)}
    return _lay_out(heading | content, 0) + "\n"


def from_json(data: str | bytes, source: str) -> Record:
    """Parses a saved schedule. Error messages name it as `source`."""
    damaged = ScheduleError(
        f"{source} is damaged or was edited: save the schedule again, and edit its header or "
        "Python module instead"
    )
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ScheduleError(
            f"{source} is not whole JSON ({error}): save the schedule again"
        ) from None
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise ScheduleError(f"{source} is not a schedule: give a file that Schedule.save wrote")
    version = SCHEDULE.check(document.pop("version", None), source)
    # A changed factor still parses, but could break the device's limits.
    if document.pop("checksum", None) != _checksum(document):
        raise damaged
    try:
        return _decode(SCHEDULE.upgrade(document | {"version": version}, source))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise damaged from None


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _encode(record: Record) -> dict[str, Any]:
    optional = {"sizes": record.sizes, "variants": [*map(_encode, record.variants)]}
    return {
        **{field: getattr(record, field) for field in _PLAIN_FIELDS},
        "back_ends": record.back_ends,
        "regions": record.regions,
        "outline": [dataclasses.asdict(func) for func in record.outline],
        "definitions": [*record.definitions],
        "owners": [[symbol, _encode_reference(owner)] for symbol, owner in record.owners.items()],
        "script": [*map(_encode_section, record.script)],
    } | {key: value for key, value in optional.items() if value}


def _encode_section(section: Section) -> dict[str, Any]:
    content = {"comment": section.comment, "directives": [*map(_encode_call, section.directives)]}
    rewrites = [
        vars(step) | {"funcs": [*map(_encode_reference, step.funcs)]} for step in section.rewrites
    ]
    return content | {"rewrites": rewrites} if rewrites else content


def _decode_section(section: dict[str, Any]) -> Section:
    rewrites = tuple(
        Rewrite(s["kind"], tuple(map(_decode_reference, s["funcs"])), s["stage"], tuple(s["sizes"]))
        for s in section.get("rewrites", [])
    )
    return Section(section["comment"], tuple(map(_decode_call, section["directives"])), rewrites)


def _decode(content: dict[str, Any]) -> Record:
    script = tuple(map(_decode_section, content["script"]))
    return Record(
        **{field: content[field] for field in _PLAIN_FIELDS},
        regions=_frozen(content["regions"]),
        outline=tuple(
            FuncOutline(**{field: _frozen(value) for field, value in func.items()})
            for func in content["outline"]
        ),
        owners={Symbol(*symbol): _decode_reference(owner) for symbol, owner in content["owners"]},
        script=verified(script),
        back_ends=tuple(content["back_ends"]),
        definitions=tuple(Definition(*found) for found in content["definitions"]),
        variants=tuple(map(_decode, content.get("variants", ()))),
        sizes=dict(content.get("sizes", {})),
    )


def _encode_call(directive: Directive) -> dict[str, Any]:
    call = {
        "func": _encode_reference(directive.func),
        "stage": directive.stage,
        "verb": directive.verb,
        "args": [_encode_reference(argument) for argument in directive.args],
    }
    if directive.when:
        call["when"] = [[f.symbol, f.relation, f.value, *f.unless_apart] for f in directive.when]
    if directive.branch:
        call["branch"] = directive.branch
    if directive.result:
        call["result"] = _encode_reference(directive.result)
    return call


def _decode_call(call: dict[str, Any]) -> Directive:
    return Directive(
        _decode_reference(call["func"]),
        call["stage"],
        call["verb"],
        tuple(_decode_reference(argument) for argument in call["args"]),
        tuple(
            Condition(Symbol(*symbol), relation, value, tuple(Symbol(*each) for each in addresses))
            for symbol, relation, value, *addresses in call.get("when", [])
        ),
        _decode_reference(call.get("result")),
        Branch(*call["branch"]) if "branch" in call else None,
    )


def _encode_reference(value: Any) -> Any:
    if type(value) not in _TAGS:
        return value
    fields = (getattr(value, field.name) for field in dataclasses.fields(value))
    return [_TAGS[type(value)], *map(_encode_reference, fields)]


def _decode_reference(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    return _CLASSES[value[0]](*map(_decode_reference, value[1:]))


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _lay_out(value: Any, depth: int) -> str:
    """Spreads the document, its sections and their lists over lines, and keeps all else on one."""
    if isinstance(value, dict) and ("script" in value or "directives" in value):
        brackets = "{}"
        items = [f"{json.dumps(key)}: {_lay_out(each, depth + 1)}" for key, each in value.items()]
    elif isinstance(value, list) and value and depth % 2:
        brackets, items = "[]", [_lay_out(each, depth + 1) for each in value]
    else:
        return json.dumps(value)
    body = ",\n".join(" " * (depth + 1) + item for item in items)
    return f"{brackets[0]}\n{body}\n{' ' * depth}{brackets[1]}"
