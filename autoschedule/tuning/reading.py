"""Records what became of one candidate on the device."""

from __future__ import annotations

import statistics
from dataclasses import dataclass
from typing import Any, NamedTuple

from autoschedule.runtime.run.timing import Launch


@dataclass(frozen=True)
class Reading:
    status: str  # The values are those of Measurement.status.
    message: str = ""
    batches: tuple[float, ...] = ()  # These are microseconds per call.
    launches: tuple[Launch, ...] = ()
    watts: float | None = None

    @property
    def us(self) -> float:
        return statistics.median(self.batches)

    @property
    def quartiles(self) -> tuple[float, float]:
        if len(self.batches) < 2:
            return self.us, self.us
        low, _, high = statistics.quantiles(self.batches, method="inclusive")
        return low, high

    @staticmethod
    def of(data: dict[str, Any]) -> Reading:
        """Rebuilds a Reading from its fields, after they have been through JSON."""
        launches = tuple(Launch(*launch) for launch in data["launches"])
        status, message, batches = data["status"], data["message"], tuple(data["batches"])
        return Reading(status, message, batches, launches, data["watts"])


class Finals(NamedTuple):
    """Holds the Readings of the leaders, which were timed again side by side."""

    readings: list[Reading]
    size: str  # This gives the outputs' extents.
    data_bytes: int
