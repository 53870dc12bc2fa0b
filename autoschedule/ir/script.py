"""A schedule as a list of Halide directives. Applying, printing and saving all read this."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from autoschedule.ir.expr import Symbol

# Rewrites add many small buffers, and already need the compiler that the pass does.
_MANY_LAUNCHES, _MANY_IF_REWRITTEN = 64, 16


@dataclass(frozen=True)
class FuncRef:
    """One of the pipeline's Funcs, or, with no position, one that a directive makes."""

    label: str
    position: int | None = None


@dataclass(frozen=True)
class OwnLoop:
    """A Var or RVar of the algorithm, taken from a pipeline's Func before any directive runs.

    With stage 0 it is func.args()[index]; otherwise func.rvars(stage - 1)[index].
    """

    label: str
    func: FuncRef
    stage: int
    index: int


@dataclass(frozen=True)
class NewLoop:
    """A Var or RVar that the schedule introduces."""

    label: str
    reduction: bool = False


@dataclass(frozen=True)
class Option:
    """A value of one of Halide's enums, such as Option("TailStrategy", "GuardWithIf")."""

    enum: Literal["TailStrategy", "MemoryType", "Partition"]
    name: str


@dataclass(frozen=True)
class Condition:
    """One term of a specialization's condition."""

    symbol: Symbol
    relation: Literal["==", ">=", "<=", "multiple of"]
    value: float  # an int, unless the Symbol is a float Param
    # The addresses of an output and of some inputs. The term also holds if the output is not being
    # written over any of those inputs.
    unless_apart: tuple[Symbol, ...] = ()

    @property
    def symbols(self) -> tuple[Symbol, ...]:
        return (self.symbol, *self.unless_apart)

    @property
    def is_of_addresses(self) -> bool:
        """It holds whenever each buffer is an allocation of its own."""
        return self.symbols[-1].kind == "address"


class Branch(NamedTuple):
    """One of the paths through a stage's own specializations, in the order that Halide tries."""

    number: int
    among: int


LoopRef: TypeAlias = OwnLoop | NewLoop
Argument: TypeAlias = FuncRef | LoopRef | Option | int


@dataclass(frozen=True)
class Directive:
    """One call of a Halide scheduling method, with that method's name and arguments.

    On a stage:  split fuse rename reorder unroll vectorize gpu_blocks gpu_threads
                 gpu_single_thread atomic partition never_partition_all unscheduled
                 allow_race_conditions compute_with
                 rfactor (RVar, Var, RVar, Var, ..., perhaps none; makes `result`)
    On a Func:   compute_root compute_at store_in bound_storage align_storage align_bounds
                 reorder_storage
                 in (the consumers, or none for all of them; makes `result`)
                 never_empty (a Var; a bound_storage to the extent that Halide infers, or else 1)

    Of a variant: serve (on the first output; `when` says which runs take the variant)

    With `when`, it goes to stage.specialize(all those facts). A specialization starts as a copy
    of the stage's schedule so far, and a stage tries its specializations in order of first use.
    """

    func: FuncRef
    stage: int  # 0 is the pure definition
    verb: str
    args: tuple[Argument, ...] = ()
    when: tuple[Condition, ...] = ()
    result: FuncRef | None = None
    branch: Branch | None = None  # It goes to this branch, and `when` then specializes that.


@dataclass(frozen=True)
class Rewrite:
    """A change of definitions, made by the function `kind` in rewrite/<kind>.h.

    Positions and stages are those from before the first of a run of rewrites of one kind. Every
    rewrite comes before any directive, whose positions are those that the rewrites leave.
    """

    kind: str
    funcs: tuple[FuncRef, ...]
    stage: int = 0  # 0 for the whole Func
    sizes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Section:
    """The rewrites, the directives that make new Funcs, or those of one kernel, with a comment."""

    comment: str
    directives: tuple[Directive, ...]
    rewrites: tuple[Rewrite, ...] = ()


Script: TypeAlias = tuple[Section, ...]
OUTERMOST = NewLoop("outermost")  # This is Var::outermost(), the loop of one step round any stage.
# A sum's operands are computed at one of these. rewrite/staging.h has the second load them early.
STAGED_LOOPS = NewLoop("r_staged", True), NewLoop("r_staged_ahead", True)
SHUFFLED = "r_shuffled"  # rewrite/shuffles.h shares a loop of this name out among idle threads.
IN_BLOCK = "r_in_block"  # rewrite/wavefronts.h moves a host's loop of this name into its kernel.


def pass_label(registers: int, streamlined: bool, reduction: bool) -> str:
    """Returns the name of the loop that tells the lowering passes what its kernel asks of them."""
    words = ["r"] * reduction + ["streamlined"] * streamlined
    return "_".join(words + [f"registers_{registers}"] * bool(registers))


def marks_extrema(script: Script) -> bool:
    return any(step.kind == "extrema" for step in rewrites_of(script))


def streamlines(script: Script) -> bool:
    return _has_label(script, r"(r_)?streamlined(_registers_\d+)?")


def shuffles(script: Script) -> bool:
    return _has_label(script, SHUFFLED)


def steps_in_blocks(script: Script) -> bool:
    return _has_label(script, IN_BLOCK)


def needs_passes(script: Script) -> bool:
    is_capped = _has_label(script, r"(r_)?(streamlined_)?registers_\d+")
    return is_capped or streamlines(script) or marks_extrema(script) or steps_in_blocks(script)


def _has_label(script: Script, pattern: str) -> bool:
    steps = (step for section in script for step in section.directives if step.verb == "rename")
    loops = (step.args[1] for step in steps if isinstance(step.args[1], NewLoop))
    return any(re.fullmatch(pattern, loop.label) for loop in loops)


def has_many_launches(scripts: Sequence[Script]) -> bool:
    """Says whether the host's code is so long that rewrite/exits.h is worth adding."""
    steps = (step for script in scripts for section in script for step in section.directives)
    most = _MANY_IF_REWRITTEN if any(map(rewrites_of, scripts)) else _MANY_LAUNCHES
    return sum(step.verb == "gpu_blocks" for step in steps) > most


def served_by(script: Script) -> tuple[Condition, ...]:
    """Returns the conditions under which a run takes a variant. They are its last directive."""
    return script[-1].directives[-1].when


def stages_operands(script: Script) -> bool:
    return any(arg in STAGED_LOOPS for each in script for s in each.directives for arg in s.args)


def rewrites_of(script: Script) -> tuple[Rewrite, ...]:
    return script[0].rewrites if script else ()
