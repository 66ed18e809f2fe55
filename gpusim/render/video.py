"""An MP4 of a sequence of poses, from a camera that follows the robot."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mujoco
import numpy as np
from tqdm import tqdm

from gpusim.errors import import_extra
from gpusim.render.picture import Camera


def write_video(
    model: mujoco.MjModel, poses: Sequence[np.ndarray], fps: float, pixels: int, path: Path
) -> None:
    ffmpeg = import_extra("imageio_ffmpeg", "play", "gpusim play")
    own = threading.local()

    def frame(qpos: np.ndarray) -> np.ndarray:
        if not hasattr(own, "camera"):
            own.camera = Camera(model, pixels, steady_from=poses[0])
        return (255 * own.camera.shoot(qpos)).astype(np.uint8)

    path.parent.mkdir(parents=True, exist_ok=True)
    writer = ffmpeg.write_frames(
        str(path), (pixels, pixels), fps=fps, quality=7, macro_block_size=2
    )
    writer.send(None)
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        for image in tqdm(pool.map(frame, poses), "filming", len(poses), leave=False, disable=None):
            writer.send(image)
    finally:
        pool.shutdown(cancel_futures=True)
        writer.close()
