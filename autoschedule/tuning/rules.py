"""Reads a space file, which lists the values that each kernel's knobs may take."""

from __future__ import annotations

import math
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from autoschedule.codegen.explain import block_shape
from autoschedule.errors import ScheduleError
from autoschedule.ir.graph import Graph
from autoschedule.kernel.tree import Kernel
from autoschedule.migration import SPACE
from autoschedule.text import parse_toml, read_text

PINNED, ANY = "pinned", "any"
_COUNTS = ("threads", "outputs", "vector_width", "unroll")
_SWITCHES = ("staging", "padding")
_OF_THE_PIPELINE = ("grouping", "layout")
_KNOBS = ("block", *_COUNTS, *_SWITCHES)

Value: TypeAlias = tuple[int, ...]  # A value is one number, except for a block's shape.
Table: TypeAlias = Mapping[str, str | list[Value]]


def knobs(kernel: Kernel) -> dict[str, Value]:
    bodies = [nest.body for nest in kernel.nests]
    lanes = (site.lanes for body in bodies for site in (*body.loads, body.store))
    steps = (step.factor for body in bodies for step in body.rvars.values())
    return {
        "block": _shape(block_shape(kernel)),
        "threads": (kernel.threads,),
        "outputs": (kernel.root.rounds * math.prod(axis.unroll for axis in kernel.axes),),
        "vector_width": (max(lanes),),
        "unroll": (max(steps, default=1),),
        "staging": (bool(kernel.shared),),
        "padding": (any(buffer.rounding for buffer in kernel.shared.values()),),
    }


@dataclass(frozen=True)
class Rules:
    every: Table = field(default_factory=dict)
    kernels: Mapping[str, Table] = field(default_factory=dict)  # The keys name root Funcs.

    def pins(self, knob: str) -> bool:
        return self.every.get(knob) == PINNED

    def by_labels(self, graph: Graph) -> Rules:
        """Returns the same rules, with the Func's label wherever its alias names a kernel."""
        labels = {func.alias: func.label for func in graph.funcs if func.alias}
        kernels = {}
        for name, table in self.kernels.items():
            own = re.sub(r"(_partial\d*)?(_in)?$", "", name)  # The schedule adds these endings.
            kernels[labels.get(own, own) + name[len(own) :]] = table
        return Rules(self.every, kernels)

    def breaches(
        self, name: str, kernel: Kernel, heuristic: Mapping[str, Value] | None
    ) -> dict[str, float]:
        """Returns how far each knob is from what is allowed. `heuristic` has the pinned values."""
        table = {**self.every, **self.kernels.get(name, {})}
        found = {}
        for knob, value in knobs(kernel).items() if table else ():
            rule = table.get(knob, ANY)
            if rule == PINNED:
                rule = [heuristic[knob]] if heuristic else []
            if not isinstance(rule, str) and value not in rule:
                found[knob] = min((_distance(value, allowed) for allowed in rule), default=1)
        return found


def read_rules(path: Path) -> Rules:
    try:
        table = SPACE.upgrade(parse_toml(read_text(path)), str(path))
    except tomllib.TOMLDecodeError as error:
        raise ScheduleError(f"{path} is not TOML ({error}); correct that line") from None
    kernels = table.pop("kernel", {})
    if not isinstance(kernels, dict) or not all(isinstance(t, dict) for t in kernels.values()):
        raise ScheduleError(f"{path}: kernel must hold tables; write [kernel.NAME]")
    return Rules(
        _table(table, (*_KNOBS, *_OF_THE_PIPELINE), str(path)),
        {name: _table(each, _KNOBS, f"{path}, [kernel.{name}]") for name, each in kernels.items()},
    )


def _table(table: Mapping[str, Any], known: tuple[str, ...], source: str) -> Table:
    rules: dict[str, str | list[Value]] = {}
    for knob, rule in table.items():
        if knob not in known:
            raise ScheduleError(f"{source}: {knob} is not a knob here; use {', '.join(known)}")
        if rule in (PINNED, ANY):
            rules[knob] = rule
        else:
            values = rule if isinstance(rule, list) and rule else [rule]
            rules[knob] = sorted({_value(knob, value, source) for value in values})
    return rules


def _value(knob: str, value: object, source: str) -> Value:
    if knob == "block":
        sizes = str(value).lower().replace(" ", "").split("x")
        if len(sizes) <= 3 and all(size.isdecimal() and int(size) for size in sizes):
            return _shape("x".join(sizes))
        wanted = 'shapes such as ["32x4", "64x2"], '
    elif knob in _COUNTS:
        if type(value) is int and value > 0:
            return (value,)
        wanted = "whole numbers such as [1, 4], "
    elif knob in _SWITCHES:
        if isinstance(value, bool):
            return (value,)
        wanted = "true, false, "
    else:
        wanted = ""
    raise ScheduleError(f'{source}: {knob} cannot be {value!r}; give {wanted}"{PINNED}" or "{ANY}"')


def _shape(text: str) -> Value:
    return (*(size for size in map(int, text.split("x")) if size > 1), 1, 1, 1)[:3]


def _distance(a: Value, b: Value) -> float:
    return sum(abs(math.log2(max(x, 0.5) / max(y, 0.5))) for x, y in zip(a, b, strict=True))
