"""The half that needs Halide and no GPU."""

from __future__ import annotations

import sys
from collections.abc import Collection, Sequence
from concurrent.futures import Future

from autoschedule.frontend.targets import resolve
from autoschedule.runtime.builder import Builder
from autoschedule.runtime.comparison import Entry
from autoschedule.runtime.jobs import (
    AsWritten,
    Build,
    Generator,
    Job,
    Ours,
    Reference,
    Stock,
    Variant,
)
from autoschedule.runtime.peers import PEERS
from autoschedule.runtime.targets import portable
from benchmarks import columns
from benchmarks.manifest import Manifest, Row
from benchmarks.subjects import Subject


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
        jobs = [
            (column, Job(subject.source, variant, target))
            for column, variant in _variants(subject, device)
            if column in chosen
        ]
        if cached_stock:
            jobs = [(c, job) for c, job in jobs if c not in columns.STOCK or builder.cached(job)]
        pending.append([(column, job.variant, builder.submit(job)) for column, job in jobs])
    rows = [_row(builder, *pair, target) for pair in zip(subjects, pending, strict=True)]
    return Manifest(target, device, runtime, tuple(rows))


def _variants(subject: Subject, device: str | None) -> list[tuple[str, Variant]]:
    variants: list[tuple[str, Variant]] = [
        (columns.OURS, Ours(device)),
        (columns.ANY_DEVICE, Ours()),
        (columns.SINGLE_LEVEL, Ours(device, single_level=True)),
    ]
    if not subject.odd:
        variants += [(columns.HAND, AsWritten())] if isinstance(subject.source, Generator) else []
        variants += [(name, variant) for name in columns.STOCK for variant in PEERS[name]]
    return variants


def _row(
    builder: Builder,
    subject: Subject,
    pending: list[tuple[str, Variant, Future[Build]]],
    target: str,
) -> Row:
    entries = tuple(
        Entry(column, variant.setting if isinstance(variant, Stock) else "", future.result())
        for column, variant, future in pending
    )
    reference = None
    if subject.case:
        (reference,) = builder.build([Job(subject.source, Reference(), target)])
    if not subject.odd:
        built = sum(entry.build.status == "ok" for entry in entries)
        print(f"{subject.name}: built {built} of {len(entries)}", file=sys.stderr)
    for entry in entries:
        if entry.column in columns.ALL_OURS and entry.build.status != "ok":
            print(f"{subject.name}, {entry.column}: {entry.build.message}", file=sys.stderr)
    return Row(subject.name, subject.odd, entries, subject.sizes, subject.case, reference)
