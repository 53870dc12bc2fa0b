"""A pipeline with hostile names, and a Script for it that uses every verb and every Condition."""

from types import SimpleNamespace

import halide as hl
import numpy as np

from autoschedule.ir.expr import Symbol
from autoschedule.ir.script import Condition, Directive, FuncRef, NewLoop, Option, OwnLoop, Section

IMAGE = 'in"put\\ é'


def build(coefficient=2, reach=1):
    image, gain = hl.ImageParam(hl.Int(32), 2, IMAGE), hl.Param(hl.UInt(8))
    x, y, i = hl.Var("xi"), hl.Var("class"), hl.Var()
    r = hl.RDom([(0, 16), (0, 2)])
    table, edges, total = hl.Func("linux"), hl.Func("a*/b$c"), hl.Func("new")
    flags, count, out = hl.Func("EOF"), hl.Func(), hl.Func("pipeline")
    table[i] = i * coefficient
    edges[x, y] = image[x, y] + image[x + reach, y]
    total[x] = 0
    total[x] += image[r.x + x, r.y]
    flags[i] = i % 2
    where = hl.RDom([(0, 64)])
    where.where(flags[where] == 1)
    count[i] = 0
    count[where % 4] += 1
    count[i] = count[i] + 1
    out[x, y] = edges[x, y] + edges[x, y + 1] + total[x] * gain + table[y % 4] + count[x % 4]
    out.set_estimates([(0, 64), (0, 64)])
    return SimpleNamespace(out=out, image=image, gain=gain, edges=edges, table=table)


def run(built, width, height, target):
    """What the pipeline computes at this size, and what it should."""
    data = np.random.default_rng(0).integers(0, 100, (height + 2, width + 16), np.int32)
    built.image.set(hl.Buffer(data))
    built.gain.set(3)
    found = np.full((height, width), -1, np.int32)
    buffer = hl.Buffer(found)
    built.out.realize(buffer, target)
    buffer.copy_to_host()
    edges = data[:, :width] + data[:, 1 : width + 1]
    total = sum(data[:2, at : at + width].sum(0) for at in range(16))
    table, count = np.arange(height)[:, None] % 4 * 2, np.arange(width) % 2 * 16 + 1
    return found, edges[:height] + edges[1 : height + 1] + total * 3 + table + count


def solve(pipeline, graph, device, options):
    """In place of the scheduler's."""
    return SimpleNamespace(
        script=script(graph),
        explanation="Every directive.",
        definitions=(),
        back_ends=("cuda", "opencl"),
    )


def script(graph):
    def find(*prefixes):
        func = next(f for f in graph.funcs if f.stages and f.name.startswith(prefixes))
        return FuncRef(func.name.split("$")[0].rstrip("0123456789"), func.position)

    source, table, edges, total = find('in"put'), find("linux"), find("a*/b"), find("new")
    count, out = find("f"), find("pipeline")
    edges = FuncRef("a*/b", edges.position)
    partial, whole, staged, cached = map(FuncRef, ("lambda", "for", "2 staged", "I"))
    x, y = OwnLoop("xi", out, 0, 0), OwnLoop("class", out, 0, 1)
    i, column = OwnLoop("v", table, 0, 0), OwnLoop("_0", source, 0, 0)
    rx, ry = OwnLoop("r$x", total, 1, 0), OwnLoop("r$y", total, 1, 1)
    where = OwnLoop("r$x", count, 1, 0)
    xo, xi, yo, yi, u, v, both = map(NewLoop, ("xo", "xi", "yo", "yi", "u", "v", "both"))
    ro, ri = NewLoop("ro", reduction=True), NewLoop("ri", reduction=True)
    guard, round_up = Option("TailStrategy", "GuardWithIf"), Option("TailStrategy", "RoundUp")
    output = len(graph.funcs) - 1
    both_addresses = Symbol("address", output), Symbol("address", 0)
    aligned = (
        Condition(Symbol("min", output, 0), "==", 0),
        Condition(Symbol("extent", output, 0), "multiple of", 8),
        Condition(Symbol("stride", 0, 1), ">=", 8),
        Condition(Symbol("param", 0), "<=", 100),
        Condition(Symbol("address", 0), "multiple of", 1),
        Condition(Symbol("extent", output, 1), "multiple of", 4, both_addresses),
    )

    def on(func, stage, *calls, when=()):
        return [Directive(func, stage, verb, tuple(args), when) for verb, *args in calls]

    def kernel(loop):
        return ("split", loop, xo, xi, 8, guard), ("gpu_blocks", xo), ("gpu_threads", xi)

    def tiles(tail):
        splits = ("split", x, xo, xi, 8, tail), ("split", y, yo, yi, 4, guard)
        return *splits, ("reorder", xi, yi, xo, yo), ("gpu_blocks", xo, yo), ("gpu_threads", xi, yi)

    new_funcs = [
        *on(total, 1, ("split", rx, ro, ri, 4)),
        Directive(total, 1, "rfactor", (ro, u, ry, v), result=partial),
        Directive(total, 1, "rfactor", (), result=whole),
        Directive(source, 0, "in", (partial, edges), result=staged),
        Directive(table, 0, "in", (), result=cached),
    ]
    tables = [
        *on(table, 0, ("compute_root",), ("align_bounds", i, 4, 0), ("gpu_single_thread",)),
        *on(cached, 0, ("compute_root",), ("vectorize", i, 2, round_up), ("reorder", i)),
        *on(staged, 0, ("compute_root",), ("never_partition_all",), *kernel(column)),
        *on(count, 0, ("compute_root",), ("never_empty", i), *kernel(i)),
        *on(count, 1, ("atomic",), ("split", where, ro, ri, 8)),
        *on(count, 1, ("gpu_blocks", ro), ("gpu_threads", ri)),
        *on(count, 2, ("unscheduled",)),
    ]
    sums = [
        *on(total, 0, ("compute_root",), *kernel(x)),
        *on(total, 1, ("allow_race_conditions",), *kernel(x)),
        *on(whole, 0, ("compute_at", total, xi), ("unscheduled",)),
        *on(partial, 0, ("compute_root",), ("reorder_storage", u, v, x), ("align_storage", u, 8)),
        *on(partial, 0, ("rename", u, u), ("fuse", u, v, both), *kernel(x)),
        *on(partial, 1, ("unroll", ri), *kernel(x)),
    ]
    last = [
        *on(out, 0, *tiles(round_up), when=aligned),
        *on(out, 0, *tiles(guard), ("partition", xo, Option("Partition", "Never"))),
        *on(edges, 0, ("compute_at", out, xo), ("store_in", Option("MemoryType", "GPUShared"))),
        *on(edges, 0, ("bound_storage", y, 5), ("gpu_threads", x, y)),
    ]
    comments = ("New Funcs", 'a */ b "c" \\\n#error ??/', "Sums \u202e\r#error", "The output \\")
    return tuple(map(Section, comments, map(tuple, (new_funcs, tables, sums, last))))
