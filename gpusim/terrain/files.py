"""Reading a user's height map."""

from pathlib import Path

import numpy as np
from PIL import Image

from gpusim.errors import GpusimError, notice

_LUMA = [0.299, 0.587, 0.114]  # as Pillow turns colour into grey
# Of 16 bits in each of several channels, Pillow keeps the high 8. For each such raw mode, here are
# the one that gives the low 8, and the channels that then hold red, green and blue.
_LOW_BYTES: dict[object, tuple[str, list[int]]] = {
    "RGB;16B": ("RGB;16L", [0, 1, 2]),
    "RGBA;16B": ("RGBA;16L", [0, 1, 2]),
    "LA;16B": ("RGBA", [1, 1, 1]),
}


def read_heights(path: Path) -> np.ndarray:
    """(y, x) heights. A picture goes from 0 for black to 1 for white, with +y at its top."""
    readers = {".png": _picture, ".npy": _array}
    if path.suffix.lower() not in readers:
        raise GpusimError(f"the height map {path} must be a .png or .npy file.")
    try:
        heights = readers[path.suffix.lower()](path)
    except (OSError, ValueError, EOFError, SyntaxError, Image.DecompressionBombError) as error:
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
        if image.format == "PNG" and image.tile[0].args in _LOW_BYTES:
            rgb = (256.0 * np.asarray(image.convert("RGB")) + _low_bytes(path)) / 65535
            grey = rgb @ _LUMA
        else:
            rgb, grey = np.asarray(image.convert("RGB")) / 255, np.asarray(image.convert("L")) / 255
    if np.ptp(rgb, axis=2).max() > 0.01:
        notice(
            f"the height map {path} is in colour, and its brightness is taken as the height. If it"
            " is a colour scale, save the heights in grey instead."
        )
    return grey[::-1]


def _low_bytes(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        raw_mode, channels = _LOW_BYTES[image.tile[0].args]
        image.tile = [image.tile[0]._replace(args=raw_mode)]
        return np.asarray(image)[..., channels]


def _array(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        return np.lib.format.read_array(file, allow_pickle=False)
