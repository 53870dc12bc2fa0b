"""A Record is all that is kept of a schedule. It does not refer to any live Func."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from autoschedule.backends.backend import USUAL_REGISTERS
from autoschedule.codegen.back_ends import api_in
from autoschedule.codegen.handles import Owner
from autoschedule.codegen.outline import FuncOutline
from autoschedule.ir.expr import Symbol
from autoschedule.ir.script import Script
from autoschedule.rewrite.replace import replacing


class Definition(NamedTuple):
    """Holds the digests that embedded/definitions.py gives one Func.

    `level` says how much of the Func's values they cover, as in reliance.py. `anonymous` is like
    `digest`, but does not depend on the names of the inputs.
    """

    level: int
    digest: int
    anonymous: int


@dataclass(frozen=True)
class Record:
    target: str
    device: str
    max_registers: int
    provenance: str  # This says in one line how the schedule was chosen.
    explanation: str
    structure: str  # This is the fingerprint of the algorithm.
    # These are each output's estimated mins and extents.
    regions: tuple[tuple[tuple[int, int], ...], ...]
    outline: tuple[FuncOutline, ...]
    owners: Mapping[Symbol, Owner]
    script: Script
    back_ends: tuple[str, ...]  # The schedule is safe on these.
    definitions: tuple[Definition, ...]  # These go by position. Version 1 JSON has none.
    # These schedule copies of the pipeline for other sizes and layouts. A run takes the first whose
    # conditions it meets, or else `script`.
    variants: tuple[Record, ...] = ()
    sizes: Mapping[str, str] = field(default_factory=dict)  # A streamlined kernel expects these.

    @property
    def scripts(self) -> list[Script]:
        return [each.script for each in (self, *self.variants)]

    def replacing(self) -> Record:
        """Returns the Record that first sets aside the schedule that the pipeline has."""
        variants = tuple(each.replacing() for each in self.variants)
        return replace(self, script=replacing(self.script), variants=variants)

    @property
    def levels(self) -> dict[int, int]:
        return {at: found.level for at, found in enumerate(self.definitions) if found.level}

    @property
    def descriptions(self) -> list[str]:
        """Gives the text that the checks of a header or a module must compute for each Func."""
        digests = [str(found.digest) for found in self.definitions] or [""] * len(self.outline)
        return [f"{func.text} {digest}" for func, digest in zip(self.outline, digests, strict=True)]

    @property
    def fingerprint(self) -> int:
        return zlib.crc32("".join(self.descriptions).encode())

    @property
    def short_fingerprints(self) -> list[int]:
        """Gives each Func a short hash, by which a check names the first one that has changed."""
        return [zlib.crc32(text.encode()) % 2**16 for text in self.descriptions]

    def preamble(self, advice: str = "Edit it freely.") -> str:
        """Gives the opening comment of a header or a module."""
        # Only the API is named, since a target's CPU features differ between machines.
        api = api_in(self.target)
        lines = [
            f"Made by autoschedule for {self.device} ({api}). {advice}",
            self.provenance,
        ]
        if api == "cuda" and self.max_registers > USUAL_REGISTERS:
            lines.append(
                f"Set HL_CUDA_JIT_MAX_REGISTERS={self.max_registers} wherever the pipeline runs: "
                "without it, these kernels spill registers and are slow."
            )
        return "\n".join(lines)
