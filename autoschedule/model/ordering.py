"""Which of a thread's accesses the compiler must keep in order."""

from __future__ import annotations

import math

from autoschedule.ir.expr import Symbol
from autoschedule.ir.script import Fact
from autoschedule.model.body import OUTSIDE, Site
from autoschedule.model.counts import Setting, uncached
from autoschedule.model.facts import Facts, holds
from autoschedule.model.kernel import Nest
from autoschedule.model.points import Shape
from autoschedule.model.program import Program
from autoschedule.model.repeats import has_constant_stride
from autoschedule.model.warps import SECTOR


def scan_strides(program: Program, nest: Nest) -> Facts:
    """The strides along which a scan walks its output are what the estimates make them.

    Only then can the compiler tell the rows apart, and start its loads ahead of its stores.
    """
    node, body = program.nodes[nest.stage[0]], nest.body
    if not (node.is_scan and node.func.is_output) or nest.rounds > 1:
        return ()
    walked = [d for d, at in enumerate(body.store.coordinates) if at.loops >> len(nest.tile.unroll)]
    rows = [d for d, at in enumerate(body.store.coordinates) if len(at.offsets) > 1]
    unrolled = rows or any(serial.batch > 1 for serial in body.serials.values())
    if not unrolled or set(rows) - set(walked) or _is_scattered(body.store):
        return ()
    strides = program.strides[node.index]
    unknown = [d for d in walked if not has_constant_stride(node, (), d)]
    facts = tuple(Fact(Symbol("stride", node.id, d), "==", strides[d]) for d in unknown)
    return facts if holds(program, facts) else ()


def _is_scattered(store: Site) -> bool:
    return any(at.shape >= Shape.WARPED for at in store.coordinates)


class Ordering:
    def __init__(self, program: Program, nest: Nest, setting: Setting) -> None:
        self._program, self._nodes = program, program.nodes
        self._nest, self._setting = nest, setting
        self.layouts = {func: layout for func, _, layout in setting.layouts}
        self.shared = {func for func, shared, _ in setting.layouts if shared}
        loaded = {site.func for site in nest.body.loads} & self.shared
        self._aliases = nest.stage[0] in loaded and len(loaded) > 1 and not nest.tile.atomic

    def is_aliased(self, site: Site) -> bool:
        """Shared buffers are one array, so an update of one from another redoes every access."""
        return self._aliases and site.func in self.shared

    def is_reloaded(self, site: Site) -> bool:
        """Nor does a value that is loaded from one outlive a store to another."""
        store = self._nest.body.store
        return (
            site.between_stores
            and site.level == store.level
            and store.points > 1
            and site.func != store.func
            and {site.func, store.func} <= self.shared
        )

    def accesses(self, site: Site) -> float:
        """Behind guards, or at unknown distances, each unrolled step of an update is stored."""
        store = self._nest.body.store
        if self.is_aliased(site) or self.is_reloaded(site):
            return max(site.points, site.uses)
        if site.func != store.func or store.points == 1 or site.func in self.shared:
            return site.points
        apart = self._setting.guarded or not all(
            self.constant_stride(store.func, d)
            for d, at in enumerate(store.coordinates)
            if len(at.offsets) > 1
        )
        return site.points * (max(store.uses / store.points, 1) if apart else 1)

    def links(self, own: list[Site], level: int) -> float:
        """The reads of itself in one step of a stage that must each wait for the store before."""
        if (level != OUTSIDE or own[0].uses > 2) and self._is_chained(own):
            return sum(map(self.accesses, own)) / len(own)
        store = self._nest.body.store
        if store.func in self.shared or self._nest.tile.atomic or level < store.used_at:
            return 0
        # With an unknown stride, each row may be the one that has just been stored.
        rows = math.prod(
            len(at.offsets)
            for d, at in enumerate(store.coordinates)
            if not self.constant_stride(store.func, d)
        )
        return rows if rows > 1 and not scan_strides(self._program, self._nest) else 0

    def _is_chained(self, own: list[Site]) -> bool:
        """Whether each of a stage's reads of itself must wait for the store before it."""
        store = self._nest.body.store
        if _is_scattered(store) or (self._nest.tile.swept and self._nest.body.serials):
            return True
        if store.func in self.shared or scan_strides(self._program, self._nest):
            return False
        # With an unknown stride, the compiler cannot tell a later row from the one just stored.
        # Nor does it follow several rows at once, or a row in a loop over rows.
        layout, scans = self.layouts[store.func], len(self._nest.tile.unroll)
        rows = [d for d, at in enumerate(store.coordinates) if len(at.offsets) > 1]
        walked = [d for d, at in enumerate(store.coordinates) if at.loops >> scans]
        looped = walked if self._nest.rounds > 1 else []
        if walked and any(layout.strides[d] > 1 for d in (*rows, *looped)):
            return True
        along_rows = [store.coordinates[d] for d in walked if layout.strides[d] == 1]
        batch = max((serial.batch for serial in self._nest.body.serials.values()), default=1)
        is_cold = uncached(self._nodes[store.func], self._setting.l2_bytes) == 1
        if is_cold and any(at.width * batch * layout.element_bytes > SECTOR for at in along_rows):
            return True  # as timed: a load then waits for each earlier store to its cache line
        ahead = sum(site.uses for site in own) > store.points
        return (ahead or bool(walked)) and not all(
            self.constant_stride(store.func, d) for d in (*rows, *walked)
        )

    def constant_stride(self, func: int, d: int) -> bool:
        strides = self.layouts[func].strides
        inner = [n for n, step in enumerate(strides) if step < strides[d]]
        return has_constant_stride(self._nodes[func], inner, d)
