"""A file's keyframes: the one that the robot starts from, and carrying all of them over."""

import re
from collections.abc import Mapping

import mujoco
import numpy as np

from gpusim.physics.model import FREE
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.editing import set_pose
from gpusim.robots.geometry import Frame, at_pose, compose, joint_positions, servo_lengths
from gpusim.robots.names import match
from gpusim.robots.prepare.actuators import Servo

# <attach> puts a prefix before a keyframe's name.
_STANDING = re.compile(r"(.*?)(home|stand(ing)?|default|init(ial)?)", re.IGNORECASE)


def choose_keyframe(
    builder: RobotBuilder, model: mujoco.MjModel, root: int, walking: bool
) -> int | None:
    """The one that is named, or has a usual name. If it doesn't walk, its only one will do."""
    names = [model.key(key).name for key in range(model.nkey)]
    if builder.settings.keyframe is not None:
        return match("keyframe", [builder.settings.keyframe], names)[0]
    own = (model.body_rootid[model.jnt_bodyid] == root) & (model.jnt_type != FREE)
    joints = [model.joint(joint).name for joint in np.flatnonzero(own)]
    usual = {key: found[1] for key, found in enumerate(map(_STANDING.fullmatch, names)) if found}
    for key in sorted(usual, key=lambda key: bool(usual[key])):
        if all(joint.startswith(usual[key]) for joint in joints):
            return key
    named = [key for key, name in enumerate(names) if name and key not in usual]
    return named[0] if len(named) == 1 and not walking else None


def place_mocap_bodies(spec: mujoco.MjSpec, model: mujoco.MjModel, key: int) -> None:
    """Where the keyframe has them. Welds keep the offsets that they have in the file."""
    places, turns = model.key_mpos[key].reshape(-1, 3), model.key_mquat[key].reshape(-1, 4)
    for weld in [eq for eq in spec.equalities if eq.type == mujoco.mjtEq.mjEQ_WELD]:
        weld.data = model.eq_data[weld.id]
    for body, pos, quat in zip([b for b in spec.bodies if b.mocap], places, turns, strict=True):
        body.set_frame(spec.worldbody.add_frame())
        set_pose(body, pos, quat)


def key_target(servo: Servo, original: mujoco.MjModel, key: int | None) -> float | None:
    """The position that a keyframe's `ctrl` asks of a servo, if it sets any."""
    if key is None or not (servo.kp and servo.key_targets and original.key_ctrl[key].any()):
        return None
    return float(servo.key_targets[key])


def restore_keyframes(
    spec: mujoco.MjSpec,
    original: mujoco.MjModel,
    servos: Mapping[str, Servo],
    moved: Frame | None = None,
) -> None:
    """For the joints and bodies that are left. `moved` is the base's new frame."""
    if not original.nkey:
        return
    model, then = spec.compile(), mujoco.MjData(original)
    rest = joint_positions(model, model.qpos0)
    mocaps = [original.body(body.name).mocapid[0] for body in spec.bodies if body.mocap]
    for key in map(original.key, range(original.nkey)):
        mujoco.mj_resetDataKeyframe(original, then, key.id)
        stored, now = joint_positions(original, key.qpos), mujoco.MjData(model)
        for name in rest.keys() & stored.keys():
            if np.shape(rest[name]) == np.shape(stored[name]):
                now.joint(name).qpos, now.joint(name).qvel = stored[name], then.joint(name).qvel
        if moved:
            base = at_pose(original, stored).body(spec.joints[0].parent.name)
            now.qpos[:7] = np.r_[compose((base.xpos, base.xquat), moved)]
        ctrl = servo_lengths(model, now.qpos)
        for i, servo in enumerate(servos.values()):
            if (target := key_target(servo, original, key.id)) is not None:
                ctrl[i] = target
        new = spec.add_key(name=key.name, time=then.time, qpos=now.qpos, qvel=now.qvel, ctrl=ctrl)
        new.mpos, new.mquat = then.mocap_pos[mocaps].ravel(), then.mocap_quat[mocaps].ravel()
