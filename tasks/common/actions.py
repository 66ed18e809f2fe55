"""Action terms. Each gets its own columns of the action, and returns its joints' controls.

`scale` is the control per unit of action: one number, or one per joint name or pattern.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gpusim.config import Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.kinds.actions import ACTION_LIMIT, Linear, default_actuators
from gpusim.errors import GpusimError
from gpusim.robots.names import match, per_joint

Joints = list[str] | None
Scale = Positive | dict[str, Positive] | None
Describe = Callable[[Env, Joints, Scale], Linear]

_WHEEL_RANGE = 4.0  # units of action; at the default scale, 2 m/s at the rim


def actuators_of(env: Env, joints: Joints) -> list[int]:
    if joints is None:
        return default_actuators(env.robot, env.terms.actions)
    return match("joint", joints, env.robot.driven)


def _of_joints(env: Env, values: Tensor, joints: Joints) -> Tensor:
    """The columns for a term's servos, from one for each joint. A servo on a tendon gets zero."""
    if tendons := len(env.robot.driven) - values.shape[1]:
        values = torch.cat([values, *[torch.zeros_like(env.state.qpos[:, :1])] * tendons], 1)
    return values[:, env.parts.index(actuators_of(env, joints))]


def _scales(env: Env, joints: Joints, scale: Scale, default: np.ndarray) -> np.ndarray:
    ids = actuators_of(env, joints)
    names = [env.robot.driven[i] for i in ids]
    given = per_joint("scale", scale, names)
    scales = np.array([given.get(name, default[i]) for name, i in zip(names, ids, strict=True)])
    for name in np.array(names)[~np.isfinite(scales)]:
        raise GpusimError(f"{name} has no torque limit to scale the action by. Set `scale`.")
    return scales


def _scaled(env: Env, action: Tensor, joints: Joints, scale: Scale, describe: Describe) -> Tensor:
    if isinstance(scale, Tensor):  # one number, which may change during the run
        return action * scale
    return action * env.constant(describe(env, joints, scale).scale)


def _unit(scales: np.ndarray, relative: bool = False) -> Linear:
    ones = np.ones_like(scales)
    return Linear(0 * ones, scales, np.stack([-ones, ones]), relative)


def _positions(env: Env, joints: Joints, scale: Scale) -> Linear:
    ids, scales = actuators_of(env, joints), _scales(env, joints, scale, env.robot.action_scale)
    pose = env.robot.targets[ids]
    travel = ((env.robot.target_limits[:, ids] - pose) / scales).clip(-ACTION_LIMIT, ACTION_LIMIT)
    travel[:, np.isin(ids, env.robot.wheels)] = [[-_WHEEL_RANGE], [_WHEEL_RANGE]]
    return Linear(pose, scales, travel)


def _changes(env: Env, joints: Joints, scale: Scale) -> Linear:
    change = _unit(_scales(env, joints, scale, env.robot.action_scale), relative=True)
    tendons = np.where(env.robot.joints < 0, env.robot.targets, 0.0)
    return replace(change, offset=tendons[actuators_of(env, joints)])


def _speeds(env: Env, joints: Joints, scale: Scale) -> Linear:
    default = np.ones_like(env.robot.action_scale)
    default[env.robot.wheels] = env.robot.action_scale[env.robot.wheels]
    return _unit(_scales(env, joints, scale, default))


def _torques(env: Env, joints: Joints, scale: Scale) -> Linear:
    model = env.sim.model
    limits = np.where(model.actuator_forcelimited, model.actuator_forcerange[:, 1], np.inf)
    return _unit(_scales(env, joints, scale, limits))


def _controls(env: Env, joints: Joints) -> Linear:
    model, ids = env.sim.model, actuators_of(env, joints)
    ranges = np.where(model.actuator_ctrllimited[ids], model.actuator_ctrlrange[ids].T, [[-1], [1]])
    return Linear(np.zeros(len(ids)), np.ones(len(ids)), ranges)


@term("action", servos=True, linear=_positions)
def servo_target(env: Env, action: Tensor, joints: Joints = None, scale: Scale = None) -> Tensor:
    """The default action. It is `joint_position`, except that a wheel gets `joint_velocity`."""
    default = env.constant(env.robot.targets[actuators_of(env, joints)])
    target = default + _scaled(env, action, joints, scale, _positions)
    return target - _of_joints(env, env.actuators.encoder_offset, joints)


@term("action", drive="position", linear=_positions)
def joint_position(env: Env, action: Tensor, joints: Joints = None, scale: Scale = None) -> Tensor:
    """A position target: the default pose + `scale` * action, as the encoders see it.

    `scale` defaults to the robot's `action_scale`.
    """
    return servo_target(env, action, joints, scale)


@term("action", drive="position", linear=_changes)
def relative_position(
    env: Env, action: Tensor, joints: Joints = None, scale: Scale = None
) -> Tensor:
    """A position target: the joint's position as the step begins + `scale` * action.

    `scale` defaults to the robot's `action_scale`. A tendon has no column in `joint_pos`, so its
    target counts from its default.
    """
    target = _of_joints(env, env.state.joint_pos, joints)
    if (offset := _changes(env, joints, None).offset).any():
        target = target + env.constant(offset)
    return target + _scaled(env, action, joints, scale, _changes)


@term("action", drive="velocity", linear=_speeds)
def joint_velocity(env: Env, action: Tensor, joints: Joints = None, scale: Scale = None) -> Tensor:
    """A velocity target of `scale` * action, which the servo holds with its gain `kd`.

    `scale` defaults to 1, or to a wheel's `action_scale`.
    """
    return _scaled(env, action, joints, scale, _speeds)


@term("action", drive="torque", linear=_torques)
def joint_torque(env: Env, action: Tensor, joints: Joints = None, scale: Scale = None) -> Tensor:
    """A torque of `scale` * action. `scale` defaults to the joint's torque limit."""
    return _scaled(env, action, joints, scale, _torques)


@term("action", linear=_controls)
def control(env: Env, action: Tensor, joints: Joints = None) -> Tensor:
    """The action is the actuators' `ctrl`. This is the default with `own_actuators`."""
    return action
