"""The directives that give one stage the loops that it has in the tree."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from autoschedule.analysis.dag import StageDag, StageId
from autoschedule.analysis.emptiness import narrowing
from autoschedule.analysis.summary import evaluation_order, loops_of
from autoschedule.backends import quirks
from autoschedule.codegen.names import GUARD, Names, is_rvar, piece
from autoschedule.ir.graph import Stage
from autoschedule.ir.script import (
    OUTERMOST,
    STAGED_LOOPS,
    Argument,
    Condition,
    Directive,
    FuncRef,
    LoopRef,
    NewLoop,
    Option,
)
from autoschedule.kernel.tree import JAMMED, Axis, Body, For, Loop, Nest, Staging, Steps
from autoschedule.plan.plan import Bind

_PARTITION = Option("Partition", "Auto")


class StageEmitter:
    """Collects the directives of one stage, or of one specialization of it."""

    def __init__(
        self,
        dag: StageDag,
        names: Names,
        stage: StageId,
        when: tuple[Condition, ...] = (),
        wrapper: FuncRef | None = None,  # This gets the directives in place of the stage's Func.
    ) -> None:
        self.func, self.directives = wrapper or names.funcs[stage[0]], list[Directive]()
        self.refs: dict[Loop, LoopRef] = {}
        self._stage, self._when, self._node = stage, when, dag.nodes[stage[0]]
        self._definition, self._own = self._node.func.stages[stage[1]], names.loops(stage)
        self._names = names
        masked = () if wrapper else _masked_loops(self._definition)
        self._masked: set[Argument] = {self._own[n] for n in masked}

    def nest(
        self,
        outer: Sequence[Loop],
        nest: Nest,
        *,
        joined: Sequence[int] = (),  # These are the roots of the kernel, if it has several.
        staging: Staging | None = None,
    ) -> None:
        """`outer` are the loops round a root stage's threads, and are empty for a shared stage."""
        if nest.atomic:
            self.give("atomic")
        if nest.wavefront:
            self.give("allow_race_conditions")
        rvars, loops = _rvars(nest.body), (*outer, *nest.loops)
        fused = {p.loop for loop in loops if len(loop.pieces) > 1 for p in loop.pieces}
        threads = [loop for loop in nest.loops if loop.bind is Bind.THREAD]
        if nest.flat:
            fused |= {p.loop for loop in threads for p in loop.pieces if p.extent > 1 or not outer}
        narrowed = narrowing(self._definition) if outer and quirks.UNLIMITED_VAR.applies() else ()
        limiting = {n for part, _ in narrowed for n in loops_of(part)}
        for axis in nest.axes:
            own, is_limiting = self._own[axis.loop], axis.loop in limiting
            is_unclear = axis.loop in fused and not axis.plain_start
            if axis.rebased:
                self.give("split", own, own, piece(own, "_unit"), 1, GUARD)
            elif joined or (is_unclear and quirks.FUSED_START.applies()) or is_limiting:
                self.give("rename", own, own)
        around = self._stage_steps(staging) if staging else ()
        outside = {
            loop.pieces[0].loop for loop in around[: -1 if staging and staging.size > 1 else None]
        }
        rvars = [steps for steps in rvars if steps.rvar not in outside]
        self._split([*(loop for steps in rvars for loop in steps.loops), *loops], nest.axes)
        is_scalar = not any(loop.pieces for loop in loops)
        inner = [loop for steps in rvars for loop in steps.loops]
        if is_scalar and any(steps.lifted for steps in rvars):
            # Halide refuses to reorder a stage once its outermost loop has been split.
            self.give("reorder", *(self.refs[loop] for loop in reversed(inner)))
        self._name(loops, has_buffers=nest.flat)
        points = [loop for loop in nest.loops if loop.bind in JAMMED]
        chain = [loop for loop in (*around, *loops) if loop not in points]
        chain += [*inner, *points]
        if len(chain) > 1 and not is_scalar:
            self.give("reorder", *(self.refs[loop] for loop in reversed(chain)))
        self._annotate(chain)
        blocks = [self.refs[loop] for loop in reversed(outer) if loop.bind is Bind.BLOCK]
        roots = joined or self._stage[:1]
        if (
            blocks
            and any(map(self._names.has_namesake, roots))
            and quirks.KERNEL_NAMESAKES.applies()
        ):
            # Halide names a kernel after its outermost loop too.
            func = self._names.funcs[joined[0]] if joined else self.func
            own = _named(f"{func.label}_blocks", is_rvar(blocks[-1]))
            self.give("split", blocks[-1], own, piece(own, "_unit"), 1, GUARD)
            self.give("fuse", piece(own, "_unit"), own, blocks[-1])
        if blocks:
            self.give("gpu_blocks", *blocks)
        if threads:
            self.give("gpu_threads", *(self.refs[loop] for loop in reversed(threads)))
        if threads or (nest.flat and self._when):  # A specialization needs some directive.
            self._partition(nest.body, rvars, [loop for loop in loops if loop.partitioned][::-1])
        elif not nest.flat:
            self.give("gpu_single_thread")

    def _stage_steps(self, staging: Staging) -> Sequence[Loop]:
        """Returns the loops of a sum that go outside its threads."""
        self._name(staging.loops[:-1])
        own = self._own[staging.loops[-1].pieces[0].loop]
        self.refs[staging.loops[-1]] = outer = STAGED_LOOPS[staging.ahead]
        if staging.size == 1:  # A split would hide the size of what is staged.
            self.give("rename", own, outer)
        else:
            self.give("split", own, outer, own, staging.size, GUARD)
        return staging.loops

    def array(self, points: For, body: Body) -> None:
        """Arranges a stage that fills a thread's array. Splitting by the expected extent makes
        unrolling legal whatever Halide infers, and unroll() with a factor would invent a name."""
        rvars = _rvars(points)
        chain = [loop for steps in rvars for loop in steps.loops]
        self._split(chain, ())
        self._name([*chain, *points.loops])
        is_spread = any(loop.extent > 1 for loop in points.loops)
        if any(steps.lifted for steps in rvars) or (is_spread and rvars):
            self.give("reorder", *(self.refs[loop] for loop in reversed((*chain, *points.loops))))
        self._annotate(chain)
        for loop in reversed(points.loops):
            own, is_vector = self._own[loop.pieces[0].loop], loop.bind is Bind.VECTOR
            inner = self.refs[loop] if is_vector else piece(own, "r")
            if inner != own and loop.extent > 1:
                self.give("split", own, own, inner, loop.extent, GUARD)
            if loop.extent > 1:
                self.give("vectorize" if is_vector else "unroll", inner)
        if body.has_hints and any(steps.guarded or not steps.whole for steps in rvars):
            self._partition(body, rvars)

    def rename(self, loop: Loop, label: str) -> LoopRef:
        self.give("rename", self.refs[loop], new := NewLoop(label, is_rvar(self.refs[loop])))
        self.refs[loop] = new
        return new

    def give(self, verb: str, *args: Argument) -> None:
        if verb in ("split", "rename") and args[0] in self._masked:
            self._masked.remove(args[0])
            if verb == "split" and quirks.LIFTED_MASK.applies():
                self.give("rename", args[0], args[0])
        self.directives.append(Directive(self.func, self._stage[1], verb, args, self._when))

    def _split(self, loops: Sequence[Loop], axes: Sequence[Axis]) -> None:
        """The first split of a loop takes its tail strategy, and keeps its grain whole."""
        sizes: dict[int, dict[str, int]] = defaultdict(dict)
        for part in (part for loop in loops for part in loop.pieces):
            sizes[part.loop][part.suffix] = part.extent
        by_loop = {axis.loop: axis for axis in axes}
        for n in (*sorted(sizes.keys() - by_loop.keys()), *by_loop):
            own, axis = self._own[n], by_loop.get(n) or Axis(n, 1)
            outer, serial, thread, point = (piece(own, suffix) for suffix in "osiu")
            inner = {suffix: sizes[n][suffix] for suffix in "siu" if suffix in sizes[n]}
            tail = Option("TailStrategy", axis.tail)
            if 1 < axis.grain < axis.size:
                self.give("split", own, outer, point, inner["u"], tail)
                self.give("split", outer, outer, thread, inner["i"], GUARD)
            elif inner:
                middle = thread if "i" in inner else piece(own, next(iter(inner)))
                self.give("split", own, outer, middle, math.prod(inner.values()), tail)
                if "u" in inner and middle != point:
                    self.give("split", middle, middle, point, inner["u"], GUARD)
                if "s" in inner and middle != serial:
                    self.give("split", thread, serial, thread, inner["i"], GUARD)
            for suffix in sizes[n].keys() & {"_launch", "_stride"}:
                rest, chunk = (outer, sizes[n]["o"]) if inner else (own, sizes[n][""])
                self.give("split", rest, piece(own, suffix), rest, chunk, GUARD)
        self._name([loop for loop in loops if len(loop.pieces) == 1])

    def _name(self, loops: Sequence[Loop], *, has_buffers: bool = False) -> None:
        """Fuses the pieces of each loop, and then makes the loops that have no pieces."""
        # The first keeps its name on every path if shared Funcs are computed at it.
        labels = iter(["" if has_buffers else "block", "block_y", "block_z"])
        for loop in (loop for loop in reversed(loops) if loop.pieces):
            label = next(labels) if loop.bind is Bind.BLOCK else "thread"
            ref, *others = (piece(self._own[n], suffix) for n, _, suffix in loop.pieces)
            for other in others:
                fused = _named(label, is_rvar(ref) or is_rvar(other)) if label else ref
                self.give("fuse", ref, other, fused)
                ref = fused
            self.refs[loop] = ref
        for at, loop in reversed([*enumerate(loops)]):
            if loop.pieces:
                continue
            if loop.bind is Bind.SERIAL:  # These are the rounds of the threads outside it.
                source = self.refs[loops[at - 1]]
                self.refs[loop] = _named("round", is_rvar(source))
                self.give("split", source, self.refs[loop], source, loops[at - 1].extent, GUARD)
            elif not any(each.pieces for each in loops):
                self.refs[loop] = _named(str(loop.bind), reduction=False)
                self.give("split", OUTERMOST, OUTERMOST, self.refs[loop], 1, GUARD)
            else:
                bind = Bind.BLOCK if loop.bind is Bind.HOST else Bind.SERIAL
                kin = [self.refs[each] for each in loops[at + 1 :] if each.bind is bind]
                source = kin[-1 if bind is Bind.BLOCK else 0]
                label = "block" if bind is Bind.SERIAL else "whole"
                self.refs[loop] = _named(label, is_rvar(source))
                self.give("split", source, source, self.refs[loop], 1, GUARD)

    def _annotate(self, loops: Sequence[Loop]) -> None:
        for loop in reversed(loops):
            if loop.extent > 1 and (loop.unrolled or loop.bind in JAMMED):
                self.give("vectorize" if loop.bind is Bind.VECTOR else "unroll", self.refs[loop])

    def _partition(self, body: Body, rvars: Sequence[Steps], others: Sequence[Loop] = ()) -> None:
        """Partitioning takes an RVar's guard or predicate out of all but its last step. Elsewhere
        it only multiplies the code, and Halide ignores it for threads."""
        is_predicated = self._node.is_predicated(self._stage[1])
        guarded = [s.loops[0] for s in rvars if (s.guarded or is_predicated) and not s.whole]
        is_safe = not (body.has_hints and quirks.HINTED_PARTITION.applies())
        self.give("never_partition_all")
        for loop in (*guarded[-1:] * is_safe, *others):
            self.give("partition", self.refs[loop], _PARTITION)


def _rvars(outer: For | Body) -> list[Steps]:
    """Returns the RVars of the stage that is computed last in there, from the outside in."""
    last = outer.statements[-1]
    return [last, *_rvars(last)] if isinstance(last, Steps) else []


def _masked_loops(stage: Stage) -> set[int]:
    """Returns the loops along which the predicate reads data, which inlining may make an input."""
    if stage.predicate is None:
        return set()
    reads = (node for node in evaluation_order(stage.predicate) if node.op == "read")
    return {loop for read in reads for loop in loops_of(read)}


def _named(label: str, reduction: bool) -> NewLoop:
    return NewLoop(f"r_{label}" if reduction else label, reduction)
