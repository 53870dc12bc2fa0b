"""The decisions that make up a schedule."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias


class Bind(StrEnum):
    """What runs the steps of a loop. The kinds are listed from the outermost to the innermost."""

    HOST = "host"  # The CPU launches the kernel once for each step.
    BLOCK = "block"
    SERIAL = "serial"
    THREAD = "thread"
    UNROLL = "unroll"
    VECTOR = "vector"  # It is unrolled, and its nest loads and stores vectors wherever it can.


class Level(StrEnum):
    """The loop inside which a Func is computed."""

    THREAD = "thread"
    STEP = "step"  # This loop is inside the block's, and takes a few steps of its sum at a time.
    BLOCK = "block"
    ROOT = "root"


class Memory(StrEnum):
    INLINE = "inline"  # The Func gets no directive, which is legal where nothing else is.
    REGISTER = "register"
    SHARED = "shared"
    GLOBAL = "global"


class Placement(NamedTuple):
    level: Level
    memory: Memory


INLINED = Placement(Level.THREAD, Memory.INLINE)
# A fused reduction gets an array of registers. A pure Func gets one only if its stage caches it.
FUSED = Placement(Level.THREAD, Memory.REGISTER)
STAGED = Placement(Level.STEP, Memory.SHARED)
SHARED = Placement(Level.BLOCK, Memory.SHARED)
STORED = Placement(Level.ROOT, Memory.GLOBAL)


class Split(NamedTuple):
    """One piece of a stage's loop. A piece of no size takes all that the others leave."""

    loop: int
    size: int | None
    bind: Bind


class StagePlan(NamedTuple):
    """How a stage's loops run. Unless a Split takes it, the rest of a parallel loop goes to the
    blocks, or to the threads if the stage fills shared memory. The rest of an RVar is serial.
    Where that is said outright, the sum stages its operands for each serial piece of that RVar.

    A search may leave `cached` and `unrolls_rounds` as None, for the builder's defaults to decide.
    """

    splits: tuple[Split, ...] = ()
    aligned: frozenset[int] = frozenset()  # The tiles of these loops start at known multiples.
    atomic: bool = False  # The RVars count as parallel loops.
    team: int = 0  # So many threads fill the kernel's shared memory; 0 takes the stage's own.
    cached: frozenset[str] | None = frozenset()  # Threads keep these Funcs in registers.
    unrolls_rounds: bool | None = None  # A round is one of the register tiles of a thread.
    registers: int = 0  # A root stage raises its kernel's register cap to this, unless it is 0.
    ahead: bool = False  # A sum loads its next staged operands while it uses the present ones.
    streamlined: bool = False  # A root stage's kernel goes through the pass in streamlining/.
    in_block: bool = False  # A wavefront's steps share a launch, with barriers between them.

    def size(self, loop: int, bind: Bind) -> int:
        return _sizes(self.splits).get((loop, bind), 1)

    def rest(self, loop: int) -> Bind | None:
        return next((s.bind for s in self.splits if s.loop == loop and s.size is None), None)

    def has(self, bind: Bind) -> bool:
        return any([split.bind is bind for split in self.splits])

    def split(self, loop: int, size: int, bind: Bind) -> StagePlan:
        """Adds or resizes a piece. A vector counts as its loop's unrolled piece."""
        return StagePlan(_resized(self.splits, loop, size, bind), *self[1:])

    def with_rest(self, loop: int, bind: Bind | None) -> StagePlan:
        kept = [s for s in self.splits if s.loop != loop or s.size is not None]
        return self._replace(splits=_ordered(kept + ([Split(loop, None, bind)] if bind else [])))

    def align(self, loop: int, is_aligned: bool = True) -> StagePlan:
        return self._replace(aligned=self.aligned | {loop} if is_aligned else self.aligned - {loop})

    def vectorize(self, loop: int | None) -> StagePlan:
        """Makes a vector of that loop's unrolled piece, and of no other."""
        kept = [s for s in self.splits if s.bind not in (Bind.UNROLL, Bind.VECTOR)]
        sizes = {n: size for (n, bind), size in _sizes(self.splits).items() if bind is Bind.UNROLL}
        kept += [Split(n, size, Bind.UNROLL) for n, size in sizes.items() if n != loop and size > 1]
        kept += [] if loop is None else [Split(loop, sizes.get(loop, 1), Bind.VECTOR)]
        return self._replace(splits=_ordered(kept))


@lru_cache(maxsize=1 << 14)
def _sizes(splits: tuple[Split, ...]) -> dict[tuple[int, Bind], int]:
    return {(n, Bind.UNROLL if to is Bind.VECTOR else to): size for n, size, to in splits if size}


@lru_cache(maxsize=1 << 14)
def _resized(splits: tuple[Split, ...], loop: int, size: int, bind: Bind) -> tuple[Split, ...]:
    if bind is Bind.UNROLL and any(s.loop == loop and s.bind is Bind.VECTOR for s in splits):
        bind = Bind.VECTOR
    kept = [s for s in splits if s.loop != loop or s.bind is not bind or s.size is None]
    return _ordered(kept + [Split(loop, size, bind)] * (size > 1 or bind is Bind.VECTOR))


_DEPTHS = {bind: depth for depth, bind in enumerate(Bind)}


def _ordered(splits: list[Split]) -> tuple[Split, ...]:
    return tuple(sorted(splits, key=lambda s: (s.loop, s.size is not None, _DEPTHS[s.bind])))


class Cut(NamedTuple):
    """What rfactor makes parallel of one RVar: nothing, every step, `size` interleaved parts, or
    parts of `size` neighbours."""

    kind: Literal["none", "all", "cyclic", "blocked"] = "none"
    size: int = 0


# One rfactor has a Cut for each RVar. A second one then divides the stage that merges the first.
Factoring: TypeAlias = tuple[tuple[Cut, ...], ...]

# A Func's key is its index in the Graph. One that the schedule makes has a suffix on that.
StageKey: TypeAlias = tuple[str, int]


@dataclass(frozen=True)
class Plan:
    """Sorted tables, which leave out what is as usual: no rfactor, FUSED, no splits."""

    factorings: tuple[tuple[tuple[int, int], Factoring], ...] = ()
    placements: tuple[tuple[str, Placement], ...] = ()
    stages: tuple[tuple[StageKey, StagePlan], ...] = ()
    innermost: tuple[tuple[str, int], ...] = ()  # This dimension is dense in memory.
    padded: tuple[tuple[str, bool], ...] = ()  # A word of padding may end each shared row.

    @property
    def inlined(self) -> list[int]:
        return [int(key) for key, placement in self.placements if placement == INLINED]

    def reopened(self) -> Plan:
        """Leaves to the builder's defaults those decisions that depend on the splits."""
        stages = (
            (key, each._replace(cached=None if each.cached else each.cached, unrolls_rounds=None))
            for key, each in self.stages
        )
        return replace(self, stages=tuple(stages), padded=())
