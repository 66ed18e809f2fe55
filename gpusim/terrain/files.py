"""Reading a user's height map."""

from pathlib import Path

import numpy as np
from PIL import Image

from gpusim.errors import GpusimError


def read_heights(path: Path) -> np.ndarray:
    """(y, x) heights. A picture goes from 0 for black to 1 for white, with +y at its top."""
    readers = {".png": _picture, ".npy": _array}
    if path.suffix.lower() not in readers:
        raise GpusimError(f"the height map {path} must be a .png or .npy file.")
    try:
        heights = readers[path.suffix.lower()](path)
    except (OSError, ValueError, EOFError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise GpusimError(f"can't read the height map {path}: {reason}.") from error
    if heights.dtype.kind not in "biuf":
        raise GpusimError(f"the height map {path} must hold real numbers, not {heights.dtype}.")
    if heights.ndim != 2 or min(heights.shape) < 2:
        raise GpusimError(
            f"the height map {path} has shape {heights.shape}, but must have (rows, columns),"
            " with at least 2 of each."
        )
    bad = np.argwhere(~np.isfinite(heights))
    if len(bad):
        raise GpusimError(
            f"the height map {path} has NaN or infinity in {len(bad):,} of its samples, first at"
            f" row {bad[0, 0]}, column {bad[0, 1]}. Fill those in, with numpy.nan_to_num for one."
        )
    return heights.astype(np.float64)


def _picture(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        if image.mode.startswith("I"):  # 16 bits of grey
            return np.asarray(image)[::-1] / 65535
        return np.asarray(image.convert("L"))[::-1] / 255


def _array(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        return np.lib.format.read_array(file, allow_pickle=False)
