"""Which of a thread's accesses the compiler must keep in order, and the waits that follow."""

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
from autoschedule.model.warps import LINE, SECTOR

_WORDS_IN_FLIGHT = 42  # that a thread with no accumulators loads before it has to use some
_UNROLLED_WORDS = 4  # the compiler unrolls a loop by itself, four times, if it loads no more
# Beside so many words of sums and addresses, it starts only a few of a loop's loads together.
_CROWDED_WORDS, _CROWDED_LOADS = 60, 3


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

    def add_waits(
        self, sums: dict[str, float], level: int, sites: list[Site], fresh: float, offsets: float
    ) -> float:
        """Adds the round trips to memory at one loop level; returns the loads issued together.

        They load `fresh` bytes for the block, at `offsets` distances that are not constants.
        """
        nest, body = self._nest, self._nest.body
        batch = nest.batch if level == OUTSIDE else body.serials[level].batch
        own = [site for site in sites if site.func == nest.stage[0]]
        chained = bool(own) and (level != OUTSIDE or own[0].uses > 2) and self._is_chained(own)
        words = sum(site.points * site.elements for site in sites) * batch
        if own and level != OUTSIDE and not chained:  # a scan still has what it has just stored
            words = max(words - body.store.points * body.store.elements * batch, 1)
        depth = 1 + any(at.shape == Shape.GATHERED for site in sites for at in site.coordinates)
        turns = self._turns(level, sites, batch)
        steps: float = depth * turns
        phases = max(words / max(_WORDS_IN_FLIGHT - 1.5 * body.accumulators, 14) - turns, 0)
        updates_shared = bool(own) and own[0].func in self.shared
        is_crowded = batch > 1 and 2 * offsets + body.accumulators > _CROWDED_WORDS
        if is_crowded and (updates_shared or not own):
            phases = max(phases, words / _CROWDED_LOADS - turns)
        is_short = batch == turns == 1 and words <= _UNROLLED_WORDS and not body.has_edges
        if level != OUTSIDE and is_short and not own:  # an update's steps do not overlap
            steps /= min(4, body.serials[level].steps)
        if chained:
            steps, phases = sum(map(self.accesses, own)) / len(own) * batch, 0
            if depth > 1 and not updates_shared:
                steps += 1  # for the value that says where
        waits = nest.rounds * body.trips(level) / batch * steps
        if level != OUTSIDE and batch > 1:  # the steps that are left over go one at a time
            serial = body.serials[level]
            waits += nest.rounds * serial.trips / serial.steps * (serial.steps % batch)
        phases *= nest.rounds * body.trips(level) / batch
        missing = min(fresh / LINE / (waits + phases), 1)
        if level != OUTSIDE:  # threads that walk along rows meet a new sector together, and seldom
            advance = max(self._advance(site, level) for site in sites) * batch
            missing = min(missing, advance / SECTOR / (steps + phases * steps / waits))
        stored = [self._nodes[func] for func in {site.func for site in sites} - self.shared]
        cold = sum(node.bytes * uncached(node, self._setting.l2_bytes) for node in stored)
        from_dram = min(4 * cold / max(fresh * self._setting.blocks, 1), 1)
        # Blocks that run in step all wait while one of them fetches what they share.
        in_step = cold / max(sum(node.bytes for node in stored), 1) / self._setting.waves**0.5
        from_dram = max(from_dram, in_step)
        reloaded = max(0.5 - missing, 0) if chained and not updates_shared else 0
        sums["l2_waits"] += waits * reloaded
        sums["near_waits"] -= waits * reloaded
        sums["near_waits" if stored else "shared_waits"] += waits * (1 - missing)
        sums["l2_waits"] += waits * missing * (1 - from_dram)
        sums["dram_waits"] += waits * missing * from_dram
        if chained:
            sums["stalls"] += waits * min(fresh / LINE / waits, 1)
        sums["l2_phases"] += phases * missing * (1 - from_dram)
        sums["dram_phases"] += phases * missing * from_dram
        return words / turns

    def _turns(self, level: int, sites: list[Site], batch: int) -> float:
        """The groups of loads that branches keep apart, in `batch` unrolled steps or rounds."""
        nest, body = self._nest, self._nest.body
        turns = max(min(site.turns, site.points) for site in sites)
        apart = self._setting.guarded_rounds if level == OUTSIDE else body.has_edges
        if level == OUTSIDE and nest.shares:
            branches = body.branches or any(site.predicated for site in sites)
            guarded = min(nest.turns, max(site.points for site in sites))
            turns = max(turns, guarded) if branches else guarded
            apart = any(share.pieces > 1 for share in nest.guarded)
        return turns * batch if turns > 1 or apart else 1

    def _advance(self, site: Site, level: int) -> float:
        """The bytes by which a load from device memory moves at each step of a loop."""
        layout = self.layouts[site.func]
        if site.func in self.shared:
            return 0
        if any(at.shape == Shape.GATHERED for at in site.coordinates):
            return math.inf
        moves = zip(site.coordinates, layout.strides, strict=True)
        steps = (abs(s) * stride for at, stride in moves for loop, s in at.slopes if loop == level)
        return sum(steps) * layout.element_bytes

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
