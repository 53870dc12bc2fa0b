"""Compares how far an update and its pure definition reach into the inputs."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from autoschedule.analysis.dag import Node, StageDag
from autoschedule.analysis.linear import combined, terms_of
from autoschedule.analysis.summary import Index, is_data, loops_of
from autoschedule.ir.expr import Expr


def reads_as_its_start(dag: StageDag, node: Node, index: int, walk: int) -> bool:
    """Tests that a step asks no more of any input than the pure definition does at its point."""
    dims = [dim for dim, at in enumerate(node.func.stages[index].args) if walk in loops_of(at)]
    if len(dims) != 1 or not (step := _Shift.of(node.summaries[index].store[dims[0]], walk)):
        return False
    asked, started = _asked(dag, node, index, walk), _asked(dag, node, 0, dims[0]) or set()
    return asked is not None and asked <= {(f, d, at.after(step[0])) for f, d, at in started}


class _Shift(NamedTuple):
    """Stands for `factor * loop + rest`, in which the rest depends on no loop."""

    factor: int
    rest: frozenset[tuple[Expr | None, int]] = frozenset()

    @staticmethod
    def of(at: Index, loop: int) -> list[_Shift]:
        """Gives one for each offset, or none if the index has another form."""
        terms = terms_of(at.core) if at.core else {}
        moving = [term for term in terms if term and (loops_of(term) or is_data(term))]
        if [(term.op, term.value) for term in moving] != [("var", loop)]:
            return []
        factor = terms.pop(moving[0])
        return [
            _Shift(factor, frozenset(combined(terms, {None: n}, 1).items())) for n in at.offsets
        ]

    def after(self, inner: _Shift) -> _Shift:
        rest = combined(dict(self.rest), dict(inner.rest), self.factor)
        return _Shift(self.factor * inner.factor, frozenset(rest.items()))


@lru_cache(maxsize=1 << 10)
def _asked(dag: StageDag, node: Node, stage: int, loop: int) -> set[tuple[int, int, _Shift]] | None:
    """Finds the Funcs, dimensions and indices of the reads that follow the loop with no clamp.

    It gives None if some index is not a Shift.
    """
    found = set()
    for index, access in node.reads[stage]:
        source = dag.nodes[index]
        for dim, at in enumerate(access.indices):
            if source.safe[dim] or loop not in at.loops:
                continue
            if not (shifts := _Shift.of(at, loop)):
                return None
            below = _passes_on(source, dim) and _asked(dag, source, 0, dim)
            ends = below or {(index, dim, _Shift(1))}
            found |= {(f, d, end.after(shift)) for f, d, end in ends for shift in shifts}
    return found


def _passes_on(node: Node, dim: int) -> bool:
    """Tests that only its producers limit how far the Func can be computed."""
    func = node.func
    is_ours = node.is_pure and func.scheduled == "no" and not (node.is_buffer or func.has_wrappers)
    is_free = is_ours and not func.dims[dim].is_bounded
    return is_free and "unsafe_promise_clamped" not in node.summaries[0].calls
