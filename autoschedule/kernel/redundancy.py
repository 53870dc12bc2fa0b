"""Finds where neighbouring unrolled points fail to share their loads.

Halide multiplies a stencil's constant offsets by the stride before it unrolls, and lifts the
products to the host. Unless the stride is a constant, the GPU's compiler then cannot see that
f(y + 1) in one row is f(y) in the next, so it loads and computes that value for each.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from autoschedule.analysis.dag import Node, StageDag
from autoschedule.analysis.summary import loops_of
from autoschedule.kernel.groups import Group

# Each Func that a kernel reads or inlines has a bit for every dimension where its loads repeat.
Repeating = tuple[tuple[int, int], ...]


def has_constant_stride(node: Node, inner: Iterable[int], d: int) -> bool:
    """`inner` are the dimensions that lie inside `d` in memory."""
    if node.is_buffer:
        stride = node.func.dims[d].stride
        return stride is not None and stride.op == "const"
    return all(node.constant_extents[n] for n in inner)


def repeating_dims(
    dag: StageDag, group: Group, order_of: Callable[[int], tuple[int, ...]]
) -> Repeating:
    found = dict.fromkeys(group.shared, 0)
    members = set(group.funcs)

    def of_stored(func: int) -> int:
        node, order = dag.nodes[func], order_of(func)
        unknown = (d for n, d in enumerate(order) if not has_constant_stride(node, order[:n], d))
        return sum(1 << d for d in unknown)

    for func, stages in ((f, dag.nodes[f].reads) for f in reversed(group.funcs)):
        dims = 0
        for producer, access in (read for reads in stages for read in reads):
            if producer not in members and producer not in found:
                found[producer] = of_stored(producer)
            for d, index in enumerate(access.indices):
                if index.core and found[producer] >> d & 1:
                    dims |= sum(1 << loop for loop in loops_of(index.core))
        found.setdefault(func, dims if len(stages) == 1 else 0)
    for producer, _ in dag.nodes[group.root[0]].reads[group.root[1]]:
        if producer not in found:
            found[producer] = of_stored(producer)
    return tuple(entry for entry in found.items() if entry[1])
