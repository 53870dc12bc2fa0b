"""Proposes one pass for a maximum and the sum of exponentials that it steadies, as in a softmax."""

from __future__ import annotations

import networkx as nx

from autoschedule.backends.backend import WARP
from autoschedule.ir.expr import postorder
from autoschedule.ir.script import Rewrite
from autoschedule.rewrite.subject import Alternatives, Subject, Update, is_ours, reference

_LENGTH = 16  # A thread holds so many values, between finding their maximum and their sum.
_LONG_ROW = 1 << 14  # A streamlined kernel has room for twice as many, which such a row repays.
_MOST_NAMES = 6


def propose(subject: Subject) -> Alternatives:
    if subject.options.strict_float:
        return []
    long = [update for update in subject.updates() if update.steps >= WARP * _LENGTH]
    sums, peaks = ([u for u in long if u.stage.values[0].op == op] for op in ("add", "max"))
    pairs = (_paired(subject, total, peak) for total in sums for peak in peaks)
    return [[step for step in pairs if step]]


def _paired(subject: Subject, total: Update, peak: Update) -> Rewrite | None:
    graph, ends = subject.graph, (total.node.id, peak.node.id)
    before, after = nx.ancestors(graph.dag, ends[0]), nx.descendants(graph.dag, ends[1])
    names = sorted(before & after)
    if total.steps != peak.steps or ends[1] not in before or len(names) > _MOST_NAMES:
        return None
    values = (v for func in (*names, ends[0]) for s in graph.funcs[func].stages for v in s.values)
    has_power = any(node.operation == "exp_f32" for node in postorder(values))
    if not has_power or not all(is_ours(graph, name) for name in names):
        return None
    funcs = tuple(reference(graph.funcs[func]) for func in (*ends, *names))
    is_long = subject.device.raises_registers and total.steps >= _LONG_ROW
    return Rewrite("exponentials", funcs, 0, (WARP, 2 * _LENGTH if is_long else _LENGTH))
