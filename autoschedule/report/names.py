"""What the report calls each Func, and which of them it shows."""

from __future__ import annotations

import re
from collections import Counter

from autoschedule.frontend.labels import without_counter
from autoschedule.model.choices import Choices
from autoschedule.model.plan import Place
from autoschedule.model.program import Program, StageId


class Names:
    """The user's own name, unless Halide made it up or two Funcs share it."""

    def __init__(self, program: Program) -> None:
        named = (n for n in program.nodes if n.parent is None and not n.func.alias)
        own = {n.index: without_counter(n.func.name) for n in named}
        uses = Counter(own.values())
        self._names = [node.func.label for node in program.nodes]
        for index, name in own.items():
            if uses[name] == 1 and not re.fullmatch(r"[fpb]\d+(_im)?|lambda_\d+", name):
                self._names[index] = name

    def __getitem__(self, func: int) -> str:
        return self._names[func]

    def of_stage(self, stage: StageId) -> str:
        return self[stage[0]] + (f".update({stage[1] - 1})" if stage[1] else "")


def is_alias(choices: Choices, func: int) -> bool:
    """It only stands for another Func or an input, and holds no copy of it."""
    node = choices.program.nodes[func]
    stands_in = node.is_wrapper or choices.program.view_of(node) is not None
    return stands_in and choices.places[func] is Place.THREAD
