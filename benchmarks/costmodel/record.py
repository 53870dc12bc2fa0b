"""Times many Plans on this machine's GPU, for fitting the cost model.

python -m benchmarks.costmodel.record --device h100 --plans 100 --output record.jsonl
"""

from __future__ import annotations

import argparse
import functools
import json
import sys
import tempfile
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import astuple, replace
from pathlib import Path
from typing import TextIO

from autoschedule.frontend.copies import dump
from autoschedule.frontend.targets import resolve
from autoschedule.ir.script import rewrites_of
from autoschedule.plan.text import to_json
from autoschedule.runtime.build.builder import Builder
from autoschedule.runtime.build.jobs import Build, Dumped, Job, Reference, Scripted
from autoschedule.runtime.check.case import Case
from autoschedule.runtime.check.preparation import case_recipe
from autoschedule.runtime.run.dataset import Dataset, Recipe
from autoschedule.runtime.run.kernel_times import in_order
from autoschedule.runtime.run.runner import Runner
from autoschedule.runtime.run.timing import QUICK, Measurement
from autoschedule.runtime.workers import Pool, Worker, cores
from benchmarks.costmodel.plans import (
    FITTED,
    UNFITTED,
    Sample,
    pipeline_named,
    sample_contenders,
    sample_plans,
)
from benchmarks.costmodel.replay import VERSION
from benchmarks.suite import make_dataset
from pipelines import SUITE

_EFFORT = replace(QUICK, batches=3, batch_seconds=0.002, each_kernel=True)
_HELD_UP = 1.1  # times its kernels' own times
_RETRIES = 2
_BATCH = 7  # pipelines that are timed while the next ones compile
_AHEAD = 4  # batches
_BUILD_SECONDS = 20  # a random Plan can take Halide minutes, and the GPU would wait for it


def record(
    subjects: Mapping[str, tuple[bytes, Recipe]],
    builder: Builder,
    runner: Runner,
    settings: argparse.Namespace,
    output: TextIO,
) -> None:
    """Writes a line of JSON for each Plan, with microseconds in all and for each kernel."""
    resolved, device = resolve("cuda", settings.device)
    target = str(resolved)
    sampler = sample_contenders if settings.contenders else sample_plans

    def submit(name: str, worker: Worker) -> list[tuple[Sample, Future[Build]]]:
        data = subjects[name][0]
        samples = worker.call(sampler, data, settings.device, settings.plans, settings.seed)
        return [(s, builder.submit(Job(Dumped(data), Scripted(s.script), target))) for s in samples]

    with Pool(cores(), {}) as pool:
        pending: dict[str, Future[list[tuple[Sample, Future[Build]]]]] = {}
        order = list(subjects)
        for first in range(0, len(order), _BATCH):
            # Only a little is compiled ahead, so a run that is cut short has timed what it built.
            for name in order[len(pending) : first + _AHEAD * _BATCH]:
                pending[name] = pool.submit(functools.partial(submit, name))
            names = order[first : first + _BATCH]
            built = {n: [(s, build.result()) for s, build in pending[n].result()] for n in names}
            libraries = [b.library for pairs in built.values() for _, b in pairs if b.library]
            datasets = runner.prepare_all([subjects[name][1] for name in names], libraries)
            for name, dataset in zip(names, datasets, strict=True):
                if not isinstance(dataset, Dataset):
                    print(f"{name}: {dataset}", file=sys.stderr)
                    continue
                for sample, build in built[name]:
                    line = {
                        "version": VERSION,
                        "pipeline": name,
                        "dram_gb_per_s": device.dram_gb_per_s,
                        **_measured(runner, dataset, sample, build),
                    }
                    print(json.dumps(line, separators=(",", ":")), file=output, flush=True)
                runner.discard(dataset)


def subjects_of(names: list[str], builder: Builder, target: str) -> dict[str, tuple[bytes, Recipe]]:
    """Each pipeline, and how to make its data."""
    dumps = {name: dump(pipeline_named(name)) for name in names}
    references = {
        name: builder.submit(Job(Dumped(dumps[name]), Reference(), target))
        for name in names
        if name not in SUITE
    }
    return {
        name: (dumps[name], functools.partial(make_dataset, name, {}))
        if name in SUITE
        else (dumps[name], case_recipe(Case(), references[name].result(), builder.runtime(target)))
        for name in names
    }


def _measured(runner: Runner, dataset: Dataset, sample: Sample, build: Build) -> dict[str, object]:
    line: dict[str, object] = {"plan": to_json(sample.plan)}
    if steps := rewrites_of(sample.script):
        line["rewrites"] = [astuple(step) for step in steps]
    if build.library is None:
        return {**line, "fault": f"{build.status}: {build.message}"}
    result = runner.measure(dataset, build.library, _EFFORT)
    for _ in range(_RETRIES):
        if _is_held_up(result):
            again = runner.measure(dataset, build.library, _EFFORT)
            if again.status != "ok" or (again.seconds or 0) < (result.seconds or 0):
                result = again
    if result.status != "ok":
        line["fault"] = f"{result.status}: {result.message}"
    if result.seconds is not None:
        line["us"] = round(result.seconds * 1e6, 1)
        line["kernels"] = [
            launch and [round(launch.seconds * 1e6, 1), *launch[1:]]
            for launch in in_order(sample.shapes, result.launches)
        ]
    return line


def _is_held_up(result: Measurement) -> bool:
    """By the host, perhaps only because it is busy compiling other Plans."""
    kernels = sum(launch.seconds for launch in result.launches)
    return result.status == "ok" and (result.seconds or 0) > _HELD_UP * kernels > 0


def main() -> None:
    parser = argparse.ArgumentParser(description="Time many Plans, for fitting the cost model.")
    parser.add_argument("names", nargs="*", help="only these pipelines")
    parser.add_argument("--device", default="local")
    parser.add_argument("--plans", type=int, default=100, help="of each pipeline, at most")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--unseen", action="store_true", help="the pipelines that no fit uses")
    parser.add_argument("--contenders", action="store_true", help="only Plans that a search chose")
    parser.add_argument("--output", type=Path, required=True)
    settings = parser.parse_args()
    names = settings.names or (UNFITTED if settings.unseen else FITTED)
    target = str(resolve("cuda", settings.device)[0])
    with (
        tempfile.TemporaryDirectory() as cache,
        Builder(Path(cache), cpu_seconds=_BUILD_SECONDS) as builder,
    ):
        runtime = builder.runtime(target)
        subjects = subjects_of(names, builder, target)
        with Runner(runtime, trial_seconds=3) as runner, settings.output.open("a") as output:
            record(subjects, builder, runner, settings, output)


if __name__ == "__main__":
    main()
