"""In a streamlined kernel, a thread takes enough of a row to load and store it in whole words."""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule.backends.backend import WARP
from autoschedule.devices.device import Device
from autoschedule.kernel.draft import Draft, Tiling
from autoschedule.kernel.tree import Kernel
from autoschedule.rules.resample import has_parities
from autoschedule.rules.sketcher import Sketcher, unrolled

RANK = 25
_LONG_ROW = 256
_WORD_BYTES, _MOST_LANES = 16, 8


def word_lanes(element_bytes: int) -> int:
    """Counts the points of a row that one thread loads at once."""
    return min(_WORD_BYTES // element_bytes, _MOST_LANES)


def sketches(k: Sketcher) -> Iterator[Tiling]:
    if not (k.streamlines and k.wide) or k.is_small or k.extents[k.wide[0]] < _LONG_ROW:
        return
    stages = (k.dag.nodes[func].reads[stage] for func, stage in k.group.stages(k.dag))
    nodes = [k.node, *(k.dag.nodes[source] for reads in stages for source, _ in reads)]
    length = 8 if min(node.element_bytes for node in nodes) < 4 else 4
    row = unrolled(k.base, k.wide[0], length, aligned=has_parities(k))
    yield k.tiling(row, 128, WARP)
    if k.has_columns:
        yield k.tiling(unrolled(row, k.wide[1], 4, aligned=has_parities(k)), 128, WARP // 2, 2)


def steps(draft: Draft, kernel: Kernel, device: Device, thorough: bool) -> Iterator[Tiling]:
    root, plan = kernel.root.stage, draft.stage(kernel.root.stage)
    may_undo = plan.streamlined and not kernel.has_steps
    if device.raises_registers and kernel.axes and (thorough or may_undo):
        yield {root: plan._replace(streamlined=not plan.streamlined)}
