"""Learns where the cost model errs, from the kernels of earlier searches."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from autoschedule.tuning.candidate import Part

_FEWEST, _MOST = 200, 10_000  # These bound the number of examples that are learned from.
_FEWEST_RIVALS = 4
_SLOW = 1.5  # A kernel is slow if it takes this many times as long as its best rival.
_SURE = 0.85
_TREES = 40


class Example(NamedTuple):
    rivals: str  # This is equal for kernels that do the same work.
    features: Sequence[float]
    predicted_us: float
    us: float | None  # This is None if the kernel failed.


class Learned:
    """Corrects predictions and drops hopeless kernels. With too few examples it does neither."""

    def __init__(self, examples: Sequence[Example] = ()) -> None:
        groups = defaultdict(list)
        for example in examples[-_MOST:]:
            groups[example.rivals].append(example)
        timed, errors, every, bad = [], [], [], []
        for group in groups.values():
            times = [(example, example.us) for example in group if example.us]
            if len(times) >= _FEWEST_RIVALS:
                # An error that all the rivals share does not affect their ranking.
                logs = [math.log(us / example.predicted_us) for example, us in times]
                usual, best = statistics.median(logs), min(us for _, us in times)
                timed += [example.features for example, _ in times]
                errors += [log - usual for log in logs]
                every += [example.features for example in group]
                bad += [not example.us or example.us > _SLOW * best for example in group]
        self._regression = self._classifier = None
        if len(timed) >= _FEWEST:
            settings = {"n_estimators": _TREES, "min_samples_leaf": 3, "max_features": 0.3}
            self._regression = ExtraTreesRegressor(**settings, random_state=0).fit(timed, errors)
            if len(set(bad)) == 2:
                self._classifier = ExtraTreesClassifier(**settings, random_state=0).fit(every, bad)
        self._verdicts: dict[str, tuple[float, bool]] = {}

    def log_us(self, parts: Sequence[Part]) -> NDArray[np.float64]:
        """Returns the logarithm of each kernel's corrected prediction, in microseconds."""
        self._judge(parts)
        return np.array([math.log(p.predicted_us) + self._verdicts[p.signature][0] for p in parts])

    def hopeless(self, parts: Sequence[Part]) -> set[str]:
        """Returns the signatures of the kernels that will very likely fail or be slow."""
        self._judge(parts)
        return {part.signature for part in parts if self._verdicts[part.signature][1]}

    def _judge(self, parts: Sequence[Part]) -> None:
        new = {part.signature: part.features for part in parts}
        new = {name: features for name, features in new.items() if name not in self._verdicts}
        if new:
            rows, none = list(new.values()), np.zeros(len(new))
            errors = self._regression.predict(rows) if self._regression else none
            odds = self._classifier.predict_proba(rows)[:, 1] if self._classifier else none
            self._verdicts.update(zip(new, zip(errors, odds > _SURE, strict=True), strict=True))
