"""The half that needs Halide and no GPU."""

from __future__ import annotations

import sys
from collections.abc import Collection, Sequence
from concurrent.futures import Future

from autoschedule.frontend.targets import resolve
from autoschedule.runtime.build.builder import Builder
from autoschedule.runtime.build.jobs import Build, Generator, Job, Ours, Reference
from autoschedule.runtime.build.peers import Contender, contenders
from autoschedule.runtime.build.targets import portable
from benchmarks.compare import columns
from benchmarks.compare.manifest import Manifest, Row
from benchmarks.compare.subjects import Subject


def build(
    builder: Builder,
    subjects: Sequence[Subject],
    chosen: Collection[str],
    target_name: str,
    device: str | None,
    *,
    cached_stock: bool = False,
) -> Manifest:
    target = portable(resolve(target_name, device)[0]).to_string()
    runtime = builder.runtime(target)
    pending = []
    for subject in subjects:
        sides = [side for side in _sides(subject, target, device) if side.column in chosen]
        if cached_stock:
            sides = [s for s in sides if s.column not in columns.STOCK or builder.cached(s.job)]
        plain = builder.submit(Job(subject.source, Reference(), target)) if subject.case else None
        pending.append((subject, plain, [(side, builder.submit(side.job)) for side in sides]))
    return Manifest(target, device, runtime, tuple(_row(*each) for each in pending))


def _sides(subject: Subject, target: str, device: str | None) -> list[Contender]:
    ours = {
        columns.OURS: Ours(device),
        columns.ANY_DEVICE: Ours(),
        columns.SINGLE_LEVEL: Ours(device, single_level=True),
    }
    sides = [Contender(column, Job(subject.source, each, target)) for column, each in ours.items()]
    if not subject.odd:
        hand = [columns.HAND] if isinstance(subject.source, Generator) else []
        for peer in (*hand, *columns.STOCK):
            sides += contenders(peer, subject.source, target, subject.settings.get(peer, ()))
    return sides


def _row(
    subject: Subject, plain: Future[Build] | None, pending: list[tuple[Contender, Future[Build]]]
) -> Row:
    entries = tuple(side.entry(future.result()) for side, future in pending)
    reference = plain.result() if plain else None
    if not subject.odd:
        built = sum(entry.build.status == "ok" for entry in entries)
        print(f"{subject.name}: built {built} of {len(entries)}", file=sys.stderr)
    for entry in entries:
        if entry.column in columns.ALL_OURS and entry.build.status != "ok":
            print(f"{subject.name}, {entry.column}: {entry.build.message}", file=sys.stderr)
    return Row(subject.name, subject.odd, entries, subject.sizes, subject.case, reference)
