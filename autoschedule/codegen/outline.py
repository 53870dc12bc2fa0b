"""Outlines the Funcs of a pipeline: their types, their loops and which Funcs each one reads.

checks.h and embedded/definitions.py work out the same text from the live Funcs.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from autoschedule.frontend.decoder import Decoder
from autoschedule.frontend.order import Order
from autoschedule.frontend.serialized import Serialized
from autoschedule.frontend.source import SourceFunc, decode_funcs
from autoschedule.ir.expr import postorder

UNSCHEDULED, PLACED, LOOPS_SCHEDULED = range(3)


@dataclass(frozen=True)
class FuncOutline:
    """Holds what a kept schedule knows of one Func, apart from the digest of its definitions.

    `letters` is its name without digits and punctuation, which change from run to run. Each of
    `types` is Halide's type code and a number of bits. `loops` has its Vars and then each update's
    RVars, numbered in the order in which the pipeline first uses them. `reads` has the positions
    of the Funcs that its values and coordinates call, and `hidden_reads` those of the Funcs that
    only a predicate or an RDom calls. `by_hand` is UNSCHEDULED, PLACED or LOOPS_SCHEDULED.
    """

    letters: str
    types: tuple[tuple[int, int], ...]
    loops: tuple[tuple[int, ...], ...]
    reads: tuple[int, ...]
    hidden_reads: tuple[int, ...]
    by_hand: int

    @property
    def text(self) -> str:
        types = "".join(f" {code}.{bits}" for code, bits in self.types)
        loops = "".join(";" + "".join(f" {loop}" for loop in stage) for stage in self.loops)
        reads = "".join(f"<{read}" for read in sorted(self.reads + self.hidden_reads))
        return self.letters + types + loops + reads


def outline(pipeline: Serialized) -> dict[str, FuncOutline]:
    """Outlines each Func that Pipeline.get_func reaches, by name and in that order."""
    funcs = decode_funcs(pipeline.root, Decoder(pipeline.buffer))
    outputs = pipeline.root.outputs
    positions = Order(funcs, outputs).positions
    numbers: dict[str, int] = {}
    outlines = []
    for name in positions:
        func = funcs[name]
        stages = [func.vars, *([rvar[0] for rvar in stage.rvars] for stage in func.stages[1:])]
        nodes = postorder(root for stage in func.stages for root in (*stage.args, *stage.values))
        reads = {node.value[0] for node in nodes if node.op == "func"} - {name}
        nodes = postorder(root for stage in func.stages for root in stage.roots)
        hidden_reads = {node.value[0] for node in nodes if node.op == "func"} - reads - {name}
        outlines.append(
            FuncOutline(
                re.sub("[^A-Za-z]", "", name),
                tuple((type.code, type.bits) for type in func.table.types),
                tuple(tuple(numbers.setdefault(v, len(numbers)) for v in each) for each in stages),
                tuple(sorted(positions[callee] for callee in reads)),
                tuple(sorted(positions[callee] for callee in hidden_reads)),
                _by_hand(func, is_output=name in outputs),
            )
        )
    return dict(zip(positions, outlines, strict=True))


def _by_hand(func: SourceFunc, *, is_output: bool) -> int:
    if any(stage.table.schedule.touched for stage in func.stages):
        return LOOPS_SCHEDULED
    return PLACED if func.table.schedule.compute.var and not is_output else UNSCHEDULED
