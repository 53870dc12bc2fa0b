"""The cost model's weights. Each Device names a file of them."""

from __future__ import annotations

import math
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from autoschedule.errors import ScheduleError
from autoschedule.text import parse_toml, read_text

FOLDER = Path(__file__).parent / "weights"


class Weights:
    """Each weight is an attribute. weights/h100.toml says what each one means."""

    def __init__(self, source: str, values: Mapping[str, float]) -> None:
        self.source, self.values = source, dict(values)
        vars(self).update(values)

    def __repr__(self) -> str:
        return f"Weights({self.source!r}, {self.values})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Weights) and self.values == other.values

    def __hash__(self) -> int:
        return len(self.values)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> float: ...


@cache
def usual_weights() -> Weights:
    return Weights("h100", tomllib.loads((FOLDER / "h100.toml").read_text()))


def load_weights(name: str, folder: Path) -> Weights:
    """Reads a preset, or a file whose path starts from `folder`. It may leave some weights out."""
    if name == usual_weights().source:
        return usual_weights()
    path, usual = (folder / Path(name).expanduser()).resolve(), usual_weights().values
    if not path.is_file():
        raise ScheduleError(f"there are no weights {name!r}: give h100 or a TOML file")
    try:
        given = parse_toml(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ScheduleError(f"{path} is not TOML ({error}); correct that line") from None
    for key, value in given.items():
        if key not in usual:
            raise ScheduleError(f"{path}: {key!r} is not a weight; see {FOLDER / 'h100.toml'}")
        if type(value) not in (int, float) or not 0 < value < math.inf:
            raise ScheduleError(f"{path}: {key} is {value!r}; write a number above 0")
    return Weights(str(path), usual | given)
