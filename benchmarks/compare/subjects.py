"""What there is to benchmark: the suite's pipelines, the patterns, and compiled generators."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoschedule.errors import ScheduleError
from autoschedule.plugin.build import plugin_path
from autoschedule.runtime.build.jobs import HAND, Dumped, Generator, Source
from autoschedule.runtime.build.peers import PEERS, Setting
from autoschedule.runtime.check.case import Case
from autoschedule.runtime.workers import TaskError, Worker
from benchmarks.suite import dump_pipeline
from pipelines import SUITE


@dataclass(frozen=True)
class Subject:
    name: str
    odd: bool
    source: Source
    sizes: dict[str, int] = dataclasses.field(default_factory=dict)
    case: Case | None = None
    settings: dict[str, list[Setting]] = dataclasses.field(default_factory=dict)  # by peer


def from_suite(name: str, *, small: bool) -> list[Subject]:
    """At the estimate and at an odd size, which takes the same library unless sizes are fixed."""
    module = SUITE[name]
    sizes = module.SMALL if small else {}
    source = _dump(name, sizes)
    odd_source = _dump(name, module.ODD) if module.FIXED else source
    return [Subject(name, False, source, sizes), Subject(name, True, odd_source, module.ODD)]


def from_pattern(name: str) -> list[Subject]:
    source = _dump(name, {})
    return [Subject(name, odd, source, case=Case(odd=odd)) for odd in (False, True)]


def _dump(name: str, sizes: dict[str, int]) -> Dumped:
    worker = Worker({})
    try:
        return Dumped(worker.call(dump_pipeline, name, sizes))
    except TaskError as error:
        where = f"pipelines/{name}.py" if name in SUITE else f"the pattern {name}"
        raise ScheduleError(f"{where}: {error.message}") from None
    finally:
        worker.stop()


def from_generators(listing: Path) -> list[Subject]:
    """Paths in the listing start from its folder. Rows are named <listing's folder>/<key>."""
    folder, subjects = listing.resolve().parent, []
    try:
        for key, item in json.loads(listing.read_bytes()).items():
            program = (folder / item["program"]).resolve(strict=True)
            params = _texts(item.get("params", {}))
            settings = {peer: _settings(peer, each) for peer, each in item.get("peers", {}).items()}
            source = Generator(program, item.get("generator", key), params, plugin_path())
            case = Case(**item.get("case", {}))
            files = {name: str(folder / file) for name, file in case.files.items()}
            for odd in (False, True):
                case = dataclasses.replace(case, files=files, odd=odd)
                subjects.append(Subject(f"{folder.name}/{key}", odd, source, {}, case, settings))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise ScheduleError(
            f"cannot use {listing} ({type(error).__name__}: {error}); "
            "docs/benchmarks.md gives its form"
        ) from None
    return subjects


def _settings(peer: str, listed: list[dict[str, Any]]) -> list[Setting]:
    if peer not in (HAND, *PEERS):
        raise ValueError(f"{peer!r} is not one of {', '.join([HAND, *PEERS])}")
    if not isinstance(listed, list):
        raise TypeError(f"{peer} takes a list of settings")
    return [_setting(**each) for each in listed]


def _setting(
    environment: Mapping[str, Any] = {},
    params: Mapping[str, Any] = {},
    features: Sequence[str] = (),
) -> Setting:
    return Setting(_texts(environment), _texts(params), features)


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    """As Halide's command line spells them, where a bool is true or false."""
    return {k: v if isinstance(v, str) else json.dumps(v) for k, v in values.items()}
