"""Defines the loop tree of a kernel, which the verifier, the cost model and the directives read.

    If          one specialization; the fast one is first
      For       the host's launches, the blocks, and the strides that a block takes
        Buffer  shared memory, and a Nest for each stage that fills it, each before a Barrier
        Staging the steps of a sum, and the Buffers that are filled again for every few of them
        Nest    the threads, and the register tiles that each takes in turn
          Body  one register tile: Arrays, the Steps of RVars, loads and Computes

An UNROLL or VECTOR loop is jammed: each statement inside it is done for all of its steps at once.
Equal subtrees are one object, so the cost model looks at each only once.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from autoschedule.analysis.conditions import Conditions
from autoschedule.analysis.dag import StageId
from autoschedule.analysis.index_sets import IndexSet, Shape, constants, stepping
from autoschedule.analysis.operations import FREE, Work
from autoschedule.ir.script import Condition
from autoschedule.kernel.groups import Group
from autoschedule.plan.plan import Bind, Memory

OUTSIDE = -1  # This is the level of what no RVar's loop surrounds.
JAMMED = (Bind.UNROLL, Bind.VECTOR)
Tail: TypeAlias = Literal["GuardWithIf", "ShiftInwards", "RoundUp"]


@dataclass(slots=True, eq=False)
class Axis:
    """An Axis gives the sizes of a parallel loop's pieces, and says what happens at its ends."""

    loop: int
    extent: int  # This holds at the estimates.
    threads: int = 1
    unroll: int = 1
    serial: int = 1
    whole: bool = False  # One block walks all of its tiles.
    grain: int = 1  # The tail keeps pieces of this size whole, and larger ones are guarded.
    tail: Tail = "GuardWithIf"
    guarded: bool = False  # Each unrolled point has a guard.
    conditions: Conditions = ()
    first: int | None = None  # The loop starts here, modulo `alignment`.
    alignment: int = 1
    realign: bool = False  # It starts there only because of align_bounds.
    length_is_open: bool = False  # Its last tile shifts in from an end that is not a constant.
    varying: bool = False  # Its extent differs between blocks or between fast runs.
    plain_start: bool = False  # It starts at a constant, or at a multiple of one variable.
    rebased: bool = False  # It is made to start at zero, so that Halide drops its guard.
    size: int = field(init=False)
    tiles: int = field(init=False)
    blocks: int = field(init=False)
    is_fixed: bool = field(init=False)  # One thread takes all its points, the same in every run.
    indices: IndexSet = field(init=False)  # One register tile covers these.
    block: Hashable = field(init=False)  # A block's footprint depends on nothing else of it.

    def __post_init__(self) -> None:
        self.size = self.threads * self.unroll * self.serial
        self.tiles = -(-self.extent // self.size)
        self.blocks = 1 if self.whole else self.tiles
        self.is_fixed = self.alignment == 0 and self.size == self.unroll and not self.conditions
        self.indices = constants(self.as_loop.offsets) if self.is_fixed else self.as_loop
        rounds_up, sure = self.tail == "RoundUp", not self.conditions
        self.block = self.loop, self.size, self.whole, rounds_up, self.first, self.alignment, sure

    @property
    def shifts_in_constant_bounds(self) -> bool:
        return self.tail == "ShiftInwards" and not self.length_is_open

    @property
    def hides_array_sizes(self) -> bool:
        return self.shifts_in_constant_bounds and self.extent % self.grain > 0

    @property
    def as_loop(self) -> IndexSet:
        if self.first is None:
            return stepping(self.loop, self.unroll)
        alignment = self.alignment if self.size == self.unroll else self.unroll
        return stepping(self.loop, self.unroll, math.gcd(self.alignment, alignment), self.first)


class Piece(NamedTuple):
    """A Piece is a part of a stage's loop. Its name ends in `suffix`, unless it is the whole."""

    loop: int
    extent: int
    suffix: str = ""


class Loop(NamedTuple):
    """This is a loop of the generated code. With no pieces, it is split off its neighbour."""

    bind: Bind
    extent: int
    pieces: tuple[Piece, ...]  # They are fused, with the innermost first.
    unrolled: bool = False  # A serial loop's steps are written out one after another.
    partitioned: bool = False


def loop_over(bind: Bind, *pieces: Piece, unrolled: bool = False) -> Loop:
    return Loop(bind, math.prod([piece.extent for piece in pieces]), pieces, unrolled)


@dataclass(eq=False)
class For:
    """A For holds loops of one stage, each directly inside the one before it."""

    stage: StageId
    loops: tuple[Loop, ...]
    statements: list[Statement]


@dataclass(eq=False)
class Steps(For):
    """A thread walks this RVar, with `factor` of its steps unrolled."""

    rvar: int = 0
    factor: int = 1
    whole: bool = False  # No loop is left of it.
    guarded: bool = False  # Each unrolled step has a guard.
    lifted: bool = False  # It goes innermost, so that its taps share their loads.
    steps: int = 1  # A jammed group counts as one.
    trips: int = 1  # This is its steps times those of the RVars round it.

    @property
    def batch(self) -> int:
        return self.factor if self.guarded else 1


@dataclass(eq=False)
class Nest(For):
    """A Nest's loops share out a stage's points among one block's threads."""

    axes: tuple[Axis, ...] = ()  # The innermost is first.
    body: Body = field(init=False)
    atomic: bool = False
    wavefront: bool = False  # Its steps are launches, which is all that keeps it free of races.
    flat: bool = False  # Its threads are one run, as they are in all nests that share memory.
    repeats: int = 1  # A Staging runs it so often.
    helpers: int = 1  # So many threads share out each thread's one RVar, and merge by shuffles.
    in_block: bool = False  # A lowering pass turns its wavefront's launches into barriers.

    def __post_init__(self) -> None:
        (self.body,) = [each for each in self.statements if isinstance(each, Body)]
        self.steps = {axis.loop: 1 for axis in self.axes}  # One block takes so many of each loop.
        self.threads = self.rounds = self.batch = 1
        lanes: list[tuple[int, int]] = []
        for loop in reversed(self.loops):
            for piece in () if loop.bind in JAMMED else loop.pieces:
                self.steps[piece.loop] = self.steps.get(piece.loop, 1) * piece.extent
            if loop.bind is Bind.THREAD:
                self.threads *= loop.extent
                lanes += [(piece.loop, piece.extent) for piece in loop.pieces if piece.extent > 1]
            elif loop.bind is Bind.SERIAL:
                self.rounds *= loop.extent
                self.batch *= loop.extent if loop.unrolled else 1
        self.lanes = tuple(lanes)
        self.tiles = math.prod(self.steps.values())

    @cached_property
    def unrolls_only_if_fast(self) -> bool:
        """Under a general path's guards, the sizes of its threads' arrays would vary, and a
        rebased loop would seem to read beyond its inputs."""
        return any(axis.rebased or (self.body.arrays and axis.unroll > 1) for axis in self.axes)


@dataclass(eq=False)
class Staging(For):
    """A Staging holds the outer loops of a sum, whose inner ones are in the root stage's Body."""

    size: int  # Its innermost loop takes so many steps of the RVar at a time.
    ahead: bool
    sums: tuple[Nest, ...]  # These share out the points of the sum's two stages.


@dataclass(slots=True, eq=False)
class AccessGroup:
    """A register tile reads or writes these points of one Func, which differ only by constants."""

    func: int
    indices: list[IndexSet]
    uses: float  # The readers ask for a value so often, after what they share among themselves.
    used_at: int  # This is the level of the innermost reader.
    level: int = OUTSIDE  # This is the level of the innermost RVar that moves it.
    elements: int = 1  # It takes so many values of a Tuple.
    points: float = 1
    reached: float = 0  # So many are distinct, since a stencil may leave out its box's corners.
    lanes: int = 1  # Its loads or stores are vectors of this width.
    readers: set[int] = field(default_factory=set)
    predicated: bool = False  # Some read of it is under a predicate.
    selected: bool = False  # Some read of it is in a select that tests its coordinates.
    drifts: bool = False  # Its points are at constant distances on the fast path alone.
    between_stores: bool = False  # The nest's unrolled points read it as they go.
    turns: float = 1  # Guards keep apart this many groups of its reads.
    copies: float = 0  # Inlining would repeat its expression so often.
    paths: float = 0  # It would do so this often within one statement.
    pointwise: tuple[float, float] = (0, 0)  # Halide merges so many copies and paths by itself.

    @property
    def density(self) -> float:
        """This share of `points` is what a stencil reaches."""
        if not 0 < self.reached < self.points:
            return 1
        repeated = self.points > math.prod([len(at.offsets) for at in self.indices])
        return 1 if repeated else self.reached / self.points

    @property
    def is_scattered(self) -> bool:
        return any([at.shape >= Shape.NONLINEAR for at in self.indices])

    @property
    def is_gathered(self) -> bool:
        return any([at.shape == Shape.GATHERED for at in self.indices])


@dataclass(slots=True)
class Array:
    """An Array is a thread's registers for one Func, filled inside the RVar at `level`."""

    func: int
    level: int
    extents: tuple[int, ...]
    lanes: int = 1  # It is loaded as vectors of this width.
    readers: tuple[int, ...] = ()  # If others need the Func too, these get a wrapper of their own.
    resampled: tuple[int, ...] = ()  # Along these dimensions one point may need more than the next.
    narrowed: bool = False  # Halide may need less of it in some threads, but never more.
    ahead: bool = False  # It is loaded once for all the unrolled steps of that RVar.
    diagonal: bool = False  # Along some dimension it spans steps of two parallel loops, as x + z.
    last_reader: int = field(default=0, compare=False)
    statements: list[Statement] = field(default_factory=list, compare=False)


class Compute(NamedTuple):
    stage: StageId


@dataclass(eq=False)
class Body:
    """A Body is what a thread does for one register tile. Its tables index its statements."""

    statements: list[Statement] = field(default_factory=list)
    store: AccessGroup = field(init=False)
    loads: list[AccessGroup] = field(default_factory=list)
    reads: list[AccessGroup] = field(default_factory=list)  # These may keep values in registers.
    arrays: list[Array] = field(default_factory=list)
    rvars: dict[tuple[StageId, int], Steps] = field(default_factory=dict)
    levels: dict[int, Steps] = field(default_factory=dict)  # These RVars are left as loops.
    cached: set[str] = field(default_factory=set)  # These Funcs have an Array by choice.
    conditions: set[Condition] = field(default_factory=set)
    work: Work = FREE
    code: float = 0  # Halide has so many expression nodes to compile.
    inline_arrays: float = 0  # Reductions that have no directive take so many.
    has_hints: bool = False  # Some Func marks a case as likely, as boundary conditions do.
    masks_bits: bool = False  # It shifts or masks something that it loads.
    branches: bool = False  # A slow path lies between its unrolled points.

    @cached_property
    def buffers(self) -> list[int]:
        return sorted({access.func for access in (*self.loads, self.store)})

    @cached_property
    def has_edges(self) -> bool:
        """Says whether the Body loads through a boundary condition."""
        indices = (at for access in self.loads for at in access.indices)
        return any(at.shape == Shape.CLAMPED and at.loops for at in indices)

    def trips(self, level: int) -> int:
        return 1 if level == OUTSIDE else self.levels[level].trips


class Layout(NamedTuple):
    strides: tuple[int, ...]
    extents: tuple[int, ...]
    element_bytes: int


class Buffer(NamedTuple):
    """A Buffer is the memory of one Func, with the stages that fill it."""

    func: int
    memory: Memory
    layout: Layout
    order: tuple[int, ...]  # The innermost dimension is first.
    statements: tuple[Statement, ...] = ()
    bytes: int = 0
    rounding: tuple[int, int] | None = None  # That dimension's extent is a multiple of that.
    is_padded: bool = False  # The rounding is there to avoid bank conflicts.
    varying: bool = False  # Its extents differ between blocks, so the host looks for the largest.


class Barrier(NamedTuple):
    pass


class If(NamedTuple):
    conditions: Conditions
    statements: tuple[Statement, ...]


Statement: TypeAlias = If | For | Buffer | Barrier | Body | Array | AccessGroup | Compute


class Kernel:
    """A Kernel holds the specializations of one root stage. Its other fields index the first."""

    def __init__(
        self,
        group: Group,
        buffers: dict[int, Buffer],  # These are in device memory.
        branches: tuple[If, ...],
        falls_back: bool = False,  # Off the fast path, its shared stages are kernels of their own.
        registers: int = 0,  # This is its raised register cap, if it has one.
        streamlined: bool = False,
    ) -> None:
        self.registers, self.streamlined = registers, streamlined
        self.group, self.buffers, self.branches = group, buffers, branches
        self.falls_back, self.conditions = falls_back, branches[0].conditions
        (self.grid,) = [each for each in branches[0].statements if isinstance(each, For)]
        self.shared = {buffer.func: buffer for buffer in buffers_of(self.grid)}
        self.staging = staging_in(self.grid)
        self.nests = list(nests_in(self.grid.statements))
        self.root, self.axes = self.nests[-1], self.nests[-1].axes
        self.blocks = math.prod([axis.blocks for axis in self.axes])
        self.threads = max([nest.threads for nest in self.nests])
        self.shared_bytes = sum([buffer.bytes for buffer in self.shared.values()])
        self.arrays = [array for nest in self.nests for array in nest.body.arrays]

    @property
    def needs_passes(self) -> bool:
        return bool(self.registers) or self.streamlined or self.root.in_block

    @property
    def has_steps(self) -> bool:
        """Tests for a loop over an RVar. Streamlining gains up to a tenth there, which the cost
        model does not foresee."""
        return any([nest.body.levels for nest in self.nests])

    def with_branches(self, *branches: If) -> Kernel:
        flags = self.falls_back, self.registers, self.streamlined
        return Kernel(self.group, self.buffers, branches, *flags)

    def layout(self, func: int) -> Layout:
        return (self.shared.get(func) or self.buffers[func]).layout


def staging_in(outer: For | If) -> Staging | None:
    inner = outer.statements[-1]
    own = next((each for each in outer.statements if isinstance(each, Staging)), None)
    return own or (staging_in(inner) if type(inner) is For else None)


def buffers_of(outer: For | If) -> list[Buffer]:
    inside = (s.statements if isinstance(s, Staging) else [s] for s in outer.statements)
    return [each for statements in inside for each in statements if isinstance(each, Buffer)]


def nests_in(statements: Iterable[Statement]) -> Iterator[Nest]:
    for statement in statements:
        if isinstance(statement, Nest):
            yield statement
        elif isinstance(statement, If | For | Buffer):
            yield from nests_in(statement.statements)


def launch_of(statement: Statement) -> tuple[tuple[Loop, ...], list[Buffer], Nest]:
    """Returns the loops round a stage's threads, the buffers in those, and the stage's own Nest."""
    if isinstance(statement, Nest):
        return (), [], statement
    assert isinstance(statement, For | If)
    loops, buffers, nest = launch_of(statement.statements[-1])
    return (*getattr(statement, "loops", ()), *loops), buffers_of(statement) + buffers, nest
