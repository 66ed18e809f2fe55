"""Files of tensors and plain values: checkpoints and replay."""

import pickle
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import torch

from gpusim.errors import notice
from gpusim.files import require_version, write_atomically

CHECKPOINT_VERSION = 2  # of replay files too


def write_tensors(path: Path, content: dict[str, Any]) -> None:
    def write(file: BinaryIO) -> None:
        try:
            torch.save({"version": CHECKPOINT_VERSION, **content}, file)
        except RuntimeError as error:  # how torch reports a write that failed
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None

    write_atomically(path, write)


def read_tensors(path: Path, mapped: bool = False) -> dict[str, Any] | None:
    """Only tensors and plain values are read: no code."""
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:  # torch.load doesn't check
                raise zipfile.BadZipFile
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=mapped)
    except pickle.UnpicklingError:
        notice(f"skipping {path}: it holds more than tensors, and could run code.")
    except (zipfile.BadZipFile, RuntimeError, OSError, EOFError, ValueError):
        notice(f"skipping {path}: it is damaged.")
    else:
        version = content.get("version") if isinstance(content, dict) else None
        require_version(path, version, CHECKPOINT_VERSION)
        return content
    return None
