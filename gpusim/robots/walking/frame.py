"""The base's own frame: at the middle of the hips, with x forward and z up."""

import mujoco
import numpy as np

from gpusim.config.robot import Axis
from gpusim.errors import GpusimError
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.editing import move_frame
from gpusim.robots.geometry import Frame, Pose, at_pose, posed, robot_root
from gpusim.robots.pose import neutral_pose, with_mimics
from gpusim.robots.walking.axes import find_axes, rotation
from gpusim.robots.walking.feet import hip_joints


def turn_upright(
    builder: RobotBuilder, model: mujoco.MjModel, original: mujoco.MjModel, pose: Pose
) -> tuple[mujoco.MjModel, Axis, Axis]:
    """The model with its base's x forward and z up, and what those directions were before."""
    base = model.body(robot_root(model))
    world = at_pose(original, {}).body(base.name).xmat.reshape(3, 3).T
    stretched = posed(model, with_mimics(model, neutral_pose(model, within=np.inf) | pose))
    forward, up = find_axes(model, stretched, builder.settings, world)
    if (forward, up) != ("x", "z"):
        move_frame(builder.spec, base, (np.zeros(3), _quaternion(rotation(forward, up))))
        builder.changes.append(
            f"turned the frame of {base.name}, which had {up} up and {forward} forward, so that z"
            " is up and x forward; `up` and `forward` set others"
        )
        model = builder.spec.compile()
    return model, forward, up


def centre_on_hips(
    builder: RobotBuilder, model: mujoco.MjModel, feet: list[int], turn: np.ndarray
) -> Frame:
    """Move the base's origin. Returns its whole new frame, in the one that the file gave it."""
    hips = posed(model, {}).xanchor[hip_joints(model, feet)]
    length, width, _ = np.ptp(hips, axis=0)
    if len(feet) == 2 and length > 2 * width and not (builder.settings.up or builder.settings.feet):
        raise GpusimError(
            "its two lowest limbs are one behind the other, so z is probably not its up axis. Set"
            " `up` and `forward` in a robot YAML, or else `feet`."
        )
    origin = np.array(builder.settings.origin or (turn @ hips.mean(axis=0)).round(6) + 0.0)
    if origin.any():
        base = model.body(robot_root(model))
        move_frame(builder.spec, base, (origin @ turn, np.array([1.0, 0, 0, 0])))
        builder.changes.append(
            f"moved the origin of {base.name}, where heights and velocities are measured, to"
            f" {origin.tolist()}; that is `origin`, by default the middle of the hips"
        )
    return origin, _quaternion(turn)


def _quaternion(matrix: np.ndarray) -> np.ndarray:
    quat = np.zeros(4)
    mujoco.mju_mat2Quat(quat, matrix.flatten())
    return quat
