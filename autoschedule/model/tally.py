"""The instructions, memory traffic and waits of one nest of a kernel."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from autoschedule.model.addresses import Addresses
from autoschedule.model.atomics import likely_swaps
from autoschedule.model.body import OUTSIDE, VECTOR, Site
from autoschedule.model.counts import Counts, Pressure, Setting, uncached
from autoschedule.model.kernel import Nest
from autoschedule.model.ordering import Ordering
from autoschedule.model.points import Shape
from autoschedule.model.program import Program
from autoschedule.model.touched import Footprint, footprint, not_yet_touched
from autoschedule.model.waits import Level, Waits
from autoschedule.model.warps import LINE, SECTOR, WARP, is_skewed, joined_lanes, pattern

# In Halide's compare-and-swap loop, for each other thread of the block that wants the same bin.
_RETRIES = 2.5
_FLOAT_RETRIES = 0.3  # in the shorter loop that the compiler writes to add a float
_DIVERGENCE = 0.4  # lanes leave that loop apart, and drift further with each unrolled copy
_MERGED_IF_APART = 0.6  # where each lane has a sector to itself
_MERGED_LINES = 0.75  # no more than four stores reach the L2 cache as one request
_NOTHING: dict[str, float] = dict.fromkeys(Counts._fields, 0)


class Tally(NamedTuple):
    counts: Counts
    pressure: Pressure
    footprints: dict[int, Footprint]  # of the device buffers that it loads


@dataclass(slots=True)
class _Kept:
    """Addresses that a thread keeps in registers."""

    addresses: float = 0  # in device memory, outside its loops
    carried: float = 0  # of those, the ones that last from one of its pieces to the next
    shared: float = 0
    pointers: float = 0  # through its loops


@lru_cache(maxsize=1 << 12)
def tally(program: Program, nest: Nest, setting: Setting) -> Tally:
    if program.nodes[nest.stage[0]].digests[nest.stage[1]].is_undefined:
        return Tally(Counts(), Pressure(), {})
    return _Count(program, nest, setting).run()


class _Count:
    def __init__(self, program: Program, nest: Nest, setting: Setting) -> None:
        self._program, self._nodes = program, program.nodes
        self._nest = nest
        self._setting = setting
        self._ordering = Ordering(program, nest, setting)
        self._layouts, self._shared = self._ordering.layouts, self._ordering.shared
        self._addresses = Addresses(nest.body, self._ordering)
        self._sums: dict[str, float] = _NOTHING.copy()
        self._footprints: dict[int, Footprint] = {}
        self._touched: dict[Hashable, float] = {}

    def run(self) -> Tally:
        nest, body, sums = self._nest, self._nest.body, self._sums
        warps = -(-nest.threads // WARP)
        passes = self._setting.filled * (
            -(-nest.pieces // WARP) if nest.shares else warps * nest.rounds
        )
        sums["starts"], sums["code"] = warps, body.code * nest.batch
        own = self._compute(passes)
        kept, waits = _Kept(), Waits(self._program, nest, self._setting, self._ordering)
        levels: dict[int, Level] = {}
        for site in (*body.loads, body.store):
            if nest.tile.atomic and site.func == nest.stage[0] and site is not body.store:
                continue
            level, is_shared = self._level(site), site.func in self._shared
            trips, addresses = body.trips(level), self._addresses.of(site)
            count = self._ordering.accesses(site) * site.elements / site.lanes * trips
            count *= site.density if site.lanes == 1 else 1
            worked_out = addresses * trips / self._addresses.steps_served(site, level)
            sums["addresses"] += passes * worked_out
            own += count + worked_out
            lasting = self._addresses.kept(site) if body.has_edges else addresses
            if level == OUTSIDE and is_shared:
                kept.shared += addresses
            elif level == OUTSIDE:
                kept.addresses += addresses
                kept.carried += lasting
            self._traffic(site, passes * count, level)
            if site is body.store:
                break
            loads = levels.get(level) or levels.setdefault(level, Level(level))
            loads.fresh[site] = 0 if is_shared else self._fetched(site)
            loads.addresses += addresses
            if level != OUTSIDE and not is_shared:
                kept.pointers += lasting * self._addresses.lifted(site, level)
                loads.offsets += self._addresses.offsets(site)
        sums["own_instructions"] = nest.rounds * own
        if nest.tile.atomic and nest.shares:
            together = 1 if self._swaps() else nest.batch
            sums["atomic_steps"] = nest.rounds / together * body.store.points
        in_flight = max([waits.add(sums, loads) for loads in levels.values()], default=0)
        offsets = sum([loads.offsets for loads in levels.values()])
        pressure = self._pressure(passes, in_flight, kept, offsets)
        return Tally(Counts._make(sums.values()), pressure, self._footprints)

    def _fetched(self, site: Site) -> float:
        """Adds a load from device memory to the block's footprint; returns its new bytes."""
        size, run = footprint(self._nest, site, self._layouts[site.func])
        size = not_yet_touched(self._touched, site, size)
        self._sums["own_loads"] += site.points * self._nest.batch
        if any([at.spread and at.slopes for at in site.coordinates]):
            self._sums["displaced"] += size
        other = self._footprints.get(site.func, Footprint())
        whole = min(size + other.bytes, self._nodes[site.func].bytes + SECTOR)
        self._footprints[site.func] = Footprint(whole, max(run, other.run))
        return size

    def _compute(self, passes: float) -> float:
        """Counts the arithmetic and the loops; returns their instructions for one piece."""
        nest, body, sums = self._nest, self._nest.body, self._sums
        iterations = entries = guards = 0.0
        for serial in body.serials.values():
            iterations += serial.trips / serial.batch
            entries += serial.trips / serial.steps
            # Partitioning takes them out of a loop, unless it meets a boundary condition.
            guards += serial.trips * (serial.batch > 1 and body.has_hints)
        if self._setting.guarded:
            guards += body.store.points * body.trips(body.store.level)
        for name, count in zip(Counts._fields, body.work, strict=False):
            sums[name] = passes * count
        sums["entries"], sums["guards"] = passes * entries, passes * guards
        sums["repeated"] = passes * body.repeated
        sums["laps"] = nest.rounds / nest.batch - 1
        sums["iterations"] = passes * (iterations + (nest.rounds > nest.batch))
        if nest.shares:
            ragged = sum([not share.steady for share in nest.shares])
            sums["ragged_starts"], sums["ragged_loops"] = sums["starts"] * ragged, ragged
            sums["rounds"] = passes * len(nest.lanes)
            sums["remainders"] = passes * sum([n.bit_count() > 1 for _, n in nest.lanes[:-1]])
        return body.work.all + 3 * iterations

    def _pressure(self, passes: float, in_flight: float, kept: _Kept, offsets: float) -> Pressure:
        nest, body = self._nest, self._nest.body
        trips, pointers = {serial.trips for serial in body.serials.values()}, kept.pointers
        return Pressure(
            body.accumulators,
            body.brief_sums,
            body.invariants,
            body.window,
            body.waiting,
            in_flight,
            staged=sum(map(self._staged, body.loads)) if trips else 0,
            pointers=pointers,
            addresses=kept.addresses * nest.batch,
            shared_addresses=kept.shared,
            results=body.store.points * body.store.elements * nest.batch / body.store.lanes,
            carried=(kept.carried + pointers * (1 + body.has_edges)) * (nest.rounds > 1),
            offsets=offsets if nest.rounds > 1 else 0,
            live=body.live,
            spanning=body.spanning,
            uses=nest.batch * sum([site.uses for site in body.loads if site.level == OUTSIDE]),
            indices=body.indices,
            guarded=body.has_guards,
            narrow=any([self._nodes[site.func].element_bytes < 4 for site in body.loads]),
            batch=nest.batch,
            steps=max([serial.batch for serial in body.serials.values()], default=0),
            depth=len(trips),
            updates=nest.stage[0] in [site.func for site in body.loads],
            passes=passes,
            trips=passes * max(trips, default=1),
        )

    def _swaps(self) -> bool:
        func, stage = self._nest.stage
        return likely_swaps(self._program, self._nodes[func], stage, frozenset(self._layouts))

    def _cells(self, store: Site) -> float:
        """Those of a shared table that the block's threads may reach in one round."""
        spans, left = {}, float(self._nest.threads)
        for loop, pieces in self._nest.lanes:
            spans[loop], left = min(pieces, max(left, 1)), left / pieces
        cells = 1.0
        for at, extent in zip(store.coordinates, self._layouts[store.func].extents, strict=True):
            along = math.prod([n for loop, n in spans.items() if at.loops >> loop & 1])
            cells *= extent if at.shape == Shape.GATHERED else min(along, extent)
        return cells

    def _adds_a_constant(self) -> bool:
        func, stage = self._nest.stage
        return any(arg.op == "const" for arg in self._nodes[func].func.stages[stage].values[0].args)

    def _staged(self, site: Site) -> float:
        """The registers that one step of a reduction fills from vector loads."""
        if site.lanes == 1 or site.level == OUTSIDE:
            return 0
        steps = [abs(s) for at in site.coordinates for loop, s in at.slopes if loop == site.level]
        along_rows = site.coordinates[0].loops >> site.level & 1
        taps = math.prod(u.factor for u in self._nest.body.unrolled.values() if u.lifted)
        step = site.points / max([1, *steps])
        return min(step * site.lanes if along_rows else step / taps, site.points)

    def _level(self, site: Site) -> int:
        """The compiler is sure to keep updated values in registers only if they are neighbours.

        It often keeps more, but where it fails to, a matrix product takes 40 times as long.
        """
        redone = site.func == self._nest.stage[0] and (
            self._nest.tile.atomic
            or site.points > (1 if self._setting.guarded else self._row(site))
        )
        if redone or self._ordering.is_aliased(site):
            return max(site.level, site.used_at)
        return site.level

    def _row(self, site: Site) -> int:
        pairs = zip(site.coordinates, self._layouts[site.func].strides, strict=True)
        return max([at.width for at, stride in pairs if stride == 1], default=1)

    def _merging(self, store: Site) -> float:
        """The share of stores that follow one to the same sector, which the L1 cache may join."""
        nest, layout = self._nest, self._layouts[store.func]
        # A branch, or a store to another of a tuple's buffers, would come between them.
        if nest.body.branches or nest.tile.atomic or store.elements > 1:
            return 0
        room = SECTOR / layout.element_bytes
        pairs = zip(store.coordinates, layout.strides, strict=True)
        near = math.prod([min(len(at.offsets), max(room / step, 1)) for at, step in pairs if step])
        return 1 - store.lanes / max(min(near, room), store.lanes)

    def _traffic(self, site: Site, count: float, level: int) -> None:
        nest, sums, layout = self._nest, self._sums, self._layouts[site.func]
        access, is_store = pattern(site, nest.lanes, layout, site.lanes), site is nest.body.store
        atomic, node = is_store and nest.tile.atomic, self._nodes[site.func]
        if site.func in self._shared:
            joined = 1 if atomic or self._ordering.is_aliased(site) else joined_lanes(site, layout)
            sums["shared_accesses"] += count / joined
            sums["shared_passes"] += (
                count / joined * pattern(site, nest.lanes, layout, joined).conflicts
            )
            if atomic:
                # Shared memory adds integers itself, and swaps for the rest.
                counts = self._adds_a_constant() and not node.func.types[0].is_float
                rivals = nest.threads / self._cells(site)
                swaps = 1 if counts else 4 * access.collisions
                swaps += _FLOAT_RETRIES * rivals * access.collisions * node.func.types[0].is_float
                if self._swaps():
                    swaps = max(4, _RETRIES * rivals) * access.collisions
                    swaps *= (site.points * nest.batch) ** _DIVERGENCE
                sums["shared_atomics"] += count * max(access.conflicts, swaps)
        elif is_store:
            sums["stores"] += count
            sums["store_sectors"] += count * access.sectors
            lines = 0 if atomic else count * access.lines
            sums["store_lines"] += lines
            sums["cold_lines"] += lines * uncached(node, self._setting.l2_bytes)
            sums["skewed_lines"] += lines * is_skewed(layout)
            sums["narrow_sectors"] += count * access.sectors * (node.element_bytes * site.lanes < 4)
            share = self._merging(site)
            merging = count * (_MERGED_IF_APART if access.sectors == WARP else 1)
            sums["merging_sectors"] += merging * share * access.sectors
            sums["merging_lines"] += merging * min(share, _MERGED_LINES) * access.lines
            if atomic:
                updates = count * max(access.sectors, access.collisions)
                sums["global_atomics"] += updates
                sums["hottest_atomics"] += updates / max(node.bytes / LINE, 1)
        else:
            rows = [
                (at, stride)
                for at, stride in zip(site.coordinates, layout.strides, strict=True)
                if len(at.offsets) > 1
            ]
            sums["loads"] += count
            sums["skewed_loads"] += count * is_skewed(layout)
            # A vector takes a pass for each of its values anyway.
            sums["extra_lines"] += count * max(
                max(access.lines, access.sectors / 4) - site.lanes, 0
            )
            sums["requested"] += count * access.sectors * SECTOR
            sums["load_passes"] += count * access.passes
            if site.lanes > 1:
                further_words = max(site.lanes * node.element_bytes / 4 - 1, 0)
                sums["vector_loads"] += count * further_words / (VECTOR - 1)
                sums["integer"] += count * site.lanes * (node.element_bytes < 4)  # to unpack
            elif any(stride == 1 and at.loops for at, stride in rows):
                sums["misaligned"] += count  # a stencil's taps straddle cache lines
            if level != OUTSIDE:
                lines = min(
                    math.prod(len(at.offsets) for at, step in rows if step > 1), site.points
                )
                sums["walked"] += -(-nest.threads // WARP) * access.lines * LINE * lines
