"""The versions of everything that autoschedule stores, and the steps that upgrade old ones.

Every reader passes its file through here as plain data, and then knows only the present version.
To change a format, append a step to it below. A step must not call the rest of the package, since
it has to do the same after that has changed.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from autoschedule.errors import ScheduleError

Document: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Format:
    """One kind of stored data. Its first step turns version 1 into version 2, and so on."""

    steps: tuple[Callable[[Document], Document], ...] = ()
    is_written_by_hand: bool = False

    @property
    def version(self) -> int:
        return len(self.steps) + 1

    def check(self, version: object, source: str) -> int:
        """Returns the version if this release can read it. Errors call the file `source`."""
        if type(version) is not int or version < 1:
            if self.is_written_by_hand:
                raise ScheduleError(
                    f"{source} has no version number: begin it with version = {self.version}"
                )
            raise ScheduleError(f"{source} is damaged: restore it, or make it again")
        if version > self.version:
            raise ScheduleError(
                f"{source} has format version {version}, and this autoschedule reads "
                f"{self.version}: upgrade autoschedule"
            )
        return version

    def upgrade(self, document: Document, source: str) -> Document:
        """Returns the document as the present version would hold it, without its "version"."""
        content = dict(document)
        for step in self.steps[self.check(content.pop("version", None), source) - 1 :]:
            content = step(content)
        return content


def _schedule_1_to_2(content: Document) -> Document:
    """Adds the back ends that the directives are safe for. The definitions' digests are unknown."""
    [own] = {"cuda", "metal", "opencl"}.intersection(content["target"].split("-"))
    calls = [call for section in content["script"] for call in section["directives"]]
    shared = [call["func"] for call in calls if call["verb"] == "compute_at"]
    needs_cuda = own == "cuda" and any(
        call["verb"] == "atomic"
        or (call["verb"] == "gpu_threads" and call["stage"] and call["func"] in shared)
        for call in calls
    )
    back_ends = {own, "cuda"} if needs_cuda else {own, "cuda", "opencl"}
    return content | {"back_ends": sorted(back_ends), "definitions": []}


SCHEDULE = Format((_schedule_1_to_2,))
# A result holds a schedule. Results, trials and batches hold Plans. What is held keeps a version of
# its own. Each row of a CSV holds a result.
PLAN = Format()
RESULT = Format()
TRIALS = Format()  # The document is a journal's first line, with the other lines under "trials".
BATCH = Format()  # This covers both the manifest and the board's results.
DEVICE = Format(is_written_by_hand=True)
SPACE = Format(is_written_by_hand=True)
