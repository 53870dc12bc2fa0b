"""Builds the pipeline that a user's Python file defines."""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import halide as hl

from autoschedule.errors import ScheduleError
from autoschedule.frontend.read import as_pipeline

_MODULE = "autoschedule_user_pipeline"


def load_pipeline(
    location: str, settings: Mapping[str, str], target: hl.Target
) -> tuple[str, hl.Pipeline]:
    """Returns a name that is a valid identifier, and the pipeline at FILE.py[:NAME]."""
    file, wanted = location, None
    if match := re.fullmatch(r"(.+):(\w+)", location):
        file, wanted = match[1], match[2]
    path = Path(file).resolve()
    if not path.is_file():
        raise ScheduleError(f"there is no file {file}; check the path")
    with _user_code(path):
        name, maker = _find(_import(path), file, wanted)
        if _is_generator(maker):
            outputs = _generate(maker, settings, target)
        else:
            outputs = _call(maker, name, settings)
    identifier = re.sub(r"^(?=\d)|\W", "_", path.stem if name == "build" else name, flags=re.ASCII)
    return identifier, as_pipeline(outputs)


@contextlib.contextmanager
def _user_code(path: Path) -> Iterator[None]:
    """Lets the file import its neighbours, and turns whatever it raises into one line."""
    sys.path.insert(0, str(path.parent))
    try:
        yield
    except ScheduleError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = f"{path.name}, line {lines[-1]}" if lines else path.name
        raise ScheduleError(f"{place}: {type(error).__name__}: {error}") from None
    finally:
        sys.path.remove(str(path.parent))


def _import(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(_MODULE, path)
    if spec is None or spec.loader is None or path.suffix != ".py":
        raise ScheduleError(f"{path.name} is not a Python file; give one whose name ends in .py")
    module = sys.modules[_MODULE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _is_generator(value: object) -> bool:
    return inspect.isclass(value) and hasattr(value, "_halide_registered_name")


def _find(module: ModuleType, file: str, wanted: str | None) -> tuple[str, Any]:
    members = vars(module)
    generators = {v._halide_registered_name: v for v in members.values() if _is_generator(v)}
    name = wanted or "build"
    found = generators.get(name, members.get(name))
    if found is None and wanted is None and len(generators) == 1:
        (found,) = generators.values()
    if _is_generator(found):
        return found._halide_registered_name, found  # type: ignore[union-attr]
    if callable(found) and not isinstance(found, hl.Func):
        return name, found
    functions = [k for k, v in members.items() if inspect.isfunction(v) and v.__module__ == _MODULE]
    if choices := ", ".join([*generators, *functions]):
        raise ScheduleError(f"{file} has no function {name}; give {file}:NAME, of {choices}")
    raise ScheduleError(f"{file} has no pipeline; define {name}() in it, to return the outputs")


def _call(function: Any, name: str, settings: Mapping[str, str]) -> Any:
    values = {key: _literal(text) for key, text in settings.items()}
    signature = inspect.signature(function)
    try:
        signature.bind(**values)
    except TypeError as error:
        takes = ", ".join(signature.parameters) or "nothing"
        raise ScheduleError(f"{name}(): {error}; with --set NAME=VALUE it takes {takes}") from None
    return function(**values)


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _generate(generator: Any, settings: Mapping[str, str], target: hl.Target) -> hl.Pipeline:
    # A generator leaves its own schedule out when its context names an autoscheduler.
    with hl.GeneratorContext(target, hl.AutoschedulerParams("Autoschedule")):
        return generator(dict(settings))._build_pipeline()
