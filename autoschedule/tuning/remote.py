"""Runs a Study one batch at a time, for a GPU in another machine."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path

from autoschedule.database.plans import read_plan
from autoschedule.database.store import make_folder
from autoschedule.errors import ScheduleError
from autoschedule.plan.text import to_json
from autoschedule.runtime.workers import cores
from autoschedule.tuning import batch
from autoschedule.tuning.candidate import Candidate
from autoschedule.tuning.compiler import Compiler
from autoschedule.tuning.reading import Finals, Reading
from autoschedule.tuning.study import Finalist, Outcome, Study

_BATCH = 25  # A batch holds this many candidates.
# A batch carries these packages, which are pure Python, so that the board needs only NumPy.
_CARRIED = ("autoschedule", "filelock", "platformdirs")
_MAIN = """import os

from autoschedule.tuning.board import main

main(os.path.dirname(__file__))
"""


def advance(study: Study, folder: Path) -> Outcome | None:
    """Takes in the folder's results, and puts the next batch there.

    It returns None until the last batch is in.
    """
    if (folder / batch.MANIFEST).exists():
        manifest = batch.load_manifest(folder)
        if manifest.key != study.key.digest:
            raise ScheduleError(f"{folder} holds a batch of another search: give another folder")
        if not (folder / batch.RESULTS).exists():
            return None
        if outcome := _take_results(study, folder, manifest):
            _clear(folder)
            with contextlib.suppress(OSError):
                folder.rmdir()
            return outcome
    elif outcome := study.finished():
        return outcome
    elif folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise ScheduleError(f"{folder} holds other files: give --batch a new folder")
    with Compiler(study.job, cores(), loads=False) as compiler:
        while candidates := study.ask(_BATCH) or study.ask_last():
            if _write(study, compiler, folder, candidates, is_final=False):
                return None
        _write(study, compiler, folder, study.finalists(), is_final=True)
    return None


def _take_results(study: Study, folder: Path, manifest: batch.Manifest) -> Outcome | None:
    path = folder / batch.RESULTS
    results = batch.load(path)
    try:
        if results.pop("name") != manifest.name:
            raise ScheduleError(f"{path} is from another batch: run this one, and copy its results")
        readings = list(map(Reading.of, results["readings"]))
        size, data_bytes = results["size"], results["data_bytes"]
        timed = list(zip(manifest.plans, readings, strict=True))
    except (LookupError, TypeError, ValueError):
        raise batch.damaged(path) from None
    # An earlier release may have made the batch, with Plans that this one does not allow.
    found = [(_finalist(study, data), reading) for data, reading in timed]
    kept = [(finalist, reading) for finalist, reading in found if finalist]
    if manifest.is_final:
        if not found[0][0]:  # The first finalist is the start, which the others are judged against.
            raise ScheduleError(f"the batch in {folder} is out of date: delete it, and run again")
        finals = Finals([reading for _, reading in kept], size, data_bytes)
        return study.conclude([finalist for finalist, _ in kept], finals)
    for candidate, reading in kept:
        if isinstance(candidate, Candidate) and study.history.is_new(candidate):
            study.tell(candidate, reading)
    return None


def _finalist(study: Study, data: object) -> Finalist | None:
    if data is None:
        return study.champion
    return study.space.candidate(plan) if (plan := read_plan(data)) else None


def _write(
    study: Study, compiler: Compiler, folder: Path, finalists: Sequence[Finalist], *, is_final: bool
) -> bool:
    """Compiles the finalists into a batch, and returns whether any of them compiled."""
    futures = [compiler.submit(study.script(finalist)) for finalist in finalists]
    reference = compiler.reference().result()
    if reference.library is None:
        raise ScheduleError(f"Halide cannot compile the pipeline for the CPU: {reference.message}")
    libraries, plans = [], []
    for finalist, future in zip(finalists, futures, strict=True):
        build = future.result()
        if build.library:
            libraries.append(build.library)
            plans.append(to_json(finalist.decided) if isinstance(finalist, Candidate) else None)
        elif isinstance(finalist, Candidate):
            study.tell(finalist, Reading(build.status, f"while building: {build.message}"))
    if not libraries:
        return False
    case = study.job.case
    files = {name: f"{n}{Path(file).suffix}" for n, (name, file) in enumerate(case.files.items())}
    manifest = batch.Manifest(
        name=uuid.uuid4().hex,
        key=study.key.digest,
        api=study.key.back_end,
        is_final=is_final,
        needs_sensor=study.request.goal.needs_sensor,
        case=vars(dataclasses.replace(case, files=files)),
        runtime=compiler.runtime.name,
        reference=reference.library.name,
        integer_only=list(reference.integer_only),
        libraries=[library.name for library in libraries],
        plans=plans,
    )
    copies = {path.name: path for path in (compiler.runtime, reference.library, *libraries)}
    _replace(folder, manifest, copies | {files[name]: Path(case.files[name]) for name in files})
    return True


def _clear(folder: Path) -> None:
    """Deletes the batch, and leaves whatever the user has put beside it."""
    old = batch.load_manifest(folder)
    files = [old.runtime, old.reference, *old.libraries, *old.case["files"].values()]
    for name in (batch.MANIFEST, batch.RESULTS, "__main__.py", *files):
        (folder / Path(name).name).unlink(missing_ok=True)
    for name in (*_CARRIED, "__pycache__"):
        shutil.rmtree(folder / name, ignore_errors=True)


def _replace(folder: Path, manifest: batch.Manifest, files: dict[str, Path]) -> None:
    """Puts a new batch in the folder, with its manifest last, in place of the one that is there."""
    draft = folder.resolve().with_name(f".{manifest.name}.draft")
    make_folder(draft)
    try:
        ignored = shutil.ignore_patterns("__pycache__")
        for name in _CARRIED:
            source = importlib.import_module(name).__path__[0]
            shutil.copytree(source, draft / name, ignore=ignored)
        (draft / "__main__.py").write_text(_MAIN)
        for name, path in files.items():
            shutil.copy(path, draft / name)
        batch.save(draft / batch.MANIFEST, vars(manifest))
        if (folder / batch.MANIFEST).exists():
            _clear(folder)
        folder.mkdir(exist_ok=True)
        for path in sorted(draft.iterdir(), key=lambda path: path.name == batch.MANIFEST):
            path.replace(folder / path.name)
    except OSError as error:
        raise ScheduleError(
            f"cannot write {folder}: {error.strerror}; give --batch a folder that can be written"
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
