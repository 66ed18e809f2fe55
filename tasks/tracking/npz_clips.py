"""A clip from an npz file: mjlab's or BeyondMimic's, or the `trajectory.npz` of an evaluation."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np

from gpusim.config.task import QuatOrder
from gpusim.errors import GpusimError, notice
from gpusim.files import TRAJECTORY_VERSION, folder_name, require_version
from gpusim.robots.geometry import chain, scalar_joints
from gpusim.robots.robot import Robot
from gpusim.tasks.tracking import columns
from gpusim.tasks.tracking.clip import Clip, beyond_limits, body_motion

_SAME_PLACE = 0.05  # m: within this, an npz's bodies are where its joints put the robot's
_LEVER = 0.01  # m: attitudes count for this little, as two files may turn a link's frame apart
_MISFIT = 0.3  # rad beyond the joints' limits, in all

Arrays = Mapping[str, np.ndarray]


@contextmanager
def open_npz(path: Path) -> Iterator[Arrays]:
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
            yield file
    except GpusimError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise GpusimError(f"it can't be read as an npz of plain arrays: {error}") from error


def from_trajectory(file: Arrays, path: Path, robot: Robot) -> Clip:
    """The first episode that didn't end in a fall. Its base is in the prepared robot's frame."""
    version, stored, starts = _numbers(file, version=0, qpos=3, joint_qpos_address=1)
    require_version(path, int(version), TRAJECTORY_VERSION)
    running = file["running"] if "running" in file else np.ones(stored.shape[:2], bool)
    episode = int((file["fell"] & running).any(0).argmin()) if "fell" in file else 0
    if stored.shape[1] > 1:
        notice(f"{path} has {stored.shape[1]} episodes. The clip is number {episode}.")
    parts = np.split(stored[running[:, episode], episode], starts[1:].astype(int), axis=1)
    columns.require_frames(parts[0])
    joints = dict(zip(map(str, file.get("joint_names", ())), parts, strict=False))
    scalar = {name: part for name, part in joints.items() if part.shape[1] == 1}
    qpos = columns.with_joints(robot, np.hstack([parts[0][:, :0], *scalar.values()]), list(scalar))
    for joint in map(robot.model.joint, range(robot.model.njnt)):  # the base, and ball joints
        part = parts[0] if joint.id == robot.base_joint else joints.get(joint.name)
        if part is not None and part.shape[1] > 1:
            qpos[:, joint.qposadr[0] :][:, : part.shape[1]] = part
    return Clip(folder_name(str(file.get("name", path.stem))), _fps(file), qpos)


def from_mjlab(file: Arrays, path: Path, robot: Robot) -> Clip:
    """The first body is the base. The others show the order of the joints and of quaternions."""
    fps = _fps(file)
    joints, pos, quat = _numbers(file, joint_pos=2, body_pos_w=3, body_quat_w=3)
    columns.require_frames(joints)
    if pos.shape[::2] != (len(joints), 3) or quat.shape != (*pos.shape[:2], 4):
        raise GpusimError(
            f"body_pos_w and body_quat_w must be ({len(joints)}, bodies, 3) and ({len(joints)},"
            f" bodies, 4), not {pos.shape} and {quat.shape}."
        )
    names = list(map(str, file["joint_names"])) if "joint_names" in file else None
    if robot.floating and joints.shape[1] == columns.count(robot) + 7:
        raise GpusimError("its joint_pos starts with the base's 7 columns. Leave those out.")
    if robot.floating and pos.shape[1] > 1 and not pos[:, 0].any() and _is_world(pos, robot):
        notice(f"{path}: its body 0 is the world, so body 1 is taken as the base.")
        pos, quat = pos[:, 1:], quat[:, 1:]
    order: QuatOrder = "wxyz"
    if names is None or (robot.floating and pos.shape[1] > len(_links(robot))):
        names, order = _proven_orders(path, robot, joints, pos, quat, names)
    qpos = _qpos(robot, joints, pos, quat, names, order)
    columns.check_units(robot, qpos, pos[:, 0])
    return Clip(path.stem, fps, qpos)


def _is_world(pos: np.ndarray, robot: Robot) -> bool:
    """Of a body that stays at the origin. It may be the base of a clip that has no height."""
    return not robot.feet or np.median(pos[:, 1:, 2]) > 0


def _qpos(
    robot: Robot,
    joints: np.ndarray,
    pos: np.ndarray,
    quat: np.ndarray,
    names: list[str],
    order: QuatOrder,
) -> np.ndarray:
    qpos = columns.with_joints(robot, joints, names)
    return columns.with_base(robot, qpos, pos[:, 0], quat[:, 0], order) if robot.floating else qpos


def _proven_orders(
    path: Path,
    robot: Robot,
    joints: np.ndarray,
    pos: np.ndarray,
    quat: np.ndarray,
    given: list[str] | None,
) -> tuple[list[str], QuatOrder]:
    """The orders of the joints and of the quaternions that best put the links on the file's."""
    own, some = scalar_joints(robot.model), slice(None, None, -(-len(joints) // 20))
    joints, pos, quat = joints[some], pos[some], quat[some]
    readings = list(
        product([given] if given else [own, *_breadth_first(robot)], get_args(QuatOrder))
    )
    poses = [_qpos(robot, joints, pos, quat, *reading) for reading in readings]
    if pos.shape[1] == 1:
        excess = [sum(x.max() for x in beyond_limits(robot, qpos).values()) for qpos in poses]
        if excess[0] > min(excess) + _MISFIT:
            raise GpusimError(
                "its joints keep their limits better in Isaac Lab's breadth-first order, and it has"
                " no links to prove that. Add an array `joint_names`."
            )
        notice(
            f"{path}: it has no links to check the order of its joints by, so they are taken in"
            " the robot's. For another order, add an array `joint_names`."
        )
        return readings[0]
    misses = [
        _misses(robot, qpos, pos, np.roll(quat, int(order == "xyzw"), axis=2))
        for qpos, (_, order) in zip(poses, readings, strict=True)
    ]
    best = int(np.argmin([miss.mean().round(4) for miss in misses]))
    names, order = readings[best]
    if misses[best].max() > _SAME_PLACE:
        columns.check_units(robot, poses[0], pos[:, 0])
        fix = "Check its `joint_names`" if given else "Add an array `joint_names`"
        raise GpusimError(
            f"its joints put this robot's links up to {misses[best].max():.2f} m from its"
            " body_pos_w. It is for another robot, its first body isn't the base, or it has the"
            f" joints in another order. {fix}."
        )
    if names not in (own, given):
        notice(f"{path}: its bodies show that its joints are in Isaac Lab's breadth-first order.")
    if order == "xyzw" and robot.floating:
        notice(f"{path}: its bodies show that its quaternions are xyzw.")
    return names, order


def _breadth_first(robot: Robot) -> list[list[str]]:
    """Isaac Lab takes a body's children in the order of the robot's file, or by name."""
    model, names = robot.model, scalar_joints(robot.model)
    chains = {name: chain(model, model.joint(name).bodyid[0]) for name in names}
    paths = {name: ids[: ids.index(model.joint(name).id) + 1] for name, ids in chains.items()}
    return [
        sorted(names, key=lambda name: len(paths[name])),
        sorted(
            names, key=lambda name: (len(paths[name]), [model.joint(j).name for j in paths[name]])
        ),
    ]


def _links(robot: Robot) -> list[int]:
    return sorted({int(robot.model.joint(name).bodyid[0]) for name in scalar_joints(robot.model)})


def _misses(robot: Robot, qpos: np.ndarray, pos: np.ndarray, quat: np.ndarray) -> np.ndarray:
    """From each link to the nearest of the file's bodies (m), or the reverse if it has but some."""
    links, still = _links(robot), np.zeros((len(qpos), robot.model.nv))
    has_all = pos.shape[1] > len(links)
    bodies = [robot.base, *links] if has_all else robot.bodies.tolist()
    own_pos, own_quat = body_motion(robot.model, qpos, still, bodies)[:2]
    turned = _LEVER * (1 - np.einsum("fai,fbi->fab", own_quat, quat) ** 2)
    found = []
    # A fixed robot may have stood elsewhere in the file's world.
    for shift in [0.0] if robot.floating else [0.0, own_pos[:, :1] - pos[:, :1]]:
        gaps = np.linalg.norm(own_pos[:, :, None] - (pos + shift)[:, None], axis=3) + turned
        found.append(gaps[:, 1:].min(2) if has_all else gaps[:, :, 1:].min(1))
    return min(found, key=np.mean)


def _fps(file: Arrays) -> float:
    fps = float(_numbers(file, fps=None)[0].flat[0])
    if fps <= 0:
        raise GpusimError(f"its fps must be above 0, not {fps:g}.")
    return fps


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
