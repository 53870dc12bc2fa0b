"""What the builder is asked to compile, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from autoschedule.ir.script import Script

HAND = "hand"  # the name of AsWritten among the peers


@dataclass(frozen=True)
class Dumped:
    """A pipeline from frontend.copies.dump, with estimates by name where it lacks its own."""

    data: bytes = field(repr=False)
    estimates: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Generator:
    """One generator of a compiled generator program."""

    program: Path
    name: str
    params: Mapping[str, str] = field(default_factory=dict)
    plugin: Path | None = None  # ours, which only the variant Ours needs


@dataclass(frozen=True)
class Ours:
    """Our scheduler, with the options of autoschedule.schedule."""

    device: str | None = None
    single_level: bool = False
    deterministic: bool = False


@dataclass(frozen=True)
class Scripted:
    """Given directives, for a dumped pipeline."""

    script: Script


@dataclass(frozen=True)
class Stock:
    """An autoscheduler from the halide package, such as Li2018."""

    name: str
    params: Mapping[str, str] = field(default_factory=dict)

    @property
    def setting(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.params.items())


@dataclass(frozen=True)
class AsWritten:
    """The schedule that the source comes with."""


@dataclass(frozen=True)
class Reference:
    """A plain CPU schedule, whose results the others must match."""


Source: TypeAlias = Dumped | Generator
Variant: TypeAlias = Ours | Scripted | Stock | AsWritten | Reference


@dataclass(frozen=True)
class Job:
    source: Source
    variant: Variant
    target: str  # in full, as frontend.targets.resolve gives it


@dataclass(frozen=True)
class Build:
    """A job's outcome. Times are CPU seconds; a generator's are all counted as compiling."""

    status: Literal["ok", "failed", "crashed", "timeout"]
    library: Path | None = None
    message: str = ""
    schedule_seconds: float | None = None
    compile_seconds: float | None = None
    schedule_bytes: int | None = None  # our scheduler's peak memory, Python and Halide included
    # Of a Reference: that no float goes into an output. One for each, or one for them all.
    integer_only: tuple[bool, ...] = ()
