"""Pipelines to tune, and a made-up GPU on which to tune them without compiling."""

import math
from dataclasses import replace

import halide as hl

from autoschedule.frontend.copies import dump
from autoschedule.frontend.read import as_pipeline
from autoschedule.frontend.targets import resolve
from autoschedule.plan.options import Options
from autoschedule.runtime.build.jobs import Dumped
from autoschedule.runtime.run.timing import Launch
from autoschedule.tuning.job import Job, Request
from autoschedule.tuning.reading import Finals, Reading
from autoschedule.tuning.study import Study


def build(m=1024, n=1024, k=2, gain=3.0, name="image"):
    """Two outputs, and so two kernels."""
    image = hl.ImageParam(hl.Float(32), 2, name)
    x, y = hl.vars("x y")
    roots, across, down = hl.funcs("roots across down")
    roots[x, y] = hl.sqrt(image[x, y]) * gain
    across[x, y] = roots[x, y] + roots[x + 1, y]
    down[x, y] = image[x, y] - image[x, y + 1]
    return [across.set_estimates([(0, m), (0, n)]), down.set_estimates([(0, m * k), (0, n)])]


def study_of(folder, outputs=None, *, target="cuda", device="h100", **request):
    source = Dumped(dump(as_pipeline(outputs or build())))
    job = Job("pair", source, *resolve(target, device), Options())
    return Study(job, Request(folder, **request))


def kernel_us(part):
    """Unknown to the cost model, this GPU likes blocks of 64 threads."""
    return part.predicted_us * (1 + abs(math.log2(part.launch[1] / 64)) / 2)


def reading_of(candidate):
    launches = tuple(Launch(kernel_us(p) / 1e6, *p.launch, 0, 0, 0) for p in candidate.parts)
    us = sum(map(kernel_us, candidate.parts))
    watts = 100 + 4000 / min(part.launch[1] for part in candidate.parts) ** 0.5
    return Reading("ok", "", (us * 0.999, us, us * 1.001), launches, watts)


def search(study, read=reading_of):
    while candidates := study.ask(4) or study.ask_last():
        for candidate in candidates:
            study.tell(candidate, read(candidate))


def conclude(study, read=reading_of):
    finalists = study.finalists()
    readings = [replace(read(finalist), launches=()) for finalist in finalists]
    return study.conclude(finalists, Finals(readings, "a size", 1 << 20))


def tuned(folder, outputs=None, **settings):
    study = study_of(folder, outputs, **{"trials": 12} | settings)
    search(study)
    return conclude(study).placings[0].entry
