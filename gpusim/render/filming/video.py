"""An MP4 of a sequence of poses, from a camera that follows the robot."""

import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import mujoco
import numpy as np
from tqdm import tqdm

from gpusim.errors import GpusimError, import_extra
from gpusim.files import write_bytes, writing
from gpusim.render.filming.film import Film
from gpusim.render.filming.shots import SceneExtras, following

_ENCODING = "-c:v libx264 -crf 15 -pix_fmt yuv420p"


def write_video(
    model: mujoco.MjModel,
    poses: Sequence[np.ndarray],
    fps: float,
    pixels: int,
    path: Path,
    ghosts: Sequence[np.ndarray] | None = None,
    threads: int | None = None,
    extras: Sequence[SceneExtras] | None = None,
) -> None:
    """`ghosts` has a second pose for each frame, which is drawn see-through."""
    ffmpeg = import_extra("imageio_ffmpeg", "play", "a video").get_ffmpeg_exe()
    shots = following(model, poses, fps, ghosts, extras)
    frames = Film(model, shots[0], pixels, threads).frames(shots)
    source = f"-f rawvideo -pix_fmt rgb24 -s {pixels}x{pixels} -r {fps:.4f} -i -"
    # imageio-ffmpeg's own writer never looks at ffmpeg's exit status.
    command = [ffmpeg, *f"-v error -xerror {source} {_ENCODING}".split()]
    with writing(path), tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "video.mp4")
        encoder = subprocess.Popen([*command, draft], stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        assert encoder.stdin
        try:
            with suppress(BrokenPipeError):
                for image in tqdm(frames, "filming", len(poses), leave=False, disable=None):
                    encoder.stdin.write(image.tobytes())
        finally:
            complaint = encoder.communicate()[1].decode(errors="replace").strip()
        if status := encoder.returncode:
            cause = complaint.splitlines()[-1] if complaint else f"ffmpeg ended with {status}"
            raise GpusimError(f"can't write {path}: {cause}. Is there room in {draft.parents[1]}?")
        write_bytes(path, draft.read_bytes())
