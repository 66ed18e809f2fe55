"""Reward terms for walking, in the manner of those in `common`."""

import torch
from torch import Tensor

from gpusim.config import NonNegative, Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.tasks.common.rewards import sum_of_squares
from gpusim.tasks.locomotion import gait


@term("reward")
def track_lin_vel(env: Env, sigma: Positive = 0.5, relative: NonNegative = 0.0) -> Tensor:
    """exp(-(error / width)²) for the planar velocity. The width is sigma + relative * |command|.

    A width that grows tells a slow walk from standing, and still pays for nearly keeping up a run.
    """
    wanted = env.command[:, :2]
    width = sigma + relative * sum_of_squares(wanted).sqrt()
    return (-sum_of_squares(env.state.base_lin_vel[:, :2] - wanted) / width**2).exp()


@term("reward")
def track_yaw_vel(env: Env, sigma: Positive = 0.5, smoothing: Positive | None = None) -> Tensor:
    """exp(-(error / sigma)²) for the yaw rate, which is first averaged over `smoothing` seconds.

    Exploration shakes a humanoid's light pelvis so much that it would hide whether it turns.
    """
    rate = env.state.base_ang_vel[:, 2]
    if smoothing is not None:
        mean = env.memory.zeros("rate", clear=True)
        rate = mean.add_((rate - mean) * (env.dt / (smoothing + env.dt)))
    return (rate - env.command[:, 2]).square_().mul_(-1 / sigma**2).exp_()


@term("reward")
def height_error(env: Env) -> Tensor:
    """The base's squared distance from its standing height, as a share of that height."""
    return (env.state.base_height / float(env.robot.qpos[2]) - 1.0).square_()


@term("reward")
def effort(env: Env) -> Tensor:
    """`torque` in units of the robot's weight times its height, so one weight suits any robot."""
    return sum_of_squares(env.state.torque) / (env.gait.weight * env.gait.height) ** 2


@term("reward")
def air_time(env: Env, target: Positive = 0.5) -> Tensor:
    """Under a command to move: at each landing, by how much the swing outlasted `target` (s)."""
    swing = env.gait.last_swing
    return gait.over_feet(env, swing - target * swing.sign()) * gait.is_moving(env)


@term("reward")
def swing(env: Env, longest: Positive = 0.25) -> Tensor:
    """Under a command to move: the time that each foot has swung, as a share of `longest` (s).

    A longer swing counts as zero. Unlike `air_time` this costs nothing when a foot bounces, which
    early in training can outweigh every other reward.
    """
    share = env.gait.air_time / longest
    return gait.over_feet(env, share * (share <= 1.0)) * gait.is_moving(env)


@term("reward")
def idle_feet(env: Env, longest: Positive = 0.5) -> Tensor:
    """Under a command to move: the feet that have been down, or up, for over `longest` seconds."""
    unchanged = env.gait.air_time + env.gait.contact_time
    return gait.over_feet(env, unchanged > longest) * gait.is_moving(env)


@term("reward")
def single_stance(env: Env, longest: Positive = 0.4) -> Tensor:
    """For a biped under a command to move: how long it has been on one foot, up to `longest`."""
    stance = (env.gait.air_time + env.gait.contact_time).amin(1)
    on_one_foot = gait.over_feet(env, env.state.foot_contact) == 1
    return torch.where(on_one_foot & (stance <= longest), stance, 0.0) * gait.is_moving(env)


@term("reward")
def foot_slip(env: Env) -> Tensor:
    """The squared horizontal speed of the feet that are on the ground."""
    return gait.over_feet(env, env.state.foot_vel[..., :2].square().sum(2) * env.state.foot_contact)


@term("reward")
def stumble(env: Env) -> Tensor:
    """How many feet are pushed mostly sideways, as by the riser of a step."""
    force = env.state.ground_force[:, env.parts.feet].square()
    return (force[..., 0] + force[..., 1] > 4.0 * force[..., 2] + 1.0).sum(1)
