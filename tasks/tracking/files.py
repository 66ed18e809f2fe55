"""Clips from files: CSV, mjlab's npz, and the `trajectory.npz` of an evaluation."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import mujoco
import numpy as np

from gpusim.config.task import MotionConfig, QuatOrder
from gpusim.errors import GpusimError, notice
from gpusim.files import folder_name, require_version, write_atomically
from gpusim.robots.geometry import scalar_joints
from gpusim.robots.robot import Robot
from gpusim.tasks.tracking import columns
from gpusim.tasks.tracking.clip import Clip, body_motion
from gpusim.tasks.tracking.table import read_table

_SUFFIXES = (".csv", ".npz")
_TRAJECTORY_VERSION = 1
_EVIDENCE = 2000  # frames, from which the quaternion order is told
_SAME_PLACE = 0.05  # m: within this, an npz's bodies are where its joints put the robot's

Arrays = Mapping[str, np.ndarray]


def read_clips(config: MotionConfig, robot: Robot) -> list[Clip]:
    clips = []
    for path in _paths(config.motion):
        try:
            is_npz = path.suffix.lower() == ".npz"
            clips.append(_read_npz(path, robot) if is_npz else _read_csv(path, robot, config))
        except GpusimError as error:
            raise GpusimError(f"{path}: {error}") from error
        if clips[-1].name in (clip.name for clip in clips[:-1]):
            raise GpusimError(f"two clips are named {clips[-1].name}. Rename or remove {path}.")
    return clips


def write_clips(clips: list[Clip], model: mujoco.MjModel, folder: Path) -> None:
    """The files are numbered, to keep their order."""
    digits = len(str(len(clips) - 1))
    for k, clip in enumerate(clips):
        write_clip(clip, model, folder / f"{k:0{digits}}_{clip.name}.npz")


def write_clip(clip: Clip, model: mujoco.MjModel, path: Path) -> None:
    """As a trajectory of one env, which leaves nothing to work out when it is read."""
    arrays: dict[str, Any] = {
        "version": _TRAJECTORY_VERSION,
        "name": clip.name,
        "fps": clip.fps,
        "qpos": clip.qpos[:, None],
        "joint_names": [model.joint(joint).name for joint in range(model.njnt)],
        "joint_qpos_address": model.jnt_qposadr,
    }
    write_atomically(path, lambda file: np.savez(file, **arrays))


def _paths(motion: str | None) -> list[Path]:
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


def _read_csv(path: Path, robot: Robot, config: MotionConfig) -> Clip:
    """A row is the base's position and quaternion, unless that is fixed, and then the joints."""
    table, first = read_table(path), 7 * robot.floating
    count, joints = table.values.shape[1], columns.count(robot)
    if count != first + joints:
        parts = f": 3 for its position, 4 for its quaternion and {joints}" if first else ","
        fix = "Remove any of times or frame numbers, or give" if count > joints + first else "Give"
        raise GpusimError(
            f"it has {count} columns, and this robot needs {first + joints}{parts} for its joints."
            f" {fix} the robot that the clip was made for."
        )
    _require_frames(table.values)
    header = table.header or []
    columns.check_base_names(robot, header[:first])
    names = header[first:] or None
    if names and not columns.names_any_joint(robot, names):
        if any(map(str.isalpha, "".join(names))):
            notice(
                f"{path}: its header has unknown joint names, such as {names[0]!r}, and none of the"
                " robot's. The columns are taken in the robot's order."
            )
        names = None
    qpos = columns.with_joints(robot, table.values[:, first:], names)
    pos, quat = table.values[:, :3], table.values[:, 3:7]
    columns.check_units(robot, qpos, pos)
    if robot.floating:
        if (order := config.quat_order) is None:
            some = qpos[:_EVIDENCE], pos[:_EVIDENCE], quat[:_EVIDENCE]
            readings = {way: columns.with_base(robot, *some, way) for way in get_args(QuatOrder)}
            order, reason = columns.find_quat_order(robot, readings, header)
            notice(f"{path}: its quaternions are {order}, as {reason}.")
        qpos = columns.with_base(robot, qpos, pos, quat, order)
    return _clip(path.stem, config.motion_fps, qpos)


def _read_npz(path: Path, robot: Robot) -> Clip:
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
            return (_from_trajectory if "qpos" in file else _from_mjlab)(file, path, robot)
    except GpusimError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise GpusimError(f"it can't be read as an npz of plain arrays: {error}") from error


def _numbers(file: Arrays, **dimensions: int | None) -> list[np.ndarray]:
    """These arrays, each finite and with its number of dimensions."""
    arrays = []
    for name, ndim in dimensions.items():
        if name not in file:
            raise GpusimError(
                f"it has no array {name!r}, only {', '.join(file) or 'none'}. Give an npz of"
                " mjlab's, or one from `gpusim eval record=true`."
            )
        arrays.append(array := file[name].astype(float))
        if ndim not in (None, array.ndim) or not array.size:
            raise GpusimError(f"its {name} has the shape {array.shape}. It needs {ndim} axes.")
        if not np.isfinite(array).all():
            frame = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0, 0]
            raise GpusimError(f"its {name} is NaN or infinite at frame {frame}. Fill that in.")
    return arrays


def _from_mjlab(file: Arrays, path: Path, robot: Robot) -> Clip:
    """Of its bodies only the first, the base, is used. The others show if the joints fit."""
    fps, joints, pos, quat = _numbers(file, fps=None, joint_pos=2, body_pos_w=3, body_quat_w=3)
    if (pos.shape[::2], quat.shape[::2]) != ((len(joints), 3), (len(joints), 4)):
        raise GpusimError(
            f"body_pos_w and body_quat_w must be ({len(joints)}, bodies, 3) and ({len(joints)},"
            f" bodies, 4), not {pos.shape} and {quat.shape}."
        )
    names = list(map(str, file["joint_names"])) if "joint_names" in file else None
    qpos = columns.with_joints(robot, joints, names)
    columns.check_units(robot, qpos, pos[:, 0])
    if robot.floating:
        qpos = columns.with_base(robot, qpos, pos[:, 0], quat[:, 0], "wxyz")
        _require_same_bodies(robot, qpos, pos)
    return _clip(path.stem, fps.flat[0], qpos)


def _require_same_bodies(robot: Robot, qpos: np.ndarray, stored: np.ndarray) -> None:
    """Each link must be at one of the file's bodies, whose order and number may differ."""
    model, some = robot.model, slice(None, None, -(-len(qpos) // 20))
    links = sorted({int(model.joint(name).bodyid[0]) for name in scalar_joints(model)})
    if stored.shape[1] > len(links):
        own = body_motion(model, qpos[some], np.zeros((len(qpos), model.nv)), links)[0]
        miss = np.linalg.norm(own[:, :, None] - stored[some, None], axis=3).min(2).max()
        if miss > _SAME_PLACE:
            raise GpusimError(
                f"its joints put this robot's links up to {miss:.2f} m from its body_pos_w. It is"
                " for another robot, or has the joints in another order, as Isaac Lab's files do."
                " Add an array `joint_names`."
            )


def _from_trajectory(file: Arrays, path: Path, robot: Robot) -> Clip:
    """The first episode that didn't end in a fall. Its base is in the prepared robot's frame."""
    version, fps, stored, starts = _numbers(file, version=0, fps=0, qpos=3, joint_qpos_address=1)
    require_version(path, int(version), _TRAJECTORY_VERSION)
    running = file["running"] if "running" in file else np.ones(stored.shape[:2], bool)
    episode = int((file["fell"] & running).any(0).argmin()) if "fell" in file else 0
    if stored.shape[1] > 1:
        notice(f"{path} has {stored.shape[1]} episodes. The clip is number {episode}.")
    parts = np.split(stored[running[:, episode], episode], starts[1:].astype(int), axis=1)
    joints = dict(zip(map(str, file.get("joint_names", ())), parts, strict=False))
    scalar = {name: part for name, part in joints.items() if part.shape[1] == 1}
    qpos = columns.with_joints(robot, np.hstack([parts[0][:, :0], *scalar.values()]), list(scalar))
    for joint in map(robot.model.joint, range(robot.model.njnt)):  # the base, and ball joints
        part = parts[0] if joint.id == robot.base_joint else joints.get(joint.name)
        if part is not None and part.shape[1] > 1:
            qpos[:, joint.qposadr[0] :][:, : part.shape[1]] = part
    return _clip(folder_name(str(file.get("name", path.stem))), float(fps), qpos)


def _require_frames(rows: np.ndarray) -> None:
    if len(rows) < 2:
        raise GpusimError("it has one frame, and a clip needs at least two.")


def _clip(name: str, fps: float, qpos: np.ndarray) -> Clip:
    _require_frames(qpos)
    if fps <= 0:
        raise GpusimError(f"its fps must be above 0, not {fps:g}.")
    return Clip(name, float(fps), qpos)
