"""What the report calls each Func, and which of them it shows."""

from __future__ import annotations

import re
from collections import Counter

from autoschedule.analysis.dag import StageDag, StageId
from autoschedule.frontend.labels import without_counter
from autoschedule.kernel.draft import Draft
from autoschedule.plan.plan import FUSED


class Names:
    """The user's own name, unless Halide made it up or two Funcs share it."""

    def __init__(self, dag: StageDag) -> None:
        named = (n for n in dag.nodes if n.parent is None and not n.func.alias)
        own = {n.index: without_counter(n.func.name) for n in named}
        uses = Counter(own.values())
        self._names = [node.func.label for node in dag.nodes]
        for index, name in own.items():
            if uses[name] == 1 and not re.fullmatch(r"[fpb]\d+(_im)?|lambda_\d+", name):
                self._names[index] = name

    def __getitem__(self, func: int) -> str:
        return self._names[func]

    def of_stage(self, stage: StageId) -> str:
        return self[stage[0]] + (f".update({stage[1] - 1})" if stage[1] else "")


def is_alias(draft: Draft, func: int) -> bool:
    """It only stands for another Func or an input, and holds no copy of it."""
    node = draft.dag.nodes[func]
    stands_in = node.is_wrapper or draft.dag.view_of(node) is not None
    return stands_in and draft.placements[func] == FUSED
