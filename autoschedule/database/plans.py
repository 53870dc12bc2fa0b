"""Reads the Plans that results, trials and batches store."""

from __future__ import annotations

from typing import Any

from autoschedule.analysis.dag import StageDag
from autoschedule.errors import ScheduleError
from autoschedule.plan.plan import INLINED, Plan
from autoschedule.plan.text import from_json

# A Plan raises these when it names Funcs, loops or fields that are no longer there.
STALE = (ScheduleError, LookupError, TypeError, ValueError)


def read_plan(data: Any) -> Plan | None:
    """Returns the stored Plan, or None if this release cannot read it.

    That is no error, since a result also stores its directives and a trial can be run again.
    """
    try:
        return from_json(data)
    except STALE:
        return None


def suits(plan: Plan, dag: StageDag) -> bool:
    """Whether its placements and splits are ones that the Funcs can take."""
    nodes = {node.key: node for node in dag.nodes}
    return all(each in (*nodes[key].placements, INLINED) for key, each in plan.placements) and all(
        split.loop < len(nodes[key].func.stages[stage].loops)
        for (key, stage), each in plan.stages
        for split in each.splits
    )
