"""Everything that is kept of a schedule, with no reference to the Funcs that it was made for."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from autoschedule.codegen.back_ends import api_in
from autoschedule.codegen.handles import Owner
from autoschedule.codegen.outline import FuncOutline
from autoschedule.ir.expr import Symbol
from autoschedule.ir.script import Script

_DEFAULT_REGISTERS = 64  # what Halide's CUDA runtime gives a thread


class Definition(NamedTuple):
    """What embedded/definitions.py makes of one Func."""

    level: int  # of reliance on its values
    digest: int
    anonymous: int  # the same, whatever its inputs are called


@dataclass(frozen=True)
class Record:
    target: str
    device: str
    max_registers: int
    provenance: str  # how the schedule was chosen, in one line
    explanation: str
    structure: str  # the fingerprint of the algorithm
    regions: tuple[tuple[tuple[int, int], ...], ...]  # each output's estimated mins and extents
    outline: tuple[FuncOutline, ...]
    owners: Mapping[Symbol, Owner]
    script: Script
    back_ends: tuple[str, ...]  # those that it is safe for
    definitions: tuple[Definition, ...]  # by position; a file of version 1 has none

    @property
    def levels(self) -> dict[int, int]:
        return {at: found.level for at, found in enumerate(self.definitions) if found.level}

    @property
    def descriptions(self) -> list[str]:
        """What the checks in a header or a module must find of each Func."""
        digests = [str(found.digest) for found in self.definitions] or [""] * len(self.outline)
        return [f"{func.text} {digest}" for func, digest in zip(self.outline, digests, strict=True)]

    @property
    def fingerprint(self) -> int:
        return zlib.crc32("".join(self.descriptions).encode())

    @property
    def short_fingerprints(self) -> list[int]:
        """One for each Func, by which a check names the first that has changed."""
        return [zlib.crc32(text.encode()) % 2**16 for text in self.descriptions]

    def preamble(self, advice: str = "Edit it freely.") -> str:
        """What a reader of the schedule's source needs to know first."""
        # Not the whole target: its CPU features would make the text differ between machines.
        api = api_in(self.target)
        lines = [
            f"Made by autoschedule for {self.device} ({api}). {advice}",
            self.provenance,
        ]
        if api == "cuda" and self.max_registers > _DEFAULT_REGISTERS:
            lines.append(
                f"Set HL_CUDA_JIT_MAX_REGISTERS={self.max_registers} wherever the pipeline runs: "
                "without it, these kernels spill registers and are slow."
            )
        return "\n".join(lines)
