"""For a reduction in shared memory, as in a softmax, a block or a warp takes a whole row."""

from __future__ import annotations

from collections.abc import Iterator

from autoschedule.backends.backend import WARP
from autoschedule.kernel.draft import Tiling
from autoschedule.plan.plan import Bind
from autoschedule.rules.sketcher import Sketcher, covering
from autoschedule.rules.words import word_lanes

RANK = 70


def sketches(k: Sketcher) -> Iterator[Tiling]:
    merges = any(node.parent and node.parent.partial for node in k.shared)
    scatters = any(k.dag.nodes[nest.host[0]].scatters(nest.host[1]) for nest in k.group.nests)
    if k.shared and not k.wide:  # The root is one point, and a whole team works for it.
        yield from (k.tiling(k.base._replace(team=team), 1, 1, 16) for team in (WARP, k.budget))
    if scatters or not k.wide or not (merges or any(not node.is_pure for node in k.shared)):
        return
    along, team = k.wide[0], k.base._replace(team=k.budget)
    row = team.with_rest(along, Bind.SERIAL)
    looped = row.split(along, 4, Bind.SERIAL)
    length = k.extents[along]
    yield k.tiling(looped if length >= 4 * k.budget else row, covering(length), k.budget, 8)
    yield k.tiling(looped, k.budget, WARP, 8)
    lanes = word_lanes(k.node.element_bytes)
    if merges and k.streamlines and lanes > 1 and length >= 2 * WARP * lanes:
        threads = min(covering(length // lanes // 2), k.budget)
        words = k.base.with_rest(along, Bind.SERIAL).split(along, lanes, Bind.UNROLL)
        for block in dict.fromkeys((threads, k.budget)):
            yield k.tiling(words.split(along, 2, Bind.SERIAL), block, threads, 2)
    if merges or k.is_small or any(len(node.extents) > len(k.node.extents) for node in k.shared):
        # A few of the root's points give a whole team work.
        yield from (k.tiling(team, threads, threads) for threads in (1, 8))
