"""Shows a search's outcome: a table, and a plot of the front."""

from __future__ import annotations

import io
from collections.abc import Sequence

from autoschedule.table import table
from autoschedule.tuning.goal import UNITS
from autoschedule.tuning.study import Outcome


def summary(outcome: Outcome) -> str:
    metered = [name for name in ("energy", "power") if name in outcome.placings[0].entry.figures]
    rows = [
        [
            str(place),
            f"{entry.figures['time']:,.1f}",
            "{:,.1f} to {:,.1f}".format(*quartiles) if quartiles else "stored",
            f"{entry.gb_per_s:,.1f}",
            *(f"{entry.figures[name]:.4g}" for name in metered),
            f"{entry.figures['memory']:,.0f}",
            f"{entry.speedup:.2f}x",
        ]
        for place, (entry, quartiles) in enumerate(outcome.placings, 1)
    ]
    header = ["", UNITS["time"], "quartiles", "GB/s", *map(UNITS.__getitem__, metered)]
    return table([*header, "peak bytes", "speedup"], rows)


def front_svg(outcome: Outcome, objectives: Sequence[str]) -> str:
    """Plots each further objective against the first."""
    from matplotlib.figure import Figure  # Matplotlib is slow to load, and seldom needed.

    first, *others = objectives
    front = [placing.entry.figures for placing in outcome.placings]
    figure = Figure(figsize=(6 * len(others), 4.5), layout="constrained")
    for axes, other in zip(figure.subplots(1, len(others), squeeze=False)[0], others, strict=True):
        for points, style, label in ((outcome.tried, ".", "trials"), (front, "o", "the front")):
            axes.plot([p[first] for p in points], [p[other] for p in points], style, label=label)
        axes.set(xlabel=UNITS[first], ylabel=UNITS[other])
        axes.legend()
    entry = outcome.placings[0].entry
    figure.suptitle(f"{entry.name}, {entry.size}, on {entry.key.device}")
    text = io.StringIO()
    figure.savefig(text, format="svg")
    return text.getvalue()
