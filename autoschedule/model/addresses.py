"""The addresses that a thread works out, and those that it keeps in registers."""

from __future__ import annotations

from autoschedule.model.body import OUTSIDE, Body, Site
from autoschedule.model.ordering import Ordering
from autoschedule.model.points import Shape

_LIFTED_IF_UNEVEN = 0.3


class Addresses:
    def __init__(self, body: Body, ordering: Ordering) -> None:
        self._serials, self._shared = body.serials, ordering.shared
        self._constant_stride = ordering.constant_stride

    def of(self, site: Site, most_uneven: Shape = Shape.AFFINE) -> float:
        """The accesses that are not at a constant distance from another."""
        shared, count = site.func in self._shared, 1
        for d, at in enumerate(site.coordinates):
            if len(at.offsets) > 1:
                uneven = at.shape > most_uneven
                if uneven or not (shared or self._constant_stride(site.func, d)):
                    count *= at.evaluations
                elif any(offset % 1 for offset in at.offsets):
                    count *= 2
        return min(count, site.points) * (0.5 if shared else 1)

    def kept(self, site: Site) -> float:
        """From one step to the next. The compiler would sooner clamp a coordinate again."""
        return self.of(site, Shape.EDGED)

    def steps_served(self, site: Site, level: int) -> int:
        """By one address: a loop's unrolled steps share it, if they are at constant distances."""
        if level == OUTSIDE or (batch := self._serials[level].batch) == 1:
            return 1
        is_affine = all(
            at.shape == Shape.AFFINE for at in site.coordinates if at.loops >> level & 1
        )
        return batch if is_affine and self._walks_known_strides(site, level) else 1

    def lifted(self, site: Site, level: int) -> float:
        """The copies of an address that Halide lifts out of a loop, one for each unrolled step."""
        uneven = any(at.shape >= Shape.WARPED and at.loops >> level & 1 for at in site.coordinates)
        return self._serials[level].batch * (_LIFTED_IF_UNEVEN if uneven else 1)

    def offsets(self, site: Site) -> float:
        """Each unrolled step's distance from the first, where that is not a constant."""
        if site.level == OUTSIDE or self._walks_known_strides(site, site.level):
            return 0
        return self.of(site) * self.lifted(site, site.level)

    def _walks_known_strides(self, site: Site, level: int) -> bool:
        walked = (d for d, at in enumerate(site.coordinates) if at.loops >> level & 1)
        return site.func in self._shared or all(self._constant_stride(site.func, d) for d in walked)
