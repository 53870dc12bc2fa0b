"""Counts what is left of a merge whose steps several threads share out."""

from __future__ import annotations

from autoschedule.backends.backend import WARP
from autoschedule.cost.traffic import NestFeatures
from autoschedule.kernel.tree import Nest

_SHUFFLES_A_WAIT = 4  # So many shuffles take as long as one wait for shared memory.


def shuffled_features(nest: Nest, serial: NestFeatures) -> NestFeatures:
    """`serial` has the nest's features as they would be with one thread for each merge."""
    counts, (loop,) = serial.counts, nest.body.levels.values()
    warps, rounds = -(-nest.tiles * nest.helpers // WARP), nest.helpers.bit_length() - 1
    passes = nest.body.store.points * (loop.steps // nest.helpers + rounds)
    own = nest.body.work.all + 2 * passes - nest.body.store.points * loop.steps
    counts = counts._replace(
        arithmetic=warps * own,
        summed_addresses=warps,
        iterations=0,
        entries=0,
        shared_passes=warps * (passes + 1),
        shared_vectors=0,
        shared_waits=1 + rounds / _SHUFFLES_A_WAIT,
        own_instructions=own,
    )
    return serial._replace(counts=counts)
