"""Lets the tuners of one user take turns on a GPU, so that they never time each other's work."""

from __future__ import annotations

import contextlib
import platform
from collections.abc import Iterator

from filelock import FileLock

from autoschedule.cache import cache_root, make_folder
from autoschedule.runtime.probe import InstalledBackend

_POLL_SECONDS = 0.002  # A tuner that is waiting must catch the short gaps between another's trials.


@contextlib.contextmanager
def turn(backend: InstalledBackend) -> Iterator[None]:
    make_folder(cache_root())
    path = cache_root() / f"{platform.node()}-{backend.api}-{backend.address}.lock"
    with FileLock(path).acquire(poll_interval=_POLL_SECONDS):
        yield
