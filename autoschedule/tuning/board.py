"""Times a batch, on a machine that has only Python, NumPy and the GPU's driver."""

from __future__ import annotations

import dataclasses
import sys
from pathlib import Path

from autoschedule.errors import ScheduleError
from autoschedule.runtime.build.jobs import Build
from autoschedule.runtime.check.case import Case
from autoschedule.runtime.run.runner import Runner
from autoschedule.tuning.batch import RESULTS, load_manifest, save
from autoschedule.tuning.energy import open_counter
from autoschedule.tuning.reading import Finals
from autoschedule.tuning.timer import Timer


def run_batch(folder: Path) -> None:
    manifest = load_manifest(folder)
    case = Case(**manifest.case)
    case = dataclasses.replace(case, files={k: str(folder / v) for k, v in case.files.items()})
    exact = tuple(manifest.integer_only)
    reference = Build("ok", folder / manifest.reference, integer_only=exact)
    builds = [Build("ok", folder / library) for library in manifest.libraries]
    counter = open_counter(manifest.api) if manifest.needs_sensor else None
    with Runner(folder / manifest.runtime) as runner:
        timer = Timer(runner, manifest.api, case, reference, counter)
        if manifest.is_final:
            found = timer.finals(builds)
        else:
            found = Finals([timer.trial(build) for build in builds], "", 0)
    results = found._asdict() | {"readings": [vars(reading) for reading in found.readings]}
    save(folder / RESULTS, {"name": manifest.name, **results})
    print(f"Timed {len(builds)} schedules: take {folder / RESULTS} back")


def main(folder: str) -> None:
    try:
        run_batch(Path(folder).resolve())
    except ScheduleError as error:
        sys.exit(f"autoschedule: {error}")
