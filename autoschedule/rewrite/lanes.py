"""Proposes a cyclic split for a reduction that rfactor cannot split that way.

Bitwise reductions, argmax and maxima that keep a NaN are such reductions. A lane is one partial
result, which takes every nth step.
"""

from __future__ import annotations

import math
from dataclasses import replace

from autoschedule import rules
from autoschedule.analysis.dag import StageDag
from autoschedule.analysis.emptiness import narrowing
from autoschedule.analysis.inference import Analysis
from autoschedule.rewrite.subject import Alternatives, Subject, Update

_FEWEST_STEPS = 64
_FAN_INS = (16, 32)  # One thread merges this many lanes.
_MANY, _FEWER = 4096, 4


def propose(subject: Subject) -> Alternatives:
    updates = [update for update in subject.updates() if _is_stuck(update)]
    if not updates:
        return []
    # These reductions get the splits that the search would give to sums of the same shapes.
    funcs = list(subject.graph.funcs)
    for node, index in updates:
        stages = list(funcs[node.id].stages)
        stages[index] = replace(stages[index], algebra="commutative")
        funcs[node.id] = replace(funcs[node.id], stages=tuple(stages))
    as_sums = Analysis(replace(subject.graph, funcs=tuple(funcs)))
    lenient = replace(subject.options, strict_float=False)
    ways = rules.factorings(StageDag(as_sums, lenient, {}), subject.device)
    choices = []
    for update in updates:
        own = ways.get((update.node.id, update.index), [])
        divided = [way for way in own if any(cut.kind == "cyclic" for cuts in way for cut in cuts)]
        firsts = [[max(cut.size, 1) for cut in way[0]] for way in divided]
        firsts += [_thinned(first, _FEWER) for first in firsts[-1:] if math.prod(first) > _MANY]
        sizes = [_rounds(first, fan_in) for first in firsts for fan_in in _FAN_INS]
        steps = (update.rewrite("lanes", subject.options.strict_float, *s) for s in sizes)
        choices.append([*dict.fromkeys(steps)])
    count = max(map(len, choices))
    return [[own[min(n, len(own) - 1)] for own in choices if own] for n in range(count)]


def _is_stuck(update: Update) -> bool:
    stage, stored = update.stage, update.node.summaries[update.index].store_loops
    rvars = sum(1 << n for n, loop in enumerate(stage.loops) if loop.dim is None)
    if stage.algebra == "commutative" or update.steps < _FEWEST_STEPS or any(narrowing(stage)):
        return False
    return update.may_regroup and not any(loops & rvars for loops in stored)


def _rounds(lanes: list[int], fan_in: int) -> list[int]:
    """Lists each RVar's lanes in each round of merging, until one thread can merge the rest."""
    if math.prod(lanes) <= fan_in:
        return lanes
    return lanes + _rounds(_thinned(lanes, fan_in), fan_in)


def _thinned(lanes: list[int], factor: int) -> list[int]:
    """Divides the number of lanes by `factor`, outer RVars first, to keep the loads coalesced."""
    kept: list[int] = []
    for count in reversed(lanes):
        kept.insert(0, -(-count // factor))
        factor = -(-factor // count)
    return kept
