"""A PNG of some poses."""

import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from gpusim.errors import GpusimError
from gpusim.files import write_atomically
from gpusim.render.filming.film import Film
from gpusim.render.filming.shots import SceneExtras, stills


def draw(
    model: mujoco.MjModel,
    qpos_list: Iterable[ArrayLike],
    path: str | os.PathLike[str],
    titles: Sequence[str] | None = None,
    targets: Sequence[Sequence[float]] = (),
) -> None:
    """Save a PNG with a tile for each pose. The camera follows the robot, at one scale."""
    from matplotlib.figure import Figure  # slow to import

    poses = [np.asarray(qpos, float) for qpos in qpos_list]
    if not poses or any(pose.shape != (model.nq,) for pose in poses):
        raise GpusimError(f"draw needs one or more poses, each of shape ({model.nq},).")
    if titles is not None and len(titles) != len(poses):
        raise GpusimError(f"draw got {len(titles)} titles for {len(poses)} poses.")
    columns = min(len(poses), 4)
    rows = math.ceil(len(poses) / columns)
    pixels = 480 if len(poses) <= 2 else 300
    figure = Figure(figsize=(columns * pixels / 100, rows * pixels / 100), dpi=100)
    shots = stills(model, poses, SceneExtras(targets=targets))
    for i, image in enumerate(Film(model, shots[0], pixels).frames(shots)):
        row, column = divmod(i, columns)
        axes = figure.add_axes((column / columns, 1 - (row + 1) / rows, 1 / columns, 1 / rows))
        axes.set_axis_off()
        axes.imshow(image)
        if titles is not None:
            axes.text(0.03, 0.97, titles[i], transform=axes.transAxes, va="top", parse_math=False)
    write_atomically(Path(path), lambda file: figure.savefig(file, format="png"))
