"""The lowering pass that streamlines CUDA kernels, in C++ that a schedule.h can carry."""

from __future__ import annotations

from pathlib import Path

from autoschedule.ir.expr import Symbol
from autoschedule.ir.graph import Graph

FOLDER = Path(__file__).parent


def expected_sizes(graph: Graph) -> dict[str, str]:
    """Gives each integer Param's estimate, and each buffer's mins and extents in turn.

    The pipeline that is compiled may lack them. Halide's suffixes are left off the names.
    """
    symbols = {
        param.name: [Symbol("param", n)]
        for n, param in enumerate(graph.params)
        if not param.type.is_float
    }
    for n, func in enumerate(graph.funcs):
        if func.is_output or func.kind == "input":
            dims = range(len(func.dims))
            symbols[func.name] = [Symbol(kind, n, d) for d in dims for kind in ("min", "extent")]
    return {
        name.partition("$")[0]: " ".join(str(int(graph.estimates[each])) for each in own)
        for name, own in sorted(symbols.items())
        if own and all(each in graph.estimates for each in own)
    }


def pass_in_cpp() -> list[str]:
    """Returns the lines of struct Streamlining, with the files that it includes written in."""
    lines = []
    for line in (FOLDER / "streamlining.h").read_text().splitlines():
        indent, found, name = line.partition("#include ")
        text = (FOLDER / name.strip('"')).read_text().splitlines() if found else [line]
        lines += [(indent * bool(found) + each).rstrip() for each in text]
    return lines
