"""The clips of a task: read from their files and repaired, and written as a run's own copies."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from gpusim.config.task import MotionConfig
from gpusim.errors import GpusimError, notice
from gpusim.files import TRAJECTORY_VERSION, write_atomically
from gpusim.robots.robot import Robot
from gpusim.tasks.tracking.clip import Clip
from gpusim.tasks.tracking.csv_clips import read_csv_clip
from gpusim.tasks.tracking.npz_clips import from_mjlab, from_trajectory, open_npz
from gpusim.tasks.tracking.repairs import set_on_ground, takes

_SUFFIXES = (".csv", ".npz")


def read_clips(config: MotionConfig, robot: Robot) -> list[Clip]:
    clips = dict[str, Clip]()
    for path in clip_paths(config.motion):
        try:
            found = _read(path, robot, config)
        except GpusimError as error:
            raise GpusimError(f"{path}: {error}") from error
        for clip in found:
            if clip.name in clips:
                raise GpusimError(f"two clips are named {clip.name}. Rename or remove {path}.")
            clips[clip.name] = set_on_ground(clip, robot) if config.motion_on_ground else clip
    return list(clips.values())


def _read(path: Path, robot: Robot, config: MotionConfig) -> list[Clip]:
    if path.suffix.lower() != ".npz":
        return takes(read_csv_clip(path, robot, config), robot, config.motion_jumps)
    with open_npz(path) as file:
        is_trajectory, is_copy = "qpos" in file, "qpos" in file and "name" in file
        clip = (from_trajectory if is_trajectory else from_mjlab)(file, path, robot)
    if config.motion_fps and is_copy:
        clip = replace(clip, fps=config.motion_fps)
    elif config.motion_fps not in (None, clip.fps):
        notice(f"{path} keeps its own {clip.fps:g} frames a second: motion_fps is for CSV files.")
    # A trajectory was simulated, or is the copy of a clip whose jumps have been dealt with.
    return [clip] if is_trajectory else takes(clip, robot, config.motion_jumps)


def write_clips(clips: list[Clip], model: mujoco.MjModel, folder: Path) -> None:
    """The files are numbered, to keep their order. A clip is at the height that its file had."""
    digits = len(str(len(clips) - 1))
    for k, clip in enumerate(clips):
        write_clip(clip.raised(-clip.lift), model, folder / f"{k:0{digits}}_{clip.name}.npz")


def write_clip(clip: Clip, model: mujoco.MjModel, path: Path) -> None:
    """As a trajectory of one env, which leaves nothing to work out when it is read."""
    arrays: dict[str, Any] = {
        "version": TRAJECTORY_VERSION,
        "name": clip.name,
        "fps": clip.fps,
        "qpos": clip.qpos[:, None],
        "joint_names": [model.joint(joint).name for joint in range(model.njnt)],
        "joint_qpos_address": model.jnt_qposadr,
    }
    write_atomically(path, lambda file: np.savez(file, **arrays))


def clip_paths(motion: str | None) -> list[Path]:
    if not motion:
        raise GpusimError("set task.motion to a clip (.csv or .npz), or to a folder of them.")
    path = Path(motion).expanduser()
    if not path.exists():
        raise GpusimError(f"there is no clip or folder {motion}.")
    if not path.is_dir():
        if path.suffix.lower() not in (*_SUFFIXES, ".tsv", ".txt"):
            raise GpusimError(f"{motion} must be a .csv or .npz file. Save the clip as one.")
        return [path]
    found = [file for file in sorted(path.iterdir()) if file.suffix.lower() in _SUFFIXES]
    if not (found := [file for file in found if not file.name.startswith(".")]):
        raise GpusimError(f"the folder {motion} has no .csv or .npz file.")
    return found
