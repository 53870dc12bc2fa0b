"""Writes and reads the Plans that results, trials and batches store."""

from __future__ import annotations

from typing import Any

from autoschedule.errors import ScheduleError
from autoschedule.migration import PLAN
from autoschedule.model.plan import Plan
from autoschedule.model.plan_text import from_json, to_json
from autoschedule.model.program import Program

# A Plan raises these when it names Funcs, loops or fields that are no longer there.
STALE = (ScheduleError, LookupError, TypeError, ValueError)


def write_plan(plan: Plan) -> dict[str, Any]:
    return {"version": PLAN.version, **to_json(plan)}


def read_plan(data: Any) -> Plan | None:
    """Returns the stored Plan, or None if this release cannot read it.

    That is no error, since a result also stores its directives and a trial can be run again.
    """
    try:
        # The first release wrote its Plans without a version.
        return from_json(PLAN.upgrade({"version": 1} | data, "a stored Plan"))
    except STALE:
        return None


def suits(plan: Plan, program: Program) -> bool:
    """Returns whether the Funcs can take the Plan's placements and tiles."""
    nodes = {node.key: node for node in program.nodes}
    return all(place in nodes[key].places for key, place in plan.places) and all(
        len(tile.unroll) == len(nodes[key].func.stages[stage].loops)
        for (key, stage), tile in plan.tiles
    )
