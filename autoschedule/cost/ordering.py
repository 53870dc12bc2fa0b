"""Finds which of a thread's accesses the compiler must keep in order."""

from __future__ import annotations

import math

from autoschedule.analysis.dag import StageDag
from autoschedule.cost.counts import Setting, uncached
from autoschedule.kernel.axes import scan_strides
from autoschedule.kernel.redundancy import has_constant_stride
from autoschedule.kernel.tree import OUTSIDE, AccessGroup, Nest
from autoschedule.kernel.warps import SECTOR


class Ordering:
    def __init__(self, dag: StageDag, nest: Nest, setting: Setting) -> None:
        self._dag, self._nodes = dag, dag.nodes
        self._nest, self._setting = nest, setting
        self.layouts = {func: layout for func, _, layout in setting.layouts}
        self.shared = {func for func, shared, _ in setting.layouts if shared}
        self.fills = nest.stage[0] in self.shared and bool(nest.axes)
        loaded = {access.func for access in nest.body.loads} & self.shared
        self._aliases = nest.stage[0] in loaded and len(loaded) > 1 and not nest.atomic

    def is_aliased(self, access: AccessGroup) -> bool:
        """Shared buffers are one array, so an update of one from another redoes every access."""
        return self._aliases and access.func in self.shared

    def is_reloaded(self, access: AccessGroup) -> bool:
        """A value that is loaded from one shared buffer does not outlive a store to another."""
        store = self._nest.body.store
        return (
            access.between_stores
            and access.level == store.level
            and store.points > 1
            and access.func != store.func
            and {access.func, store.func} <= self.shared
        )

    def accesses(self, access: AccessGroup) -> float:
        """Behind guards, or at unknown distances, each unrolled step of an update is stored."""
        store = self._nest.body.store
        if self.is_aliased(access) or self.is_reloaded(access):
            return max(access.points, access.uses)
        if access.func != store.func or store.points == 1 or access.func in self.shared:
            return access.points
        apart = self._setting.guarded or not all(
            self.constant_stride(store.func, d)
            for d, at in enumerate(store.indices)
            if len(at.offsets) > 1
        )
        return access.points * (max(store.uses / store.points, 1) if apart else 1)

    def links(self, own: list[AccessGroup], level: int) -> float:
        """Counts one step's reads of its own Func that must each wait for the store before."""
        if (level != OUTSIDE or own[0].uses > 2) and self._is_chained(own):
            return sum(map(self.accesses, own)) / len(own)
        store = self._nest.body.store
        if store.func in self.shared or self._nest.atomic or level < store.used_at:
            return 0
        # With an unknown stride, each row may be the one that has just been stored.
        unknown = (d for d in range(len(store.indices)) if not self.constant_stride(store.func, d))
        rows = math.prod(len(store.indices[d].offsets) for d in unknown)
        return rows if rows > 1 and not scan_strides(self._dag, self._nest) else 0

    def _is_chained(self, own: list[AccessGroup]) -> bool:
        """Says whether each of a stage's reads of itself must wait for the store before it."""
        store = self._nest.body.store
        if store.is_scattered or (self._nest.wavefront and self._nest.body.levels):
            return True
        if store.func in self.shared or scan_strides(self._dag, self._nest):
            return False
        # With an unknown stride, the compiler cannot tell a later row from the one just stored.
        # Nor does it follow several rows at once, or a row in a loop over rows.
        layout = self.layouts[store.func]
        scans = len(self._nodes[store.func].loop_extents[self._nest.stage[1]])
        rows = [d for d, at in enumerate(store.indices) if len(at.offsets) > 1]
        walked = [d for d, at in enumerate(store.indices) if at.loops >> scans]
        looped = walked if self._nest.rounds > 1 else []
        if walked and any(layout.strides[d] > 1 for d in (*rows, *looped)):
            return True
        along_rows = [store.indices[d] for d in walked if layout.strides[d] == 1]
        batch = max((serial.batch for serial in self._nest.body.levels.values()), default=1)
        is_cold = uncached(self._nodes[store.func], self._setting.l2_bytes) == 1
        if is_cold and any(at.width * batch * layout.element_bytes > SECTOR for at in along_rows):
            return True  # A load then waits for each earlier store to its cache line.
        ahead = sum(access.uses for access in own) > store.points
        is_known = all(self.constant_stride(store.func, d) for d in (*rows, *walked))
        return (ahead or bool(walked)) and not is_known

    def constant_stride(self, func: int, d: int) -> bool:
        strides = self.layouts[func].strides
        inner = [n for n, step in enumerate(strides) if step < strides[d]]
        return has_constant_stride(self._nodes[func], inner, d)
