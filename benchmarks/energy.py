"""The time and energy of a dot product: fused, and as a multiply kernel followed by a sum.

python -m benchmarks.energy --device h100
"""

from __future__ import annotations

import argparse
import sys

import halide as hl

from autoschedule.errors import ScheduleError
from autoschedule.frontend.copies import dump
from autoschedule.runtime.build.builder import Builder
from autoschedule.runtime.build.jobs import Dumped, Job, Ours, Reference
from autoschedule.runtime.build.targets import api_of
from autoschedule.runtime.check.case import Case
from autoschedule.runtime.run.runner import Runner
from autoschedule.table import table
from autoschedule.tuning.energy import open_counter
from autoschedule.tuning.job import local_machine
from autoschedule.tuning.timer import Timer
from pipelines import dot


def multiply_then_sum(length: int) -> hl.Func:
    a, b = hl.ImageParam(hl.Float(32), 1, "a"), hl.ImageParam(hl.Float(32), 1, "b")
    x, r = hl.Var("x"), hl.RDom([(0, a.width())], "r")
    products, total = hl.funcs("products total")
    products[x] = a[x] * b[x]
    total[()] = hl.f32(0)
    total[()] += products[r.x]
    products.compute_root()
    for buffer in (a, b):
        buffer.set_estimates([(0, length)])
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure what fusing a dot product saves.")
    parser.add_argument("--device")
    parser.add_argument("--length", type=int, default=dot.LENGTH)
    settings = parser.parse_args()
    target, _ = local_machine(None, settings.device)
    try:
        counter = open_counter(api_of(target))
    except ScheduleError as error:
        counter = None
        print(error, file=sys.stderr)
    makers = {"fused": dot.build, "multiply, then sum": multiply_then_sum}
    sources = [Dumped(dump(hl.Pipeline(make(settings.length)))) for make in makers.values()]
    jobs = [Job(source, Ours(settings.device), target.to_string()) for source in sources]
    with Builder() as builder, Runner(builder.runtime(target.to_string())) as runner:
        reference, *builds = builder.build([Job(sources[0], Reference(), jobs[0].target), *jobs])
        readings = Timer(runner, api_of(target), Case(), reference, counter).finals(builds).readings
    rows = []
    for name, reading in zip(makers, readings, strict=True):
        if reading.status != "ok":
            sys.exit(f"{name}: {reading.status}: {reading.message}")
        watts = reading.watts
        energy = [f"{watts:.0f}", f"{watts * reading.us / 1e6:.4f}"] if watts else ["", ""]
        rows.append([name, f"{reading.us:,.1f}", *energy])
    print(table([f"{settings.length:,} floats", "microseconds", "watts", "joules"], rows))


if __name__ == "__main__":
    main()
