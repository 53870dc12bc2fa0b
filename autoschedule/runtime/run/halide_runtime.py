"""Loads Halide's runtime as one shared library, which all the pipelines in a process use."""

from __future__ import annotations

import ctypes as c
import functools
from pathlib import Path
from typing import Any

from autoschedule.devices.drivers import API_NAMES, load_driver
from autoschedule.devices.installed import cuda_ordinal
from autoschedule.errors import ScheduleError
from autoschedule.runtime.workers import one_line

_ErrorHandler = c.CFUNCTYPE(None, c.c_void_p, c.c_char_p)


class RunError(ScheduleError):
    """A pipeline or the runtime returned an error."""


class Runtime:
    def __init__(self, path: Path) -> None:
        self.code = c.CDLL(str(path), c.RTLD_GLOBAL)
        self._errors: list[bytes] = []
        # Halide's default error handler would abort the process.
        self._handler = _ErrorHandler(lambda _, message: self._errors.append(message))
        self.code.halide_set_error_handler(self._handler)
        self.interface: c.c_void_p | None = None  # It stays None for a CPU target.
        for api in API_NAMES:
            if getter := getattr(self.code, f"halide_{api}_device_interface", None):
                load_driver(api)
                getter.restype = c.c_void_p
                self.interface = c.c_void_p(getter())
                if api == "cuda":  # Among equal GPUs, the runtime would take the last.
                    self.code.halide_set_gpu_device(cuda_ordinal())
        self.call("reuse_device_allocations", c.c_bool(True))

    def call(self, function: str, *args: Any) -> None:
        if status := getattr(self.code, f"halide_{function}")(None, *args):
            raise self.error(status)

    def error(self, status: int) -> RunError:
        """Returns the first message since the last error, as later ones are its consequences."""
        message = self._errors[0].decode(errors="replace") if self._errors else f"error {status}"
        self._errors.clear()
        return RunError(one_line(message))

    def release_spare_memory(self) -> None:
        for reuse in (False, True):
            self.call("reuse_device_allocations", c.c_bool(reuse))


@functools.cache
def load_runtime(path: Path) -> Runtime:
    return Runtime(path)
