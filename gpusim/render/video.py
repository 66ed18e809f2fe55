"""An MP4 of a sequence of poses, from a camera that follows the robot."""

from collections.abc import Sequence
from pathlib import Path

import mujoco
import numpy as np
from tqdm import tqdm

from gpusim.errors import import_extra
from gpusim.files import writing
from gpusim.render.film import Film
from gpusim.render.shots import following


def write_video(
    model: mujoco.MjModel,
    poses: Sequence[np.ndarray],
    fps: float,
    pixels: int,
    path: Path,
    ghosts: Sequence[np.ndarray] | None = None,
) -> None:
    """`ghosts` has a second pose for each frame, which is drawn see-through."""
    ffmpeg = import_extra("imageio_ffmpeg", "play", "a video")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()  # ffmpeg would only close its pipe
    shots = following(model, poses, fps, ghosts)
    frames = Film(model, shots[0].radius, pixels).frames(shots)
    writer = ffmpeg.write_frames(
        str(path), (pixels, pixels), fps=fps, quality=7, macro_block_size=2
    )
    writer.send(None)
    try:
        for image in tqdm(frames, "filming", len(poses), leave=False, disable=None):
            writer.send(image)
    finally:
        writer.close()
