"""Implements the Python end of the bridge, which runs as `serve FOLDER TARGET [OPTION=VALUE ...]`.

The folder holds "pipeline", in the form of `frontend.copies.dump`. This module adds "source",
"rewrites", "passes", "sizes", "exits" and "directives" to it, or else "refusal". Each variant has
rewrites and directives of its own, in files whose names end in its number. For a target with no
GPU, "cpu" names the autoscheduler that is to follow.
"""

from __future__ import annotations

import gc
import os
import shutil
import sys
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import halide as hl

from autoschedule.api import record_of, schedule
from autoschedule.codegen.header import plugin_source, setting_aside
from autoschedule.database.lookup import locate
from autoschedule.errors import ScheduleError
from autoschedule.files import write_atomically
from autoschedule.frontend.copies import restore
from autoschedule.frontend.serialized import serialize
from autoschedule.ir.script import has_many_launches, needs_passes, rewrites_of
from autoschedule.plugin import capture
from autoschedule.plugin.fallback import CHOICES, OWN, Fallback, fallback_for
from autoschedule.plugin.wire import encode, encode_estimates
from autoschedule.rewrite import steps
from autoschedule.rewrite.replace import REPLACE
from autoschedule.shaders.mending import needs_mends


def _switch(text: str) -> bool:
    for value, spellings in ((True, "1 true on yes"), (False, "0 false off no")):
        if text.lower() in spellings.split():
            return value
    raise ValueError("true or false")


def _cpu_scheduler(text: str) -> str:
    if found := next((name for name in CHOICES if name.lower() == text.lower()), None):
        return found
    raise ValueError(f"one of {', '.join(CHOICES)}")


_FOR_THE_CPU = "cpu."  # An option that starts so goes to the autoscheduler of a target with no GPU.
_OPTIONS: dict[str, Callable[[str], Any]] = {
    "device": str,
    "single_level": _switch,
    "deterministic": _switch,
    "database": str,
    "replace": _switch,
    "sizes": str,
    "cpu": _cpu_scheduler,
}
# Builds that were written for Halide's own autoschedulers pass these, which have no effect.
_STOCK_OPTIONS = """
    active_block_limit active_warp_limit balance beam_size disable_memoized_blocks
    disable_memoized_features disable_subtiling experimental_gpu_schedule freeze_inline_compute_root
    last_level_cache_size memory_limit num_passes parallelism partial_schedule_path random_dropout
    random_dropout_seed randomize_tilings search_space_options shared_memory_limit_kb
    shared_memory_sm_limit_kb stack_factor weights_path
"""


def read_options(words: list[str]) -> dict[str, Any]:
    """Returns our options, from autoscheduler.* or else from the environment."""
    given = dict(word.split("=", 1) for word in words if not word.startswith(_FOR_THE_CPU))
    if unknown := given.keys() - {*_OPTIONS, *_STOCK_OPTIONS.split()}:
        raise ScheduleError(
            f"autoscheduler.{min(unknown)} is not an option: use {', '.join(_OPTIONS)}"
        )
    options = {}
    for name, parse in _OPTIONS.items():
        variable = f"AUTOSCHEDULE_{name.upper()}"
        if text := given.get(name, os.environ.get(variable)):
            try:
                options[name] = parse(text)
            except ValueError as expected:
                source = f"autoscheduler.{name}" if name in given else variable
                raise ScheduleError(f"{source} is {text!r}: give {expected}") from None
    return options


def serve(folder: Path, target: str, words: list[str]) -> None:
    if copy := os.environ.get(capture.VARIABLE):
        shutil.copy(folder / "pipeline", copy)
        raise ScheduleError("the pipeline was captured for tuning")
    options = read_options(words)
    # Looking up a tuned result may compile the pipeline, and all else needs only its shapes.
    is_hollow = not locate(options.get("database"))
    pipeline = restore((folder / "pipeline").read_bytes(), hollow=is_hollow)
    inputs = serialize(pipeline).parameters
    cpu = options.pop("cpu", None)
    if not (machine := hl.Target(target)).has_gpu_feature():
        pairs = (word.split("=", 1) for word in words if word.startswith(_FOR_THE_CPU))
        settings = {key.removeprefix(_FOR_THE_CPU): value for key, value in pairs}
        chosen = fallback_for(pipeline, machine, cpu, options.get("replace", False), settings)
        _write_fallback(folder, chosen, inputs)
        return
    # The schedule is applied to this copy first, so the bridge never gets a directive that Halide
    # would refuse.
    record = record_of(schedule(pipeline, target=target, raise_registers=True, **options))
    write_atomically(folder / "source", plugin_source(record))
    is_raised = any(map(needs_passes, record.scripts))
    passes = "registers" * is_raised + "shaders" * needs_mends(record.target)
    write_atomically(folder / "passes", passes)
    write_atomically(folder / "sizes", "".join(f"{k}\n{v}\n" for k, v in record.sizes.items()))
    write_atomically(folder / "exits", "fewer" * has_many_launches(record.scripts))
    kept = serialize(pipeline).parameters.keys() & inputs
    for suffix, each in (*enumerate(record.variants, 1), ("", record)):
        write_atomically(folder / f"rewrites{suffix}", steps.encode(rewrites_of(each.script)))
        write_atomically(folder / f"directives{suffix}", encode(each, inputs, kept))


def _write_fallback(folder: Path, chosen: Fallback, inputs: Iterable[str]) -> None:
    name = "" if chosen.autoscheduler == OWN else chosen.autoscheduler
    comment = f"// The target has no GPU, so this schedule is {name or 'the pipeline'}'s."
    write_atomically(
        folder / "source", "\n".join([comment, *setting_aside() * chosen.replaces, ""])
    )
    write_atomically(folder / "cpu", name)
    write_atomically(folder / "rewrites", steps.encode([REPLACE] * chosen.replaces))
    write_atomically(folder / "directives", encode_estimates(chosen.estimates, inputs))


def main(folder: str, target: str, *words: str) -> None:
    with warnings.catch_warnings(record=True) as caught:
        try:
            serve(Path(folder), target, list(words))
        except ScheduleError as error:
            write_atomically(Path(folder, "refusal"), str(error))
    for warning in caught:
        print(f"autoschedule: warning: {warning.message}", file=sys.stderr)


if __name__ == "__main__":
    # This process is short, and the collector would spend seconds walking a large search's remains.
    gc.disable()
    main(*sys.argv[1:])
    gc.freeze()
