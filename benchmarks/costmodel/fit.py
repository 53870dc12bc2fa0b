"""Fits the cost model's weights to a record of timed Plans. Needs the `tune` extra.

python -m benchmarks.costmodel.fit [record.jsonl] [--contenders more.jsonl] [--unseen other.jsonl]

It prints the weights as a file that a device can name, and how well they do on pipelines that are
left out of the fit.
"""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from autoschedule.cost.columns import Columns
from autoschedule.devices.weights import Weights
from benchmarks.costmodel.replay import (
    CONTENDERS,
    DEVICE,
    FEWEST,
    ON_AN_H200,
    RECORD,
    STREAMLINED,
    Timed,
    load,
    quality,
)

_FOLDS = 4
_PULL = 0.2  # towards the starting weights, which keeps those that the record says little of
_SHARED = 0.6  # of the error that a pipeline's Plans have in common is forgiven
_TIE = 0.03  # predictions that differ by much less than this share hardly order two Plans
_CHOSEN_TIE = 0.02
_ORDER, _REGRET = 8, 2  # what a poor order and a poor first choice count for, beside the errors
_RIVALS = 20  # with which each Plan is compared, on average
_EVENT_US = 1.2  # that timing a kernel by itself adds
_FEWEST_REGISTERS = 32  # below which they limit nothing


class _Loss:
    """Errors in the kernels' times and registers, in the order of Plans, and in the first choice.

    Every pipeline counts alike.
    """

    def __init__(self, plans: Sequence[Timed]) -> None:
        owned = [(n, k) for n, plan in enumerate(plans) for k in plan.kernels if k.features.blocks]
        self._plan, kernels = np.array([n for n, _ in owned]), [kernel for _, kernel in owned]
        self._kernels = Columns([kernel.features for kernel in kernels])
        us = np.array([kernel.us for kernel in kernels])
        totals, alone = np.array([plan.us for plan in plans]), np.maximum(us - _EVENT_US, 1)
        # A kernel that is timed by itself also writes back what the delay before it left in L2.
        excess = np.bincount(self._plan, alone, len(plans)) / totals
        self._us = alone / np.maximum(excess, 1)[self._plan]
        self._used = np.maximum([kernel.registers for kernel in kernels], _FEWEST_REGISTERS)
        self._spilled = np.array([kernel.local_bytes / 4 for kernel in kernels])
        rates = np.array([plan.dram_gb_per_s for plan in plans])
        self._device = replace(DEVICE, dram_gb_per_s=rates[self._plan])
        rivals = [f"{plan.pipeline} {plan.dram_gb_per_s}" for plan in plans]
        pipelines = np.unique(rivals, return_inverse=True)[1]
        self._pipeline = pipelines[self._plan]
        share = us / np.maximum(np.bincount(self._plan, us)[self._plan], 1e-9)
        self._weight = share / np.bincount(self._pipeline, share)[self._pipeline]
        self._pipelines = pipelines
        self._pairs = _pairs(pipelines, totals)
        self._regrets = np.log(totals / self._least(totals))

    def __call__(self, weights: Weights) -> float:
        registers, found = self._kernels.estimate(self._device, weights)
        us = found.launch + found.running
        error = np.log(us / self._us)
        error -= _SHARED * np.bincount(self._pipeline, error * self._weight)[self._pipeline]
        errors = _robust(error, 0.3)
        errors += _robust(np.log(np.maximum(registers.used, _FEWEST_REGISTERS) / self._used), 0.3)
        errors += 0.15 * _robust(np.log((registers.spilled + 4) / (self._spilled + 4)), 1)
        slower, quicker, gaps = self._pairs
        totals, prices = self._log_totals(us), self._log_totals(us * (1 + found.penalty))
        order = np.tanh((totals[slower] - totals[quicker]) / _TIE)
        chances = np.exp((self._least(prices) - prices) / _CHOSEN_TIE)
        chances /= np.bincount(self._pipelines, chances)[self._pipelines]
        choosing = _ORDER * gaps @ (1 - order) + _REGRET * chances @ self._regrets
        return float(self._weight @ errors + choosing)

    def _log_totals(self, us: Any) -> Any:
        return np.log(np.bincount(self._plan, us, len(self._pipelines)) + 1e-3)

    def _least(self, values: Any) -> Any:
        """For each Plan, the least of its pipeline's."""
        found = np.full(self._pipelines.max() + 1, np.inf)
        np.minimum.at(found, self._pipelines, values)
        return found[self._pipelines]


def fit(plans: Sequence[Timed], start: Weights = DEVICE.weights) -> Weights:
    from scipy.optimize import minimize

    loss, first = _Loss(plans), np.log([*start.values.values()])

    def weights(values: Iterable[float]) -> Weights:
        return Weights("fitted", dict(zip(start.values, values, strict=True)))

    def total(logs: Any) -> float:
        return loss(weights(np.exp(logs))) + _PULL * float(np.sum((logs - first) ** 2))

    found = minimize(total, first, method="L-BFGS-B", options={"maxiter": 70})
    return weights(float(f"{value:.3g}") for value in np.exp(found.x))


def _robust(error: Any, scale: float) -> Any:
    """Its square up to `scale`, and linear beyond."""
    return 2 * scale**2 * (np.sqrt(1 + (error / scale) ** 2) - 1)


def _pairs(pipelines: Any, us: Any) -> tuple[Any, Any, Any]:
    """Slower Plans, quicker ones of the same pipeline, and what it costs to swap each two."""
    rng, found = np.random.default_rng(0), [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    for pipeline in np.flatnonzero(np.bincount(pipelines) >= FEWEST):
        (members,) = np.nonzero(pipelines == pipeline)
        ranked = members[np.argsort(us[members])]
        ranks = np.array(list(itertools.combinations(range(len(ranked)), 2)))
        low, high = rng.permutation(ranks)[: _RIVALS * len(ranked)].T
        found.append((ranked[high], ranked[low], (high - low) / len(ranked) / len(low)))
    slower, quicker, gaps = map(np.concatenate, zip(*found, strict=True))
    return slower, quicker, gaps


def left_out(plans: Sequence[Timed], known: Weights = DEVICE.weights) -> dict[str, Weights]:
    """Returns, for each pipeline, weights that were fitted without it.

    The `known` weights were fitted to every pipeline, and would leak into a fit that starts from
    them. So each fold starts from just their orders of magnitude.
    """
    rough = Weights(
        "rough", {name: 4.0 ** round(np.log2(w) / 2) for name, w in known.values.items()}
    )
    names, found = sorted({plan.pipeline for plan in plans}), dict[str, Weights]()
    for held in (names[fold::_FOLDS] for fold in range(min(_FOLDS, len(names)))):
        found |= dict.fromkeys(held, fit([p for p in plans if p.pipeline not in held], rough))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Fit the cost model's weights.")
    parser.add_argument(
        "record", type=Path, nargs="?", default=RECORD, help="(default: the H100's)"
    )
    parser.add_argument("--contenders", type=Path, help="more Plans, which are fitted, not ranked")
    parser.add_argument("--unseen", type=Path, help="another record, which is only ranked")
    arguments = parser.parse_args()
    record = fitted = load(arguments.record)
    if arguments.contenders or arguments.record == RECORD:
        fitted = record + load(arguments.contenders or CONTENDERS)
    if arguments.record == RECORD:
        fitted = fitted + load(ON_AN_H200) + load(STREAMLINED)
    print("As they are:", quality(record))
    if arguments.unseen:
        print("On the unseen pipelines:", quality(load(arguments.unseen)))
    print(*(f"{name} = {value}" for name, value in fit(fitted).values.items()), sep="\n")
    print("Left out of the fit:", quality(record, left_out(fitted).__getitem__))
