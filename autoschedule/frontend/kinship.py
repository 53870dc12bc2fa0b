"""Labels the Funcs that Halide or a rewrite made after the user's Funcs beside them.

An inline sum in `blur` is `blur_sum`, a boundary condition on `photo` is `photo_repeat_edge`, and
the lanes that a rewrite adds to that sum are `blur_sum_lanes`.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from autoschedule.frontend.labels import Labels, without_counter
from autoschedule.frontend.order import Order
from autoschedule.frontend.source import SourceFunc

_REDUCTIONS = ("sum", "saturating_sum", "product", "minimum", "maximum", "argmin", "argmax")
_BOUNDARIES = (
    "constant_exterior",
    "mirror_image",
    "mirror_interior",
    "repeat_edge",
    "repeat_image",
)
# The files in rewrite/ name each new Func after an old one, with one of these endings.
REWRITE_SUFFIXES = (
    *("all", "and_siblings", "band", "bands", "before", "best", "carry", "cells", "copies"),
    *("core", "counts", "depth", "diagonals", "first", "gains", "key", "lanes", "latest", "lines"),
    *("operand", "part", "parts", "prefixes", "rows", "runs", "scored", "shared", "steps", "sum"),
    *("table", "term", "terms", "total", "totals", "wanted", "wide"),
    *("below", "masks", "planes", "ordered", "sorted", "starts"),
)
_OF_A_REWRITE = re.compile(rf"(.+?)((?:_(?:{'|'.join(REWRITE_SUFFIXES)}))+)")
_LONGEST_STEM = 24  # A label is cut at its end, which must not lose the part that is added.


def kin_labels(
    funcs: Mapping[str, SourceFunc],
    order: Order,
    outputs: Collection[str],
    plain: Mapping[str, str],
    labels: Labels,
) -> dict[str, str]:
    """Returns a label for each Func, by name. `plain` has the labels that the names alone give."""
    callers: dict[str, str] = {}
    for name in order.producers_first:
        for producer in order.producers(name):
            if producer != name and producer not in outputs:
                callers.setdefault(producer, name)
    origins = _origins(order, callers)
    reductions = {
        name
        for name in callers
        if without_counter(name) in _REDUCTIONS
        and (len(funcs[name].stages) > 1 or any(_is_added(n) for n in order.producers(name)))
    }

    found, sources = dict(plain), dict(plain)
    for name in order.producers_first:
        kind = re.sub(r"^lambda_\d+$", "lambda", without_counter(name))
        producers = order.producers(name)
        if name in reductions:
            home = name
            while home in reductions or origins.get(home) in reductions:
                home = callers[home]
            stem = plain[origins.get(home, home)]
            found[name] = labels.fresh(f"{stem[:_LONGEST_STEM]}_{kind}")
        elif producers and name in callers and kind in (*_BOUNDARIES, "lambda"):
            sources[name] = sources[producers[0]].removesuffix("_im")
            found[name] = labels.fresh(f"{sources[name][:_LONGEST_STEM]}_{kind}")
    for name in order.producers_first:
        if name in origins and found[origins[name]] != (stem := without_counter(origins[name])):
            found[name] = labels.fresh(found[origins[name]] + without_counter(name)[len(stem) :])
    return found


def _is_added(name: str) -> bool:
    return bool(_OF_A_REWRITE.fullmatch(without_counter(name)))


def _origins(order: Order, callers: Mapping[str, str]) -> dict[str, str]:
    """Maps each Func that a rewrite added to the Func that it is named after, which reads it."""
    origins: dict[str, str] = {}
    for name in reversed(order.producers_first):
        if name in callers and _is_added(name):
            origin = origins.get(callers[name], callers[name])
            if name.startswith(f"{without_counter(origin)}_"):
                origins[name] = origin
    return origins
