"""Draws the pipeline: a box for each kernel, in order down the page, round the Funcs it computes.

The drawing grows downward and is never scaled, so a large pipeline's names stay legible.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from autoschedule.analysis.dag import StageId
from autoschedule.kernel.draft import Draft
from autoschedule.kernel.tree import Kernel
from autoschedule.report.markup import Markup, joined, tag
from autoschedule.report.names import Names, is_alias

ROLES = {
    "loaded": "read from device memory",
    "inlined": "inlined",
    "registers": "in registers",
    "shared": "in shared memory",
    "stored": "written to device memory",
}

_WIDTH = 1060
_GUTTER = 70  # on the left, for the arcs between kernels
_LETTER = 7.3  # of the monospace font
_LONGEST_NAME = 30
_CHIP_HEIGHT, _ROW, _GAP, _PAD, _TITLE = 22, 30, 28, 12, 28
_TALLEST_COLUMN = 10


class Box(NamedTuple):
    title: str
    link: str
    root: StageId
    roles: Mapping[int, str]  # of each Func in it, producers first


class _Chip(NamedTuple):
    x: float
    y: float  # of its middle
    width: float


def roles_in(draft: Draft, root: StageId, kernel: Kernel | None) -> dict[int, str]:
    """With no kernel, `root` is a stage that the CPU or the user's own schedule runs."""
    roles = {}
    if kernel:
        held = {array.func for array in kernel.arrays}
        for func in kernel.group.funcs:
            if not is_alias(draft, func):
                roles[func] = "registers" if func in held else "inlined"
        roles |= dict.fromkeys(kernel.shared, "shared")
    roles[root[0]] = "stored"
    read = [producer for func in roles for producer in _producers(draft, func, root)]
    return dict(sorted((dict.fromkeys(read, "loaded") | roles).items()))


def diagram(draft: Draft, names: Names, boxes: Sequence[Box]) -> Markup:
    drawn, arcs, top = [], [], 1.0
    last_writer: dict[int, tuple[int, float]] = {}  # a box's number, and where its arcs leave
    for number, box in enumerate(boxes):
        markup, height = _box(draft, names, box, top)
        drawn.append(markup)
        for func, role in box.roles.items():
            if role in ("loaded", "stored") and func in last_writer:
                source, start = last_writer[func]
                arcs.append(_arc(start, top + _TITLE / 2, number - source, names[func]))
        last_writer[box.root[0]] = number, top + height - _PAD
        top += height + _PAD
    return tag("svg", *arcs, *drawn, width=_WIDTH, height=top, class_="diagram")


def _producers(draft: Draft, func: int, root: StageId) -> Iterator[int]:
    dag = draft.dag
    node = dag.nodes[func]
    stages = node.reads[root[1] : root[1] + 1] if func == root[0] else node.reads
    read = [producer for reads in stages for producer, _ in reads]
    read += [each.index for each in dag.nodes if each.id in node.func.extern_reads]
    for producer in dict.fromkeys(read):
        yield from (_producers(draft, producer, root) if is_alias(draft, producer) else [producer])


def _box(draft: Draft, names: Names, box: Box, top: float) -> tuple[Markup, float]:
    sources = {
        func: [] if role == "loaded" else sorted(set(_producers(draft, func, box.root)))
        for func, role in box.roles.items()
    }
    widths = {func: _LETTER * len(_short(names[func])) + 14 for func in box.roles}
    chips = _arrange(sources, widths, top + _TITLE)
    title = _short(box.title, 120)
    right = max(_GUTTER + _PAD + 8.0 * len(title), *(c.x + c.width for c in chips.values()))
    height = max(chip.y for chip in chips.values()) + _CHIP_HEIGHT / 2 + _PAD - top
    frame = tag("rect", x=_GUTTER, y=top, width=right + _PAD - _GUTTER, height=height, rx=8)
    heading = tag("text", title, x=_GUTTER + _PAD, y=top + 19, class_="title")
    parts = [frame, tag("a", heading, href=box.link) if box.link else heading]
    parts += [_edge(chips[p], chips[func]) for func in sources for p in sources[func]]
    parts += [_chip(chips[func], names[func], role) for func, role in box.roles.items()]
    return tag("g", *parts, class_="kernel"), height


def _arrange(
    sources: Mapping[int, Sequence[int]], widths: Mapping[int, float], top: float
) -> dict[int, _Chip]:
    """Columns by depth, left to right, which wrap as the words of a paragraph do."""
    # Each Func stands just before its first reader, which keeps the edges short.
    depths = dict.fromkeys(sources, 0)
    for func, producers in reversed(list(sources.items())):
        for producer in producers:
            depths[producer] = min(depths[producer], depths[func] - 1)
    layers = defaultdict(list)
    for func in _readers_first(sources):
        layers[depths[func]].append(func)
    chips, x, rows = {}, float(_GUTTER + _PAD), 0
    for _, layer in sorted(layers.items()):
        for start in range(0, len(layer), _TALLEST_COLUMN):
            column = layer[start : start + _TALLEST_COLUMN]
            width = max(widths[func] for func in column)
            if x + width > _WIDTH - 2 * _PAD:
                x, top, rows = _GUTTER + _PAD + _GAP, top + rows * _ROW + _PAD, 0
            for func, y in zip(column, itertools.count(top + _ROW / 2, _ROW), strict=False):
                chips[func] = _Chip(x, y, widths[func])
            x, rows = x + width + _GAP, max(rows, len(column))
    return chips


def _readers_first(sources: Mapping[int, Sequence[int]]) -> list[int]:
    """Breadth first from the root, so that a column follows the order of the next one."""
    order = [max(sources)]
    for func in order:
        order += [producer for producer in sources[func] if producer not in order]
    return order + [func for func in sources if func not in order]


def _chip(chip: _Chip, name: str, role: str) -> Markup:
    y = chip.y - _CHIP_HEIGHT / 2
    shape = tag("rect", x=chip.x, y=y, width=chip.width, height=_CHIP_HEIGHT, rx=4)
    text = tag("text", _short(name), x=chip.x + 7, y=chip.y + 4)
    return tag("g", tag("title", f"{name}: {ROLES[role]}"), shape, text, class_=f"func {role}")


def _edge(source: _Chip, target: _Chip) -> Markup:
    x, y, end = source.x + source.width, source.y, target.x
    if end < x:  # back to the start of a later line, through the space above the target
        lane = target.y - _ROW / 2 - 2
        return _arrow(f"M{x:.0f} {y:.0f}h8V{lane:.0f}H{end - 14:.0f}V{target.y:.0f}", end, target.y)
    # One that skips a column dips under the Funcs in its way.
    dip = 24 if end - x > 3 * _GAP and y == target.y else 0
    bends = f"{x + _GAP / 2:.0f} {y + dip:.0f} {end - _GAP / 2:.0f} {target.y + dip:.0f}"
    return _arrow(f"M{x:.0f} {y:.0f}C{bends} {end - 5:.0f} {target.y:.0f}", end, target.y)


def _arc(start: float, end: float, span: int, name: str) -> Markup:
    x = _GUTTER - 14 - (_GUTTER - 20) * (span - 1) / (span + 3)
    path = f"M{_GUTTER} {start:.0f}H{x + 6:.0f}q-6 0-6 6V{end - 6:.0f}q0 6 6 6"
    return tag("g", tag("title", name), _arrow(path, _GUTTER, end), class_="arc")


def _arrow(path: str, x: float, y: float) -> Markup:
    line = tag("path", d=f"{path}L{x:.0f} {y:.0f}", class_="line")
    return joined([line, tag("path", d=f"M{x:.0f} {y:.0f}l-6 -3v6z", class_="head")])


def _short(text: str, limit: int = _LONGEST_NAME) -> str:
    """Generated names often differ only at their ends."""
    return (
        text if len(text) <= limit else f"{text[: limit - 11]}\N{HORIZONTAL ELLIPSIS}{text[-10:]}"
    )
