"""Counts the instructions and the memory traffic of one nest."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import lru_cache, partial
from typing import NamedTuple

from autoschedule.analysis.atomics import likely_swaps
from autoschedule.analysis.dag import StageDag
from autoschedule.analysis.index_sets import Shape
from autoschedule.backends.backend import WARP
from autoschedule.cost.counts import Counts, RegisterPressure, Setting, uncached
from autoschedule.cost.latency import Latency, Level
from autoschedule.cost.ordering import Ordering
from autoschedule.cost.registers import body_pressure
from autoschedule.cost.streamlining import Joined, joined
from autoschedule.cost.touched import Footprint, footprint, not_yet_touched
from autoschedule.kernel.tree import OUTSIDE, AccessGroup, Layout, Nest
from autoschedule.kernel.warps import LINE, SECTOR, Pattern, is_skewed, joined_lanes, pattern

# A compare-and-swap loop retries so often for each other thread that wants the same bin.
_RETRIES = 2.5
_FLOAT_RETRIES = 0.3  # The compiler writes a shorter loop to add a float.
_DIVERGENCE = 0.4  # Threads leave that loop apart, and drift further with each unrolled copy.
_MERGED_IF_APART = 0.6  # Fewer stores merge where each thread has a sector to itself.
_MERGED_LINES = 0.75  # No more than four stores reach the L2 cache as one request.
_LIFTED_IF_NONLINEAR = 0.3
_NOTHING: dict[str, float] = dict.fromkeys(Counts._fields, 0)


class NestFeatures(NamedTuple):
    counts: Counts
    pressure: RegisterPressure
    footprints: dict[int, Footprint]  # These are of the device buffers that it loads.


@lru_cache(maxsize=1 << 12)
def nest_features(dag: StageDag, nest: Nest, setting: Setting) -> NestFeatures:
    if dag.nodes[nest.stage[0]].summaries[nest.stage[1]].is_undefined:
        return NestFeatures(Counts(), RegisterPressure(), {})
    return _Counter(dag, nest, setting).run()


class _Counter:
    def __init__(self, dag: StageDag, nest: Nest, setting: Setting) -> None:
        self._dag, self._nest, self._body, self._setting = dag, nest, nest.body, setting
        self._ordering = Ordering(dag, nest, setting)
        self._layouts, self._shared = self._ordering.layouts, self._ordering.shared
        self._sums: dict[str, float] = _NOTHING.copy()
        self._footprints: dict[int, Footprint] = {}
        self._touched: dict[Hashable, float] = {}

    def run(self) -> NestFeatures:
        nest, body, sums, ordering = self._nest, self._body, self._sums, self._ordering
        warps = -(-nest.tiles // WARP) if ordering.fills else -(-nest.threads // WARP) * nest.rounds
        own = self._compute(passes := warps * self._setting.filled)
        levels: dict[int, Level] = {}
        streamlined = self._setting.streamlined
        widened = 0.0
        outside = carried = pointers = 0.0  # The thread keeps these addresses in registers.
        for access in (*body.loads, body.store):
            if nest.atomic and access.func == nest.stage[0] and access is not body.store:
                continue
            level, is_shared = self._level(access), access.func in self._shared
            trips, addresses = body.trips(level), self._addresses(access, Shape.AFFINE)
            count = ordering.accesses(access) * access.elements / access.lanes * trips
            count *= access.density if access.lanes == 1 else 1
            lanes, share = self._joined(access)
            if lanes > 1 and self._layouts[access.func].element_bytes < 4:
                sums["unpacked"] += passes * count
            if lanes > 1 and access is not body.store:
                words = count * self._layouts[access.func].element_bytes / 4
                sums["joined_words"] += passes * max(words - count * share, 0)
                widened += words / trips * (level != OUTSIDE)
            count *= share
            worked_out = addresses * trips / self._steps_served(access, level)
            sums["summed_addresses" if streamlined else "addresses"] += passes * worked_out
            own += count + worked_out
            # The compiler would sooner clamp an index again than keep it for the next step.
            lasting = self._addresses(access, Shape.CLAMPED) if body.has_edges else addresses
            if level == OUTSIDE and not is_shared:
                outside, carried = outside + addresses, carried + lasting
            self._traffic(access, passes * count, max(lanes, access.lanes))
            if access is body.store:
                break
            loads = levels.get(level) or levels.setdefault(level, Level(level))
            loads.fresh[access] = 0 if is_shared else self._fetched(access)
            loads.addresses += addresses
            if level != OUTSIDE and not is_shared:
                pointers += lasting * self._lifted(access, level)
                if access.level != OUTSIDE and not self._walks_known_strides(access, access.level):
                    loads.offsets += addresses * self._lifted(access, access.level)
        sums["own_instructions"] = nest.rounds * own
        if nest.atomic and ordering.fills:
            together = 1 if self._swaps() else nest.batch
            sums["atomic_steps"] = nest.rounds / together * body.store.points
        latency = Latency(self._dag, nest, self._setting, ordering)
        pressure = body_pressure(self._dag, body)
        pressure = pressure._replace(
            in_flight=max([latency.add(sums, loads) for loads in levels.values()], default=0),
            joined=widened,
            interior=self._setting.interior,
            pointers=pointers,
            offsets=sum([loads.offsets for loads in levels.values()]) * (nest.rounds > 1),
            carried=(carried + pointers * (1 + body.has_edges)) * (nest.rounds > 1),
            addresses=outside * nest.batch,
            uses=pressure.uses * nest.batch,
            passes=passes,
            trips=passes * max([steps.trips for steps in body.levels.values()], default=1),
        )
        return NestFeatures(Counts._make(sums.values()), pressure, self._footprints)

    def _compute(self, passes: float) -> float:
        """Counts the arithmetic and the loops. Returns their instructions for one register tile."""
        nest, body, sums = self._nest, self._body, self._sums
        iterations = entries = guards = 0.0
        is_interior = self._setting.interior
        for steps in body.levels.values():
            iterations += steps.trips / steps.batch
            entries += steps.trips / steps.steps
            # Partitioning takes the guards out of a loop, unless it meets a boundary condition.
            guards += steps.trips * (steps.batch > 1 and body.has_hints and not is_interior)
        if self._setting.guarded:
            guards += body.store.points * body.trips(body.store.level)
        sums["arithmetic"], _, sums["special"], sums["double"] = (passes * n for n in body.work[:4])
        sums["avoided"] = passes * self._avoided()
        sums["entries"], sums["guards"] = passes * entries, passes * guards
        sums["iterations"] = passes * (iterations + (nest.rounds > nest.batch))
        sums["code"] = body.code * nest.batch
        if self._ordering.fills:
            sums["remainders"] = passes * sum([n.bit_count() > 1 for _, n in nest.lanes[:-1]])
        return body.work.all + 3 * iterations

    def _avoided(self) -> float:
        """Counts the instructions that streamlining saves one register tile, but for addresses."""
        body, setting = self._body, self._setting
        clamps = 0.0
        for access in body.loads if setting.interior and body.has_edges else ():
            clamped = (at for at in access.indices if at.shape == Shape.CLAMPED and at.loops)
            clamps += 2 * sum([len(at.offsets) for at in clamped]) * body.trips(access.level)
        at_edges = setting.interior * body.work.at_edges
        is_quick = setting.streamlined and not self._dag.options.strict_float
        return is_quick * body.work.avoidable + max(min(clamps, body.work.integer), at_edges)

    def _joined(self, access: AccessGroup) -> Joined:
        if not self._setting.interior or access.func in self._shared:
            return Joined()
        is_known = partial(self._ordering.constant_stride, access.func)
        return joined(self._dag, self._nest, access, self._layouts[access.func], is_known)

    def _addresses(self, access: AccessGroup, worst: Shape) -> float:
        """Counts the points that are not at a constant distance from another."""
        worst = Shape.CLAMPED if self._setting.interior else worst
        shared, count = access.func in self._shared, 1
        for d, at in enumerate(access.indices):
            if len(at.offsets) > 1:
                is_known = shared or self._ordering.constant_stride(access.func, d)
                if at.shape > worst or not is_known:
                    count *= at.evaluations
                elif any(offset % 1 for offset in at.offsets):
                    count *= 2
        return min(count, access.points) * (0.5 if shared else 1)

    def _steps_served(self, access: AccessGroup, level: int) -> int:
        """A loop's unrolled steps share one address, if they are at constant distances."""
        if level == OUTSIDE or (batch := self._body.levels[level].batch) == 1:
            return 1
        is_affine = not any(at.shape and at.loops >> level & 1 for at in access.indices)
        return batch if is_affine and self._walks_known_strides(access, level) else 1

    def _lifted(self, access: AccessGroup, level: int) -> float:
        """Halide lifts a copy of an address out of a loop for each unrolled step."""
        bends = any(at.shape >= Shape.NONLINEAR and at.loops >> level & 1 for at in access.indices)
        return self._body.levels[level].batch * (_LIFTED_IF_NONLINEAR if bends else 1)

    def _walks_known_strides(self, access: AccessGroup, level: int) -> bool:
        walked = (d for d, at in enumerate(access.indices) if at.loops >> level & 1)
        is_known = (self._ordering.constant_stride(access.func, d) for d in walked)
        return access.func in self._shared or all(is_known)

    def _fetched(self, access: AccessGroup) -> float:
        """Adds a load from device memory to the block's footprint, and returns its new bytes."""
        size, run = footprint(self._nest, access, self._layouts[access.func])
        size = not_yet_touched(self._touched, access, size)
        self._sums["own_loads"] += access.points * self._nest.batch
        if any([at.spread and at.slopes for at in access.indices]):
            self._sums["displaced"] += size
        other = self._footprints.get(access.func, Footprint())
        whole = min(size + other.bytes, self._dag.nodes[access.func].bytes + SECTOR)
        self._footprints[access.func] = Footprint(whole, max(run, other.run))
        return size

    def _level(self, access: AccessGroup) -> int:
        """The compiler is sure to keep updated values in registers only if they are neighbours.

        It often keeps more, but where it fails to, a matrix product takes 40 times as long.
        """
        is_redone = self._ordering.is_aliased(access)
        if access.func == self._nest.stage[0]:
            dims = zip(access.indices, self._layouts[access.func].strides, strict=True)
            row = max([at.width for at, stride in dims if stride == 1], default=1)
            is_redone |= self._nest.atomic or access.points > (1 if self._setting.guarded else row)
        return max(access.level, access.used_at) if is_redone else access.level

    def _traffic(self, access: AccessGroup, count: float, lanes: int) -> None:
        nest, sums, layout = self._nest, self._sums, self._layouts[access.func]
        atomic, node = access is nest.body.store and nest.atomic, self._dag.nodes[access.func]
        if atomic:  # A table may have room for more bins than the estimates fill.
            layout = layout._replace(extents=tuple(map(min, layout.extents, node.extents)))
        warp = pattern(access, nest.lanes, layout, lanes)
        if access.func in self._shared:
            is_apart = atomic or self._ordering.is_aliased(access)
            lanes = 1 if is_apart else joined_lanes(access, layout)
            together = pattern(access, nest.lanes, layout, lanes)
            sums["shared_passes"] += count / lanes * together.conflicts
            sums["shared_vectors"] += count / lanes * max(together.passes - together.conflicts, 0)
            sums["shared_atomics"] += (
                count * self._atomic_passes(access, warp, layout) if atomic else 0
            )
        elif access is nest.body.store:
            sums["stores"] += count
            sums["store_sectors"] += count * warp.sectors
            sums["narrow_sectors"] += count * warp.sectors * (node.element_bytes * lanes < 4)
            if atomic:
                sums["global_atomics"] += (updates := count * max(warp.sectors, warp.collisions))
                sums["hottest_atomics"] += updates / max(node.bytes / LINE, 1)
                return
            sums["store_lines"] += count * warp.lines
            sums["cold_lines"] += count * warp.lines * uncached(node, self._setting.l2_bytes)
            share = self._merging(access, lanes)
            merging = count * (_MERGED_IF_APART if warp.sectors == WARP else 1)
            sums["merging_sectors"] += merging * share * warp.sectors
            sums["merging_lines"] += merging * min(share, _MERGED_LINES) * warp.lines
        else:
            sums["loads"] += count
            sums["skewed_loads"] += count * is_skewed(layout)
            # A vector takes a pass for each of its words anyway.
            words = max(lanes * layout.element_bytes / 4, access.lanes)
            sums["extra_lines"] += count * max(max(warp.lines, warp.sectors / 4) - words, 0)
            sums["load_passes"] += count * warp.passes

    def _merging(self, store: AccessGroup, lanes: int) -> float:
        """Returns the share of stores that follow one to the same sector, which L1 may join."""
        # A branch, or a store to another of a Tuple's buffers, would come between them.
        if self._body.branches or store.elements > 1:
            return 0
        layout = self._layouts[store.func]
        room, dims = SECTOR / layout.element_bytes, zip(store.indices, layout.strides, strict=True)
        near = math.prod([min(len(at.offsets), max(room / step, 1)) for at, step in dims if step])
        return 1 - lanes / max(min(near, room), lanes)

    def _swaps(self) -> bool:
        func, stage = self._nest.stage
        return likely_swaps(self._dag, self._dag.nodes[func], stage, frozenset(self._layouts))

    def _atomic_passes(self, store: AccessGroup, warp: Pattern, layout: Layout) -> float:
        """Shared memory adds 32-bit integers itself, and swaps for the rest."""
        nest, func = self._nest, self._dag.nodes[store.func].func
        spans, left, rivals = {}, float(nest.threads), float(nest.threads)
        for loop, count in nest.lanes:
            spans[loop], left = min(count, max(left, 1)), left / count
        for at, extent in zip(store.indices, layout.extents, strict=True):
            along = math.prod([n for loop, n in spans.items() if at.loops >> loop & 1])
            rivals /= extent if at.shape == Shape.GATHERED else min(along, extent)
        if self._swaps():
            swaps = max(4, _RETRIES * rivals) * warp.collisions
            swaps *= (store.points * nest.batch) ** _DIVERGENCE
        elif func.types[0].is_float or func.types[0].bits > 32:
            swaps = (4 + _FLOAT_RETRIES * rivals) * warp.collisions
        else:
            counts = any(arg.op == "const" for arg in func.stages[nest.stage[1]].values[0].args)
            swaps = 1 if counts else 4 * warp.collisions
        return max(warp.conflicts, swaps)
