"""The build cache, which holds every file that autoschedule compiles for itself.

A file is named by a digest of all that went into it. It is built in a scratch folder and then
renamed into place, so no reader sees half of one. A checksum lies beside each file, because a power
cut or a half-restored backup can still damage it.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.metadata
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from autoschedule.errors import ScheduleError
from autoschedule.files import file_digest

PACKAGE = Path(__file__).parent
_FORMAT = 2  # Raise this when the same inputs would now be built differently.
_ROOM_BYTES = 8 << 20  # This is more than a compiler's temporary files take.


def cache_root() -> Path:
    return user_cache_path("autoschedule", appauthor=False)


def builds_folder() -> Path:
    """Returns the folder of compiled pipelines and runtimes."""
    return cache_root() / "builds"


def installation_folder(kind: str, *inputs: object) -> Path:
    """Returns a folder for files that refer to this interpreter and this copy of the package."""
    return cache_root() / f"{kind}-{cache_key(sys.executable, PACKAGE, *inputs)}"


def cache_key(*inputs: object) -> str:
    """Returns a name for whatever is built from these inputs with the installed Halide."""
    return hashlib.sha256(repr((_FORMAT, _halide_version(), *inputs)).encode()).hexdigest()[:24]


@functools.cache
def scheduler_digest() -> str:
    """Digests the scheduler's source, so that an edit to it never gets a stale build."""
    suffixes, others = (".py", ".toml", ".c", ".cpp", ".h"), ("runtime", "cli")
    sources = [
        path
        for path in sorted(PACKAGE.rglob("*"))
        if path.suffix in suffixes and path.relative_to(PACKAGE).parts[0] not in others
    ]
    return cache_key(*map(file_digest, [*sources, PACKAGE / "runtime" / "build" / "pool.c"]))


def cached(path: Path, build: Callable[[Path], object]) -> Path:
    """Returns `path`, which is first built if it is missing or damaged.

    `build` writes the file to the path that it is given, which lies in a scratch folder of its own.
    Processes that want the same file wait for the first, as the jobs of a parallel build do.
    """
    if not is_whole(path):
        with scratch_in(path.parent) as scratch, FileLock(f"{path}.lock"):
            if not is_whole(path):
                build(scratch / path.name)
                keep(scratch / path.name, path.parent)
    return path


def is_whole(path: Path) -> bool:
    try:
        return _checksum(path).read_bytes() == file_digest(path).encode()
    except OSError:
        return False


def keep(draft: Path, folder: Path) -> Path:
    """Moves a file from a scratch folder into the cache, under the same name."""
    _checksum(draft).write_text(file_digest(draft))
    kept = draft.replace(folder / draft.name)
    _checksum(draft).replace(_checksum(kept))
    return kept


def make_folder(folder: Path) -> None:
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)


@contextlib.contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ScheduleError(
            f"cannot write to the build cache {folder} ({error.strerror}); make room, or set "
            "XDG_CACHE_HOME to a folder that can be written"
        ) from None


@contextlib.contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """Gives one build a temporary folder. If the build fails on a full disk, the error says so."""
    make_folder(folder)
    with (
        writing_to(folder),
        tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as name,
    ):
        try:
            yield Path(name)
        except Exception:
            require_room(Path(name))
            raise


def compiler_environment(scratch: Path) -> dict[str, str]:
    """Sends a compiler's temporary files to `scratch`, so that only one disk needs room."""
    return {**os.environ, "TMPDIR": str(scratch)}


def require_room(scratch: Path) -> None:
    """Raises OSError if a build could not write its output, which its compiler may not have said.

    A linker deletes what it could not finish, so this tries to write as much as its inputs take.
    """
    inputs = sum(path.stat().st_size for path in scratch.glob("*.o"))
    with tempfile.TemporaryFile(dir=scratch) as file:
        file.write(os.urandom(_ROOM_BYTES + inputs))  # A disk may compress zeros to nothing.


def _checksum(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")


@functools.cache
def _halide_version() -> str:
    return importlib.metadata.version("halide")
