"""Each file of this package proposes one pattern that a schedule may follow.

A rule is a module of this package that defines any of the functions below, under the same name and
with the same arguments, but for `sketches`, which is given a Sketcher. It only proposes: what it
yields is built, verified and costed like the rest. Rules are asked in the order of their RANK, and
the earlier proposal wins a tie. Under single_level, only those that say SUITS_SINGLE_LEVEL are.
"""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache
from typing import Any

from autoschedule.analysis.dag import Node, StageDag, StageId
from autoschedule.devices.device import Device
from autoschedule.kernel.draft import Draft, Move, Tiling
from autoschedule.kernel.groups import Group
from autoschedule.kernel.tree import Kernel
from autoschedule.plan.plan import Factoring, Placement
from autoschedule.rules.sketcher import Sketcher


def factorings(dag: StageDag, device: Device) -> dict[StageId, list[Factoring]]:
    """Returns the ways to rfactor each stage that has a choice, the likeliest first."""
    return dict(_ask("factorings", dag, dag, device))


def starts(dag: StageDag) -> Iterator[list[Placement]]:
    """Yields placements to search from. The first is the usual one."""
    return _ask("starts", dag, dag)


def moves(draft: Draft, node: Node, refining: bool) -> Iterator[Move]:
    """Yields other placements or layouts for a Func. Unlikely ones wait until `refining`."""
    return _ask("moves", draft.dag, draft, node, refining)


def region_moves(draft: Draft, node: Node) -> Iterator[Move]:
    """Yields moves of a Func with its neighbours, for where none gains by moving alone."""
    return _ask("region_moves", draft.dag, draft, node)


def sketches(draft: Draft, group: Group, device: Device) -> list[Tiling]:
    """Returns the tilings that a kernel may start from. The last is for when no other is legal."""
    sketcher = Sketcher(draft, group, device)
    return [*map(sketcher.finished, _ask("sketches", draft.dag, sketcher)), sketcher.plainest()]


def steps(draft: Draft, kernel: Kernel, device: Device, thorough: bool = True) -> Iterator[Tiling]:
    """Yields tilings that differ from the kernel's in one respect. Those that seldom gain under
    the model are left out unless `thorough`."""
    return _ask("steps", draft.dag, draft, kernel, device, thorough)


def rivals(draft: Draft, device: Device) -> Iterator[Draft]:
    """Yields changes to a finished search that only a whole schedule's time can judge."""
    return _ask("rivals", draft.dag, draft, device)


def _ask(question: str, dag: StageDag, *arguments: object) -> Iterator[Any]:
    for answer in _answers(question, dag.options.single_level):
        yield from answer(*arguments)


@cache
def _answers(question: str, single_level: bool) -> list[Any]:
    names = (f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__))
    rules = [*map(importlib.import_module, names)]
    rules = [rule for rule in rules if getattr(rule, "SUITS_SINGLE_LEVEL", not single_level)]
    rules.sort(key=lambda rule: getattr(rule, "RANK", 100))
    return [getattr(rule, question) for rule in rules if hasattr(rule, question)]
