"""Lets the tuners of one user take turns on a GPU, so that they never time each other's work."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Iterator

from autoschedule.runtime.build.cache import default_folder
from autoschedule.runtime.drivers import Backend


@contextlib.contextmanager
def turn(backend: Backend) -> Iterator[None]:
    folder = default_folder().parent
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{os.uname().nodename}-{backend.api}-{backend.address}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
