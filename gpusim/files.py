"""Writing results so that nothing is lost: no half-written file, and no overwritten run."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from gpusim.errors import GpusimError

SUMMARY_VERSION = 1  # of every verb's summary.json
_RESULTS = (
    "config.yaml",
    "summary.json",
    "results.json",
    "robot.yaml",
    "deploy.json",
    "checkpoints",
    "play.mp4",
)


def folder_name(name: str) -> str:
    """A name from a user's file as one part of a path."""
    return re.sub(r"[/\\\0]|^\.", "_", name)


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
    if held := [name for name in _RESULTS if (folder / name).exists()]:
        resume = f", or continue it with resume={out}" if "config.yaml" in held else ""
        raise GpusimError(f"{folder} already holds a run ({held[0]}). Choose another out={resume}.")
    return folder


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A full disk or a missing permission, as a short error."""
    try:
        yield
    except OSError as error:
        raise GpusimError(
            f"can't write {path}: {error.strerror}. Earlier files are whole."
        ) from error


def write_atomically(path: Path, write: Callable[[BinaryIO], object]) -> None:
    """After a crash or a full disk, `path` is either as it was or complete."""
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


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
