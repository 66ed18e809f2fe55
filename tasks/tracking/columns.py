"""From a file's columns to the robot's `qpos`: their names, units and quaternion order."""

import math
import re
from itertools import permutations
from typing import Any

import mujoco
import numpy as np

from gpusim.config.task import QuatOrder
from gpusim.errors import GpusimError, unknown
from gpusim.physics.model import HINGE
from gpusim.robots.geometry import compose, scalar_joints
from gpusim.robots.names import listing
from gpusim.robots.robot import Robot
from gpusim.robots.walking.axes import rotation
from gpusim.tasks.tracking.clip import beyond_limits, body_motion, penetration

_UPRIGHT, _TOPPLED = math.cos(math.radians(45)), math.cos(math.radians(60))
_TOO_HIGH, _SUNK, _LEAST_SLIP = 8, 0.25, 0.002  # standing heights
_OVERSHOOT = 0.5  # rad by which a clip may pass a joint's limit, and still be on the right turn


def count(robot: Robot) -> int:
    return len(scalar_joints(robot.model))


def require_frames(rows: np.ndarray) -> None:
    if len(rows) < 2:
        raise GpusimError("it has one frame, and a clip needs at least two.")


def _plain(name: str) -> str:
    """`Left Knee`, `left_knee_joint` and `left_knee_joint_dof (rad)` name one joint."""
    return re.sub(r"(joint)?(dof)?(rad)?$", "", re.sub(r"[\W_]", "", name.lower()))


def names_any_joint(robot: Robot, names: list[str]) -> bool:
    own = set(map(_plain, scalar_joints(robot.model)))
    return not own.isdisjoint(map(_plain, filter(None, names)))


def check_base_names(robot: Robot, names: list[str]) -> None:
    """The base's columns are read by their place, so a header must not say otherwise."""
    axes = [_plain(name)[-1:] for name in names[:3]]
    if names_any_joint(robot, names) or (sorted(axes) == [*"xyz"] and axes != [*"xyz"]):
        raise GpusimError(
            f"its header starts with {', '.join(names)}. Put the base's x, y, z and quaternion"
            " first, and then the joints."
        )


def with_joints(robot: Robot, values: np.ndarray, names: list[str] | None) -> np.ndarray:
    """(frames, nq): the default pose, with these joints. With no `names` they are in its order."""
    own = scalar_joints(robot.model)
    by_plain_name = {_plain(name): name for name in own}
    if names is None:
        names = own
    if values.shape[1] != len(names):
        raise GpusimError(
            f"it has {values.shape[1]} columns of joints, and needs {len(names)}. Give the robot"
            " that the clip was made for."
        )
    for name in names:
        if name not in own and _plain(name) not in by_plain_name:
            raise unknown("joint", name, own)
    names = [name if name in own else by_plain_name[_plain(name)] for name in names]
    if missing := [name for name in own if name not in names]:
        raise GpusimError(f"it has no column for {listing(missing)}. A clip needs every joint.")
    qpos = np.tile(robot.qpos, (len(values), 1))
    for joint, column in zip(map(robot.model.joint, names), values.T, strict=True):
        qpos[:, joint.qposadr[0]] = _unwrapped(joint, column)
    return qpos


def _unwrapped(joint: Any, values: np.ndarray) -> np.ndarray:
    """A file may keep a hinge's angles within one turn, from -pi to pi or from 0 to 2 pi."""
    turn, rounding = 2 * math.pi, 0.01
    if joint.type[0] != HINGE or max(np.ptp(values), abs(values).max()) > turn + rounding:
        return values
    angles = np.unwrap(values)
    if not joint.limited[0]:
        return angles
    low, high = joint.range
    choices = [angles, angles - turn, angles + turn]
    fitting = (x for x in choices if abs(x - x.clip(low, high)).max() < _OVERSHOOT)
    return next(fitting, values)


def check_units(robot: Robot, qpos: np.ndarray, pos: np.ndarray) -> None:
    """`pos` is the base's, if that floats."""
    faults = []
    height = np.median(pos[:, 2]) if robot.floating else 0.0
    if robot.feet and height > _TOO_HIGH * robot.qpos[2]:
        unit, factor = ("milli", 1000) if height > 300 * robot.qpos[2] else ("centi", 100)
        faults.append(
            f"its base is at a height of {height:.0f}, so positions seem to be in {unit}metres."
            f" Divide them by {factor}."
        )
    for name, excess in beyond_limits(robot, qpos).items():
        joint = robot.model.joint(name)
        if joint.type[0] == HINGE and excess.max() > math.pi:
            faults.append(
                f"{name} reaches {qpos[excess.argmax(), joint.qposadr[0]]:.1f}, so angles seem to"
                " be in degrees. Convert them to radians."
            )
            break
    if faults:
        raise GpusimError(" And ".join(faults))


def with_base(
    robot: Robot, qpos: np.ndarray, pos: np.ndarray, quat: np.ndarray, order: QuatOrder
) -> np.ndarray:
    """A clip has the base's frame as the robot's file does, and import may have moved that."""
    length = np.linalg.norm(quat, axis=1, keepdims=True)
    if (error := abs(length - 1)).max() > 0.05:
        raise GpusimError(
            f"the base's quaternion has length {length.flat[error.argmax()]:.3g} in frame"
            f" {error.argmax()}, not 1. It must come right after the base's position."
        )
    quat = np.roll(quat / length, int(order == "xyzw"), axis=1)
    config, turn = robot.config, np.zeros(4)
    mujoco.mju_mat2Quat(turn, rotation(config.forward or "x", config.up or "z").flatten())
    moved = np.array(config.origin or (0, 0, 0), float), turn
    placed = qpos.copy()
    for pose, *frame in zip(placed, np.ascontiguousarray(pos), quat, strict=True):
        pose[:3], pose[3:7] = compose((frame[0], frame[1]), moved)
    return placed


def find_quat_order(
    robot: Robot, readings: dict[QuatOrder, np.ndarray], header: list[str]
) -> tuple[QuatOrder, str]:
    """Which reading of a clip is right, and why: only one may be upright on planted feet.

    Upright alone seldom tells. A robot that faces +x in xyzw faces -x in wxyz.
    """
    axes = "".join(_plain(name)[-1:] for name in header[3:7])
    for order in readings:
        if axes == order:
            return order, "its header says"
    up = {order: np.median(1 - 2 * (x[:, 4:6] ** 2).sum(1)) for order, x in readings.items()}
    slip = {order: _slip(robot, qpos) for order, qpos in readings.items()}
    for order, other in permutations(readings):
        sunk = np.median(penetration(robot, readings[order])) > _SUNK * robot.qpos[2]
        if up[order] < _UPRIGHT or sunk:
            continue
        if up[other] < _TOPPLED:
            return order, f"{other} would topple the robot"
        if slip[other] > 3 * slip[order] + _LEAST_SLIP * robot.qpos[2]:
            return order, f"{other} would make its feet slide"
    raise GpusimError(
        "the order of its quaternions can't be told from the motion. Set quat_order (in a task,"
        " task.quat_order) to xyzw or wxyz."
    )


def _slip(robot: Robot, qpos: np.ndarray) -> float:
    """How far the stillest foot moves in a typical frame."""
    if not robot.feet:
        return 0.0
    feet = body_motion(robot.model, qpos, np.zeros((len(qpos), robot.model.nv)), robot.feet)[0]
    return float(np.median(np.linalg.norm(np.diff(feet, axis=0), axis=2).min(1)))
