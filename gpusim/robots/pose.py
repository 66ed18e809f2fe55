"""The joint positions that a robot's file and settings give it."""

import re

import mujoco
import numpy as np
from numpy.polynomial import Polynomial

from gpusim.config.robot import RobotSpec
from gpusim.errors import GpusimError
from gpusim.physics.model import FREE
from gpusim.robots.geometry import Pose, joint_positions, scalar_joints
from gpusim.robots.names import per_joint

# <attach> puts a prefix before a keyframe's name.
_STANDING = re.compile(r"(.*?)(home|stand(ing)?|default|init(ial)?)", re.IGNORECASE)


def default_pose(
    model: mujoco.MjModel, original: mujoco.MjModel, settings: RobotSpec, root: int
) -> Pose:
    """The robot's joints that `pose` sets, over those of a standing keyframe in `original`."""
    given = per_joint("pose", settings.pose, scalar_joints(model, root))
    _check_limits(model, given)
    own = (model.body_rootid[model.jnt_bodyid] == root) & (model.jnt_type != FREE)
    names = [model.joint(joint).name for joint in np.flatnonzero(own)]
    keyframe = _standing_keyframe(original, names)
    return {name: keyframe[name] for name in names if name in keyframe} | given


def _standing_keyframe(model: mujoco.MjModel, joints: list[str]) -> Pose:
    """One with a plain name, or else the first with a prefix that these joints have too."""
    found = {key: _STANDING.fullmatch(model.key(key).name) for key in range(model.nkey)}
    prefixes = {key: name[1] for key, name in found.items() if name}
    for key in sorted(prefixes, key=lambda key: bool(prefixes[key])):
        if all(joint.startswith(prefixes[key]) for joint in joints):
            return joint_positions(model, model.key_qpos[key])
    return {}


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
