"""The round trips to memory that one thread makes one after another, and how far each goes."""

from __future__ import annotations

from dataclasses import dataclass, field

from autoschedule.model.body import OUTSIDE, Site
from autoschedule.model.counts import Setting, uncached
from autoschedule.model.kernel import Nest
from autoschedule.model.ordering import Ordering
from autoschedule.model.program import Program
from autoschedule.model.warps import LINE, SECTOR

_WORDS_IN_FLIGHT = 42  # that a thread with no accumulators loads before it has to use some
_COMPILERS_UNROLL, _SHORT_STEP = 4, 30  # for a loop of no more instructions than that
_FEW_WORDS = 4  # it seldom does where a loop of constant length loads more
# Beside so many words of sums and addresses, it starts only a few of a loop's loads together.
_CROWDED_WORDS, _CROWDED_LOADS = 60, 3


@dataclass(slots=True)
class Level:
    """The loads inside one serial loop, or outside them all."""

    loop: int
    fresh: dict[Site, float] = field(default_factory=dict)  # the bytes that each brings the block
    addresses: float = 0  # that one step works out
    offsets: float = 0  # the distances between its unrolled steps that are not constants


class Waits:
    def __init__(self, program: Program, nest: Nest, setting: Setting, ordering: Ordering) -> None:
        self._nodes, self._nest, self._body = program.nodes, nest, nest.body
        self._setting, self._ordering = setting, ordering

    def add(self, sums: dict[str, float], level: Level) -> float:
        """Adds those of one level; returns the words that are loaded together."""
        nest, body, loop, sites = self._nest, self._body, level.loop, list(level.fresh)
        batch = nest.batch if loop == OUTSIDE else body.serials[loop].batch
        batches = nest.rounds * body.trips(loop) / batch
        own = [site for site in sites if site.func == nest.stage[0]]
        updates_shared = bool(own) and own[0].func in self._ordering.shared
        links = self._ordering.links(own, loop) * batch if own else 0
        words = sum([site.points * site.elements for site in sites]) * batch
        if own and loop != OUTSIDE and not links:  # a scan still has what it has just stored
            words = max(words - body.store.points * body.store.elements * batch, 1)
        if links and updates_shared:  # loads from device memory need not wait for those
            sums["shared_waits"] += batches * links
            sites, own, links = [s for s in sites if s.func not in self._ordering.shared], [], 0
            if not sites:
                return words
        turns = self._groups(loop, sites, batch)
        depth = 1 + any([site.is_gathered for site in sites])
        if links:  # a scatter first loads the value that says where
            steps, phases = links + depth - 1, 0.0
        else:
            steps = depth * turns
            phases = max(words / max(_WORDS_IN_FLIGHT - 1.5 * body.accumulators, 14) - turns, 0)
            is_crowded = batch > 1 and 2 * level.offsets + body.accumulators > _CROWDED_WORDS
            if is_crowded and (updates_shared or not own):
                phases = max(phases, words / _CROWDED_LOADS - turns)
            if batch == turns == 1 and not own:  # an update's steps do not overlap
                steps /= self._overlapped(level, words)
        waits = batches * steps
        if loop != OUTSIDE and batch > 1:  # the steps that are left over go one at a time
            serial = body.serials[loop]
            waits += nest.rounds * serial.trips / serial.steps * (serial.steps % batch)
        self._spread(sums, level, sites, waits, batches * phases, chained=bool(links))
        return words / turns

    def _overlapped(self, level: Level, words: float) -> int:
        """The steps of a short loop that the compiler unrolls by itself."""
        if level.loop == OUTSIDE:
            return 1
        serial = self._body.serials[level.loop]
        func, stage = serial.stage
        if words > _FEW_WORDS and serial.loop in self._nodes[func].fixed_loops[stage]:
            return 1
        if self._body.work.all / serial.trips + words + 2 * level.addresses > _SHORT_STEP:
            return 1
        return min(_COMPILERS_UNROLL, serial.steps if serial.steps > 1 else serial.trips)

    def _groups(self, loop: int, sites: list[Site], batch: int) -> float:
        """The groups of loads that branches keep apart, in `batch` unrolled steps or rounds."""
        nest, body = self._nest, self._body
        turns = max([min(site.turns, site.points) for site in sites])
        predicated = any([site.predicated for site in sites])
        if loop != OUTSIDE:
            # Partitioning sheds a predicate, but not the guard that it gives to what is held there.
            holds = any([held.level == loop for held in body.held])
            apart = body.has_edges or (predicated and holds)
        elif nest.shares:
            guarded = min(nest.turns, max([site.points for site in sites]))
            turns = max(turns, guarded) if body.branches or predicated else guarded
            apart = any([share.pieces > 1 for share in nest.guarded])
        else:
            apart = self._setting.guarded_rounds
        return turns * batch if turns > 1 or apart else 1

    def _spread(
        self,
        sums: dict[str, float],
        level: Level,
        sites: list[Site],
        waits: float,
        phases: float,
        *,
        chained: bool,
    ) -> None:
        """Among the caches and the memory behind them."""
        setting, visits = self._setting, self._nest.rounds * self._body.trips(level.loop)
        stored = [self._nodes[f] for f in {site.func for site in sites} - self._ordering.shared]
        if not stored:
            sums["shared_waits"] += waits
            return
        fresh = [(site, size) for site, size in level.fresh.items() if size]
        misses = sum([min(n / LINE, visits * self._misses(site, level.loop)) for site, n in fresh])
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
        sums["l2_waits"] += waits * missing * (1 - from_dram)
        sums["dram_waits"] += waits * missing * from_dram
        sums["l2_phases"] += phases * missing * (1 - from_dram)
        sums["dram_phases"] += phases * missing * from_dram

    def _misses(self, site: Site, loop: int) -> float:
        """The loads of one step that reach a sector which the thread's earlier ones have not."""
        layout, store = self._ordering.layouts[site.func], self._body.store
        if site.is_gathered:
            return site.points
        if site.func == store.func and loop != OUTSIDE:
            pairs = zip(site.coordinates, store.coordinates, strict=True)
            if any([read.offsets.isdisjoint(stored.offsets) for read, stored in pairs]):
                return 0  # it reads only what earlier steps stored
        count = float(site.elements)
        for at, stride in zip(site.coordinates, layout.strides, strict=True):
            apart = stride * layout.element_bytes / SECTOR
            if slope := sum([abs(s) for moving, s in at.slopes if moving == loop]):
                count *= min(len(at.offsets), slope, slope * apart)
            else:
                count *= min(len(at.offsets), max(at.width * apart, 1))
        return count
