"""A thread scans a line, in device memory or with a few whole lines in shared memory."""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule.analysis.dag import Node
from autoschedule.backends.backend import WARP
from autoschedule.kernel.draft import Tiling, usual_splits
from autoschedule.plan.plan import Bind, StagePlan
from autoschedule.rules.sketcher import Sketcher

RANK = 80
_SHORT_LINE = 32


def sketches(k: Sketcher) -> Iterator[Tiling]:
    if k.long and not k.shared and k.points < k.device.multiprocessors * WARP // 2:
        threads = -(-k.points // k.device.multiprocessors)  # Whole warps would leave most idle.
        yield k.tiling(k.base, threads, threads, 8)
    if any(node.is_scan for node in k.shared) and len(k.loops) > 1:
        yield from (k.inner(16) | {k.root: plan} for loop in k.loops for plan in _lines(k, loop))
    if k.has_columns and any(_scans_runs_of_a_row(node) for node in k.shared):
        # A tile's ends cut two runs, so only a long one wastes little.
        across, down = k.wide[:2]
        for serial, rows in (2, 8), (1, 8):
            plan = k.base.split(across, 4, Bind.UNROLL).split(across, serial, Bind.SERIAL)
            yield k.tiling(plan.split(down, rows // 2, Bind.SERIAL), k.budget, k.budget // 2, 16)


def _scans_runs_of_a_row(node: Node) -> bool:
    return node.is_scan and len(node.extents) > 2 and node.extents[0] <= 2 * _SHORT_LINE


def _lines(k: Sketcher, along: int) -> Iterator[StagePlan]:
    """Columns load best side by side, if they fit."""
    lines, is_row = usual_splits(k.dag, k.root).with_rest(along, Bind.SERIAL), along == k.loops[0]
    others = [loop for loop in k.loops if loop != along]
    if k.extents[along] <= _SHORT_LINE:  # Many fit, and give more threads a line to scan.
        threads = min(k.extents[along], 8) if is_row else 1
        plan = lines.split(along, threads, Bind.THREAD)
        yield k.threaded(plan, others[: 3 - is_row], k.budget // threads, WARP)
    for count in (4,) if is_row else (4, 16):
        plan = lines.split(along, 4, Bind.SERIAL).split(others[0], count, Bind.THREAD)
        yield plan.split(along, min(k.budget, 128) // count, Bind.THREAD)
