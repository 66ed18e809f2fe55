"""Metrics of walking. Each returns (envs,)."""

from torch import Tensor

from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.tasks.common import rewards


@term("metric")
def lin_vel_error(env: Env) -> Tensor:
    """The distance from the commanded velocity, in the base's horizontal plane (m/s)."""
    return (env.state.base_lin_vel[:, :2] - env.command[:, :2]).norm(dim=1)


@term("metric")
def yaw_vel_error(env: Env) -> Tensor:
    """The distance from the commanded yaw rate (rad/s)."""
    return (env.state.base_ang_vel[:, 2] - env.command[:, 2]).abs()


@term("metric")
def non_foot_contact(env: Env) -> Tensor:
    """Whether any part of the robot but a foot touches something."""
    return rewards.collision(env) > 0.0


@term("metric")
def all_feet_step(env: Env) -> Tensor:
    """Whether every foot has both swung and landed within the last second."""
    return (env.gait.air_time + env.gait.contact_time).amax(1) < 1.0
