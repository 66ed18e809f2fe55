"""Reward terms. Each returns (envs,), a rate that is multiplied by its weight and the time step.

Penalties are positive here, and get a negative weight. Most follow Rudin et al., "Learning to
Walk in Minutes Using Massively Parallel Deep Reinforcement Learning" (2021).
"""

import torch
from torch import Tensor

from gpusim.config import Fraction, Positive
from gpusim.env.env import Env

_MOVING = 0.1  # m/s or rad/s: a smaller command asks the robot to stand


def _sum_of_squares(values: Tensor) -> Tensor:
    return (values * values).sum(1)


def _is_moving(env: Env) -> Tensor:
    return _sum_of_squares(env.command).gt_(_MOVING**2)


def track_lin_vel(env: Env, sigma: Positive = 0.5) -> Tensor:
    """exp(-(error / sigma)²) for the planar velocity."""
    error = env.state.base_lin_vel[:, :2] - env.command[:, :2]
    return _sum_of_squares(error).mul_(-1 / sigma**2).exp_()


def track_yaw_vel(env: Env, sigma: Positive = 0.5) -> Tensor:
    error = env.state.base_ang_vel[:, 2] - env.command[:, 2]
    return error.square_().mul_(-1 / sigma**2).exp_()


def alive(env: Env) -> Tensor:
    return (~env.terminated).float()


def vertical_speed(env: Env) -> Tensor:
    return env.state.base_lin_vel[:, 2].square()


def roll_pitch_rate(env: Env) -> Tensor:
    return _sum_of_squares(env.state.base_ang_vel[:, :2])


def tilt(env: Env) -> Tensor:
    """The squared sine of the angle from upright."""
    return _sum_of_squares(env.state.gravity[:, :2])


def height_error(env: Env) -> Tensor:
    """The base's squared distance from its standing height, as a share of that height."""
    return (env.state.base_height / float(env.robot.qpos[2]) - 1.0).square_()


def torque(env: Env) -> Tensor:
    return _sum_of_squares(env.state.torque)


def effort(env: Env) -> Tensor:
    """`torque` in units of the robot's weight times its height, so one weight suits any robot."""
    model = env.robot.model
    unit = model.body_subtreemass[env.robot.base] * 9.81 * env.robot.qpos[2]
    return torque(env) / float(unit**2)


def joint_acc(env: Env) -> Tensor:
    change = env.state.joint_vel - env.previous_qvel[:, env.parts.qvel]
    return _sum_of_squares(change) / env.dt**2


def action_rate(env: Env) -> Tensor:
    return _sum_of_squares(env.action - env.previous_action)


def pose(env: Env, joints: list[str] | None = None) -> Tensor:
    """The squared distance of `joints` (default: all) from the standing pose."""
    offset = env.state.joint_offset
    return _sum_of_squares(offset if joints is None else offset[:, env.parts.joints(joints)])


def joint_limits(env: Env, share: Fraction = 0.9) -> Tensor:
    """How far the joints are outside the middle `share` of their ranges."""
    low, high = env.parts.low, env.parts.high
    beyond = (env.state.joint_pos - (low + high) / 2).abs_() - (high - low) * (share / 2)
    return beyond.clamp_(min=0.0).sum(1)


def collision(env: Env, bodies: list[str] | None = None) -> Tensor:
    """How many of `bodies` (default: all but the feet) touch something."""
    chosen = env.parts.not_feet if bodies is None else env.parts.bodies(bodies)
    return env.state.touching[:, chosen].sum(1)


def air_time(env: Env, target: Positive = 0.5) -> Tensor:
    """Under a command to move: at each landing, by how much the swing outlasted `target` (s)."""
    swing = env.gait.last_swing
    return (swing - target * swing.sign()).sum(1) * _is_moving(env)


def swing(env: Env, longest: Positive = 0.25) -> Tensor:
    """Under a command to move: the time that each foot has swung, as a share of `longest` (s).

    A longer swing counts as zero. Unlike `air_time` this costs nothing when a foot bounces, which
    early in training can outweigh every other reward.
    """
    share = env.gait.air_time / longest
    return (share * (share <= 1.0)).sum(1) * _is_moving(env)


def idle_feet(env: Env, longest: Positive = 0.5) -> Tensor:
    """Under a command to move: the feet that have been down, or up, for over `longest` seconds."""
    unchanged = env.gait.air_time + env.gait.contact_time
    return unchanged.gt_(longest).sum(1) * _is_moving(env)


def single_stance(env: Env, longest: Positive = 0.4) -> Tensor:
    """For a biped under a command to move: how long it has been on one foot, up to `longest`."""
    stance = (env.gait.air_time + env.gait.contact_time).amin(1)
    on_one_foot = env.state.foot_contact.sum(1) == 1
    return torch.where(on_one_foot & (stance <= longest), stance, 0.0) * _is_moving(env)


def foot_slip(env: Env) -> Tensor:
    """The squared horizontal speed of the feet that are on the ground."""
    return (env.state.foot_vel[..., :2].square().sum(2) * env.state.foot_contact).sum(1)


def stumble(env: Env) -> Tensor:
    """How many feet are pushed mostly sideways, as by the riser of a step."""
    force = env.state.contact_force[:, env.parts.feet].square()
    return (force[..., 0] + force[..., 1] > 4.0 * force[..., 2] + 1.0).sum(1)
