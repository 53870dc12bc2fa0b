"""Orders a pipeline's Funcs as Pipeline.get_func counts them, and as they depend on each other."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping

from autoschedule.frontend.source import SourceFunc


class Order:
    """Asking get_func for every position would take quadratic time, so they are worked out.

    Halide walks depth first from the outputs. It takes a Func's producers by their names less
    any counter, and those of one name in the order in which it first met them.
    """

    def __init__(self, funcs: Mapping[str, SourceFunc], outputs: list[str]) -> None:
        self._funcs = funcs
        met, _ = _walk(outputs, lambda name: [*self._calls(name), *funcs[name].wrappers.values()])
        self._keys = {
            name: (name.split("$")[0].rstrip("0123456789").encode(), index)
            for index, name in enumerate(met)
        }
        _, reachable = _walk(outputs, lambda name: self._sorted(self._calls(name)))
        self.positions = {name: position for position, name in enumerate(reachable)}
        _, self.producers_first = _walk(outputs, lambda name: self._sorted(self.producers(name)))

    def producers(self, consumer: str) -> list[str]:
        func = self._funcs[consumer]
        return [self.wrapped(name, consumer) for name in (*func.callees, *func.extern_funcs)]

    def wrapped(self, producer: str, consumer: str) -> str:
        """Returns what a call to `producer` reads once the user's in() and clone_in() apply."""
        while wrappers := self._funcs[producer].wrappers:
            if consumer == producer or (consumer not in wrappers and "" not in wrappers):
                break
            if consumer not in wrappers and consumer in wrappers.values():
                break
            producer = wrappers.get(consumer) or wrappers[""]
        return producer

    def _calls(self, name: str) -> list[str]:
        # Halide counts the calls made by an extern stage's arguments as the stage's own.
        func = self._funcs[name]
        if not func.extern_funcs:
            return list(func.callees)
        inherited, _ = _walk(func.extern_funcs, lambda each: self._funcs[each].extern_funcs)
        calls = [callee for each in inherited for callee in self._funcs[each].callees]
        return [*calls, *func.callees, *func.extern_funcs]

    def _sorted(self, names: Iterable[str]) -> list[str]:
        return sorted(names, key=self._keys.__getitem__)


def _walk(
    roots: Iterable[str], children: Callable[[str], Iterable[str]]
) -> tuple[list[str], list[str]]:
    """Walks depth first without recursion. Returns the names as entered, and as left."""
    entered: dict[str, None] = {}
    left: list[str] = []
    path: list[tuple[str, Iterator[str]]] = [("", iter(roots))]
    while path:
        child = next((name for name in path[-1][1] if name not in entered), None)
        if child is None:
            left.append(path.pop()[0])
        else:
            entered[child] = None
            path.append((child, iter(children(child))))
    return list(entered), left[:-1]
