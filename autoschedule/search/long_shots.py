"""Steps that so seldom win under the model that the search leaves them to the tuner."""

from __future__ import annotations

import math

from autoschedule.model.body import VECTOR
from autoschedule.model.kernel import Kernel
from autoschedule.model.plan import Place, Tile
from autoschedule.model.program import Program, StageId
from autoschedule.search.moves import Move
from autoschedule.search.tiles import Tiles

_MOST_THREADS = 256
_MOST_SHARING_THREADS = 512


def is_long_shot(kernel: Kernel, step: Tiles) -> bool:
    if tile := step.get(kernel.root.stage):
        return (
            _is_crowded(kernel, tile)
            or _aligns_in_vain(kernel, tile)
            or _flips_a_flag(kernel, tile)
        )
    return any(_rolls_up_an_open_loop(kernel, stage, tile) for stage, tile in step.items())


def is_outdone(program: Program, move: Move, rival: Move) -> bool:
    """A plain sum in shared memory seldom beats one in registers whose result goes as far."""
    if len(move.places) != 2 or len(rival.places) != 2:
        return False
    (wrapper, outer), (inner, place) = move.places
    node = program.nodes[inner]
    if place is not Place.BLOCK or node.is_scan or node.is_table:
        return False
    result = Place.BLOCK if outer is Place.THREAD else outer
    return rival.places == ((wrapper, result), (inner, Place.THREAD))


def _is_crowded(kernel: Kernel, tile: Tile) -> bool:
    old = kernel.root.tile
    if tile.team != old.team:
        waits = any(nest.tile.atomic for nest in kernel.nests)  # for each value that it counts
        return tile.team > max(kernel.threads, _MOST_SHARING_THREADS * waits)
    was, now = math.prod(old.threads), math.prod(tile.threads)
    most = _MOST_SHARING_THREADS if kernel.shared else _MOST_THREADS
    return now > was and (now > most or now >= 4 * was >= _MOST_THREADS)


def _flips_a_flag(kernel: Kernel, tile: Tile) -> bool:
    """Vectors come with the step that unrolls a row, and registers with the seeds."""
    old = kernel.root.tile
    flipped = zip(tile.aligned, old.aligned, tile.unroll, strict=True)
    realigns = any(now != was and (kernel.shared or by < VECTOR) for now, was, by in flipped)
    changes = realigns or tile.packed != old.packed or tile.registers < old.registers
    return changes and tile.unroll == old.unroll


def _rolls_up_an_open_loop(kernel: Kernel, stage: StageId, tile: Tile) -> bool:
    """Where the model sees a gain in that, timings seldom do: each step waits for its loads."""
    serials = (serial for nest in kernel.nests for serial in nest.body.serials.values())
    return any(s.stage == stage and s.batch > 1 and tile.unroll[s.loop] == 1 for s in serials)


def _aligns_in_vain(kernel: Kernel, tile: Tile) -> bool:
    """Alignment pays where it makes vectors of a row."""
    old = kernel.root.tile
    if tile.aligned <= old.aligned:
        return tile.aligned < old.aligned
    loop = next(n for n, aligned in enumerate(tile.aligned) if aligned and not old.aligned[n])
    sites = (*kernel.root.body.loads, kernel.root.body.store)
    along_rows = any(at.loops >> loop & 1 for site in sites for at in site.coordinates[:1])
    return not along_rows or tile.unroll[loop] < old.unroll[loop]
