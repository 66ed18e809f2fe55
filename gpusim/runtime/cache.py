"""Compiled kernels on disk. An entry starts with its checksum, so a damaged one is built again."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from gpusim.errors import GpusimError

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cached(folder: Path, key: str, suffix: str, build: Callable[[], bytes]) -> bytes:
    """What `build` gives, or gave for the same `key`. Several processes may share the folder."""
    path = folder / (hashlib.sha256(key.encode()).hexdigest()[:32] + suffix)
    try:
        entry = path.read_bytes()
    except OSError:
        entry = b""
    binary = entry[_CHECKSUM_BYTES:]
    if hashlib.sha256(binary).digest() == entry[:_CHECKSUM_BYTES]:
        return binary
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:  # fails before the long wait
            binary, draft = build(), Path(scratch, path.name)
            draft.write_bytes(hashlib.sha256(binary).digest() + binary)
            os.replace(draft, path)
    except OSError as error:
        raise unwritable(folder, error, "WARP_CACHE_PATH") from error
    return binary


def unwritable(folder: object, error: OSError, variable: str) -> GpusimError:
    return GpusimError(
        f"can't write the kernel cache {folder}: {error.strerror}. Set {variable} to a folder that"
        " you can write to."
    )
