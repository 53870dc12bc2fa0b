"""A Plan as plain JSON data. migration.py upgrades what earlier releases wrote."""

from __future__ import annotations

from typing import Any

from autoschedule.migration import PLAN
from autoschedule.plan.plan import Bind, Cut, Level, Memory, Placement, Plan, Split, StagePlan


def to_json(plan: Plan) -> dict[str, Any]:
    return {
        "version": PLAN.version,
        "factorings": [
            [*stage, [[[*c] for c in cuts] for cuts in way]] for stage, way in plan.factorings
        ],
        "placements": {key: [*map(str, placement)] for key, placement in plan.placements},
        "stages": [[*key, _stage_json(stage)] for key, stage in plan.stages],
        "innermost": dict(plan.innermost),
        "padded": dict(plan.padded),
    }


def from_json(stored: dict[str, Any]) -> Plan:
    # The first release wrote its Plans without a version.
    data = PLAN.upgrade({"version": 1} | stored, "a stored Plan")
    return Plan(
        tuple(
            ((func, stage), tuple(tuple(Cut(*cut) for cut in cuts) for cuts in way))
            for func, stage, way in data["factorings"]
        ),
        tuple((key, Placement(Level(a), Memory(b))) for key, (a, b) in data["placements"].items()),
        tuple(((key, stage), _stage(**fields)) for key, stage, fields in data["stages"]),
        tuple(data["innermost"].items()),
        tuple(data["padded"].items()),
    )


def _stage_json(stage: StagePlan) -> dict[str, Any]:
    fields = {k: sorted(v) if isinstance(v, frozenset) else v for k, v in stage._asdict().items()}
    fields["splits"] = [[loop, size, str(bind)] for loop, size, bind in stage.splits]
    return {k: v for k, v in fields.items() if getattr(stage, k) != StagePlan._field_defaults[k]}


def _stage(splits: Any = (), aligned: Any = (), cached: Any = (), **others: Any) -> StagePlan:
    pieces = tuple(Split(loop, size, Bind(bind)) for loop, size, bind in splits)
    kept = None if cached is None else frozenset(cached)
    return StagePlan(pieces, frozenset(aligned), cached=kept, **others)
