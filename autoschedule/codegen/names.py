"""The Funcs and loops of a StageDag as a Script names them, and the directives that make them."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection

from autoschedule.analysis.dag import Node, StageDag, StageId
from autoschedule.backends import quirks
from autoschedule.ir.names import c_name
from autoschedule.ir.script import Argument, Directive, FuncRef, LoopRef, NewLoop, Option, OwnLoop

GUARD = Option("TailStrategy", "GuardWithIf")


def piece(loop: LoopRef, suffix: str) -> LoopRef:
    """A loop that comes of splitting `loop`: x gives xo, and a longer name gives level_o."""
    joint = "_" if len(loop.label) > 2 and not suffix.startswith("_") else ""
    return NewLoop(loop.label + joint + suffix, is_rvar(loop)) if suffix else loop


def is_rvar(loop: LoopRef) -> bool:
    return loop.reduction if isinstance(loop, NewLoop) else loop.stage > 0


def _unused(label: str, taken: Collection[str]) -> str:
    numbered = (f"{label}_{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([label], numbered) if each not in taken)


class Names:
    """Holds a handle to each Func and loop, and the directives that make the new Funcs.

    `computed` are the nodes that are not inlined. A wrapper is made only if it is one of them.
    """

    def __init__(self, dag: StageDag, computed: Collection[int]) -> None:
        self._dag = dag
        self.funcs: dict[int, FuncRef] = {}
        self.vars: dict[int, list[LoopRef]] = {}
        # These wrappers serve only some readers. The key is the wrapped node and those readers.
        self.private: dict[tuple[int, tuple[int, ...]], FuncRef] = {}
        self._rvars: dict[StageId, list[LoopRef]] = {}
        self.rewrites: list[Directive] = []
        self._stems: dict[LoopRef, str] = {}  # Each piece of an RVar is named after that RVar.
        self._loop_labels = {
            loop.label for func in dag.graph.funcs for s in func.stages for loop in s.loops
        }
        self._func_labels = {node.func.label for node in dag.nodes}
        self._spellings = Counter(c_name(func.name) for func in dag.graph.funcs)
        for node in dag.nodes:
            if node.parent is None:
                self._name_own(node)
        for node in dag.nodes:
            if node.partial is not None:
                self._factor(node)
        for node in dag.nodes:
            if node.index in computed:
                self._wrap(node)

    def loops(self, stage: StageId) -> list[LoopRef]:
        definition = self._dag.nodes[stage[0]].func.stages[stage[1]]
        pure = [self.vars[stage[0]][loop.dim] for loop in definition.loops if loop.dim is not None]
        return pure + self._rvars.get(stage, [])

    def has_namesake(self, func: int) -> bool:
        """Whether Halide spells this Func and another alike in the names of their kernels."""
        return self._spellings[c_name(self._dag.nodes[func].func.name)] > 1

    def wrap_for(self, func: int, readers: tuple[int, ...]) -> None:
        """Makes a wrapper of `func` that only `readers` call."""
        node = self._dag.nodes[func]
        if func not in self.funcs and node.parent:  # An inlined wrapper is never made.
            node = node.parent
        ref, users = self.funcs[node.index], tuple(self.funcs[reader] for reader in readers)
        made = self._wrapper(node, ref, f"for_{users[0].label}")
        self.private[func, readers], self.vars[func] = made, self.vars[node.index]
        self.rewrites.append(Directive(ref, 0, "in", users, result=made))

    def host_copies(self) -> list[Directive]:
        """Halide cannot hand a memoized Func to a kernel, only a copy of it."""
        directives: list[Directive] = []
        for node in self._dag.nodes:
            ref = self.funcs.get(node.index)
            is_read = node.func.memoized and node.consumers and quirks.MEMOIZED_INPUT.applies()
            if is_read and ref and ref.position is not None:
                made = self._wrapper(node, ref, "on_cpu")
                directives += (
                    Directive(ref, 0, "in", result=made),
                    Directive(made, 0, "compute_root"),
                )
        return directives

    def _wrapper(self, node: Node, wrapped: FuncRef, suffix: str) -> FuncRef:
        """Halide calls an ImageParam's Func input_im, but its wrappers take the input's name."""
        stem = wrapped.label.removesuffix("_im") if self._dag.view_of(node) else wrapped.label
        label = _unused(f"{stem}_{suffix}", self._func_labels)
        self._func_labels.add(label)
        return FuncRef(label)

    def _name_own(self, node: Node) -> None:
        func = self._dag.graph.funcs[node.id]
        ref = self.funcs[node.index] = FuncRef(func.label, func.position)
        self.vars[node.index] = [OwnLoop(dim.label, ref, 0, d) for d, dim in enumerate(func.dims)]
        for n, stage in enumerate(func.stages):
            rvars = [loop for loop in stage.loops if loop.dim is None]
            self._rvars[node.index, n] = [OwnLoop(r.label, ref, n, i) for i, r in enumerate(rvars)]

    def _factor(self, node: Node) -> None:
        """Splits each RVar r into r_part and r_step. The intermediate has a Var for each part."""
        assert node.parent is not None and node.partial is not None
        parent, stage = self.funcs[node.parent.index], node.partial.stage
        merged: list[LoopRef] = []
        kept: list[LoopRef] = []
        level = sum(
            (step.verb, step.func, step.stage) == ("rfactor", parent, stage)
            for step in self.rewrites
        )
        taken = set(self._loop_labels)

        def new_loop(label: str, *, reduction: bool) -> NewLoop:
            taken.add(label := _unused(label, taken))
            return NewLoop(label, reduction)

        for rvar, cut in zip(self._rvars[node.parent.index, stage], node.partial.cuts, strict=True):
            if cut.kind in ("none", "all"):
                (merged if cut.kind == "all" else kept).append(rvar)
                continue
            stem, number = self._stems.get(rvar, rvar.label), level + 1 if level else ""
            part = new_loop(f"{stem}_part{number}", reduction=True)
            step = new_loop(f"{stem}_step{number}", reduction=True)
            self._stems[part] = stem
            outer, inner = (step, part) if cut.kind == "cyclic" else (part, step)
            self.rewrites.append(
                Directive(parent, stage, "split", (rvar, outer, inner, cut.size, GUARD))
            )
            merged.append(part)
            kept.append(step)
        added = [new_loop("part", reduction=False) for _ in merged]
        pairs: list[Argument] = [loop for pair in zip(merged, added, strict=True) for loop in pair]
        made = self.funcs[node.index] = FuncRef(node.func.label)
        self.rewrites.append(Directive(parent, stage, "rfactor", tuple(pairs), result=made))
        self.vars[node.index] = [*self.vars[node.parent.index], *added]
        self._rvars[node.parent.index, stage], self._rvars[node.index, 1] = merged, kept

    def _wrap(self, node: Node) -> None:
        if node.parent is not None and node.is_wrapper:
            made = self.funcs[node.index] = FuncRef(node.func.label)
            self.rewrites.append(Directive(self.funcs[node.parent.index], 0, "in", result=made))
            self.vars[node.index] = self.vars[node.parent.index]
        elif self._dag.view_of(node) and len(node.placements) > 1:
            # Other pipelines may share the ImageParam, so its own Func is left as it is.
            readers = dict.fromkeys(self.funcs[consumer] for consumer, _ in node.consumers)
            made = self._wrapper(node, self.funcs[node.index], "staged")
            self.rewrites.append(
                Directive(self.funcs[node.index], 0, "in", (*readers,), result=made)
            )
            self.funcs[node.index] = made
