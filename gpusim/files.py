"""Writing results so that nothing is lost: no file is half written, and no other is replaced."""

import json
import os
import re
import secrets
import shlex
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, BinaryIO

from gpusim.errors import GpusimError

SUMMARY_VERSION = 1  # of every verb's summary.json
TRAJECTORY_VERSION = 1  # of trajectory.npz, and of a run's copies of its clips

# The files that the present `results` block has written.
_written: ContextVar[set[Path] | None] = ContextVar("written", default=None)


def folder_name(name: str) -> str:
    """A name from a user's file as one part of a path, on Windows too."""
    return re.sub(r'[/\\\0<>:"|?*]|^\.', "_", name)


def output_folder(out: str | None, default_parent: Path, prefix: str = "") -> Path:
    """`out`, or a new folder named by the time. It is made when the first file is written."""
    if out is None:
        # The process id keeps apart commands that start in the same second.
        stamp = f"{prefix}{time.strftime('%Y-%m-%d_%H-%M-%S')}_{os.getpid()}"
        names = (f"{stamp}_{k}" if k else stamp for k in range(10**6))
        return next(default_parent / name for name in names if not (default_parent / name).exists())
    folder = Path(out).expanduser()
    if blocked := [path for path in (folder, *folder.parents) if path.is_file()]:
        raise GpusimError(f"out={out} can't be a folder: {blocked[0]} is a file. Choose another.")
    return folder


def require_free(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder that has a file under one of the names that a verb is going to write."""
    if not (held := [name for name in names if os.path.lexists(folder / name)]):
        return
    if (folder / "config.yaml").exists() and (folder / "checkpoints").exists():
        resume = shlex.quote(f"resume={folder}")
        raise GpusimError(
            f"{folder} already holds a run. Choose another out=, or train it on with {resume}."
        )
    raise GpusimError(
        f"{folder} already holds {held[0]}, which would be lost. Choose another out=."
    )


@contextmanager
def results(folder: Path, names: Iterable[str], keep_partial: bool = False) -> Iterator[None]:
    """A verb's work, which replaces no file but its own.

    `names` are checked before any time is spent, and every other file as it is written. If the
    work fails, its files are removed so that the same command can be run again.
    """
    require_free(folder, names)
    written: set[Path] = set()
    token = _written.set(written)
    try:
        yield
    except BaseException:
        for path in () if keep_partial else written:
            with suppress(OSError):
                path.unlink()
        raise
    finally:
        _written.reset(token)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A full disk or a missing permission, as a short error."""
    try:
        yield
    except OSError as error:
        raise GpusimError(
            f"can't write {path}: {error.strerror or error}. Earlier files are whole."
        ) from error


def write_atomically(path: Path, write: Callable[[BinaryIO], object], own: bool = False) -> None:
    """After a crash or a full disk, `path` is either as it was or complete.

    With `own`, the caller knows that a file which is there was written by gpusim.
    """
    written = None if own else _written.get()
    if written is not None and path not in written:
        require_free(path.parent, [path.name])
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    if written is not None:
        written.add(path)


def write_bytes(path: Path, content: bytes) -> None:
    write_atomically(path, lambda file: file.write(content))


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, (json.dumps(content, indent=2, allow_nan=False) + "\n").encode())


def require_version(path: Path, found: object, supported: int) -> None:
    if not isinstance(found, int):
        raise GpusimError(f"{path} has no format version, so gpusim didn't write it.")
    if found > supported:
        raise GpusimError(
            f"{path} has format version {found}, and this gpusim reads up to {supported}."
            " Upgrade gpusim."
        )
