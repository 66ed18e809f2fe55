"""Reward terms. Each returns (envs,), a rate that is multiplied by its weight and the time step.

Penalties are positive here, and get a negative weight. Most follow Rudin et al., "Learning to
Walk in Minutes Using Massively Parallel Deep Reinforcement Learning" (2021).
"""

import torch
from torch import Tensor

from gpusim.config import Fraction
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.state.readings import Against


def sum_of_squares(values: Tensor) -> Tensor:
    return (values * values).sum(1)


@term("reward")
def constant(env: Env) -> Tensor:
    """One in every step, the last included."""
    return torch.ones_like(env.steps, dtype=torch.float32)


@term("reward")
def alive(env: Env) -> Tensor:
    """One in every step, except one that ends in a termination."""
    return (~env.terminated).float()


@term("reward")
def vertical_speed(env: Env) -> Tensor:
    """The square of the base's speed along its own z axis."""
    return env.state.base_lin_vel[:, 2].square()


@term("reward")
def roll_pitch_rate(env: Env) -> Tensor:
    """The sum of the squares of the base's roll and pitch rates."""
    return sum_of_squares(env.state.base_ang_vel[:, :2])


@term("reward")
def tilt(env: Env) -> Tensor:
    """The squared sine of the angle from upright."""
    return sum_of_squares(env.state.gravity[:, :2])


@term("reward")
def torque(env: Env) -> Tensor:
    """The sum of the squares of the joints' torques."""
    return sum_of_squares(env.state.torque)


@term("reward")
def power(env: Env) -> Tensor:
    """The motors' mechanical power (W). Braking counts too."""
    return (env.state.torque * env.state.joint_vel).abs().sum(1)


@term("reward")
def joint_speed(env: Env) -> Tensor:
    """The sum of the squares of the joints' velocities."""
    return sum_of_squares(env.state.joint_vel)


@term("reward")
def joint_acc(env: Env) -> Tensor:
    """The sum of the squares of the joints' accelerations, over the control step."""
    change = env.state.joint_vel - env.previous_qvel[:, env.parts.qvel]
    return sum_of_squares(change) / env.dt**2


@term("reward")
def action_size(env: Env) -> Tensor:
    """The sum of the squares of the action's values."""
    return sum_of_squares(env.action)


@term("reward")
def action_rate(env: Env) -> Tensor:
    """The sum of the squares of the action's changes since the last step."""
    return sum_of_squares(env.action - env.previous_action)


@term("reward")
def action_smoothness(env: Env) -> Tensor:
    """The squared second difference of the actions."""
    last_change = env.memory.zeros("change", env.action.shape[1], clear=True)
    change = env.action - env.previous_action
    cost = sum_of_squares(change - last_change)
    last_change.copy_(change)
    return cost


@term("reward")
def pose(env: Env, joints: list[str] | None = None) -> Tensor:
    """The squared distance of `joints` (default: all) from the default pose."""
    return sum_of_squares(env.state.joint_offset[:, env.parts.joints(joints)])


@term("reward")
def joint_limits(env: Env, share: Fraction = 0.9) -> Tensor:
    """How far the joints are outside the middle `share` of their ranges."""
    low, high = env.parts.low, env.parts.high
    beyond = (env.state.joint_pos - (low + high) / 2).abs_() - (high - low) * (share / 2)
    if env.robot.wheels:
        beyond[:, env.parts.index(env.robot.wheels)] = 0.0
    return beyond.clamp_(min=0.0).sum(1)


@term("reward")
def collision(env: Env, bodies: list[str] | None = None, against: Against = "any") -> Tensor:
    """How many of `bodies` touch something. The default is all the robot's, except any feet."""
    chosen = env.parts.not_feet if bodies is None else env.parts.bodies(bodies)
    return env.state.touches(against)[:, chosen].sum(1)
