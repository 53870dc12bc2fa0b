"""Counts the dependent loads that one thread waits for in turn, and how far each goes."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from autoschedule.analysis.dag import StageDag
from autoschedule.cost.counts import Setting, uncached
from autoschedule.cost.ordering import Ordering
from autoschedule.cost.registers import accumulated_words
from autoschedule.kernel.tree import OUTSIDE, AccessGroup, Nest
from autoschedule.kernel.warps import LINE, SECTOR

_WORDS_IN_FLIGHT = 42  # A thread with no accumulators loads so many before it has to use some.
# The compiler unrolls a loop of short steps, but seldom one of constant length that loads much.
_COMPILERS_UNROLL, _SHORT_STEP, _FEW_WORDS = 4, 30, 4
# Beside so many words of sums and addresses, it starts only a few of a loop's loads together.
_CROWDED_WORDS, _CROWDED_LOADS = 60, 3


@dataclass(slots=True)
class Level:
    """A Level holds the loads inside one serial loop, or those outside them all."""

    loop: int
    fresh: dict[AccessGroup, float] = field(default_factory=dict)  # Each brings these new bytes.
    addresses: float = 0  # One step works out so many.
    offsets: float = 0  # So many distances between its unrolled steps are not constants.


class Latency:
    def __init__(self, dag: StageDag, nest: Nest, setting: Setting, ordering: Ordering) -> None:
        self._nodes, self._nest, self._body = dag.nodes, nest, nest.body
        self._setting, self._ordering = setting, ordering
        self._accumulators = accumulated_words(dag, nest.body.arrays)

    def add(self, sums: dict[str, float], level: Level) -> float:
        """Adds the waits of one level to `sums`. Returns the words that are loaded together."""
        nest, body, loop, accesses = self._nest, self._body, level.loop, list(level.fresh)
        batch = nest.batch if loop == OUTSIDE else body.levels[loop].batch
        batches = nest.rounds * body.trips(loop) / batch
        own = [access for access in accesses if access.func == nest.stage[0]]
        updates_shared = bool(own) and own[0].func in self._ordering.shared
        links = self._ordering.links(own, loop) * batch if own else 0
        words = sum([access.points * access.elements for access in accesses]) * batch
        if own and loop != OUTSIDE and not links:  # A scan still has what it has just stored.
            words = max(words - body.store.points * body.store.elements * batch, 1)
        if links and updates_shared:  # Loads from device memory need not wait for those.
            sums["shared_waits"] += batches * links
            accesses = [each for each in accesses if each.func not in self._ordering.shared]
            own, links = [], 0
            if not accesses:
                return words
        turns = self._groups(loop, accesses, batch)
        depth = 1 + any([access.is_gathered for access in accesses])
        if links:  # A scatter first loads the value that says where.
            steps, phases = links + depth - 1, 0.0
        else:
            steps = depth * turns
            # The compiler makes spare registers go far, by loading ahead as it frees them.
            kept = self._accumulators - 2 * self._setting.spare_registers
            room = max(_WORDS_IN_FLIGHT - self._accumulators / 2 - kept, 14)
            phases = max(words / room - turns, 0)
            is_crowded = batch > 1 and 2 * level.offsets + kept > _CROWDED_WORDS
            if is_crowded and (updates_shared or not own):
                phases = max(phases, words / _CROWDED_LOADS - turns)
            if batch == turns == 1 and not own:  # An update's steps do not overlap.
                steps /= self._overlapped(level, words)
        waits = batches * steps
        if loop != OUTSIDE and batch > 1:  # The steps that are left over go one at a time.
            serial = body.levels[loop]
            waits += nest.rounds * serial.trips / serial.steps * (serial.steps % batch)
        self._spread(sums, level, accesses, waits, batches * phases, chained=bool(links))
        return words / turns

    def _overlapped(self, level: Level, words: float) -> int:
        """Counts the steps of a short loop that the compiler unrolls by itself."""
        if level.loop == OUTSIDE:
            return 1
        serial = self._body.levels[level.loop]
        func, stage = serial.stage
        if words > _FEW_WORDS and serial.rvar in self._nodes[func].fixed_loops[stage]:
            return 1
        if self._body.work.all / serial.trips + words + 2 * level.addresses > _SHORT_STEP:
            return 1
        return min(_COMPILERS_UNROLL, serial.steps if serial.steps > 1 else serial.trips)

    def _groups(self, loop: int, accesses: list[AccessGroup], batch: int) -> float:
        """Counts the groups of loads that branches keep apart, in `batch` steps or rounds."""
        nest, body = self._nest, self._body
        turns = max([min(access.turns, access.points) for access in accesses])
        predicated = any([access.predicated for access in accesses])
        if loop != OUTSIDE:
            # Partitioning sheds a predicate, but not the guard that it gives to what is held there.
            holds = any([held.level == loop for held in body.arrays])
            apart = (body.has_edges and not self._setting.interior) or (predicated and holds)
        elif self._ordering.fills:
            groups = (a.unroll if a.guarded else 1 + -a.extent % a.unroll for a in nest.axes)
            guarded = min(math.prod(groups), max([access.points for access in accesses]))
            turns = max(turns, guarded) if body.branches or predicated else guarded
            apart = any([axis.guarded and axis.threads > 1 for axis in nest.axes])
        else:
            apart = self._setting.guarded_rounds
        return turns * batch if turns > 1 or apart else 1

    def _spread(
        self,
        sums: dict[str, float],
        level: Level,
        accesses: list[AccessGroup],
        waits: float,
        phases: float,
        *,
        chained: bool,
    ) -> None:
        """Divides the waits among the caches and device memory. `phases` are further ones, where a
        thread has more to load than registers to load into."""
        setting, visits = self._setting, self._nest.rounds * self._body.trips(level.loop)
        stored = [self._nodes[f] for f in {a.func for a in accesses} - self._ordering.shared]
        if not stored:
            sums["shared_waits"] += waits
            return
        fresh = [(access, size) for access, size in level.fresh.items() if size]
        misses = sum([min(n / LINE, visits * self._misses(a, level.loop)) for a, n in fresh])
        missing = min(misses / (waits + phases), 1)
        cold = sum([node.bytes * uncached(node, setting.l2_bytes) for node in stored])
        from_dram = min(4 * cold / max(sum(level.fresh.values()) * setting.blocks, 1), 1)
        # Blocks that run in step all wait while one of them fetches what they share.
        in_step = cold / max(sum([node.bytes for node in stored]), 1) / setting.waves**0.5
        from_dram = max(from_dram, in_step)
        if chained:
            sums["stalls"] += waits
        else:
            sums["near_waits"] += waits * (1 - missing)
        sums["l2_waits"] += (waits + phases) * missing * (1 - from_dram)
        sums["dram_waits"] += (waits + phases) * missing * from_dram

    def _misses(self, access: AccessGroup, loop: int) -> float:
        """Counts the loads of one step that reach a sector which is new to the thread."""
        layout, store = self._ordering.layouts[access.func], self._body.store
        if access.is_gathered:
            return access.points
        if access.func == store.func and loop != OUTSIDE:
            pairs = zip(access.indices, store.indices, strict=True)
            if any([read.offsets.isdisjoint(stored.offsets) for read, stored in pairs]):
                return 0  # It reads only what earlier steps stored.
        count = float(access.elements)
        for at, stride in zip(access.indices, layout.strides, strict=True):
            apart = stride * layout.element_bytes / SECTOR
            if slope := sum([abs(s) for moving, s in at.slopes if moving == loop]):
                count *= min(len(at.offsets), slope, slope * apart)
            else:
                count *= min(len(at.offsets), max(at.width * apart, 1))
        return count
