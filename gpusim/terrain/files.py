"""Reading a user's height map."""

import zlib
from pathlib import Path

import numpy as np
import png
from PIL import Image

from gpusim.errors import GpusimError, notice

_LUMA = [0.299, 0.587, 0.114]  # as Pillow turns colour into grey


def read_heights(path: Path) -> np.ndarray:
    """(y, x) heights. A picture goes from 0 for black to 1 for white, with +y at its top."""
    readers = {".png": _picture, ".npy": _array}
    if path.suffix.lower() not in readers:
        raise GpusimError(f"the height map {path} must be a .png or .npy file.")
    try:
        heights = readers[path.suffix.lower()](path)
    except (
        OSError,
        ValueError,
        EOFError,
        png.Error,
        zlib.error,
        Image.DecompressionBombError,
    ) as error:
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
        rgb = _deep_colours(path) if image.format == "PNG" else None
        if rgb is None:
            rgb, grey = np.asarray(image.convert("RGB")) / 255, np.asarray(image.convert("L")) / 255
        else:
            grey = rgb @ _LUMA
    if np.ptp(rgb, axis=2).max() > 0.01:
        notice(
            f"the height map {path} is in colour, and its brightness is taken as the height. If it"
            " is a colour scale, save the heights in grey instead."
        )
    return grey[::-1]


def _deep_colours(path: Path) -> np.ndarray | None:
    """A PNG's RGB values if it has 16 bits in each of several channels, which Pillow cuts to 8."""
    with path.open("rb") as file:
        width, height, rows, info = png.Reader(file=file).read()
        if info["bitdepth"] != 16:
            return None
        pixels = np.array(list(rows)).reshape(height, width, -1)
    return pixels[..., [0, 0, 0] if info["greyscale"] else [0, 1, 2]] / 65535


def _array(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        return np.lib.format.read_array(file, allow_pickle=False)
