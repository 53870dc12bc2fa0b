"""Shows a progress bar on a terminal's standard error, with the best so far and the time left."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator

from tqdm import tqdm

from autoschedule.tuning.goal import UNITS
from autoschedule.tuning.study import Study

_LAYOUT = "{desc} {percentage:3.0f}%|{bar}| {remaining} left{postfix}"


@contextlib.contextmanager
def progress(study: Study) -> Iterator[Callable[[], None]]:
    """Shows the bar, and yields the function that updates it."""
    request, objective = study.request, study.request.goal.objectives[0]

    def share_done() -> float:
        trials, seconds = study.left
        left = min(trials / request.trials, seconds / request.seconds if seconds < math.inf else 1)
        return min(1 - left, 1)

    def show() -> None:
        for best in study.history.ranked({objective: 1})[:1]:
            figure = f"{best.figures[objective]:,.5g} {UNITS[objective]}"
            bar.set_postfix_str(
                f"{request.trials - study.left.trials} trials, best {figure}", False
            )
        bar.update(share_done() - bar.n)

    name, done = study.job.name, share_done()
    with tqdm(
        desc=name, total=1, initial=done, bar_format=_LAYOUT, leave=False, disable=None
    ) as bar:
        yield show
