"""The joint positions that a robot's file and settings give it."""

import mujoco
import numpy as np
from numpy.polynomial import Polynomial

from gpusim.errors import GpusimError
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.geometry import Pose, joint_positions, scalar_joints
from gpusim.robots.names import per_joint


def default_pose(
    builder: RobotBuilder, model: mujoco.MjModel, original: mujoco.MjModel, root: int
) -> Pose:
    """The robot's joints that `pose` sets, over all that the keyframe of `original` does."""
    given = per_joint("pose", builder.settings.pose, scalar_joints(model, root))
    _check_limits(model, given)
    if builder.keyframe is None:
        return given
    shapes = {name: np.shape(q) for name, q in joint_positions(model, model.qpos0).items()}
    stored = joint_positions(original, original.key_qpos[builder.keyframe])
    return {name: q for name, q in stored.items() if shapes.get(name) == np.shape(q)} | given


def neutral_pose(model: mujoco.MjModel, within: float = 0.1) -> Pose:
    """The file's own, brought inside the joints' ranges.

    A joint goes to mid-range if it is past a limit by more than `within` of its range.
    """
    pose: Pose = {}
    for joint in map(model.joint, scalar_joints(model)):
        value, (low, high) = joint.qpos0[0], joint.range
        if joint.limited[0]:
            nearest, width = np.clip(value, low, high), min(high - low, 2 * np.pi)
            inward = np.sign(nearest - value) * width / 2
            value = nearest if abs(value - nearest) < within * width else nearest + inward
        pose[joint.name] = float(value)
    return pose


def mimics(model: mujoco.MjModel) -> dict[int, tuple[int, Polynomial]]:
    """For each joint that follows another: its leader, and its position from the leader's."""
    found = {}
    coupled = (model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)) & (model.eq_obj2id >= 0)
    for i in np.flatnonzero(coupled & model.eq_active0):
        follower, leader = int(model.eq_obj1id[i]), int(model.eq_obj2id[i])
        rest, leaders_rest = model.qpos0[model.jnt_qposadr[[follower, leader]]]
        curve = Polynomial(model.eq_data[i, :5])(Polynomial([-leaders_rest, 1])) + rest
        found[follower] = leader, curve
    return found


def with_mimics(model: mujoco.MjModel, pose: Pose) -> Pose:
    """Each joint that follows another, where that one puts it."""
    pose, followers = dict(pose), mimics(model)
    for _ in followers:  # a leader may itself follow
        for follower, (leader, curve) in followers.items():
            if (name := model.joint(leader).name) in pose:
                pose[model.joint(follower).name] = float(curve(pose[name]))
    return pose


def _check_limits(model: mujoco.MjModel, pose: dict[str, float]) -> None:
    for name, value in pose.items():
        low, high = model.joint(name).range
        if model.joint(name).limited[0] and not low - 1e-3 <= value <= high + 1e-3:
            raise GpusimError(
                f"`pose` puts {name} at {value:g}, outside its range of {low:.3g} to {high:.3g}."
                " Angles are in radians."
            )
